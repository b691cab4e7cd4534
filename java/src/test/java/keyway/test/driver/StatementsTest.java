package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLSyntaxErrorException;
import java.sql.SQLTimeoutException;
import java.sql.Statement;
import java.sql.Types;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Relay;
import org.junit.jupiter.api.Test;

class StatementsTest extends Connected {
    @Test
    void anExecutionHasOneOutcomeAndThenNone() throws SQLException {
        assertTrue(statement.execute("SELECT 1"));
        ResultSet first = statement.getResultSet();
        assertEquals(-1, statement.getUpdateCount());
        assertFalse(statement.getMoreResults());
        assertTrue(first.isClosed());
        assertNull(statement.getResultSet());
        assertEquals(-1, statement.getUpdateCount());

        assertFalse(statement.execute("COMMIT"));
        assertEquals(0, statement.getUpdateCount());
        assertFalse(statement.getMoreResults());
        assertEquals(-1, statement.getUpdateCount());

        ResultSet kept = statement.executeQuery("SELECT 2");
        assertFalse(statement.getMoreResults(Statement.KEEP_CURRENT_RESULT));
        assertEquals(List.of("2"), lines(kept));
    }

    @Test
    void misuseHasItsSqlState() throws SQLException {
        assertState("07005", () -> statement.executeQuery("COMMIT"));
        assertState("07003", () -> statement.executeUpdate("SELECT 1"));
        assertState("25006", () -> statement.executeUpdate("DELETE FROM city"));
        assertState("07001", () -> statement.execute("SELECT ?"));
        assertState("22023", () -> statement.execute(null));
        assertState("22023", () -> statement.setMaxRows(-1));
        String message = assertState(SQLSyntaxErrorException.class, "42703", () -> lines("SELECT nmae FROM city"))
                .getMessage();
        assertTrue(message.contains("name") && message.contains("column 8"), message);

        PreparedStatement two = connection.prepareStatement("SELECT ?, ?");
        two.setInt(1, 1);
        assertTrue(assertState("07001", two::executeQuery).getMessage().contains("parameter 2"));
        assertState("07009", () -> two.setInt(3, 1));
        assertState("07009", () -> two.setInt(0, 1));
        assertState("55000", () -> two.executeQuery("SELECT 1"));
        two.setInt(2, 2);
        two.clearParameters();
        assertState("07001", two::execute);
    }

    @Test
    void metadataIsKnownBeforeExecutionAndForEmptyResults() throws SQLException {
        PreparedStatement orders = connection.prepareStatement(
                "SELECT order_id AS \"Id\", amount, status FROM routing.orders WHERE customer_id = ? AND placed > ?");
        ParameterMetaData parameters = orders.getParameterMetaData();
        assertEquals(
                List.of(2, Types.BIGINT, Types.DATE),
                List.of(
                        parameters.getParameterCount(),
                        parameters.getParameterType(1),
                        parameters.getParameterType(2)));
        ResultSetMetaData before = orders.getMetaData();
        orders.setLong(1, 123456);
        orders.setString(2, "2020-01-01");
        ResultSet empty = orders.executeQuery();
        assertFalse(empty.isBeforeFirst() || empty.next() || empty.isAfterLast());
        for (ResultSetMetaData columns : List.of(before, empty.getMetaData())) {
            assertEquals(
                    List.of("Id", "bigint", Types.NUMERIC, 10, 2, 12, "java.lang.String"),
                    List.of(
                            columns.getColumnLabel(1),
                            columns.getColumnTypeName(1),
                            columns.getColumnType(2),
                            columns.getPrecision(2),
                            columns.getScale(2),
                            columns.getColumnDisplaySize(2),
                            columns.getColumnClassName(3)));
        }
        assertNull(connection.prepareStatement("COMMIT").getMetaData());
    }

    @Test
    void preparingClosingAndKnownParameterMetadataSendNothing() throws IOException, SQLException {
        String sql = "SELECT name FROM city WHERE id = ?";
        try (Relay relay = new Relay();
                Connection relayed = DriverManager.getConnection(relay.url())) {
            long connected = relay.sent.get();
            assertEquals(1, relayed.prepareStatement(sql).getParameterMetaData().getParameterCount());
            relayed.setAutoCommit(false);
            relayed.commit();
            relayed.setAutoCommit(true);
            relayed.isValid(0);
            long ping = relay.sent.get() - connected;
            assertEquals(12, ping, "one header");

            int type = relayed.prepareStatement(sql).getParameterMetaData().getParameterType(1);
            long described = relay.sent.get();
            try (PreparedStatement again = relayed.prepareStatement(sql)) {
                assertEquals(type, again.getParameterMetaData().getParameterType(1));
            }
            relayed.isValid(0);
            assertEquals(described + ping, relay.sent.get());
        }
    }

    @Test
    void aServersWarningsBelongToOneExecution() throws IOException, SQLException {
        try (Relay relay = new Relay();
                Connection relayed = DriverManager.getConnection(relay.url())) {
            Statement warned = relayed.createStatement();
            relay.warn("take care");
            assertEquals(List.of("1"), lines(warned.executeQuery("SELECT 1")));
            assertEquals("01000", warned.getWarnings().getSQLState());
            assertEquals("take care", warned.getWarnings().getMessage());
            relay.warn(null);
            warned.execute("SELECT 1");
            assertNull(warned.getWarnings());
        }
    }

    @Test
    void aStatementFollowsADeployThatChangesItsColumns() throws IOException, SQLException {
        node.deployTable("changing", "id INT, a INT", "id,a\n1,2\n");
        PreparedStatement all = connection.prepareStatement("SELECT * FROM changing.t");
        assertEquals(List.of("1|2"), lines(all.executeQuery()));
        node.deployTable("changing", "id INT, b VARCHAR, a DATE", "id,b,a\n1,x,2020-01-01\n");
        assertEquals(List.of("2020-01-01|x"), lines(all.executeQuery(), "a", "b"));
    }

    @Test
    void resultsKeepTheirOwnColumnsWhenMoreStatementsRunThanAreRemembered() throws SQLException {
        for (int round = 0; round < 1200; round++) {
            String label = "c" + (round % 2 == 0 ? 0 : round);
            assertEquals("1.5", row("1.5 AS " + label).getString(label));
        }
    }

    @Test
    void theRowLimitReachesTheServerAndTheFieldLimitCutsBetweenCharacters() throws SQLException {
        statement.setMaxRows(3);
        assertEquals(3, lines(ENDLESS).size());
        statement.setMaxFieldSize(4);
        assertEquals(List.of("a|\\x00010203|123456"), lines("SELECT 'a😀', CAST('\\x0001020304' AS BYTEA), 123456"));
    }

    @Test
    void aTimeoutRestartsWithEachExecution() throws SQLException {
        statement.setQueryTimeout(1);
        assertState(SQLTimeoutException.class, "HYT00", () -> lines(SLOW));
        assertEquals(List.of("1"), lines("SELECT 1"));
    }

    @Test
    void cancelStopsOneQueryAndNoLaterOne() throws SQLException {
        Statement other = connection.createStatement();
        ResultSet bystander = other.executeQuery(numbers(100_000));
        CompletableFuture<?> stopped = CompletableFuture.runAsync(() -> assertState("57014", () -> lines(SLOW)));
        while (!stopped.isDone()) {
            statement.cancel();
        }
        stopped.join();
        statement.cancel();
        assertEquals(List.of("1"), lines("SELECT 1"));
        assertEquals(100_000, lines(bystander).size());
    }

    @Test
    void cancelEndsAStreamWithAnErrorThatRepeats() throws SQLException {
        ResultSet rows = statement.executeQuery(ENDLESS);
        statement.cancel();
        assertState("57014", () -> lines(rows));
        assertState("57014", rows::next);
    }

    @Test
    void aBatchRunsInOrderAndStopsAtItsFirstFailure() throws SQLException {
        statement.addBatch("BEGIN");
        statement.addBatch("COMMIT");
        assertArrayEquals(new int[] {0, 0}, statement.executeBatch());
        statement.addBatch("COMMIT");
        statement.addBatch("DELETE FROM city");
        statement.addBatch("COMMIT");
        assertArrayEquals(
                new int[] {0},
                assertState(BatchUpdateException.class, "25006", statement::executeBatch)
                        .getUpdateCounts());
        assertEquals(0, statement.executeBatch().length);

        PreparedStatement query = connection.prepareStatement("SELECT ?");
        query.setInt(1, 1);
        query.addBatch();
        assertState(BatchUpdateException.class, "07003", query::executeLargeBatch);
    }

    @Test
    void closeOnCompletionWaitsForTheApplicationToCloseTheResult() throws SQLException {
        statement.closeOnCompletion();
        statement.executeQuery("SELECT 1");
        ResultSet second = statement.executeQuery("SELECT 2");
        assertFalse(statement.isClosed());
        second.close();
        assertTrue(statement.isClosed());
    }
}
