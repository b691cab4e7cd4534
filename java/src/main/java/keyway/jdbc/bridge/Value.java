package keyway.jdbc.bridge;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.SQLException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.UUID;

/**
 * The one Java class that stands for each type inside the driver: Boolean, Integer, Long, Float, Double, BigDecimal,
 * String, byte[], LocalDate, LocalTime, LocalDateTime, Instant, {@link Interval} and UUID.
 */
public final class Value {
    /** The protocol's limit on a statement with its parameters, and so on one value, in bytes. */
    public static final int MAX_LENGTH = 64 << 20;

    private static final int MAX_PRECISION = 38;
    private static final long MICROS_PER_DAY = 86_400_000_000L;
    private static final long MICROS_PER_SECOND = 1_000_000;

    public record Interval(int months, int days, long nanos) {}

    private Value() {}

    /** The text form that every Keyway client gives. */
    public static String print(Object value) throws SQLException {
        return Bridge.call(0, write(new Request(Operation.PRINT), value)).text();
    }

    /** Reads text as every Keyway client does. A timestamp that names its offset is an instant if one is asked for. */
    public static Object parse(String text, Type type) throws SQLException {
        Reply reply = Bridge.call(0, new Request(Operation.PARSE).u8(type.ordinal()).text(text));
        boolean namesOffset = reply.flag();
        Type read = reply.type();
        return switch (read) {
            case BOOLEAN -> reply.flag();
            case BINARY -> reply.bytes();
            default -> fixed(read == Type.TIMESTAMPTZ && !namesOffset ? Type.TIMESTAMP : read, reply.array, reply.at);
        };
    }

    /** A value of a fixed size, other than a decimal. */
    static Object fixed(Type type, byte[] bytes, int at) {
        return switch (type) {
            case TINYINT -> Integer.valueOf(bytes[at]);
            case SMALLINT -> Integer.valueOf(Bytes.i16(bytes, at));
            case INT -> Integer.valueOf(Bytes.i32(bytes, at));
            case BIGINT -> Long.valueOf(Bytes.i64(bytes, at));
            case REAL -> Float.valueOf(Float.intBitsToFloat(Bytes.i32(bytes, at)));
            case DOUBLE -> Double.valueOf(Double.longBitsToDouble(Bytes.i64(bytes, at)));
            case DATE -> LocalDate.ofEpochDay(Bytes.i32(bytes, at));
            case TIME -> time(Bytes.i64(bytes, at));
            case TIMESTAMP -> timestamp(Bytes.i64(bytes, at));
            case TIMESTAMPTZ -> timestamp(Bytes.i64(bytes, at)).toInstant(ZoneOffset.UTC);
            case INTERVAL -> new Interval(Bytes.i32(bytes, at), Bytes.i32(bytes, at + 4), Bytes.i64(bytes, at + 8));
            case UUID -> Bytes.uuid(bytes, at);
            default -> throw new IllegalArgumentException(type + " has no fixed size");
        };
    }

    /** Java has no 24:00, so its last moment of the day stands for that. */
    private static LocalTime time(long micros) {
        return micros >= MICROS_PER_DAY ? LocalTime.MAX : LocalTime.ofNanoOfDay(micros * 1000);
    }

    public static LocalDateTime timestamp(long micros) {
        int nanos = 1000 * (int) Math.floorMod(micros, MICROS_PER_SECOND);
        return LocalDateTime.ofEpochSecond(Math.floorDiv(micros, MICROS_PER_SECOND), nanos, ZoneOffset.UTC);
    }

    static Request write(Request out, Object value) throws SQLException {
        if (value instanceof Long number) {
            return out.type(Type.BIGINT).u64(number);
        } else if (value instanceof Integer number) {
            return out.type(Type.INT).u32(number);
        } else if (value instanceof String text) {
            return out.type(Type.TEXT).text(text);
        } else if (value == null) {
            return out.type(Type.UNKNOWN);
        } else if (value instanceof BigDecimal number) {
            return decimal(out, number);
        } else if (value instanceof Boolean truth) {
            return out.type(Type.BOOLEAN).flag(truth);
        } else if (value instanceof Float number) {
            return out.type(Type.REAL).u32(Float.floatToRawIntBits(number));
        } else if (value instanceof Double number) {
            return out.type(Type.DOUBLE).u64(Double.doubleToRawLongBits(number));
        } else if (value instanceof byte[] bytes) {
            return out.type(Type.BINARY).bytes(bytes);
        } else if (value instanceof UUID id) {
            out.type(Type.UUID).u64(Long.reverseBytes(id.getMostSignificantBits()));
            return out.u64(Long.reverseBytes(id.getLeastSignificantBits()));
        } else if (value instanceof Interval interval) {
            return out.type(Type.INTERVAL).u32(interval.months).u32(interval.days).u64(interval.nanos);
        }
        try {
            return temporal(out, value);
        } catch (ArithmeticException overflow) {
            throw Errors.of(Errors.DATETIME_OVERFLOW, value + " is too far in the past or future");
        }
    }

    private static Request temporal(Request out, Object value) {
        if (value instanceof LocalDate date) {
            return out.type(Type.DATE).u32(Math.toIntExact(date.toEpochDay()));
        } else if (value instanceof LocalTime time) {
            return out.type(Type.TIME).u64(micros(time.toSecondOfDay(), time.getNano()));
        } else if (value instanceof LocalDateTime moment) {
            return out.type(Type.TIMESTAMP).u64(micros(moment.toEpochSecond(ZoneOffset.UTC), moment.getNano()));
        }
        Instant instant = (Instant) value;
        return out.type(Type.TIMESTAMPTZ).u64(micros(instant.getEpochSecond(), instant.getNano()));
    }

    /** Rounds as the server does when it reads a literal. */
    private static long micros(long seconds, int nanos) {
        return Math.addExact(Math.multiplyExact(seconds, MICROS_PER_SECOND), (long) Math.rint(nanos / 1000.0));
    }

    private static Request decimal(Request out, BigDecimal number) throws SQLException {
        BigDecimal plain = digits(number) > MAX_PRECISION ? number.stripTrailingZeros() : number;
        if (digits(plain) > MAX_PRECISION) {
            throw Errors.of(Errors.OUT_OF_RANGE, number + " needs more than " + MAX_PRECISION + " digits");
        }
        plain = plain.setScale(Math.max(plain.scale(), 0));
        BigInteger unscaled = plain.unscaledValue();
        out.type(Type.DECIMAL).u8(plain.scale());
        return out.u64(unscaled.longValue()).u64(unscaled.shiftRight(64).longValue());
    }

    private static long digits(BigDecimal number) {
        long scale = number.scale();
        return scale < 0 ? number.precision() - scale : Math.max(number.precision(), scale);
    }
}
