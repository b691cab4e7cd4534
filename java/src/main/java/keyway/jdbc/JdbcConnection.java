package keyway.jdbc;

import java.sql.Array;
import java.sql.Blob;
import java.sql.CallableStatement;
import java.sql.Clob;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.NClob;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLClientInfoException;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.SQLXML;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Struct;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import keyway.jdbc.bridge.Bridge;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Run;
import keyway.jdbc.bridge.Session;
import keyway.jdbc.bridge.SessionZone;

/** A connection: a session for each tablespace that it has been set to, and JDBC's settings. */
public final class JdbcConnection extends Unwrappable implements Connection {
    private final String url;
    private final Properties properties;
    private final ZoneId zone;
    private final int loginTimeout;
    /** A session's tablespace is fixed, and a statement keeps the session that it was made with. */
    private final List<Session> sessions = new CopyOnWriteArrayList<>();
    private final Properties clientInfo = new Properties();
    private volatile Session session;
    private volatile boolean closed;
    private boolean autoCommit = true;
    private boolean readOnly;
    private int isolation = TRANSACTION_READ_COMMITTED;
    private SQLWarning warnings;

    JdbcConnection(String url, Properties given, int loginTimeout) throws SQLException {
        this.url = url;
        this.loginTimeout = loginTimeout;
        properties = KeywayDriver.asText(given);
        zone = SessionZone.settle(url, properties);
        session = new Session(url, properties, zone, loginTimeout);
        sessions.add(session);
        // Tools pass properties of their own, so these are no error, as an unknown option in the URL is.
        for (String name : session.unknownProperties()) {
            warnings = Errors.warn(warnings, Errors.UNKNOWN_PROPERTY, "the property " + name + " is not Keyway's");
        }
    }

    /** The session for new statements. */
    Session session() throws SQLException {
        checkOpen();
        return session;
    }

    private void checkOpen() throws SQLException {
        if (isClosed()) {
            throw Errors.connectionClosed();
        }
    }

    private <T> T whileOpen(T answer) throws SQLException {
        checkOpen();
        return answer;
    }

    @Override
    public boolean isClosed() {
        return closed || session.isClosed();
    }

    @Override
    public void close() {
        closed = true;
        sessions.forEach(Session::close);
    }

    /** Closing never waits, so it needs no other thread. */
    @Override
    public void abort(Executor executor) throws SQLException {
        Errors.given(executor, "executor");
        close();
    }

    @Override
    public boolean isValid(int seconds) throws SQLException {
        Errors.check(seconds >= 0, "timeout", seconds);
        return !isClosed() && session.ping(seconds);
    }

    @Override
    public void setNetworkTimeout(Executor executor, int millis) throws SQLException {
        checkOpen();
        Errors.check(millis >= 0, "timeout", millis);
        for (Session each : sessions) {
            each.setNetworkTimeout(millis);
        }
    }

    @Override
    public int getNetworkTimeout() throws SQLException {
        return session().networkTimeout();
    }

    @Override
    public Statement createStatement() throws SQLException {
        return new JdbcStatement(this, false);
    }

    @Override
    public Statement createStatement(int type, int concurrency) throws SQLException {
        return createStatement(type, concurrency, ResultSet.HOLD_CURSORS_OVER_COMMIT);
    }

    @Override
    public Statement createStatement(int type, int concurrency, int holdability) throws SQLException {
        return new JdbcStatement(this, scrolls(type, concurrency, holdability));
    }

    @Override
    public PreparedStatement prepareStatement(String sql) throws SQLException {
        return new JdbcPreparedStatement(this, sql, false);
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int type, int concurrency) throws SQLException {
        return prepareStatement(sql, type, concurrency, ResultSet.HOLD_CURSORS_OVER_COMMIT);
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int type, int concurrency, int holdability)
            throws SQLException {
        return new JdbcPreparedStatement(this, sql, scrolls(type, concurrency, holdability));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int generatedKeys) throws SQLException {
        return new JdbcPreparedStatement(this, sql, false).giving(Keys.of(generatedKeys));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int[] keyColumns) throws SQLException {
        return new JdbcPreparedStatement(this, sql, false).giving(Keys.of(keyColumns));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, String[] keyColumns) throws SQLException {
        return new JdbcPreparedStatement(this, sql, false).giving(Keys.of(keyColumns));
    }

    @Override
    public CallableStatement prepareCall(String sql) throws SQLException {
        return prepareCall(sql, ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_READ_ONLY);
    }

    @Override
    public CallableStatement prepareCall(String sql, int type, int concurrency) throws SQLException {
        return prepareCall(sql, type, concurrency, ResultSet.HOLD_CURSORS_OVER_COMMIT);
    }

    @Override
    public CallableStatement prepareCall(String sql, int type, int concurrency, int holdability) throws SQLException {
        return Call.of(new JdbcPreparedStatement(this, sql, scrolls(type, concurrency, holdability)));
    }

    /** Whether results scroll. What Keyway lacks is replaced with a warning, as JDBC asks. */
    private boolean scrolls(int type, int concurrency, int holdability) throws SQLException {
        Errors.check(type >= ResultSet.TYPE_FORWARD_ONLY && type <= ResultSet.TYPE_SCROLL_SENSITIVE, "type", type);
        boolean updatable = concurrency == ResultSet.CONCUR_UPDATABLE;
        Errors.check(updatable || concurrency == ResultSet.CONCUR_READ_ONLY, "concurrency", concurrency);
        setHoldability(holdability);
        if (type == ResultSet.TYPE_SCROLL_SENSITIVE) {
            replaced("results do not see later changes: TYPE_SCROLL_INSENSITIVE is used");
        }
        if (updatable) {
            replaced("results cannot be updated: CONCUR_READ_ONLY is used");
        }
        return type != ResultSet.TYPE_FORWARD_ONLY;
    }

    /** Warns once, so that the chain does not grow with each statement. */
    private void replaced(String message) {
        for (SQLWarning warning = warnings; warning != null; warning = warning.getNextWarning()) {
            if (warning.getMessage().equals(message)) {
                return;
            }
        }
        warnings = Errors.warn(warnings, Errors.OPTION_REPLACED, message);
    }

    @Override
    public void setHoldability(int holdability) throws SQLException {
        checkOpen();
        if (holdability == ResultSet.CLOSE_CURSORS_AT_COMMIT) {
            replaced("results stay open after a commit: HOLD_CURSORS_OVER_COMMIT is used");
        } else {
            Errors.check(holdability == ResultSet.HOLD_CURSORS_OVER_COMMIT, "holdability", holdability);
        }
    }

    @Override
    public boolean getAutoCommit() throws SQLException {
        checkOpen();
        return autoCommit;
    }

    @Override
    public void setAutoCommit(boolean on) throws SQLException {
        if (!getAutoCommit() && on) {
            commit();
        }
        autoCommit = on;
    }

    @Override
    public void commit() throws SQLException {
        endTransaction("COMMIT");
    }

    @Override
    public void rollback() throws SQLException {
        endTransaction("ROLLBACK");
    }

    private void endTransaction(String command) throws SQLException {
        if (getAutoCommit()) {
            throw Errors.of(Errors.NO_TRANSACTION, command + " needs auto-commit to be off");
        }
        for (Session each : sessions) {
            each.endTransaction(command);
        }
    }

    Run run(int batch, Object[] keys) {
        return new Run(!autoCommit, readOnly, !autoCommit && isolation > TRANSACTION_READ_COMMITTED, batch, keys);
    }

    /** Deployed tables meet every level, because a transaction reads one version. Writes refuse the higher ones. */
    @Override
    public void setTransactionIsolation(int level) throws SQLException {
        checkOpen();
        Errors.check(Capabilities.isIsolation(level), "isolation level", level);
        isolation = level;
    }

    @Override
    public void setReadOnly(boolean on) throws SQLException {
        readOnly = whileOpen(on);
    }

    @Override
    public String getSchema() throws SQLException {
        String tablespace = session().welcome().tablespace();
        return tablespace.isEmpty() ? null : tablespace;
    }

    @Override
    public void setSchema(String tablespace) throws SQLException {
        int timeout = getNetworkTimeout();
        // Pools restore the schema that a connection began with by passing null.
        if (tablespace == null || tablespace.isEmpty()) {
            session = sessions.get(0);
            return;
        }
        for (Session each : sessions) {
            if (each.welcome().tablespace().equalsIgnoreCase(tablespace)) {
                session = each;
                return;
            }
        }
        Properties changed = (Properties) properties.clone();
        changed.keySet().removeIf(name -> "tablespace".equalsIgnoreCase((String) name));
        changed.setProperty("tablespace", tablespace);
        Session opened = new Session(url, changed, zone, loginTimeout);
        sessions.add(opened);
        opened.setNetworkTimeout(timeout);
        session = opened;
        if (closed) {
            close();
        }
    }

    /** Keyway has no catalogs, and JDBC asks that the request then be ignored. */
    @Override
    public void setCatalog(String catalog) throws SQLException {
        checkOpen();
    }

    @Override
    public void clearWarnings() throws SQLException {
        checkOpen();
        warnings = null;
    }

    @Override
    public String nativeSQL(String sql) throws SQLException {
        checkOpen();
        return Bridge.translate(sql);
    }

    @Override
    public void setTypeMap(Map<String, Class<?>> map) throws SQLException {
        checkOpen();
        if (!Errors.given(map, "type map").isEmpty()) {
            throw Errors.unsupported("user-defined types");
        }
    }

    /** Client information is kept for the application, and not sent. */
    @Override
    public void setClientInfo(String name, String value) throws SQLClientInfoException {
        checkClientInfo(name);
        if (value == null) {
            clientInfo.remove(name);
        } else {
            clientInfo.setProperty(name, value);
        }
    }

    @Override
    public void setClientInfo(Properties all) throws SQLClientInfoException {
        checkClientInfo(all);
        Properties copy = (Properties) all.clone();
        clientInfo.clear();
        copy.stringPropertyNames().forEach(name -> clientInfo.setProperty(name, copy.getProperty(name)));
    }

    private void checkClientInfo(Object given) throws SQLClientInfoException {
        try {
            Errors.given(whileOpen(given), "client information");
        } catch (SQLException error) {
            throw new SQLClientInfoException(error.getMessage(), error.getSQLState(), Map.of());
        }
    }

    @Override
    public String getClientInfo(String name) throws SQLException {
        return getClientInfo().getProperty(Errors.given(name, "name"));
    }

    @Override public SQLWarning getWarnings() throws SQLException { return whileOpen(warnings); }
    @Override public boolean isReadOnly() throws SQLException { return whileOpen(readOnly); }
    @Override public int getTransactionIsolation() throws SQLException { return whileOpen(isolation); }
    @Override public int getHoldability() throws SQLException { return whileOpen(ResultSet.HOLD_CURSORS_OVER_COMMIT); }
    @Override public String getCatalog() throws SQLException { return whileOpen(null); }
    @Override public Map<String, Class<?>> getTypeMap() throws SQLException { return whileOpen(new HashMap<>()); }

    @Override
    public Properties getClientInfo() throws SQLException {
        return whileOpen((Properties) clientInfo.clone());
    }

    @Override
    public DatabaseMetaData getMetaData() throws SQLException {
        return whileOpen(new JdbcDatabaseMetaData(this));
    }

    private static SQLException noSavepoints() {
        return Errors.unsupported("savepoints");
    }

    private static SQLException noLargeObjects() {
        return Errors.unsupported("making large objects: bind a string, bytes or a stream");
    }

    @Override public Savepoint setSavepoint() throws SQLException { throw noSavepoints(); }
    @Override public Savepoint setSavepoint(String name) throws SQLException { throw noSavepoints(); }
    @Override public void rollback(Savepoint savepoint) throws SQLException { throw noSavepoints(); }
    @Override public void releaseSavepoint(Savepoint savepoint) throws SQLException { throw noSavepoints(); }
    @Override public Blob createBlob() throws SQLException { throw noLargeObjects(); }
    @Override public Clob createClob() throws SQLException { throw noLargeObjects(); }
    @Override public NClob createNClob() throws SQLException { throw noLargeObjects(); }
    @Override public SQLXML createSQLXML() throws SQLException { throw Errors.unsupported("XML"); }

    @Override
    public Array createArrayOf(String type, Object[] items) throws SQLException {
        throw Errors.unsupported("arrays as parameters");
    }

    @Override
    public Struct createStruct(String type, Object[] fields) throws SQLException {
        throw Errors.unsupported("structs as parameters");
    }
}
