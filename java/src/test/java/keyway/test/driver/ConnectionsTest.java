package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.Statement;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import keyway.jdbc.KeywayDataSource;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import keyway.test.fixture.Relay;
import org.junit.jupiter.api.Test;

class ConnectionsTest extends Connected {
    @Test
    void aRefusedConnectionSaysWhy() {
        assertState(
                SQLInvalidAuthorizationSpecException.class,
                "28P01",
                () -> DriverManager.getConnection(node.url("routing"), "admin", "wrong"));
        assertState("28000", () -> DriverManager.getConnection(node.url("routing")));
        assertState("3F000", () -> node.connect("nowhere"));
        SQLException unknown =
                assertState(SQLNonTransientConnectionException.class, "08001", () -> node.connect("world?colour=red"));
        assertTrue(unknown.getMessage().contains("colour"));
    }

    @Test
    void aForeignPropertyIsAWarning() throws SQLException {
        Properties properties = new Properties();
        properties.setProperty("ApplicationName", "editor");
        properties.setProperty("zone", "Asia/Tokyo");
        try (Connection tokyo = DriverManager.getConnection(node.url("world"), properties)) {
            assertTrue(tokyo.getWarnings().getMessage().contains("ApplicationName"));
            assertEquals(
                    List.of("2020-01-01 00:00:00+00"),
                    lines(tokyo.createStatement().executeQuery("SELECT TIMESTAMPTZ '2020-01-01 09:00'")));
        }
    }

    @Test
    void aPropertyNeedNotBeAString() throws SQLException {
        Properties properties = new Properties();
        properties.put("network_timeout", 7);
        properties.put("zone", ZoneId.of("Asia/Tokyo"));
        try (Connection tokyo = DriverManager.getConnection(node.url("world"), properties)) {
            assertEquals(7000, tokyo.getNetworkTimeout());
            ResultSet epoch = tokyo.createStatement().executeQuery("SELECT to_timestamp(0)");
            assertTrue(epoch.next());
            assertEquals(LocalDateTime.of(1970, 1, 1, 9, 0), epoch.getObject(1, LocalDateTime.class));
        }
    }

    @Test
    void anUnknownZoneIsRefusedByName() {
        SQLException refusal = assertState("22023", () -> node.connect("world?zone=Mars/Olympus"));
        assertTrue(refusal.getMessage().contains("Mars/Olympus"), refusal.getMessage());
    }

    @Test
    void theDriverListsItsOptionsAndLeavesOtherUrlsAlone() throws SQLException {
        Driver driver = DriverManager.getDriver(node.url("world"));
        List<String> options = Stream.of(driver.getPropertyInfo(node.url("world?password=x&zone=UTC"), null))
                .map(option -> option.name + "=" + option.value)
                .toList();
        assertTrue(options.containsAll(List.of("tablespace=world", "password=null", "zone=UTC", "connect_timeout=10")));
        assertEquals(options.size(), driver.getPropertyInfo("jdbc:keyway://", null).length);
        assertNull(driver.connect("jdbc:other://x", null));
        assertEquals(
                connection.getMetaData().getDatabaseProductVersion(),
                connection.getMetaData().getDriverVersion());
    }

    @Test
    void aDataSourceConnects() throws SQLException {
        KeywayDataSource source = new KeywayDataSource();
        assertState("08001", source::getConnection);
        source.setUrl(node.url("routing"));
        source.setUser("admin");
        source.setPassword(Node.PASSWORD);
        try (Connection opened = source.getConnection()) {
            assertEquals("routing", opened.getSchema());
        }
        assertState("28P01", () -> source.getConnection("admin", "wrong"));
    }

    @Test
    void aTransactionReadsOneVersion() throws IOException, SQLException {
        node.deployTable("ledger", "id INT", "id\n1\n");
        try (Connection ledger = node.connect("ledger")) {
            Statement read = ledger.createStatement();
            assertState("25P01", ledger::commit);
            ledger.setAutoCommit(false);
            assertEquals(List.of("1"), lines(read.executeQuery("SELECT id FROM t")));
            node.deployTable("ledger", "id INT", "id\n2\n");
            assertEquals(List.of("1"), lines(read.executeQuery("SELECT id FROM t")));
            ResultSet held = ledger.createStatement().executeQuery(numbers(50_000));
            ledger.commit();
            assertEquals(List.of("2"), lines(read.executeQuery("SELECT id FROM t")));
            assertEquals(50_000, lines(held).size());
            node.deployTable("ledger", "id INT", "id\n3\n");
            ledger.setAutoCommit(true);
            assertEquals(List.of("3"), lines(read.executeQuery("SELECT id FROM t")));
        }
    }

    @Test
    void theSchemaChangesForNewStatementsOnly() throws SQLException {
        connection.setSchema("ROUTING");
        assertEquals("routing", connection.getSchema());
        assertEquals(List.of("4"), lines(connection.createStatement().executeQuery("SELECT count(*) FROM region")));
        assertEquals(List.of("7"), lines("SELECT count(*) FROM continent"));
        assertState("3F000", () -> connection.setSchema("nowhere"));
        assertEquals("routing", connection.getSchema());
        connection.close();
        assertTrue(statement.isClosed());
    }

    @Test
    void aSilentServerIsFoundByTheNetworkTimeoutAndByIsValid() throws IOException, SQLException {
        try (Relay relay = new Relay();
                Connection silent = DriverManager.getConnection(relay.url())) {
            silent.setNetworkTimeout(Runnable::run, 200);
            assertEquals(200, silent.getNetworkTimeout());
            relay.dropRequests();
            assertState("08006", () -> silent.createStatement().execute("SELECT 1"));
            assertTrue(silent.isClosed());
        }
        try (Relay relay = new Relay();
                Connection silent = DriverManager.getConnection(relay.url() + "?network_timeout=0")) {
            assertTrue(silent.isValid(60));
            relay.dropRequests();
            assertFalse(silent.isValid(1));
        }
    }

    @Test
    void abortEndsACallThatWaitsOnAnotherThread() throws IOException, SQLException {
        try (Relay relay = new Relay()) {
            Connection hung = DriverManager.getConnection(relay.url() + "?network_timeout=0");
            relay.dropRequests();
            CompletableFuture<?> waiting = CompletableFuture.runAsync(
                    () -> assertState("08003", () -> hung.createStatement().execute("SELECT 1")));
            relay.dropped.join();
            hung.abort(Runnable::run);
            waiting.join();
            relay.hungUp.join();
        }
    }
}
