package keyway.jdbc.value;

import java.sql.SQLException;
import keyway.jdbc.bridge.Errors;

/** A cell's whole value behind JDBC's LOB interfaces, for reading. Positions count from 1. */
abstract class LargeObject<T> {
    private volatile T content;
    private final int length;

    LargeObject(T content, int length) {
        this.content = content;
        this.length = length;
    }

    final T content() throws SQLException {
        T held = content;
        if (held == null) {
            throw Errors.of(Errors.WRONG_STATE, "the large object was freed");
        }
        return held;
    }

    /** The index of a position, which may be just past the end. */
    final int start(long position) throws SQLException {
        Errors.check(position >= 1 && position <= length + 1L, "position", position);
        return (int) position - 1;
    }

    /** The index after at most {@code count} items. */
    final int end(long position, long count) throws SQLException {
        Errors.check(count >= 0, "length", count);
        return start(position) + (int) Math.min(count, length - start(position));
    }

    /** The index after exactly {@code count} items. */
    final int exactEnd(long position, long count) throws SQLException {
        Errors.check(count <= length - start(position), "length", count);
        return end(position, count);
    }

    /** Where a pattern is first found, or -1. */
    static long find(String text, String pattern, long from) throws SQLException {
        Errors.check(from >= 1, "position", from);
        int index = text.indexOf(pattern, (int) Math.min(from - 1, text.length()));
        return index < 0 ? -1 : index + 1;
    }

    static SQLException readOnly() {
        return Errors.unsupported("changing a large object");
    }

    public final long length() throws SQLException {
        content();
        return length;
    }

    public final void truncate(long size) throws SQLException {
        throw readOnly();
    }

    public final void free() {
        content = null;
    }
}
