package keyway.jdbc.bridge;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Takes the protocol's pieces from the front of the library's reply. */
final class Reply {
    private static final Type[] TYPES = Type.values();

    final byte[] array;
    int at;

    Reply(byte[] array) {
        this.array = array;
    }

    /** Passes over some bytes, and gives their place. */
    int take(int count) {
        at += count;
        return at - count;
    }

    boolean flag() {
        return array[at++] != 0;
    }

    Type type() {
        return TYPES[array[at++]];
    }

    int u32() {
        return Bytes.i32(array, take(4));
    }

    long u64() {
        return Bytes.i64(array, take(8));
    }

    byte[] bytes() {
        return Arrays.copyOfRange(array, take(u32()), at);
    }

    String text() {
        int length = u32();
        return new String(array, take(length), length, StandardCharsets.UTF_8);
    }
}
