package keyway.jdbc.bridge;

import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * Some rows in the protocol's column layout, read where they lie. Columns and rows count from 0, and each method
 * is for a cell of its own type.
 */
public final class Batch {
    public static final Batch EMPTY = new Batch(new byte[4], 0, 4, 0);

    private static final int DIRECTORY = 4;
    private static final int BUFFERS = 3;
    /** Fewer strings are quicker to check one by one. */
    private static final int ROWS_WORTH_A_CHECK = 32;
    private static final byte UNCHECKED = 0;
    private static final byte ASCII = 1;
    private static final byte NOT_ASCII = 2;
    /** Flags and codes of one letter are common, and need no string of their own. */
    private static final String[] LETTERS = new String[128];

    static {
        for (char letter = 0; letter < LETTERS.length; letter++) {
            LETTERS[letter] = String.valueOf(letter);
        }
    }

    final byte[] bytes;
    final int start;
    final int length;
    private final int rows;
    /** Where in {@code bytes} each column's validity, values and data lie. A column without NULLs has validity 0. */
    private final int[] buffers;
    /** What is known of each text column's characters; null for a small batch. */
    private final byte[] alphabets;

    Batch(byte[] bytes, int start, int length, int columns) {
        this.bytes = bytes;
        this.start = start;
        this.length = length;
        rows = Bytes.i32(bytes, start);
        buffers = new int[BUFFERS * columns];
        for (int index = 0; index < buffers.length; index++) {
            int place = Bytes.i32(bytes, start + DIRECTORY + Integer.BYTES * index);
            buffers[index] = place == 0 ? 0 : start + place;
        }
        alphabets = rows < ROWS_WORTH_A_CHECK ? null : new byte[columns];
    }

    public int rows() {
        return rows;
    }

    private int buffer(int column, int buffer) {
        return buffers[BUFFERS * column + buffer];
    }

    private int value(int column, int row, int size) {
        return buffer(column, 1) + size * row;
    }

    private boolean bit(int buffer, int row) {
        return (bytes[buffer + (row >>> 3)] & 1 << (row & 7)) != 0;
    }

    public boolean isNull(int column, int row) {
        int validity = buffer(column, 0);
        return validity != 0 && !bit(validity, row);
    }

    public boolean truth(int column, int row) {
        return bit(buffer(column, 1), row);
    }

    /** An integer, or a date's days since 1970. */
    public int i32(int column, int row) {
        return Bytes.i32(bytes, value(column, row, 4));
    }

    /** A bigint, or a time's or timestamp's microseconds. */
    public long i64(int column, int row) {
        return Bytes.i64(bytes, value(column, row, 8));
    }

    public BigDecimal decimal(int column, int row, int scale) {
        return Bytes.decimal(bytes, value(column, row, 16), scale);
    }

    public String text(int column, int row) {
        int offsets = value(column, row, 4);
        int from = Bytes.i32(bytes, offsets);
        int size = Bytes.i32(bytes, offsets + 4) - from;
        int at = buffer(column, 2) + from;
        if (size == 1) {
            return LETTERS[bytes[at] & 127];
        }
        return isAscii(column) ? ascii(at, size) : new String(bytes, at, size, StandardCharsets.UTF_8);
    }

    /** This constructor is a plain copy, which is right for ASCII alone. */
    @SuppressWarnings("deprecation")
    private String ascii(int at, int size) {
        return new String(bytes, 0, at, size);
    }

    private boolean isAscii(int column) {
        if (alphabets != null && alphabets[column] == UNCHECKED) {
            int size = Bytes.i32(bytes, value(column, rows, 4));
            alphabets[column] = Bytes.isAscii(bytes, buffer(column, 2), size) ? ASCII : NOT_ASCII;
        }
        return alphabets != null && alphabets[column] == ASCII;
    }

    public byte[] binary(int column, int row) {
        int offsets = value(column, row, 4);
        int data = buffer(column, 2);
        return Arrays.copyOfRange(bytes, data + Bytes.i32(bytes, offsets), data + Bytes.i32(bytes, offsets + 4));
    }

    /** Any cell that is not NULL, as the class that {@link Value} has for its type. */
    public Object value(int column, int row, Column described) {
        Type type = described.type();
        return switch (type) {
            case BOOLEAN -> truth(column, row);
            case DECIMAL -> decimal(column, row, described.scale());
            case TEXT, JSON -> text(column, row);
            case BINARY -> binary(column, row);
            case TINYINT -> Value.fixed(type, bytes, value(column, row, 1));
            case SMALLINT -> Value.fixed(type, bytes, value(column, row, 2));
            case INT, REAL, DATE -> Value.fixed(type, bytes, value(column, row, 4));
            case INTERVAL, UUID -> Value.fixed(type, bytes, value(column, row, 16));
            default -> Value.fixed(type, bytes, value(column, row, 8));
        };
    }
}
