package keyway.jdbc;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import keyway.jdbc.bridge.Columns;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Execution;
import keyway.jdbc.bridge.Options;
import keyway.jdbc.bridge.Session;
import keyway.jdbc.bridge.Sql;
import keyway.jdbc.bridge.Type;
import keyway.jdbc.value.Parameter;

/** A statement. The server keeps nothing for it, so making and closing one costs no round trip. */
public sealed class JdbcStatement extends Unwrappable implements KeywayStatement permits BindingStatement {
    static final Object[] NO_PARAMETERS = {};

    final Session session;
    private final JdbcConnection connection;
    private final boolean scrolls;
    private volatile boolean closed;
    private volatile Execution execution;
    private volatile JdbcResultSet result;
    /** Whether {@link #getMoreResults} has moved past the one outcome that an execution has. */
    private boolean passed = true;
    /** Whether the result is a write's generated keys. */
    private boolean hasKeys;
    private Options options = Options.NONE;
    private List<Batched> batch;
    private int maxFieldSize;
    private int fetchSize;
    private int fetchDirection = ResultSet.FETCH_FORWARD;
    private boolean poolable = this instanceof BindingStatement;
    private boolean closeOnCompletion;

    JdbcStatement(JdbcConnection connection, boolean scrolls) throws SQLException {
        this.connection = connection;
        this.scrolls = scrolls;
        session = connection.session();
    }

    /** What results give as their statement. */
    Statement facade() {
        return this;
    }

    final void checkOpen() throws SQLException {
        if (isClosed()) {
            throw closed ? Errors.of(Errors.WRONG_STATE, "the statement is closed") : Errors.connectionClosed();
        }
    }

    private <T> T whileOpen(T answer) throws SQLException {
        checkOpen();
        return answer;
    }

    /** Text that is given to a method of {@code Statement}. */
    Sql plain(String text) throws SQLException {
        checkOpen();
        return Sql.plain(text);
    }

    /** Gives the result, or null for a statement that has none. */
    final JdbcResultSet run(Sql sql, Object[] parameters, Object[] keys, int sets) throws SQLException {
        releaseResult();
        passed = true;
        Execution started = new Execution(session);
        execution = started;
        checkOpen();
        session.execute(started, sql, parameters, options, connection.run(sets, keys));
        JdbcResultSet opened = null;
        hasKeys = keys != null && started.updateCounts().length > 0;
        if (started.columns().count() > 0) {
            result = new JdbcResultSet(this, started, scrolls, maxFieldSize);
            opened = hasKeys ? null : result;
        }
        // Another thread may have closed the statement before there was a result to close.
        if (closed) {
            releaseResult();
            checkOpen();
        }
        passed = false;
        return opened;
    }

    final ResultSet query(Sql sql, Object[] parameters) throws SQLException {
        ResultSet opened = run(sql, parameters, null, 0);
        if (opened == null) {
            throw Errors.of(Errors.NO_RESULT, "the statement has no result: use execute or executeUpdate");
        }
        return opened;
    }

    final long update(Sql sql, Object[] parameters, Object[] keys) throws SQLException {
        if (run(sql, parameters, keys, 0) != null) {
            releaseResult();
            passed = true;
            // A write with RETURNING has been made, so it must not look as if it had failed.
            if (execution.updateCounts().length == 0) {
                throw Errors.of(Errors.UNEXPECTED_RESULT, "the statement has a result: use execute or executeQuery");
            }
        }
        return execution.updateCount();
    }

    /** Makes a write once for each of some sets of parameters. */
    final long[] updateAll(Sql sql, Object[] parameters, int sets, Object[] keys) throws SQLException {
        if (run(sql, parameters, keys, sets) != null) {
            releaseResult();
        }
        passed = true;
        return execution.updateCounts();
    }

    static int small(long count) {
        return (int) Math.min(count, Integer.MAX_VALUE);
    }

    private void releaseResult() throws SQLException {
        JdbcResultSet open = result;
        if (open != null) {
            result = null;
            open.release();
        }
    }

    /** Called when the application closes a result. */
    final void completed(ResultSet closing) throws SQLException {
        if (closeOnCompletion && closing == result) {
            close();
        }
    }

    @Override
    public void close() throws SQLException {
        closed = true;
        Execution latest = execution;
        if (latest != null) {
            latest.close();
        }
        releaseResult();
    }

    @Override
    public boolean isClosed() {
        return closed || session.isClosed();
    }

    @Override
    public void cancel() throws SQLException {
        Execution latest = whileOpen(execution);
        if (latest != null) {
            latest.cancel();
        }
    }

    @Override
    public ResultSet executeQuery(String sql) throws SQLException {
        return query(plain(sql), NO_PARAMETERS);
    }

    private boolean executeText(String sql, Object[] keys) throws SQLException {
        return run(plain(sql), NO_PARAMETERS, keys, 0) != null;
    }

    private long updateText(String sql, Object[] keys) throws SQLException {
        return update(plain(sql), NO_PARAMETERS, keys);
    }

    @Override
    public ResultSet getGeneratedKeys() throws SQLException {
        ResultSet keys = whileOpen(hasKeys ? result : null);
        return keys != null ? keys : new JdbcResultSet(this, Execution.empty(session, Columns.of(List.of())), false, 0);
    }

    @Override public boolean execute(String sql) throws SQLException { return executeText(sql, null); }
    @Override public boolean execute(String sql, int k) throws SQLException { return executeText(sql, Keys.of(k)); }
    @Override public boolean execute(String sql, int[] k) throws SQLException { return executeText(sql, Keys.of(k)); }
    @Override public boolean execute(String s, String[] k) throws SQLException { return executeText(s, Keys.of(k)); }
    @Override public long executeLargeUpdate(String sql) throws SQLException { return updateText(sql, null); }
    @Override public int executeUpdate(String sql) throws SQLException { return small(executeLargeUpdate(sql)); }

    @Override
    public long executeLargeUpdate(String sql, int keys) throws SQLException {
        return updateText(sql, Keys.of(keys));
    }

    @Override
    public int executeUpdate(String sql, int keys) throws SQLException {
        return small(executeLargeUpdate(sql, keys));
    }

    @Override
    public long executeLargeUpdate(String sql, int[] keys) throws SQLException {
        return updateText(sql, Keys.of(keys));
    }

    @Override
    public int executeUpdate(String sql, int[] keys) throws SQLException {
        return small(executeLargeUpdate(sql, keys));
    }

    @Override
    public long executeLargeUpdate(String sql, String[] keys) throws SQLException {
        return updateText(sql, Keys.of(keys));
    }

    @Override
    public int executeUpdate(String sql, String[] keys) throws SQLException {
        return small(executeLargeUpdate(sql, keys));
    }

    @Override
    public ResultSet getResultSet() throws SQLException {
        return whileOpen(passed || hasKeys ? null : result);
    }

    @Override
    public long getLargeUpdateCount() throws SQLException {
        checkOpen();
        return passed || !hasKeys && execution.columns().count() > 0 ? -1 : execution.updateCount();
    }

    @Override
    public boolean getMoreResults(int current) throws SQLException {
        checkOpen();
        Errors.check(current >= CLOSE_CURRENT_RESULT && current <= CLOSE_ALL_RESULTS, "fate of the result", current);
        if (current == CLOSE_ALL_RESULTS || current == CLOSE_CURRENT_RESULT && !passed && !hasKeys) {
            releaseResult();
        }
        passed = true;
        return false;
    }

    @Override
    public void addBatch(String sql) throws SQLException {
        addToBatch(plain(sql), NO_PARAMETERS);
    }

    final void addToBatch(Sql sql, Object[] parameters) {
        List<Batched> pending = batch == null ? new ArrayList<>() : batch;
        pending.add(new Batched(sql, parameters));
        batch = pending;
    }

    @Override
    public void clearBatch() throws SQLException {
        batch = whileOpen(null);
    }

    /** Those that each execution of a prepared statement asks for. */
    Object[] keys() {
        return null;
    }

    @Override
    public long[] executeLargeBatch() throws SQLException {
        List<Batched> pending = batch == null ? List.of() : batch;
        clearBatch();
        return Batched.run(this, pending, keys());
    }

    @Override
    public int[] executeBatch() throws SQLException {
        return Arrays.stream(executeLargeBatch()).mapToInt(JdbcStatement::small).toArray();
    }

    @Override
    public void setKey(Object... values) throws SQLException {
        Object[] key = new Object[Errors.given(whileOpen(values), "array of key values").length];
        for (int index = 0; index < key.length; index++) {
            Object value = Parameter.of(values[index], null);
            key[index] = value instanceof Parameter.Moment moment ? moment.sentAs(Type.TIMESTAMP) : value;
        }
        options = new Options(options.maxRows(), options.timeoutSeconds(), key);
    }

    @Override
    public Route getRoute() throws SQLException {
        Execution latest = whileOpen(execution);
        List<Integer> partitions = latest == null ? null : latest.partitions();
        if (partitions == null) {
            throw Errors.of(Errors.WRONG_STATE, "the route is known once a result has been read to its end");
        }
        return new Route(latest.node(), latest.version(), partitions);
    }

    @Override
    public SQLWarning getWarnings() throws SQLException {
        Execution latest = whileOpen(execution);
        return latest == null ? null : latest.warnings();
    }

    @Override
    public void clearWarnings() throws SQLException {
        Execution latest = whileOpen(execution);
        if (latest != null) {
            latest.clearWarnings();
        }
    }

    private void checkSetting(long value, String name) throws SQLException {
        checkOpen();
        Errors.check(value >= 0, name, value);
    }

    @Override
    public void setLargeMaxRows(long rows) throws SQLException {
        checkSetting(rows, "row limit");
        options = new Options(rows, options.timeoutSeconds(), options.key());
    }

    @Override
    public void setQueryTimeout(int seconds) throws SQLException {
        checkSetting(seconds, "timeout");
        options = new Options(options.maxRows(), seconds, options.key());
    }

    @Override
    public void setMaxFieldSize(int bytes) throws SQLException {
        checkSetting(bytes, "field size");
        maxFieldSize = bytes;
    }

    /** A hint that changes nothing: results always stream, in batches of a bounded number of bytes. */
    @Override
    public void setFetchSize(int rows) throws SQLException {
        checkSetting(rows, "fetch size");
        fetchSize = rows;
    }

    @Override
    public void setFetchDirection(int direction) throws SQLException {
        checkOpen();
        fetchDirection = CursorResultSet.direction(direction);
    }

    /** Escapes are always translated: a brace has no other meaning in Keyway's SQL. */
    @Override
    public void setEscapeProcessing(boolean enable) throws SQLException {
        checkOpen();
    }

    /** JDBC asks that this do nothing where there are no positioned updates. */
    @Override
    public void setCursorName(String name) throws SQLException {
        checkOpen();
    }

    @Override
    public int getResultSetType() throws SQLException {
        return whileOpen(scrolls ? ResultSet.TYPE_SCROLL_INSENSITIVE : ResultSet.TYPE_FORWARD_ONLY);
    }

    @Override public void setMaxRows(int rows) throws SQLException { setLargeMaxRows(rows); }
    @Override public void setPoolable(boolean hint) throws SQLException { poolable = whileOpen(hint); }
    @Override public void closeOnCompletion() throws SQLException { closeOnCompletion = whileOpen(true); }
    @Override public boolean getMoreResults() throws SQLException { return getMoreResults(CLOSE_CURRENT_RESULT); }
    @Override public int getUpdateCount() throws SQLException { return small(getLargeUpdateCount()); }
    @Override public long getLargeMaxRows() throws SQLException { return whileOpen(options).maxRows(); }
    @Override public int getMaxRows() throws SQLException { return small(getLargeMaxRows()); }
    @Override public int getQueryTimeout() throws SQLException { return whileOpen(options).timeoutSeconds(); }
    @Override public int getMaxFieldSize() throws SQLException { return whileOpen(maxFieldSize); }
    @Override public int getFetchSize() throws SQLException { return whileOpen(fetchSize); }
    @Override public int getFetchDirection() throws SQLException { return whileOpen(fetchDirection); }
    @Override public int getResultSetConcurrency() throws SQLException { return whileOpen(ResultSet.CONCUR_READ_ONLY); }
    @Override public boolean isPoolable() throws SQLException { return whileOpen(poolable); }
    @Override public boolean isCloseOnCompletion() throws SQLException { return whileOpen(closeOnCompletion); }
    @Override public Connection getConnection() throws SQLException { return whileOpen(connection); }

    @Override
    public int getResultSetHoldability() throws SQLException {
        return whileOpen(connection).getHoldability();
    }

    final int fetchSize() {
        return fetchSize;
    }
}
