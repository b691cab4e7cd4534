package keyway.test.driver;

import static java.util.Map.entry;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.io.Reader;
import java.io.StringReader;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.sql.Blob;
import java.sql.CallableStatement;
import java.sql.Clob;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.JDBCType;
import java.sql.NClob;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLType;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import javax.sql.DataSource;
import keyway.jdbc.KeywayDataSource;
import keyway.test.fixture.Connected;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Calls every method of JDBC's interfaces, each on a fresh object. */
class EveryMethodTest extends Connected {
    /** All that may be refused as not supported. The manual lists the same. */
    private static final String UNSUPPORTED = String.join(
            "|",
            "CallableStatement\\..*",
            "ResultSet\\.(update.*|(insert|delete|refresh)Row|moveTo.*|cancelRowUpdates|getCursorName)",
            "(ResultSet\\.get|PreparedStatement\\.set)(Array|Ref|RowId|SQLXML|UnicodeStream)",
            "Connection\\.(.*Savepoint|rollback|create(Blob|N?Clob|SQLXML|ArrayOf|Struct)|setShardingKey.*)",
            "[BC]lob\\.(set.*|truncate)",
            ".*\\.(getParentLogger|create(Connection|ShardingKey)Builder)");

    static List<Class<?>> interfaces() {
        return List.of(
                Driver.class,
                DataSource.class,
                Connection.class,
                DatabaseMetaData.class,
                Statement.class,
                PreparedStatement.class,
                CallableStatement.class,
                ParameterMetaData.class,
                ResultSet.class,
                ResultSetMetaData.class,
                Blob.class,
                Clob.class,
                NClob.class);
    }

    static List<Class<?>> closeable() {
        return interfaces().stream()
                .filter(AutoCloseable.class::isAssignableFrom)
                .toList();
    }

    private static Stream<Method> methods(Class<?> type) {
        return Stream.of(type.getMethods()).filter(method -> !Modifier.isStatic(method.getModifiers()));
    }

    @ParameterizedTest
    @MethodSource("interfaces")
    void everyMethodAnswersOrIsDeclaredUnsupported(Class<?> type) {
        assertAll(methods(type).map(method -> () -> {
            Throwable thrown = call(type, method, goodArguments(type, method), false);
            // JDBC demands that a prepared statement refuse other SQL.
            boolean mustRefuse = type != Statement.class
                    && method.getDeclaringClass() == Statement.class
                    && method.getName().matches("execute.*|addBatch")
                    && method.getParameterCount() > 0;
            assertTrue(
                    mustRefuse ? thrown instanceof SQLException : thrown == null || isDeclared(method, thrown),
                    method + ": " + thrown);
        }));
    }

    @ParameterizedTest
    @MethodSource("interfaces")
    void nullsAndNegativeNumbersRaiseNothingButSqlExceptions(Class<?> type) {
        assertAll(methods(type)
                .filter(EveryMethodTest::isOurs)
                .flatMap(method -> Stream.iterate(0, index -> index + 1)
                        .limit(method.getParameterCount())
                        .map(index -> () -> {
                            Object[] arguments = goodArguments(type, method);
                            Class<?> parameter = method.getParameterTypes()[index];
                            boolean counts = parameter == int.class || parameter == long.class;
                            arguments[index] = counts
                                    ? (Object) Integer.MIN_VALUE
                                    : parameter.isPrimitive() ? arguments[index] : null;
                            Throwable thrown = call(type, method, arguments, false);
                            if (thrown != null) {
                                assertNotNull(assertInstanceOf(SQLException.class, thrown, method.toString())
                                        .getSQLState());
                            }
                        })));
    }

    @ParameterizedTest
    @MethodSource("closeable")
    void aClosedObjectRefusesEverything(Class<?> type) {
        String allowed = "close|isClosed|isValid|abort|unwrap|isWrapperFor";
        assertAll(methods(type)
                .filter(method -> isOurs(method) && !method.getName().matches(allowed))
                .map(method -> () -> {
                    Throwable thrown = call(type, method, goodArguments(type, method), true);
                    String state = assertInstanceOf(SQLException.class, thrown, method.toString())
                            .getSQLState();
                    assertTrue(
                            isDeclared(method, thrown) || state.matches("08003|55000|24000"), method + ": " + thrown);
                }));
    }

    /** Leaves out those of JDBC 4.3 that the interfaces implement well enough themselves. */
    private static boolean isOurs(Method method) {
        return !method.getName().matches("enquote.*|isSimpleIdentifier|(begin|end)Request|.*Sharding.*");
    }

    private static boolean isDeclared(Method method, Throwable thrown) {
        String name = method.getDeclaringClass().getSimpleName() + "." + method.getName();
        return thrown instanceof SQLFeatureNotSupportedException && name.matches(UNSUPPORTED);
    }

    private Throwable call(Class<?> type, Method method, Object[] arguments, boolean closed) throws Exception {
        try (Connection own = type == Connection.class ? node.connect("world") : null) {
            Object target = own != null ? own : make(type, method.getName());
            if (own != null) {
                own.setAutoCommit(false);
            }
            if (closed) {
                ((AutoCloseable) target).close();
            }
            // As tools do, through the object's own class.
            Method reached = Modifier.isPublic(target.getClass().getModifiers())
                    ? target.getClass().getMethod(method.getName(), method.getParameterTypes())
                    : method;
            if (reached.invoke(target, arguments) instanceof Connection opened && opened != connection) {
                opened.close();
            }
            return null;
        } catch (InvocationTargetException wrapped) {
            return wrapped.getCause();
        }
    }

    private Object make(Class<?> type, String method) throws SQLException {
        boolean updates = method.matches("execute.*Update");
        PreparedStatement prepared = connection.prepareCall(updates ? "COMMIT" : "SELECT ? AS a");
        if (type != CallableStatement.class) {
            prepared = connection.prepareStatement(
                    updates ? "COMMIT" : "SELECT ? AS a",
                    ResultSet.TYPE_SCROLL_INSENSITIVE,
                    ResultSet.CONCUR_READ_ONLY);
        }
        if (!updates) {
            prepared.setString(
                    1,
                    method.matches("get(Date|Time.*)")
                            ? "2020-01-01 10:00"
                            : method.equals("getURL") ? "file:/a" : "1");
        }
        return switch (type.getSimpleName()) {
            case "Driver" -> DriverManager.getDriver(node.url("world"));
            case "DataSource" -> {
                KeywayDataSource source = new KeywayDataSource();
                source.setUrl(node.url("world"));
                yield source;
            }
            case "DatabaseMetaData" -> connection.getMetaData();
            case "Statement" -> connection.createStatement();
            case "PreparedStatement", "CallableStatement" -> prepared;
            case "ParameterMetaData" -> prepared.getParameterMetaData();
            case "ResultSetMetaData" -> prepared.getMetaData();
            default -> {
                ResultSet rows = prepared.executeQuery();
                rows.next();
                yield type == ResultSet.class ? rows : rows.getObject(1, type);
            }
        };
    }

    private Object[] goodArguments(Class<?> type, Method method) throws SQLException {
        String name = method.getName();
        String text = type == Driver.class
                ? node.url("world")
                : type == DataSource.class
                        ? ""
                        : name.equals("setSchema")
                                ? "world"
                                : name.matches("execute.*Update")
                                        ? "COMMIT"
                                        : name.matches("execute.*|prepare.*") ? "SELECT 1" : "a";
        Map<Class<?>, Object> samples = Map.ofEntries(
                entry(String.class, text),
                entry(int.class, name.equals("setFetchDirection") ? ResultSet.FETCH_FORWARD : 1),
                entry(long.class, 1L),
                entry(Object.class, "1"),
                entry(Object[].class, new Object[0]),
                entry(byte[].class, new byte[1]),
                entry(Class.class, name.equals("getObject") ? String.class : type),
                entry(SQLType.class, JDBCType.INTEGER),
                entry(Map.class, Map.of()),
                entry(Properties.class, new Properties()),
                entry(Executor.class, (Executor) Runnable::run),
                entry(InputStream.class, new ByteArrayInputStream(new byte[1])),
                entry(Reader.class, new StringReader("a")));
        Class<?>[] parameters = method.getParameterTypes();
        Object[] arguments = new Object[parameters.length];
        int[] cursor = {ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_READ_ONLY, ResultSet.HOLD_CURSORS_OVER_COMMIT};
        boolean takesCursor = name.matches("createStatement|prepare.*")
                && Stream.of(parameters)
                                .filter(parameter -> parameter == int.class)
                                .count()
                        > 1;
        for (int index = 0, numbers = 0; index < parameters.length; index++) {
            Class<?> parameter = parameters[index];
            if (takesCursor && parameter == int.class) {
                arguments[index] = cursor[numbers++];
            } else if (parameter == Blob.class || parameter == Clob.class) {
                arguments[index] = make(parameter, name);
            } else {
                arguments[index] = samples.getOrDefault(parameter, Array.get(Array.newInstance(parameter, 1), 0));
            }
        }
        return arguments;
    }
}
