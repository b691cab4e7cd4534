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
        Object apply(Object value, Zones zones) throws SQLException;
    }

    private static final Map<Class<?>, Conversion> CONVERSIONS = Map.ofEntries(
            entry(String.class, (value, zones) -> toText(value)),
            entry(Boolean.class, (value, zones) -> Numbers.toBoolean(value)),
            entry(Byte.class, (value, zones) -> (byte) Numbers.toInteger(value, Byte.SIZE, "byte")),
            entry(Short.class, (value, zones) -> (short) Numbers.toInteger(value, Short.SIZE, "short")),
            entry(Integer.class, (value, zones) -> (int) Numbers.toInteger(value, Integer.SIZE, "int")),
            entry(Long.class, (value, zones) -> Numbers.toInteger(value, Long.SIZE, "long")),
            entry(Float.class, (value, zones) -> Numbers.toFloat(value)),
            entry(Double.class, (value, zones) -> Numbers.toDouble(value)),
            entry(BigDecimal.class, (value, zones) -> Numbers.toDecimal(value, "BigDecimal")),
            entry(BigInteger.class, (value, zones) -> Numbers.toDecimal(value, "BigInteger").toBigInteger()),
            entry(byte[].class, (value, zones) -> toBytes(value)),
            entry(Blob.class, (value, zones) -> new BytesBlob(toBytes(value))),
            entry(Clob.class, (value, zones) -> new TextClob(toText(value))),
            entry(NClob.class, (value, zones) -> new TextClob(toText(value))),
            entry(UUID.class, (value, zones) -> toUuid(value)),
            entry(Date.class, Conversions::toDate),
            entry(Time.class, (value, zones) -> zones.clock().time(toTime(onClock(value, zones), zones))),
            entry(Timestamp.class, Conversions::toTimestamp),
            entry(java.util.Date.class, (value, zones) -> new java.util.Date(toTimestamp(value, zones).getTime())),
            entry(Calendar.class, Conversions::toCalendar),
            entry(LocalDate.class, (value, zones) -> toMoment(value, zones, "LocalDate").toLocalDate()),
            entry(LocalTime.class, Conversions::toTime),
            entry(LocalDateTime.class, (value, zones) -> toMoment(value, zones, "LocalDateTime")),
            entry(Instant.class, (value, zones) -> toOffsetMoment(value, zones).toInstant()),
            entry(OffsetDateTime.class, Conversions::toOffsetMoment),
            entry(ZonedDateTime.class, (value, zones) -> toOffsetMoment(value, zones).toZonedDateTime()),
            entry(OffsetTime.class, (value, zones) -> toTime(value, Zones.UTC).atOffset(ZoneOffset.UTC)),
            entry(Duration.class, (value, zones) -> toDuration(value)),
            entry(Period.class, (value, zones) -> toPeriod(value)));

    private Conversions() {}

    public static <T> T to(Class<T> target, Object value, Zones zones) throws SQLException {
        Conversion conversion = CONVERSIONS.get(target);
        if (conversion == null) {
            throw impossible(value, target.getName());
        }
        try {
            return target.cast(conversion.apply(value, zones));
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

    private static Object onClock(Object value, Zones zones) {
        return value instanceof Instant instant ? zones.clock().read(instant) : value;
    }

    private static Date toDate(Object value, Zones zones) throws SQLException {
        return zones.clock().date(toMoment(onClock(value, zones), zones, "Date").toLocalDate().toEpochDay());
    }

    private static LocalDateTime toMoment(Object value, Zones zones, String target) throws SQLException {
        if (value instanceof LocalDateTime moment) {
            return moment;
        } else if (value instanceof LocalDate date) {
            return date.atStartOfDay();
        } else if (value instanceof Instant instant) {
            return LocalDateTime.ofInstant(instant, zones.session());
        } else if (value instanceof String text) {
            return (LocalDateTime) Value.parse(text, Type.TIMESTAMP);
        }
        throw impossible(value, target);
    }

    private static LocalTime toTime(Object value, Zones zones) throws SQLException {
        if (value instanceof LocalDate) {
            throw impossible(value, "a time");
        }
        Object parsed = value instanceof String text ? Value.parse(text, Type.TIME) : value;
        return parsed instanceof LocalTime time ? time : toMoment(value, zones, "a time").toLocalTime();
    }

    private static Timestamp toTimestamp(Object value, Zones zones) throws SQLException {
        Object parsed = value instanceof String text ? Value.parse(text, Type.TIMESTAMPTZ) : value;
        if (parsed instanceof Instant instant) {
            return Timestamp.from(instant);
        } else if (parsed instanceof LocalTime time) {
            return zones.clock().timestamp(time.atDate(LocalDate.EPOCH));
        }
        return zones.clock().timestamp(toMoment(parsed, zones, "Timestamp"));
    }

    private static Calendar toCalendar(Object value, Zones zones) throws SQLException {
        return new Calendar.Builder().setInstant(toTimestamp(value, zones)).build();
    }

    /** An instant is in UTC. A value without a zone keeps its fields, and takes the session's offset. */
    private static OffsetDateTime toOffsetMoment(Object value, Zones zones) throws SQLException {
        Object parsed = value instanceof String text ? Value.parse(text, Type.TIMESTAMPTZ) : value;
        if (parsed instanceof Instant instant) {
            return instant.atOffset(ZoneOffset.UTC);
        }
        return zones.inSession(toMoment(parsed, zones, "an instant"));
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
