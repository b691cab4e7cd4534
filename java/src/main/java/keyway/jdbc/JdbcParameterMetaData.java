package keyway.jdbc;

import java.sql.ParameterMetaData;
import java.sql.SQLException;
import keyway.jdbc.bridge.Column;
import keyway.jdbc.bridge.Errors;

/** A prepared statement's parameters. Only their types need the server, and the connection remembers those. */
public final class JdbcParameterMetaData extends Unwrappable implements ParameterMetaData {
    private final JdbcPreparedStatement statement;
    private final int count;

    JdbcParameterMetaData(JdbcPreparedStatement statement, int count) {
        this.statement = statement;
        this.count = count;
    }

    private int ofEvery(int index, int answer) throws SQLException {
        if (index < 1 || index > count) {
            throw Errors.noSuch("parameter", index, count);
        }
        return answer;
    }

    private Column typed(int index) throws SQLException {
        return statement.parameter(ofEvery(index, index));
    }

    @Override public int getParameterCount() { return count; }
    @Override public int getParameterMode(int index) throws SQLException { return ofEvery(index, parameterModeIn); }
    @Override public int isNullable(int index) throws SQLException { return ofEvery(index, parameterNullable); }
    @Override public boolean isSigned(int index) throws SQLException { return typed(index).type().isNumber(); }
    @Override public int getPrecision(int index) throws SQLException { return typed(index).precision(); }
    @Override public int getScale(int index) throws SQLException { return typed(index).scale(); }
    @Override public int getParameterType(int index) throws SQLException { return typed(index).jdbcType(); }
    @Override public String getParameterTypeName(int index) throws SQLException { return typed(index).typeName(); }

    @Override
    public String getParameterClassName(int index) throws SQLException {
        return typed(index).type().objectClass().getName();
    }
}
