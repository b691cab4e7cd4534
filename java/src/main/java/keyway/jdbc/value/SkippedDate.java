package keyway.jdbc.value;

import java.sql.Date;
import java.time.LocalDate;

/** A day that {@link Date} cannot show, such as 1582-10-05. It reads as stored until its time is set. */
final class SkippedDate extends Date {
    private static final long serialVersionUID = 1;

    private final long millis;
    private final LocalDate stored;

    SkippedDate(long millis, LocalDate stored) {
        super(millis);
        this.millis = millis;
        this.stored = stored;
    }

    boolean isUnchanged() {
        return getTime() == millis;
    }

    @Override
    public LocalDate toLocalDate() {
        return isUnchanged() ? stored : super.toLocalDate();
    }

    @Override
    public String toString() {
        return isUnchanged() ? stored.toString() : super.toString();
    }
}
