package keyway.jdbc;

import java.io.PrintWriter;
import java.io.Serializable;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Properties;
import java.util.logging.Logger;
import javax.sql.DataSource;
import keyway.jdbc.bridge.Errors;

/** Opens a new connection each time, for a pool or a container to configure as a bean. Options go in the URL. */
public final class KeywayDataSource implements DataSource, Serializable {
    private static final long serialVersionUID = 1;

    /** @serial */
    private String url;
    /** @serial */
    private String user;
    /** @serial */
    private String password;
    /** @serial */
    private int loginTimeout;
    private transient PrintWriter logWriter;

    /** Makes a data source with no URL. */
    public KeywayDataSource() {}

    /** {@return the URL, as it was set} */
    public String getUrl() {
        return url;
    }

    /** Sets the URL, such as {@code jdbc:keyway://localhost:4412/world}. */
    public void setUrl(String url) {
        this.url = url;
    }

    /** {@return the user, or null to leave that to the URL} */
    public String getUser() {
        return user;
    }

    /** Sets the user. A public tablespace needs none. */
    public void setUser(String user) {
        this.user = user;
    }

    /** Sets the user's password. */
    public void setPassword(String password) {
        this.password = password;
    }

    @Override
    public Connection getConnection() throws SQLException {
        return getConnection(user, password);
    }

    @Override
    public Connection getConnection(String asUser, String withPassword) throws SQLException {
        if (url == null) {
            throw Errors.of(Errors.CANNOT_CONNECT, "the data source has no URL: call setUrl");
        }
        Properties properties = new Properties();
        properties.setProperty("user", asUser == null ? "" : asUser);
        properties.setProperty("password", withPassword == null ? "" : withPassword);
        return new JdbcConnection(url, properties, loginTimeout);
    }

    @Override
    public int getLoginTimeout() {
        return loginTimeout;
    }

    @Override
    public void setLoginTimeout(int seconds) throws SQLException {
        Errors.check(seconds >= 0, "timeout", seconds);
        loginTimeout = seconds;
    }

    @Override
    public PrintWriter getLogWriter() {
        return logWriter;
    }

    /** Keeps the writer, to which the driver writes nothing. */
    @Override
    public void setLogWriter(PrintWriter writer) {
        logWriter = writer;
    }

    @Override
    public Logger getParentLogger() throws SQLFeatureNotSupportedException {
        throw Errors.unsupported("logging in the driver");
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        return Unwrappable.cast(this, type);
    }

    @Override
    public boolean isWrapperFor(Class<?> type) {
        return type != null && type.isInstance(this);
    }
}
