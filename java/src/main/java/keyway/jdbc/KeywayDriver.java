package keyway.jdbc;

import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Properties;
import java.util.logging.Logger;
import keyway.jdbc.bridge.Bridge;
import keyway.jdbc.bridge.Errors;

/**
 * Opens {@code jdbc:keyway://HOST:PORT[,HOST:PORT…]/TABLESPACE?option=value} and {@code jdbc:splout:} URLs.
 * {@link DriverManager} finds it by itself.
 */
public class KeywayDriver implements Driver {
    static final String VERSION = "0.1.0";

    static {
        try {
            DriverManager.registerDriver(new KeywayDriver());
        } catch (SQLException cause) {
            throw new ExceptionInInitializerError(cause);
        }
    }

    /** Makes a driver. Its native library is loaded at the first connection. */
    public KeywayDriver() {}

    /** The major (0) or minor (1) part of a version. */
    static int part(String version, int index) {
        return Integer.parseInt(version.split("\\D")[index]);
    }

    /** A copy in which every value is text: {@code getProperty} passes over a number or any other object. */
    static Properties asText(Properties given) {
        Properties text = new Properties();
        if (given != null) {
            given.stringPropertyNames().forEach(name -> text.setProperty(name, given.getProperty(name)));
            given.forEach((name, value) -> text.setProperty(name.toString(), value.toString()));
        }
        return text;
    }

    @Override
    public Connection connect(String url, Properties properties) throws SQLException {
        return acceptsURL(url) ? new JdbcConnection(url, properties, DriverManager.getLoginTimeout()) : null;
    }

    @Override
    public boolean acceptsURL(String url) throws SQLException {
        return Errors.given(url, "URL").startsWith("jdbc:keyway:") || url.startsWith("jdbc:splout:");
    }

    @Override
    public DriverPropertyInfo[] getPropertyInfo(String url, Properties properties) throws SQLException {
        // Editors ask before a URL has been filled in.
        boolean filledIn = url != null && acceptsURL(url) && url.matches("(?s)[^/]*//[^/?].*");
        return Bridge.options(filledIn ? url : "jdbc:keyway://localhost", asText(properties));
    }

    @Override
    public int getMajorVersion() {
        return part(VERSION, 0);
    }

    @Override
    public int getMinorVersion() {
        return part(VERSION, 1);
    }

    /** False, because compliance takes all of SQL-92's entry level, writes included. */
    @Override
    public boolean jdbcCompliant() {
        return false;
    }

    @Override
    public Logger getParentLogger() throws SQLFeatureNotSupportedException {
        throw Errors.unsupported("logging in the driver");
    }
}
