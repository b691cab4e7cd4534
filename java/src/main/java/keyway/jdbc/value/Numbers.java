package keyway.jdbc.value;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.sql.SQLException;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Type;
import keyway.jdbc.bridge.Value;

/** Reads numbers, booleans and text as numbers. A fraction may be dropped; a whole part never is. */
public final class Numbers {
    /** More than a double needs. Arithmetic on more digits takes quadratic time. */
    private static final int MAX_DIGITS = 2000;

    private Numbers() {}

    public static boolean toBoolean(Object value) throws SQLException {
        if (value instanceof Boolean truth) {
            return truth;
        } else if (value instanceof String text) {
            return (Boolean) Value.parse(text, Type.BOOLEAN);
        }
        return toDecimal(value, "boolean").signum() != 0;
    }

    /** An integer of so many bits, with a sign. */
    public static long toInteger(Object value, int bits, String target) throws SQLException {
        if (value instanceof Long || value instanceof Integer) {
            long number = ((Number) value).longValue();
            if (number >> (bits - 1) != number >> (Long.SIZE - 1)) {
                throw outOfRange(value, target);
            }
            return number;
        }
        // A float's shortest digits are not its whole value.
        boolean exact = value instanceof Double number && Double.isFinite(number)
                || value instanceof Float single && Float.isFinite(single);
        BigDecimal decimal = exact ? new BigDecimal(((Number) value).doubleValue()) : toDecimal(value, target);
        BigInteger whole = decimal.toBigInteger();
        if (whole.bitLength() >= bits) {
            throw outOfRange(value, target);
        }
        return whole.longValue();
    }

    public static double toDouble(Object value) throws SQLException {
        if (value instanceof Number number) {
            return number.doubleValue();
        } else if (value instanceof String text) {
            return (Double) Value.parse(text, Type.DOUBLE);
        }
        return toDecimal(value, "double").doubleValue();
    }

    public static float toFloat(Object value) throws SQLException {
        if (value instanceof String text) {
            return (Float) Value.parse(text, Type.REAL);
        }
        Number number = value instanceof Number given ? given : toDecimal(value, "float");
        if (Float.isInfinite(number.floatValue()) && !Double.isInfinite(number.doubleValue())) {
            throw outOfRange(value, "float");
        }
        return number.floatValue();
    }

    public static BigDecimal toDecimal(Object value, String target) throws SQLException {
        if (value instanceof BigDecimal number) {
            return bounded(number, target);
        } else if (value instanceof Long || value instanceof Integer) {
            return BigDecimal.valueOf(((Number) value).longValue());
        } else if (value instanceof Boolean truth) {
            return truth ? BigDecimal.ONE : BigDecimal.ZERO;
        } else if (value instanceof Number number) {
            if (!Double.isFinite(number.doubleValue())) {
                throw outOfRange(value, target);
            }
            return new BigDecimal(Value.print(value));
        } else if (value instanceof String text) {
            return parse(text.strip(), target);
        }
        throw Conversions.impossible(value, target);
    }

    /** Rounds halves away from zero, as the server does. */
    public static BigDecimal rounded(BigDecimal number, int scale) throws SQLException {
        Errors.check(scale >= 0 && scale <= MAX_DIGITS, "scale", scale);
        return number.setScale(scale, RoundingMode.HALF_UP);
    }

    private static BigDecimal parse(String text, String target) throws SQLException {
        if (text.length() > MAX_DIGITS) {
            throw outOfRange("text of " + text.length() + " characters", target);
        }
        try {
            return bounded(new BigDecimal(text), target);
        } catch (NumberFormatException invalid) {
            throw Errors.of(Errors.INVALID_TEXT, "\"" + text + "\" is not a number");
        }
    }

    static BigDecimal bounded(BigDecimal number, String target) throws SQLException {
        if (Math.abs((long) number.scale()) > MAX_DIGITS || number.unscaledValue().bitLength() > 4 * MAX_DIGITS) {
            throw outOfRange("a number of over " + MAX_DIGITS + " digits", target);
        }
        return number;
    }

    private static SQLException outOfRange(Object value, String target) {
        return Errors.of(Errors.OUT_OF_RANGE, value + " is out of range for " + target);
    }
}
