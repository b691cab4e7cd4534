package keyway.jdbc.bridge;

import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.Arrays;

/** A request to the library, written in the protocol's pieces. A session reuses one. */
final class Request {
    private static final int KEPT_LENGTH = 64 << 10;

    byte[] array = new byte[128];
    int length;

    Request(Operation operation) {
        begin(operation);
    }

    Request begin(Operation operation) {
        if (array.length > KEPT_LENGTH) {
            array = new byte[KEPT_LENGTH];
        }
        length = 0;
        return u8(operation.ordinal());
    }

    private int reserve(int count) {
        if (array.length - length < count) {
            array = Arrays.copyOf(array, Math.max(length + count, 2 * array.length));
        }
        length += count;
        return length - count;
    }

    Request u8(int number) {
        int at = reserve(1);
        array[at] = (byte) number;
        return this;
    }

    Request flag(boolean set) {
        return u8(set ? 1 : 0);
    }

    Request type(Type type) {
        return u8(type.ordinal());
    }

    Request u32(int number) {
        int at = reserve(4);
        Bytes.INT.set(array, at, number);
        return this;
    }

    Request u64(long number) {
        int at = reserve(8);
        Bytes.LONG.set(array, at, number);
        return this;
    }

    Request bytes(byte[] bytes) throws SQLException {
        if (bytes.length > Value.MAX_LENGTH - length) {
            throw Errors.tooLong();
        }
        int at = u32(bytes.length).reserve(bytes.length);
        System.arraycopy(bytes, 0, array, at, bytes.length);
        return this;
    }

    Request text(String text) throws SQLException {
        return bytes(utf8(text));
    }

    Request values(Object[] values) throws SQLException {
        u32(values.length);
        for (Object value : values) {
            Value.write(this, value);
        }
        return this;
    }

    /** Java would write half a surrogate pair as {@code ?}, which is another value, or a parameter. */
    static byte[] utf8(String text) throws SQLException {
        for (int index = 0; index < text.length(); index++) {
            if (Character.isSurrogate(text.charAt(index)) && Character.isBmpCodePoint(text.codePointAt(index++))) {
                throw Errors.of(Errors.INVALID_CHARACTER, "the text has half a surrogate pair at character " + index);
            }
        }
        return text.getBytes(StandardCharsets.UTF_8);
    }
}
