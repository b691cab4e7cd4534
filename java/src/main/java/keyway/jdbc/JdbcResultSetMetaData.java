package keyway.jdbc;

import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import keyway.jdbc.bridge.Columns;

/** A result's columns. The server does not say which table one came from. */
public final class JdbcResultSetMetaData extends Unwrappable implements ResultSetMetaData {
    private final Columns columns;

    JdbcResultSetMetaData(Columns columns) {
        this.columns = columns;
    }

    private <T> T ofEvery(int column, T answer) throws SQLException {
        columns.get(column);
        return answer;
    }

    @Override public int getColumnCount() { return columns.count(); }
    @Override public String getColumnLabel(int column) throws SQLException { return columns.get(column).name(); }
    @Override public String getColumnName(int column) throws SQLException { return columns.get(column).name(); }
    @Override public int getColumnType(int column) throws SQLException { return columns.get(column).jdbcType(); }
    @Override public String getColumnTypeName(int column) throws SQLException { return columns.get(column).typeName(); }
    @Override public int getPrecision(int column) throws SQLException { return columns.get(column).precision(); }
    @Override public int getScale(int column) throws SQLException { return columns.get(column).scale(); }
    @Override public boolean isSigned(int column) throws SQLException { return columns.get(column).type().isNumber(); }
    @Override public String getTableName(int column) throws SQLException { return ofEvery(column, ""); }
    @Override public String getSchemaName(int column) throws SQLException { return ofEvery(column, ""); }
    @Override public String getCatalogName(int column) throws SQLException { return ofEvery(column, ""); }
    @Override public boolean isSearchable(int column) throws SQLException { return ofEvery(column, true); }
    @Override public boolean isReadOnly(int column) throws SQLException { return ofEvery(column, true); }
    @Override public boolean isWritable(int column) throws SQLException { return ofEvery(column, false); }
    @Override public boolean isDefinitelyWritable(int column) throws SQLException { return ofEvery(column, false); }
    @Override public boolean isAutoIncrement(int column) throws SQLException { return ofEvery(column, false); }
    @Override public boolean isCurrency(int column) throws SQLException { return ofEvery(column, false); }

    @Override
    public boolean isCaseSensitive(int column) throws SQLException {
        return columns.get(column).type().isText();
    }

    @Override
    public int getColumnDisplaySize(int column) throws SQLException {
        return columns.get(column).displaySize();
    }

    @Override
    public String getColumnClassName(int column) throws SQLException {
        return columns.get(column).type().objectClass().getName();
    }

    @Override
    public int isNullable(int column) throws SQLException {
        return columns.get(column).nullable() ? columnNullable : columnNoNulls;
    }
}
