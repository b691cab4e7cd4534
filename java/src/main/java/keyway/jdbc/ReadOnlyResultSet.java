package keyway.jdbc;

import java.io.InputStream;
import java.io.Reader;
import java.math.BigDecimal;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Date;
import java.sql.NClob;
import java.sql.Ref;
import java.sql.ResultSet;
import java.sql.RowId;
import java.sql.SQLException;
import java.sql.SQLType;
import java.sql.SQLXML;
import java.sql.Time;
import java.sql.Timestamp;
import keyway.jdbc.bridge.Errors;

/** Refuses the part of {@link ResultSet} that changes rows. */
abstract class ReadOnlyResultSet extends Unwrappable implements ResultSet {
    private static SQLException no() {
        return Errors.unsupported("updating a result");
    }

    @Override public void insertRow() throws SQLException { throw no(); }
    @Override public void updateRow() throws SQLException { throw no(); }
    @Override public void deleteRow() throws SQLException { throw no(); }
    @Override public void refreshRow() throws SQLException { throw no(); }
    @Override public void cancelRowUpdates() throws SQLException { throw no(); }
    @Override public void moveToInsertRow() throws SQLException { throw no(); }
    @Override public void moveToCurrentRow() throws SQLException { throw no(); }

    @Override public void updateNull(int c) throws SQLException { throw no(); }
    @Override public void updateBoolean(int c, boolean x) throws SQLException { throw no(); }
    @Override public void updateByte(int c, byte x) throws SQLException { throw no(); }
    @Override public void updateShort(int c, short x) throws SQLException { throw no(); }
    @Override public void updateInt(int c, int x) throws SQLException { throw no(); }
    @Override public void updateLong(int c, long x) throws SQLException { throw no(); }
    @Override public void updateFloat(int c, float x) throws SQLException { throw no(); }
    @Override public void updateDouble(int c, double x) throws SQLException { throw no(); }
    @Override public void updateString(int c, String x) throws SQLException { throw no(); }
    @Override public void updateNString(int c, String x) throws SQLException { throw no(); }
    @Override public void updateBytes(int c, byte[] x) throws SQLException { throw no(); }
    @Override public void updateBigDecimal(int c, BigDecimal x) throws SQLException { throw no(); }
    @Override public void updateDate(int c, Date x) throws SQLException { throw no(); }
    @Override public void updateTime(int c, Time x) throws SQLException { throw no(); }
    @Override public void updateTimestamp(int c, Timestamp x) throws SQLException { throw no(); }
    @Override public void updateObject(int c, Object x) throws SQLException { throw no(); }
    @Override public void updateRef(int c, Ref x) throws SQLException { throw no(); }
    @Override public void updateBlob(int c, Blob x) throws SQLException { throw no(); }
    @Override public void updateClob(int c, Clob x) throws SQLException { throw no(); }
    @Override public void updateNClob(int c, NClob x) throws SQLException { throw no(); }
    @Override public void updateArray(int c, Array x) throws SQLException { throw no(); }
    @Override public void updateRowId(int c, RowId x) throws SQLException { throw no(); }
    @Override public void updateSQLXML(int c, SQLXML x) throws SQLException { throw no(); }
    @Override public void updateObject(int c, Object x, int n) throws SQLException { throw no(); }
    @Override public void updateObject(int c, Object x, SQLType type) throws SQLException { throw no(); }
    @Override public void updateObject(int c, Object x, SQLType t, int n) throws SQLException { throw no(); }
    @Override public void updateAsciiStream(int c, InputStream x) throws SQLException { throw no(); }
    @Override public void updateAsciiStream(int c, InputStream x, long n) throws SQLException { throw no(); }
    @Override public void updateAsciiStream(int c, InputStream x, int n) throws SQLException { throw no(); }
    @Override public void updateBinaryStream(int c, InputStream x) throws SQLException { throw no(); }
    @Override public void updateBinaryStream(int c, InputStream x, long n) throws SQLException { throw no(); }
    @Override public void updateBinaryStream(int c, InputStream x, int n) throws SQLException { throw no(); }
    @Override public void updateBlob(int c, InputStream x) throws SQLException { throw no(); }
    @Override public void updateBlob(int c, InputStream x, long n) throws SQLException { throw no(); }
    @Override public void updateCharacterStream(int c, Reader x) throws SQLException { throw no(); }
    @Override public void updateCharacterStream(int c, Reader x, long n) throws SQLException { throw no(); }
    @Override public void updateCharacterStream(int c, Reader x, int n) throws SQLException { throw no(); }
    @Override public void updateNCharacterStream(int c, Reader x) throws SQLException { throw no(); }
    @Override public void updateNCharacterStream(int c, Reader x, long n) throws SQLException { throw no(); }
    @Override public void updateClob(int c, Reader x) throws SQLException { throw no(); }
    @Override public void updateClob(int c, Reader x, long n) throws SQLException { throw no(); }
    @Override public void updateNClob(int c, Reader x) throws SQLException { throw no(); }
    @Override public void updateNClob(int c, Reader x, long n) throws SQLException { throw no(); }

    @Override public void updateNull(String c) throws SQLException { throw no(); }
    @Override public void updateBoolean(String c, boolean x) throws SQLException { throw no(); }
    @Override public void updateByte(String c, byte x) throws SQLException { throw no(); }
    @Override public void updateShort(String c, short x) throws SQLException { throw no(); }
    @Override public void updateInt(String c, int x) throws SQLException { throw no(); }
    @Override public void updateLong(String c, long x) throws SQLException { throw no(); }
    @Override public void updateFloat(String c, float x) throws SQLException { throw no(); }
    @Override public void updateDouble(String c, double x) throws SQLException { throw no(); }
    @Override public void updateString(String c, String x) throws SQLException { throw no(); }
    @Override public void updateNString(String c, String x) throws SQLException { throw no(); }
    @Override public void updateBytes(String c, byte[] x) throws SQLException { throw no(); }
    @Override public void updateBigDecimal(String c, BigDecimal x) throws SQLException { throw no(); }
    @Override public void updateDate(String c, Date x) throws SQLException { throw no(); }
    @Override public void updateTime(String c, Time x) throws SQLException { throw no(); }
    @Override public void updateTimestamp(String c, Timestamp x) throws SQLException { throw no(); }
    @Override public void updateObject(String c, Object x) throws SQLException { throw no(); }
    @Override public void updateRef(String c, Ref x) throws SQLException { throw no(); }
    @Override public void updateBlob(String c, Blob x) throws SQLException { throw no(); }
    @Override public void updateClob(String c, Clob x) throws SQLException { throw no(); }
    @Override public void updateNClob(String c, NClob x) throws SQLException { throw no(); }
    @Override public void updateArray(String c, Array x) throws SQLException { throw no(); }
    @Override public void updateRowId(String c, RowId x) throws SQLException { throw no(); }
    @Override public void updateSQLXML(String c, SQLXML x) throws SQLException { throw no(); }
    @Override public void updateObject(String c, Object x, int n) throws SQLException { throw no(); }
    @Override public void updateObject(String c, Object x, SQLType type) throws SQLException { throw no(); }
    @Override public void updateObject(String c, Object x, SQLType t, int n) throws SQLException { throw no(); }
    @Override public void updateAsciiStream(String c, InputStream x) throws SQLException { throw no(); }
    @Override public void updateAsciiStream(String c, InputStream x, long n) throws SQLException { throw no(); }
    @Override public void updateAsciiStream(String c, InputStream x, int n) throws SQLException { throw no(); }
    @Override public void updateBinaryStream(String c, InputStream x) throws SQLException { throw no(); }
    @Override public void updateBinaryStream(String c, InputStream x, long n) throws SQLException { throw no(); }
    @Override public void updateBinaryStream(String c, InputStream x, int n) throws SQLException { throw no(); }
    @Override public void updateBlob(String c, InputStream x) throws SQLException { throw no(); }
    @Override public void updateBlob(String c, InputStream x, long n) throws SQLException { throw no(); }
    @Override public void updateCharacterStream(String c, Reader x) throws SQLException { throw no(); }
    @Override public void updateCharacterStream(String c, Reader x, long n) throws SQLException { throw no(); }
    @Override public void updateCharacterStream(String c, Reader x, int n) throws SQLException { throw no(); }
    @Override public void updateNCharacterStream(String c, Reader x) throws SQLException { throw no(); }
    @Override public void updateNCharacterStream(String c, Reader x, long n) throws SQLException { throw no(); }
    @Override public void updateClob(String c, Reader x) throws SQLException { throw no(); }
    @Override public void updateClob(String c, Reader x, long n) throws SQLException { throw no(); }
    @Override public void updateNClob(String c, Reader x) throws SQLException { throw no(); }
    @Override public void updateNClob(String c, Reader x, long n) throws SQLException { throw no(); }
}
