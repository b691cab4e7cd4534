package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.Reference;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import keyway.test.fixture.Relay;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ResultsTest extends Connected {
    @Test
    void severalResultsStreamOnOneConnectionAndKnowTheirPlace() throws SQLException {
        List<ResultSet> open = new ArrayList<>();
        for (int count = 0; count < 3; count++) {
            open.add(connection.createStatement().executeQuery(numbers(60_000)));
            assertTrue(open.get(count).isBeforeFirst());
        }
        for (int number = 1; number <= 60_000; number++) {
            for (ResultSet rows : open) {
                assertTrue(rows.next());
                assertEquals(number == 60_000, rows.isLast());
                assertEquals(number, rows.getRow());
                assertEquals(number, rows.getInt(1));
                assertTrue(rows.getString(2).endsWith("." + number));
            }
        }
        for (ResultSet rows : open) {
            assertFalse(rows.next() || rows.next());
            assertTrue(rows.isAfterLast());
        }
    }

    @Test
    void anEndlessResultIsClosedAndTheConnectionGoesOn() throws SQLException {
        for (int round = 0; round < 20; round++) {
            try (ResultSet rows = statement.executeQuery(ENDLESS)) {
                assertTrue(rows.next());
            }
            assertEquals(List.of("7"), lines("SELECT count(*) FROM continent"));
        }
    }

    /** The largest is kept partly in a file. */
    @ParameterizedTest
    @ValueSource(ints = {0, 1, 5, 120_000})
    void aScrollableResultMovesAsACounterDoes(int count) throws SQLException {
        Statement scrolling = connection.createStatement(ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_READ_ONLY);
        ResultSet rows = scrolling.executeQuery(numbers(count));
        Random random = new Random(count);
        for (int step = 0, place = 0; step < 1000; step++) {
            int jump = random.nextInt(-count - 2, count + 3);
            int move = random.nextInt(6);
            boolean onRow = switch (move) {
                case 0 -> rows.next();
                case 1 -> rows.previous();
                case 2 -> rows.relative(jump);
                case 3 -> rows.absolute(jump);
                case 4 -> rows.first();
                default -> rows.last();
            };
            int[] targets = {place + 1, place - 1, place + jump, jump < 0 ? count + 1 + jump : jump, 1, count};
            place = Math.max(0, Math.min(count + 1, targets[move]));
            assertEquals(place >= 1 && place <= count, onRow);
            assertEquals(onRow ? place : 0, rows.getRow());
            assertEquals(
                    List.of(count > 0 && place == 0, onRow && place == count, count > 0 && place > count),
                    List.of(rows.isBeforeFirst(), rows.isLast(), rows.isAfterLast()));
            assertTrue(!onRow || rows.getString(2).endsWith("." + place));
        }
    }

    @Test
    void whatKeywayLacksIsReplacedWithAWarning() throws SQLException {
        Statement asked = connection.createStatement(
                ResultSet.TYPE_SCROLL_SENSITIVE, ResultSet.CONCUR_UPDATABLE, ResultSet.CLOSE_CURSORS_AT_COMMIT);
        assertEquals(
                ResultSet.TYPE_SCROLL_INSENSITIVE,
                asked.executeQuery("SELECT 1").getType());
        List<String> states = new ArrayList<>();
        connection.getWarnings().forEach(warning -> states.add(((SQLException) warning).getSQLState()));
        assertEquals(List.of("01S02", "01S02", "01S02"), states);
    }

    @Test
    void aWrongPlaceIndexOrLabelHasItsSqlState() throws SQLException {
        ResultSet rows = statement.executeQuery("SELECT 1 AS a, 2 AS \"A\", 3 AS \"Ünï\"");
        assertState("24000", () -> rows.getInt(1));
        assertTrue(rows.next());
        assertEquals(List.of(1, 3), List.of(rows.getInt("A"), rows.getInt("üNÏ")));
        assertState("07009", () -> rows.getInt(0));
        assertState("07009", () -> rows.getInt(4));
        assertState("42703", () -> rows.getInt("b"));
        assertState("24000", rows::previous);
        assertFalse(rows.next());
        assertState("24000", () -> rows.getInt(1));
    }

    @Test
    void anErrorAfterManyRowsIsNeverTheEnd() throws SQLException {
        ResultSet rows = statement.executeQuery("SELECT 1 / (3000000 - n) FROM generate_series(1, 4000000) AS g (n)");
        assertState("22012", () -> lines(rows));
        assertState("22012", rows::next);
        assertTrue(connection.isValid(0));
    }

    @Test
    void aServerThatDiesMidResultIsALostConnection() throws IOException, SQLException {
        Node doomed = new Node();
        Connection lost = doomed.connect("");
        ResultSet rows = lost.createStatement().executeQuery(ENDLESS);
        assertTrue(rows.next());
        doomed.kill();
        assertState(SQLTransientConnectionException.class, "08006", () -> lines(rows));
        assertState("08003", rows::next);
        assertTrue(lost.isClosed());
        assertFalse(lost.isValid(1));
    }

    @Test
    void aForgottenResultAndAForgottenConnectionAreFreed() throws IOException, SQLException {
        try (Relay relay = new Relay()) {
            Connection forgotten = DriverManager.getConnection(relay.url());
            ResultSet rows = forgotten.createStatement().executeQuery(ENDLESS);
            forgotten.isValid(0);
            long sent = relay.sent.get();
            Reference.reachabilityFence(rows);
            rows = null;
            while (relay.sent.get() == sent) {
                System.gc();
            }
            assertTrue(forgotten.isValid(0));
            forgotten = null;
            while (!relay.hungUp.isDone()) {
                System.gc();
            }
        }
    }
}
