package keyway.jdbc.value;

import static java.util.Map.entry;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Date;
import java.sql.NClob;
import java.sql.SQLException;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.Period;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Calendar;
import java.util.HexFormat;
import java.util.Map;
import java.util.UUID;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Type;
import keyway.jdbc.bridge.Value;
import keyway.jdbc.bridge.Value.Interval;

/** Converts one of {@link Value}'s classes to any class that JDBC can ask for. */
public final class Conversions {
    private interface Conversion {
        Object apply(Object value, WallClock clock) throws SQLException;
    }

    private static final Map<Class<?>, Conversion> CONVERSIONS = Map.ofEntries(
            entry(String.class, (value, clock) -> toText(value)),
            entry(Boolean.class, (value, clock) -> Numbers.toBoolean(value)),
            entry(Byte.class, (value, clock) -> (byte) Numbers.toInteger(value, Byte.SIZE, "byte")),
            entry(Short.class, (value, clock) -> (short) Numbers.toInteger(value, Short.SIZE, "short")),
            entry(Integer.class, (value, clock) -> (int) Numbers.toInteger(value, Integer.SIZE, "int")),
            entry(Long.class, (value, clock) -> Numbers.toInteger(value, Long.SIZE, "long")),
            entry(Float.class, (value, clock) -> Numbers.toFloat(value)),
            entry(Double.class, (value, clock) -> Numbers.toDouble(value)),
            entry(BigDecimal.class, (value, clock) -> Numbers.toDecimal(value, "BigDecimal")),
            entry(BigInteger.class, (value, clock) -> Numbers.toDecimal(value, "BigInteger").toBigInteger()),
            entry(byte[].class, (value, clock) -> toBytes(value)),
            entry(Blob.class, (value, clock) -> new BytesBlob(toBytes(value))),
            entry(Clob.class, (value, clock) -> new TextClob(toText(value))),
            entry(NClob.class, (value, clock) -> new TextClob(toText(value))),
            entry(UUID.class, (value, clock) -> toUuid(value)),
            entry(Date.class, (value, clock) -> clock.date(toMoment(value, clock, "Date").toLocalDate().toEpochDay())),
            entry(Time.class, (value, clock) -> clock.time(toTime(value, clock))),
            entry(Timestamp.class, Conversions::toTimestamp),
            entry(java.util.Date.class, (value, clock) -> new java.util.Date(toTimestamp(value, clock).getTime())),
            entry(Calendar.class, Conversions::toCalendar),
            entry(LocalDate.class, (value, clock) -> toMoment(value, null, "LocalDate").toLocalDate()),
            entry(LocalTime.class, (value, clock) -> toTime(value, null)),
            entry(LocalDateTime.class, (value, clock) -> toMoment(value, null, "LocalDateTime")),
            entry(Instant.class, (value, clock) -> toInstant(value)),
            entry(OffsetDateTime.class, (value, clock) -> toInstant(value).atOffset(ZoneOffset.UTC)),
            entry(ZonedDateTime.class, (value, clock) -> toInstant(value).atZone(ZoneOffset.UTC)),
            entry(OffsetTime.class, (value, clock) -> toTime(value, null).atOffset(ZoneOffset.UTC)),
            entry(Duration.class, (value, clock) -> toDuration(value)),
            entry(Period.class, (value, clock) -> toPeriod(value)));

    private Conversions() {}

    public static <T> T to(Class<T> target, Object value, WallClock clock) throws SQLException {
        Conversion conversion = CONVERSIONS.get(target);
        if (conversion == null) {
            throw impossible(value, target.getName());
        }
        try {
            return target.cast(conversion.apply(value, clock));
        } catch (DateTimeException | ArithmeticException overflow) {
            throw Errors.of(Errors.DATETIME_OVERFLOW, value + " is out of range for " + target.getName(), overflow);
        }
    }

    static SQLException impossible(Object value, String target) {
        String source = "a value of class " + value.getClass().getSimpleName();
        return Errors.of(Errors.RESTRICTED_CONVERSION, source + " cannot be converted to " + target);
    }

    /** The library prints whatever Java would print differently. */
    public static String toText(Object value) throws SQLException {
        if (value instanceof BigDecimal number) {
            return number.toPlainString();
        } else if (value instanceof byte[] bytes) {
            return "\\x" + HexFormat.of().formatHex(bytes);
        }
        boolean alike = value instanceof String || value instanceof Long || value instanceof Integer
                || value instanceof Boolean || value instanceof UUID
                || value instanceof LocalDate date && date.getYear() >= 1 && date.getYear() <= 9999;
        return alike ? value.toString() : Value.print(value);
    }

    private static byte[] toBytes(Object value) throws SQLException {
        if (value instanceof byte[] bytes) {
            return bytes;
        } else if (value instanceof String text) {
            return text.getBytes(StandardCharsets.UTF_8);
        } else if (value instanceof UUID id) {
            ByteBuffer bytes = ByteBuffer.allocate(16).putLong(id.getMostSignificantBits());
            return bytes.putLong(id.getLeastSignificantBits()).array();
        }
        throw impossible(value, "bytes");
    }

    private static UUID toUuid(Object value) throws SQLException {
        if ((value instanceof String text ? Value.parse(text, Type.UUID) : value) instanceof UUID id) {
            return id;
        }
        throw impossible(value, "UUID");
    }

    /** An instant is read on the clock, or without one in UTC. */
    private static LocalDateTime toMoment(Object value, WallClock clock, String target) throws SQLException {
        if (value instanceof LocalDateTime moment) {
            return moment;
        } else if (value instanceof LocalDate date) {
            return date.atStartOfDay();
        } else if (value instanceof Instant instant) {
            return clock == null ? LocalDateTime.ofInstant(instant, ZoneOffset.UTC) : clock.read(instant);
        } else if (value instanceof String text) {
            return (LocalDateTime) Value.parse(text, Type.TIMESTAMP);
        }
        throw impossible(value, target);
    }

    private static LocalTime toTime(Object value, WallClock clock) throws SQLException {
        if (value instanceof LocalDate) {
            throw impossible(value, "a time");
        }
        Object parsed = value instanceof String text ? Value.parse(text, Type.TIME) : value;
        return parsed instanceof LocalTime time ? time : toMoment(value, clock, "a time").toLocalTime();
    }

    private static Timestamp toTimestamp(Object value, WallClock clock) throws SQLException {
        Object parsed = value instanceof String text ? Value.parse(text, Type.TIMESTAMPTZ) : value;
        if (parsed instanceof Instant instant) {
            return Timestamp.from(instant);
        } else if (parsed instanceof LocalTime time) {
            return clock.timestamp(time.atDate(LocalDate.EPOCH));
        }
        return clock.timestamp(toMoment(parsed, clock, "Timestamp"));
    }

    private static Calendar toCalendar(Object value, WallClock clock) throws SQLException {
        return new Calendar.Builder().setInstant(toTimestamp(value, clock)).build();
    }

    /** A value without a zone is taken to be in UTC, so that its fields stay as they are. */
    private static Instant toInstant(Object value) throws SQLException {
        Object parsed = value instanceof String text ? Value.parse(text, Type.TIMESTAMPTZ) : value;
        return toMoment(parsed, null, "an instant").toInstant(ZoneOffset.UTC);
    }

    private static Duration toDuration(Object value) throws SQLException {
        if (value instanceof Interval interval && interval.months() == 0) {
            return Duration.ofDays(interval.days()).plusNanos(interval.nanos());
        }
        throw impossible(value, "Duration, which takes an interval without months");
    }

    private static Period toPeriod(Object value) throws SQLException {
        if (value instanceof Interval interval && interval.nanos() == 0) {
            return Period.of(0, interval.months(), interval.days()).normalized();
        }
        throw impossible(value, "Period, which takes an interval of whole days");
    }
}
