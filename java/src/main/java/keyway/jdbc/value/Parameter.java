package keyway.jdbc.value;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URL;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Date;
import java.sql.SQLException;
import java.sql.Time;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.Period;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Calendar;
import java.util.UUID;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Type;
import keyway.jdbc.bridge.Value;
import keyway.jdbc.bridge.Value.Interval;

/** Converts what an application binds to one of {@link Value}'s classes, or to a {@link Moment}. */
public final class Parameter {
    /** A {@link Timestamp}, which means its instant beside a value with a zone, and its clock's reading elsewhere. */
    public record Moment(LocalDateTime local, Instant instant) {
        /**
         * What to send to a place of some type. Either kind of timestamp gets text with an offset, which the server
         * reads rightly as both, so the answer holds even if a deploy has since changed the one to the other.
         */
        public Object sentAs(Type place) throws SQLException {
            // Java's calendars part ways before 1583, by more than any offset.
            if ((place == Type.TIMESTAMP || place == Type.TIMESTAMPTZ) && local.getYear() >= 1583) {
                long offset = local.toEpochSecond(ZoneOffset.UTC) - instant.getEpochSecond();
                if (Math.abs(offset) <= ZoneOffset.MAX.getTotalSeconds()) {
                    return Value.print(local) + ZoneOffset.ofTotalSeconds((int) offset);
                }
            }
            return place == Type.TIMESTAMPTZ ? instant : local;
        }
    }

    private Parameter() {}

    /** The calendar, which may be null, gives the zone of {@code java.sql}'s dates and times. */
    public static Object of(Object value, Calendar calendar) throws SQLException {
        if (value == null || value instanceof String || value instanceof Long || value instanceof Integer
                || value instanceof Boolean || value instanceof Double || value instanceof Float
                || value instanceof LocalDate || value instanceof LocalTime || value instanceof LocalDateTime
                || value instanceof Instant || value instanceof UUID) {
            return value;
        } else if (value instanceof BigDecimal number) {
            return Numbers.bounded(number, "numeric");
        } else if (value instanceof BigInteger number) {
            return Numbers.bounded(new BigDecimal(number), "numeric");
        } else if (value instanceof Short || value instanceof Byte) {
            return ((Number) value).intValue();
        } else if (value instanceof byte[] bytes) {
            return bytes.clone();
        } else if (value instanceof CharSequence || value instanceof Character || value instanceof URL) {
            return value.toString();
        } else if (value instanceof Blob blob) {
            return Streams.bytes(blob.getBinaryStream(), blob.length());
        } else if (value instanceof Clob clob) {
            return Streams.text(clob.getCharacterStream(), clob.length());
        } else if (value instanceof java.util.Date instant) {
            return onClock(instant, new WallClock(calendar));
        } else if (value instanceof Calendar instant) {
            return onClock(instant.getTime(), new WallClock(instant));
        }
        try {
            return temporal(value);
        } catch (ArithmeticException overflow) {
            throw Errors.of(Errors.DATETIME_OVERFLOW, value + " is too long for an interval", overflow);
        }
    }

    private static Object onClock(java.util.Date value, WallClock clock) throws SQLException {
        LocalDateTime shown = clock.read(value);
        if (value instanceof Date) {
            return shown.toLocalDate();
        }
        return value instanceof Time ? shown.toLocalTime() : new Moment(shown, value.toInstant());
    }

    private static Object temporal(Object value) throws SQLException {
        if (value instanceof OffsetDateTime moment) {
            return moment.toInstant();
        } else if (value instanceof ZonedDateTime moment) {
            return moment.toInstant();
        } else if (value instanceof OffsetTime time) {
            return time.withOffsetSameInstant(ZoneOffset.UTC).toLocalTime();
        } else if (value instanceof Duration length) {
            return new Interval(0, 0, length.toNanos());
        } else if (value instanceof Period length) {
            return new Interval(Math.toIntExact(length.toTotalMonths()), length.getDays(), 0);
        }
        throw Conversions.impossible(value, "a SQL value");
    }

    /** A moment that has a zone of its own has its date and time in that zone. */
    private static Object asShown(Object value) {
        if (value instanceof ZonedDateTime moment) {
            return moment.toLocalDateTime();
        }
        return value instanceof OffsetDateTime moment ? moment.toLocalDateTime() : value;
    }

    /** Converts to a type of {@link Types}. A decimal is rounded to the scale, unless that is null. */
    public static Object as(Object given, int type, Integer scale, ZoneId session) throws SQLException {
        Object value = of(type == Types.DATE || type == Types.TIME ? asShown(given) : given, null);
        if (value == null || type == Types.NULL) {
            return null;
        }
        if (value instanceof Moment moment && type != Types.TIMESTAMP && type != Types.OTHER) {
            value = type == Types.TIMESTAMP_WITH_TIMEZONE ? moment.instant : moment.local;
        }
        Zones zones = new Zones(null, session);
        return switch (type) {
            case Types.OTHER, Types.JAVA_OBJECT -> value;
            case Types.BIT, Types.BOOLEAN -> Numbers.toBoolean(value);
            case Types.TINYINT -> (int) Numbers.toInteger(value, Byte.SIZE, "tinyint");
            case Types.SMALLINT -> (int) Numbers.toInteger(value, Short.SIZE, "smallint");
            case Types.INTEGER -> (int) Numbers.toInteger(value, Integer.SIZE, "integer");
            case Types.BIGINT -> Numbers.toInteger(value, Long.SIZE, "bigint");
            case Types.REAL -> Numbers.toFloat(value);
            case Types.FLOAT, Types.DOUBLE -> Numbers.toDouble(value);
            case Types.NUMERIC, Types.DECIMAL -> {
                BigDecimal number = Numbers.toDecimal(value, "numeric");
                yield scale == null ? number : Numbers.rounded(number, scale);
            }
            case Types.CHAR, Types.VARCHAR, Types.LONGVARCHAR, Types.CLOB -> Conversions.toText(value);
            case Types.NCHAR, Types.NVARCHAR, Types.LONGNVARCHAR, Types.NCLOB -> Conversions.toText(value);
            case Types.BINARY, Types.VARBINARY, Types.LONGVARBINARY, Types.BLOB ->
                    Conversions.to(byte[].class, value, zones);
            case Types.DATE -> Conversions.to(LocalDate.class, value, zones);
            case Types.TIME, Types.TIME_WITH_TIMEZONE -> Conversions.to(LocalTime.class, value, zones);
            case Types.TIMESTAMP -> value instanceof Moment || value instanceof Instant
                    ? value
                    : Conversions.to(LocalDateTime.class, value, zones);
            case Types.TIMESTAMP_WITH_TIMEZONE -> Conversions.to(Instant.class, value, zones);
            default -> throw Errors.unsupported("parameters of JDBC type " + type);
        };
    }
}
