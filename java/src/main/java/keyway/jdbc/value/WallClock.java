package keyway.jdbc.value;

import java.sql.Date;
import java.sql.SQLException;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.Calendar;
import java.util.GregorianCalendar;
import java.util.TimeZone;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Value;

/**
 * Turns dates and times without a zone into {@code java.sql}'s classes and back. Those hold the instant at which a
 * clock in some zone shows the value, in a calendar that is Julian before 15 October 1582.
 */
public final class WallClock {
    private static final long DAY = 86_400_000;
    /** Between 1583 and 9999, Java's two calendars agree. */
    private static final long FIRST_PLAIN = LocalDate.of(1583, 1, 1).toEpochDay() * DAY;
    private static final long LAST_PLAIN = LocalDate.of(9999, 12, 31).toEpochDay() * DAY;
    private static final long NOT_PLAIN = Long.MIN_VALUE;
    /** Eleven years. */
    private static final int REMEMBERED_DAYS = 4096;

    /** Null for the JVM's zone, until that is first needed. */
    private TimeZone zone;
    private final Calendar given;
    private int datesMade;
    /** A day and its midnight's instant, at the place that the day's last bits give. Made once many dates are read. */
    private long[] midnights;

    /** The clock of a calendar, which is left unchanged, or for null that of the JVM. */
    public WallClock(Calendar calendar) {
        given = calendar;
    }

    private TimeZone zone() {
        if (zone == null) {
            zone = given == null ? TimeZone.getDefault() : given.getTimeZone();
        }
        return zone;
    }

    public Date date(long epochDay) {
        int place = 2 * ((int) epochDay & REMEMBERED_DAYS - 1);
        long millis = midnights != null && midnights[place] == epochDay ? midnights[place + 1] : midnight(epochDay, place);
        return millis != NOT_PLAIN ? new Date(millis) : byCalendar(LocalDate.ofEpochDay(epochDay));
    }

    private long midnight(long epochDay, int place) {
        long millis = plainInstant(epochDay * DAY);
        if (midnights != null) {
            midnights[place] = epochDay;
            midnights[place + 1] = millis;
        } else if (++datesMade == REMEMBERED_DAYS) {
            midnights = new long[2 * REMEMBERED_DAYS];
            Arrays.fill(midnights, NOT_PLAIN);
        }
        return millis;
    }

    private Date byCalendar(LocalDate date) {
        Calendar calendar = showing(date.atStartOfDay());
        long millis = calendar.getTimeInMillis();
        boolean shown = date.getYear() > 0 && calendar.get(Calendar.DAY_OF_MONTH) == date.getDayOfMonth();
        return shown || given != null ? new Date(millis) : new SkippedDate(millis, date);
    }

    public Time time(LocalTime time) {
        long millis = plainInstant(time.toNanoOfDay() / 1_000_000);
        return new Time(millis != NOT_PLAIN ? millis : showing(time.atDate(LocalDate.EPOCH)).getTimeInMillis());
    }

    public Timestamp timestamp(long micros) {
        long millis = plainInstant(Math.floorDiv(micros, 1000));
        if (millis == NOT_PLAIN) {
            return timestamp(Value.timestamp(micros));
        }
        Timestamp timestamp = new Timestamp(millis);
        timestamp.setNanos(1000 * Math.floorMod(micros, 1_000_000));
        return timestamp;
    }

    Timestamp timestamp(LocalDateTime moment) {
        Calendar calendar = showing(moment);
        long millis = calendar.getTimeInMillis();
        boolean shown = moment.getYear() > 0
                && calendar.get(Calendar.DAY_OF_MONTH) == moment.getDayOfMonth()
                && calendar.get(Calendar.HOUR_OF_DAY) == moment.getHour()
                && calendar.get(Calendar.MINUTE) == moment.getMinute()
                && calendar.get(Calendar.SECOND) == moment.getSecond();
        Timestamp timestamp = shown || given != null ? new Timestamp(millis) : new SkippedTimestamp(millis, moment);
        timestamp.setNanos(moment.getNano());
        return timestamp;
    }

    /** The instant of a wall-clock time, the later one if there are two, where no calendar is needed to find it. */
    private long plainInstant(long local) {
        if (local < FIRST_PLAIN || local > LAST_PLAIN) {
            return NOT_PLAIN;
        }
        TimeZone rules = zone();
        int offset = rules.getOffset(local + DAY);
        return rules.getOffset(local - offset) == offset ? local - offset : NOT_PLAIN;
    }

    /** Always Gregorian: a Thai or Japanese calendar counts other years. */
    private Calendar calendar() {
        GregorianCalendar calendar = new GregorianCalendar(zone());
        if (given instanceof GregorianCalendar gregorian) {
            calendar.setGregorianChange(gregorian.getGregorianChange());
        }
        calendar.clear();
        return calendar;
    }

    private Calendar showing(LocalDateTime moment) {
        Calendar calendar = calendar();
        int year = moment.getYear();
        calendar.set(Calendar.ERA, year > 0 ? GregorianCalendar.AD : GregorianCalendar.BC);
        calendar.set(year > 0 ? year : 1 - year, moment.getMonthValue() - 1, moment.getDayOfMonth());
        calendar.set(Calendar.HOUR_OF_DAY, moment.getHour());
        calendar.set(Calendar.MINUTE, moment.getMinute());
        calendar.set(Calendar.SECOND, moment.getSecond());
        calendar.set(Calendar.MILLISECOND, moment.getNano() / 1_000_000);
        return calendar;
    }

    /** What the clock shows at one of the older classes' instants. */
    public LocalDateTime read(java.util.Date instant) throws SQLException {
        if (given == null && instant instanceof SkippedDate skipped && skipped.isUnchanged()) {
            return skipped.toLocalDate().atStartOfDay();
        } else if (given == null && instant instanceof SkippedTimestamp skipped && skipped.isUnchanged()) {
            return skipped.toLocalDateTime();
        }
        long millis = instant.getTime();
        int nanos = instant instanceof Timestamp exact ? exact.getNanos() : 1_000_000 * Math.floorMod(millis, 1000);
        if (millis >= FIRST_PLAIN && millis <= LAST_PLAIN) {
            long local = millis + zone().getOffset(millis);
            return LocalDateTime.ofEpochSecond(Math.floorDiv(local, 1000), nanos, ZoneOffset.UTC);
        }
        Calendar shown = calendar();
        shown.setTimeInMillis(millis);
        int ofEra = shown.get(Calendar.YEAR);
        int year = shown.get(Calendar.ERA) == GregorianCalendar.AD ? ofEra : 1 - ofEra;
        try {
            return LocalDate.of(year, shown.get(Calendar.MONTH) + 1, shown.get(Calendar.DAY_OF_MONTH))
                    .atTime(shown.get(Calendar.HOUR_OF_DAY), shown.get(Calendar.MINUTE), shown.get(Calendar.SECOND))
                    .withNano(nanos);
        } catch (DateTimeException julianOnly) {
            throw Errors.of(Errors.DATETIME_OVERFLOW, instant + " is not a day of the Gregorian calendar", julianOnly);
        }
    }

    /** What the clock shows at an instant. */
    LocalDateTime read(Instant instant) {
        int offset = zone().getOffset(instant.toEpochMilli());
        return LocalDateTime.ofInstant(instant.plusMillis(offset), ZoneOffset.UTC);
    }
}
