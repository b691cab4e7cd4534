package keyway.jdbc.bridge;

import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.time.DateTimeException;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Properties;

/**
 * Chooses the zone in which the server reads a timestamp without one as an instant. It is the JVM's unless an option
 * names another, because tools write a {@code Timestamp} into SQL as the JVM's clock shows it.
 */
public final class SessionZone {
    private static final String OPTION = "zone";

    private SessionZone() {}

    /** Gives the zone, and adds it to the properties if the server would not choose it otherwise. */
    public static ZoneId settle(String url, Properties properties) throws SQLException {
        try {
            for (DriverPropertyInfo option : Bridge.options(url, properties)) {
                if (option.name.equals(OPTION) && option.value != null) {
                    return named(option.value);
                }
            }
            // The server knows +02:00, and not Java's GMT+02:00.
            ZoneId zone = ZoneId.systemDefault().normalized();
            if (!zone.equals(ZoneOffset.UTC)) {
                properties.setProperty(OPTION, zone.getId());
            }
            return zone;
        } catch (DateTimeException unknown) {
            String advice = ": set the option zone to a name such as Europe/Paris";
            throw Errors.of(Errors.INVALID_ARGUMENT, unknown.getMessage() + advice, unknown);
        }
    }

    private static ZoneId named(String name) {
        String spelt = ZoneId.getAvailableZoneIds().stream().filter(name::equalsIgnoreCase).findAny().orElse(name);
        return ZoneId.of(spelt, ZoneId.SHORT_IDS);
    }
}
