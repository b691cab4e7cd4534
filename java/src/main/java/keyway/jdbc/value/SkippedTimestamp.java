package keyway.jdbc.value;

import java.sql.Timestamp;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;

/**
 * A moment that {@link Timestamp} cannot show in the JVM's zone, such as 02:30 on the night that clocks go forward.
 * It reads as stored until its time is set.
 */
final class SkippedTimestamp extends Timestamp {
    private static final long serialVersionUID = 1;

    private final long millis;
    private final LocalDateTime stored;

    SkippedTimestamp(long millis, LocalDateTime stored) {
        super(millis);
        this.millis = millis;
        this.stored = stored;
    }

    boolean isUnchanged() {
        return getTime() == millis && getNanos() == stored.getNano();
    }

    @Override
    public LocalDateTime toLocalDateTime() {
        return isUnchanged() ? stored : super.toLocalDateTime();
    }

    @Override
    public String toString() {
        if (!isUnchanged()) {
            return super.toString();
        }
        String time = DateTimeFormatter.ISO_LOCAL_TIME.format(stored);
        return stored.toLocalDate() + " " + time + (stored.getNano() == 0 ? ".0" : "");
    }
}
