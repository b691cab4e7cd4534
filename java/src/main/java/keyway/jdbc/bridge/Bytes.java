package keyway.jdbc.bridge;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.UUID;

/** Little-endian numbers at any place in an array. */
final class Bytes {
    static final VarHandle SHORT = MethodHandles.byteArrayViewVarHandle(short[].class, ByteOrder.LITTLE_ENDIAN);
    static final VarHandle INT = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
    static final VarHandle LONG = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private Bytes() {}

    static short i16(byte[] bytes, int at) {
        return (short) SHORT.get(bytes, at);
    }

    static int i32(byte[] bytes, int at) {
        return (int) INT.get(bytes, at);
    }

    static long i64(byte[] bytes, int at) {
        return (long) LONG.get(bytes, at);
    }

    static boolean isAscii(byte[] bytes, int at, int size) {
        long seen = 0;
        int words = size / Long.BYTES;
        for (int word = 0; word < words; word++) {
            seen |= i64(bytes, at + Long.BYTES * word);
        }
        for (int index = Long.BYTES * words; index < size; index++) {
            seen |= bytes[at + index];
        }
        return (seen & 0x8080_8080_8080_8080L) == 0;
    }

    static BigDecimal decimal(byte[] bytes, int at, int scale) {
        long low = i64(bytes, at);
        long high = i64(bytes, at + 8);
        if (high == low >> 63) {
            return BigDecimal.valueOf(low, scale);
        }
        return new BigDecimal(new BigInteger(ByteBuffer.allocate(16).putLong(high).putLong(low).array()), scale);
    }

    static UUID uuid(byte[] bytes, int at) {
        return new UUID(Long.reverseBytes(i64(bytes, at)), Long.reverseBytes(i64(bytes, at + 8)));
    }
}
