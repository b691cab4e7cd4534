package keyway.jdbc;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.io.Reader;
import java.io.StringReader;
import java.lang.invoke.MethodType;
import java.math.BigDecimal;
import java.net.MalformedURLException;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Date;
import java.sql.NClob;
import java.sql.Ref;
import java.sql.RowId;
import java.sql.SQLException;
import java.sql.SQLXML;
import java.sql.Time;
import java.sql.Timestamp;
import java.util.Arrays;
import java.util.Calendar;
import java.util.Map;
import keyway.jdbc.bridge.Column;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Execution;
import keyway.jdbc.bridge.Type;
import keyway.jdbc.value.Conversions;
import keyway.jdbc.value.Numbers;
import keyway.jdbc.value.WallClock;
import keyway.jdbc.value.Zones;

/** A result. A getter reads a cell of its own type straight from the batch, and converts any other. */
public final class JdbcResultSet extends CursorResultSet {
    private final int maxFieldSize;
    private boolean wasNull;
    private WallClock jvmClock;

    JdbcResultSet(JdbcStatement statement, Execution execution, boolean scrolls, int maxFieldSize) {
        super(statement, execution, scrolls);
        this.maxFieldSize = maxFieldSize;
    }

    /** The type of a cell in the current row, which is {@code UNKNOWN} if the cell is NULL. */
    private Type cell(int column) throws SQLException {
        checkOpen();
        Type type = columns.get(column).type();
        if (row < 0) {
            throw Errors.of(Errors.INVALID_CURSOR_STATE, "the cursor is not on a row");
        }
        wasNull = batch.isNull(column - 1, row);
        return wasNull ? Type.UNKNOWN : type;
    }

    /** A cell that has been found not to be NULL. */
    private Object value(int column) throws SQLException {
        Object value = batch.value(column - 1, row, columns.get(column));
        return maxFieldSize == 0 ? value : cut(value);
    }

    /** Text is cut between characters. */
    private Object cut(Object value) {
        if (value instanceof String text) {
            byte[] utf8 = text.getBytes(StandardCharsets.UTF_8);
            int end = Math.min(utf8.length, maxFieldSize);
            while (end < utf8.length && (utf8[end] & 0xC0) == 0x80) {
                end--;
            }
            return new String(utf8, 0, end, StandardCharsets.UTF_8);
        }
        return value instanceof byte[] bytes ? Arrays.copyOf(bytes, Math.min(bytes.length, maxFieldSize)) : value;
    }

    private WallClock clock(Calendar zone) {
        if (zone == null && jvmClock == null) {
            jvmClock = new WallClock(null);
        }
        return zone == null ? jvmClock : new WallClock(zone);
    }

    private <T> T converted(int column, Class<T> target, Calendar zone) throws SQLException {
        if (cell(column) == Type.UNKNOWN) {
            return null;
        }
        try {
            return Conversions.to(target, value(column), new Zones(clock(zone), session.zone()));
        } catch (SQLException error) {
            Column described = columns.get(column);
            String place = "column \"" + described.name() + "\" (" + described.typeName() + "): ";
            throw Errors.of(error.getSQLState(), place + error.getMessage(), error.getCause());
        }
    }

    private <T> T converted(int column, Class<T> target) throws SQLException {
        return converted(column, target, null);
    }

    /** For a primitive type, which has a zero where there is NULL. */
    private <T> T convertedOr(int column, Class<T> target, T zero) throws SQLException {
        T value = converted(column, target);
        return value == null ? zero : value;
    }

    @Override
    public boolean wasNull() throws SQLException {
        checkOpen();
        return wasNull;
    }

    @Override
    public String getString(int column) throws SQLException {
        boolean whole = cell(column) == Type.TEXT && maxFieldSize == 0;
        return whole ? batch.text(column - 1, row) : wasNull ? null : Conversions.toText(value(column));
    }

    @Override
    public boolean getBoolean(int column) throws SQLException {
        return cell(column) == Type.BOOLEAN ? batch.truth(column - 1, row) : convertedOr(column, Boolean.class, false);
    }

    @Override
    public int getInt(int column) throws SQLException {
        Type type = cell(column);
        if (type == Type.INT) {
            return batch.i32(column - 1, row);
        } else if (type == Type.BIGINT) {
            long number = batch.i64(column - 1, row);
            if ((int) number == number) {
                return (int) number;
            }
        }
        return convertedOr(column, Integer.class, 0);
    }

    @Override
    public long getLong(int column) throws SQLException {
        Type type = cell(column);
        if (type == Type.BIGINT) {
            return batch.i64(column - 1, row);
        }
        return type == Type.INT ? batch.i32(column - 1, row) : convertedOr(column, Long.class, 0L);
    }

    @Override
    public float getFloat(int column) throws SQLException {
        boolean own = cell(column) == Type.REAL;
        return own ? Float.intBitsToFloat(batch.i32(column - 1, row)) : convertedOr(column, Float.class, 0f);
    }

    @Override
    public double getDouble(int column) throws SQLException {
        boolean own = cell(column) == Type.DOUBLE;
        return own ? Double.longBitsToDouble(batch.i64(column - 1, row)) : convertedOr(column, Double.class, 0d);
    }

    @Override
    public BigDecimal getBigDecimal(int column) throws SQLException {
        boolean own = cell(column) == Type.DECIMAL;
        return own ? batch.decimal(column - 1, row, columns.get(column).scale()) : converted(column, BigDecimal.class);
    }

    @Override
    public Date getDate(int column, Calendar zone) throws SQLException {
        boolean own = cell(column) == Type.DATE;
        return own ? clock(zone).date(batch.i32(column - 1, row)) : converted(column, Date.class, zone);
    }

    @Override
    public Timestamp getTimestamp(int column, Calendar zone) throws SQLException {
        boolean own = cell(column) == Type.TIMESTAMP;
        return own ? clock(zone).timestamp(batch.i64(column - 1, row)) : converted(column, Timestamp.class, zone);
    }

    @Override
    public Object getObject(int column) throws SQLException {
        Type type = cell(column);
        return switch (type) {
            case UNKNOWN -> null;
            case INT -> Integer.valueOf(batch.i32(column - 1, row));
            case BIGINT -> Long.valueOf(batch.i64(column - 1, row));
            case DECIMAL -> batch.decimal(column - 1, row, columns.get(column).scale());
            case TEXT -> maxFieldSize == 0 ? batch.text(column - 1, row) : value(column);
            case DATE -> clock(null).date(batch.i32(column - 1, row));
            case TIMESTAMP -> clock(null).timestamp(batch.i64(column - 1, row));
            case TIME, TIMESTAMPTZ, INTERVAL -> converted(column, type.objectClass());
            default -> value(column);
        };
    }

    @Override
    public <T> T getObject(int column, Class<T> type) throws SQLException {
        Errors.given(type, "class");
        if (type == Object.class || type == Number.class && columns.get(column).type().isNumber()) {
            return type.cast(getObject(column));
        }
        return converted(column, boxed(type));
    }

    @SuppressWarnings("unchecked")
    private static <T> Class<T> boxed(Class<T> type) {
        return type.isPrimitive() ? (Class<T>) MethodType.methodType(type).wrap().returnType() : type;
    }

    /** There are no user-defined types for the map to name. */
    @Override
    public Object getObject(int column, Map<String, Class<?>> types) throws SQLException {
        return getObject(column);
    }

    @Override
    @Deprecated
    public BigDecimal getBigDecimal(int column, int scale) throws SQLException {
        BigDecimal number = getBigDecimal(column);
        return number == null ? null : Numbers.rounded(number, scale);
    }

    @Override
    public InputStream getBinaryStream(int column) throws SQLException {
        byte[] bytes = getBytes(column);
        return bytes == null ? null : new ByteArrayInputStream(bytes);
    }

    @Override
    public InputStream getAsciiStream(int column) throws SQLException {
        Clob text = getClob(column);
        return text == null ? null : text.getAsciiStream();
    }

    @Override
    public Reader getCharacterStream(int column) throws SQLException {
        String text = getString(column);
        return text == null ? null : new StringReader(text);
    }

    @Override
    public URL getURL(int column) throws SQLException {
        String text = getString(column);
        try {
            return text == null ? null : URI.create(text).toURL();
        } catch (IllegalArgumentException | MalformedURLException invalid) {
            throw Errors.of(Errors.INVALID_TEXT, "\"" + text + "\" is not a URL", invalid);
        }
    }

    @Override
    @Deprecated
    public InputStream getUnicodeStream(int column) throws SQLException {
        throw Errors.unsupported("getUnicodeStream: use getCharacterStream");
    }

    @Override public byte getByte(int column) throws SQLException { return convertedOr(column, Byte.class, (byte) 0); }
    @Override public byte[] getBytes(int column) throws SQLException { return converted(column, byte[].class); }
    @Override public Date getDate(int column) throws SQLException { return getDate(column, null); }
    @Override public Time getTime(int column) throws SQLException { return getTime(column, null); }
    @Override public Timestamp getTimestamp(int column) throws SQLException { return getTimestamp(column, null); }
    @Override public String getNString(int column) throws SQLException { return getString(column); }
    @Override public Reader getNCharacterStream(int column) throws SQLException { return getCharacterStream(column); }
    @Override public Blob getBlob(int column) throws SQLException { return converted(column, Blob.class); }
    @Override public Clob getClob(int column) throws SQLException { return converted(column, Clob.class); }
    @Override public NClob getNClob(int column) throws SQLException { return converted(column, NClob.class); }
    @Override public Ref getRef(int column) throws SQLException { throw Errors.unsupported("references"); }
    @Override public RowId getRowId(int column) throws SQLException { throw Errors.unsupported("row ids"); }
    @Override public SQLXML getSQLXML(int column) throws SQLException { throw Errors.unsupported("XML"); }

    @Override
    public short getShort(int column) throws SQLException {
        return convertedOr(column, Short.class, (short) 0);
    }

    @Override
    public Time getTime(int column, Calendar zone) throws SQLException {
        return converted(column, Time.class, zone);
    }

    @Override
    public Array getArray(int column) throws SQLException {
        throw Errors.unsupported("getArray: a list is JSON text");
    }
}
