package keyway.jdbc;

import java.io.InputStream;
import java.io.Reader;
import java.math.BigDecimal;
import java.net.URL;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Date;
import java.sql.JDBCType;
import java.sql.NClob;
import java.sql.PreparedStatement;
import java.sql.Ref;
import java.sql.RowId;
import java.sql.SQLException;
import java.sql.SQLType;
import java.sql.SQLXML;
import java.sql.Time;
import java.sql.Timestamp;
import java.util.Calendar;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.value.Parameter;
import keyway.jdbc.value.Streams;

/** The setters of a prepared statement, each of which comes down to {@link #bind}. */
abstract sealed class BindingStatement extends JdbcStatement implements PreparedStatement
        permits JdbcPreparedStatement {
    BindingStatement(JdbcConnection connection, boolean scrolls) throws SQLException {
        super(connection, scrolls);
    }

    /** Takes what {@link Parameter} gives. */
    abstract void bind(int index, Object value) throws SQLException;

    @Override public void setBoolean(int index, boolean x) throws SQLException { bind(index, x); }
    @Override public void setByte(int index, byte x) throws SQLException { bind(index, (int) x); }
    @Override public void setShort(int index, short x) throws SQLException { bind(index, (int) x); }
    @Override public void setInt(int index, int x) throws SQLException { bind(index, x); }
    @Override public void setLong(int index, long x) throws SQLException { bind(index, x); }
    @Override public void setFloat(int index, float x) throws SQLException { bind(index, x); }
    @Override public void setDouble(int index, double x) throws SQLException { bind(index, x); }
    @Override public void setString(int index, String x) throws SQLException { bind(index, x); }
    @Override public void setNString(int index, String x) throws SQLException { bind(index, x); }

    // NULL takes the type of its place, whichever type the caller names.
    @Override public void setNull(int index, int type) throws SQLException { bind(index, null); }
    @Override public void setNull(int index, int type, String name) throws SQLException { bind(index, null); }

    @Override public void setObject(int index, Object x) throws SQLException { bind(index, Parameter.of(x, null)); }
    @Override public void setBigDecimal(int index, BigDecimal x) throws SQLException { setObject(index, x); }
    @Override public void setBytes(int index, byte[] x) throws SQLException { setObject(index, x); }
    @Override public void setDate(int index, Date x) throws SQLException { setObject(index, x); }
    @Override public void setTime(int index, Time x) throws SQLException { setObject(index, x); }
    @Override public void setTimestamp(int index, Timestamp x) throws SQLException { setObject(index, x); }
    @Override public void setURL(int index, URL x) throws SQLException { setObject(index, x); }
    @Override public void setBlob(int index, Blob x) throws SQLException { setObject(index, x); }
    @Override public void setClob(int index, Clob x) throws SQLException { setObject(index, x); }
    @Override public void setNClob(int index, NClob x) throws SQLException { setObject(index, x); }

    @Override
    public void setDate(int index, Date x, Calendar zone) throws SQLException {
        bind(index, Parameter.of(x, zone));
    }

    @Override
    public void setTime(int index, Time x, Calendar zone) throws SQLException {
        bind(index, Parameter.of(x, zone));
    }

    @Override
    public void setTimestamp(int index, Timestamp x, Calendar zone) throws SQLException {
        bind(index, Parameter.of(x, zone));
    }

    @Override
    public void setObject(int index, Object x, int type) throws SQLException {
        bind(index, Parameter.as(x, type, null, session.zone()));
    }

    @Override
    public void setObject(int index, Object x, SQLType type) throws SQLException {
        setObject(index, x, code(type));
    }

    @Override
    public void setObject(int index, Object x, SQLType type, int scaleOrLength) throws SQLException {
        setObject(index, x, code(type), scaleOrLength);
    }

    @Override
    public void setObject(int index, Object x, int type, int scaleOrLength) throws SQLException {
        if (x instanceof InputStream stream) {
            setBinaryStream(index, stream, scaleOrLength);
        } else if (x instanceof Reader reader) {
            setCharacterStream(index, reader, scaleOrLength);
        } else {
            bind(index, Parameter.as(x, type, scaleOrLength, session.zone()));
        }
    }

    private static int code(SQLType type) throws SQLException {
        if (Errors.given(type, "type") instanceof JDBCType standard) {
            return standard.getVendorTypeNumber();
        }
        throw Errors.unsupported("the types of " + type.getVendor());
    }

    @Override public void setBlob(int index, InputStream x) throws SQLException { bind(index, Streams.bytes(x, null)); }
    @Override public void setClob(int index, Reader x) throws SQLException { bind(index, Streams.text(x, null)); }
    @Override public void setNClob(int index, Reader x) throws SQLException { bind(index, Streams.text(x, null)); }

    @Override
    public void setAsciiStream(int index, InputStream x) throws SQLException {
        bind(index, Streams.ascii(x, null));
    }

    @Override
    public void setAsciiStream(int index, InputStream x, long length) throws SQLException {
        bind(index, Streams.ascii(x, length));
    }

    @Override
    public void setAsciiStream(int index, InputStream x, int length) throws SQLException {
        setAsciiStream(index, x, (long) length);
    }

    @Override
    public void setBinaryStream(int index, InputStream x) throws SQLException {
        bind(index, Streams.bytes(x, null));
    }

    @Override
    public void setBinaryStream(int index, InputStream x, long length) throws SQLException {
        bind(index, Streams.bytes(x, length));
    }

    @Override
    public void setBinaryStream(int index, InputStream x, int length) throws SQLException {
        setBinaryStream(index, x, (long) length);
    }

    @Override
    public void setBlob(int index, InputStream x, long length) throws SQLException {
        bind(index, Streams.bytes(x, length));
    }

    @Override
    public void setCharacterStream(int index, Reader x) throws SQLException {
        bind(index, Streams.text(x, null));
    }

    @Override
    public void setCharacterStream(int index, Reader x, long length) throws SQLException {
        bind(index, Streams.text(x, length));
    }

    @Override
    public void setCharacterStream(int index, Reader x, int length) throws SQLException {
        setCharacterStream(index, x, (long) length);
    }

    @Override
    public void setNCharacterStream(int index, Reader x) throws SQLException {
        bind(index, Streams.text(x, null));
    }

    @Override
    public void setNCharacterStream(int index, Reader x, long length) throws SQLException {
        bind(index, Streams.text(x, length));
    }

    @Override
    public void setClob(int index, Reader x, long length) throws SQLException {
        bind(index, Streams.text(x, length));
    }

    @Override
    public void setNClob(int index, Reader x, long length) throws SQLException {
        bind(index, Streams.text(x, length));
    }

    @Override
    @Deprecated
    public void setUnicodeStream(int index, InputStream x, int length) throws SQLException {
        throw Errors.unsupported("setUnicodeStream: use setCharacterStream");
    }

    @Override public void setRef(int index, Ref x) throws SQLException { throw Errors.unsupported("references"); }
    @Override public void setRowId(int index, RowId x) throws SQLException { throw Errors.unsupported("row ids"); }
    @Override public void setSQLXML(int index, SQLXML x) throws SQLException { throw Errors.unsupported("XML"); }

    @Override
    public void setArray(int index, Array x) throws SQLException {
        throw Errors.unsupported("array parameters");
    }
}
