package keyway.jdbc.value;

import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.zone.ZoneOffsetTransition;

/**
 * The zones of a conversion. {@code java.sql}'s classes use the clock. {@code java.time}'s use the session's zone, as
 * the server does, so a value that is read finds its row again when it is bound.
 */
public record Zones(WallClock clock, ZoneId session) {
    static final Zones UTC = new Zones(null, ZoneOffset.UTC);

    /** Where the clocks change, the later of the two instants that the time could mean. */
    OffsetDateTime inSession(LocalDateTime moment) {
        ZoneOffsetTransition change = session.getRules().getTransition(moment);
        boolean repeated = change != null && change.isOverlap();
        return moment.atOffset(repeated ? change.getOffsetAfter() : session.getRules().getOffset(moment));
    }
}
