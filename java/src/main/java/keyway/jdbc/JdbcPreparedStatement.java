package keyway.jdbc;

import java.sql.ParameterMetaData;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLSyntaxErrorException;
import java.sql.Statement;
import java.util.Arrays;
import keyway.jdbc.bridge.Column;
import keyway.jdbc.bridge.Columns;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Sql;
import keyway.jdbc.bridge.Type;
import keyway.jdbc.value.Parameter.Moment;

/** A prepared statement. Its text goes with each execution, and the server finds the plan by it. */
public final class JdbcPreparedStatement extends BindingStatement {
    private static final Object UNBOUND = new Object();

    private final Sql sql;
    private final Object[] values;
    private Statement facade = this;
    private Object[] keys;

    JdbcPreparedStatement(JdbcConnection connection, String text, boolean scrolls) throws SQLException {
        super(connection, scrolls);
        sql = session.prepare(text);
        values = new Object[sql.parameters()];
        Arrays.fill(values, UNBOUND);
    }

    @Override
    Statement facade() {
        return facade;
    }

    JdbcPreparedStatement giving(Object[] columns) {
        keys = columns;
        return this;
    }

    @Override
    Object[] keys() {
        return keys;
    }

    void standBehind(Statement callable) {
        facade = callable;
    }

    @Override
    Sql plain(String text) throws SQLException {
        checkOpen();
        throw Errors.of(Errors.WRONG_STATE, "a prepared statement runs its own SQL: call this method without any");
    }

    @Override
    void bind(int index, Object value) throws SQLException {
        checkOpen();
        if (index < 1 || index > values.length) {
            throw Errors.noSuch("parameter", index, values.length);
        }
        values[index - 1] = value;
    }

    @Override
    public void clearParameters() throws SQLException {
        checkOpen();
        Arrays.fill(values, UNBOUND);
    }

    /** The values as they are sent. */
    private Object[] bound() throws SQLException {
        checkOpen();
        Object[] bound = values.clone();
        for (int index = 0; index < bound.length; index++) {
            if (bound[index] == UNBOUND) {
                throw Errors.of(Errors.UNBOUND_PARAMETER, "parameter " + (index + 1) + " has no value");
            } else if (bound[index] instanceof Moment moment) {
                bound[index] = moment.sentAs(place(index + 1));
            }
        }
        return bound;
    }

    private Type place(int index) throws SQLException {
        try {
            return parameter(index).type();
        } catch (SQLSyntaxErrorException untyped) {
            // Some statements make sense only once their values' types are known. Any other fails again when run.
            return Type.UNKNOWN;
        }
    }

    /** The server is asked once for each text and version. */
    Column parameter(int index) throws SQLException {
        return session.describe(sql, true).parameters().get(index);
    }

    @Override
    public ResultSet executeQuery() throws SQLException {
        return query(sql, bound());
    }

    @Override
    public boolean execute() throws SQLException {
        return run(sql, bound(), keys, 0) != null;
    }

    @Override
    public long executeLargeUpdate() throws SQLException {
        return update(sql, bound(), keys);
    }

    @Override
    public int executeUpdate() throws SQLException {
        return small(executeLargeUpdate());
    }

    @Override
    public void addBatch() throws SQLException {
        addToBatch(sql, bound());
    }

    @Override
    public ResultSetMetaData getMetaData() throws SQLException {
        ResultSet open = getResultSet();
        if (open != null && !open.isClosed()) {
            return open.getMetaData();
        }
        Columns columns = session.describe(sql, false).columns();
        return columns.count() == 0 ? null : new JdbcResultSetMetaData(columns);
    }

    @Override
    public ParameterMetaData getParameterMetaData() throws SQLException {
        checkOpen();
        return new JdbcParameterMetaData(this, values.length);
    }
}
