package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransactionRollbackException;
import java.sql.Statement;
import java.util.List;
import keyway.jdbc.KeywayStatement;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FailoverTest extends Connected {
    @Test
    void aConnectionOutlivesTheNodeThatItWasGiven(@TempDir Path folder) throws Exception {
        Node first = new Node("--name", "first");
        Node second = new Node("--name", "second", "--join", first.address());
        second.awaitHealth();
        Path rows = Files.writeString(folder.resolve("t.csv"), "id,twice\n1,2\n2,4\n3,6\n");
        second.deploy("name = 'pairs'\nreplicas = 2\n[tables.t]\nkey = ['id']\nfrom = '%s'".formatted(rows));
        try (Connection reading = first.connect("pairs");
                Connection holding = first.connect("pairs");
                PreparedStatement lookup = reading.prepareStatement("SELECT twice FROM t WHERE id = ?")) {
            holding.setAutoCommit(false);
            holding.createStatement().execute("SELECT 1");
            for (int query = 0; query < 12; query++) {
                if (query == 6) {
                    first.kill();
                }
                lookup.setInt(1, query % 3 + 1);
                assertEquals(List.of("" + (query % 3 + 1) * 2), lines(lookup.executeQuery()));
                String answering = lookup.unwrap(KeywayStatement.class).getRoute().node();
                assertTrue(query < 6 || answering.equals("second"), answering);
            }
            assertTrue(reading.isValid(60) && holding.isValid(60));

            Statement held = holding.createStatement();
            assertState(SQLTransactionRollbackException.class, "40000", () -> held.execute("SELECT 1"));
            holding.rollback();
            assertEquals(List.of("3"), lines(held.executeQuery("SELECT count(*) FROM t")));

            second.kill();
            assertFalse(reading.isValid(60));
        } finally {
            second.kill();
        }
    }

    @Test
    void theWarningAtTheEndOfAPartialResultIsTheStatementsAndTheResults(@TempDir Path folder)
            throws IOException, SQLException {
        Path rows = Files.writeString(folder.resolve("t.csv"), "n\n1\n2\n");
        String definition = "name = 'split'\npublic = true\n[connections.far]\nurl = 'postgres://u@127.0.0.1:%d/d'\n"
                + "[tables.t]\nsources = [{ path = '%s' }, { connection = 'far', table = 't' }]";
        Node own = new Node();
        int port;
        try (ServerSocket free = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        own.deploy(definition.formatted(port, rows));
        // It never answers, so the warning comes well after the rows.
        try (ServerSocket silent = new ServerSocket(port, 50, InetAddress.getLoopbackAddress());
                Connection partial =
                        DriverManager.getConnection(own.url("split?partial=true&partial_deadline=2"))) {
            Statement query = partial.createStatement();
            for (int least : new int[] {1, 3}) {
                ResultSet result = query.executeQuery("SELECT n FROM t WHERE n >= " + least);
                assertEquals(3 - least, lines(result).size());
                assertEquals("01K01", result.getWarnings().getSQLState());
                assertTrue(query.getWarnings().getMessage().contains("far"));
            }
            silent.accept().close();
            query.execute("SELECT 1");
            assertNull(query.getWarnings());
        } finally {
            own.kill();
        }
    }
}
