package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.concurrent.CompletableFuture;
import keyway.test.fixture.Node;
import org.junit.jupiter.api.Test;

/** {@code WITH WINDOW}, on the messages of a real Mosquitto. */
class WindowsTest {
    @Test
    void eachWindowArrivesAsItClosesUntilTheStatementIsCancelled() throws Exception {
        String port;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = String.valueOf(free.getLocalPort());
        }
        // Without a configuration it listens on loopback alone.
        Process broker = new ProcessBuilder("/usr/sbin/mosquitto", "-p", port).start();
        try {
            assertTrue(broker.errorReader().lines().anyMatch(line -> line.endsWith("running")));
            Node node = new Node();
            node.deploy("""
                    name = 's'
                    connections.b.url = 'mqtt://127.0.0.1:%s'
                    tables.m.columns = 'message INT, msg_received TIMESTAMPTZ'
                    tables.m.sources = [{ connection = 'b', topic = 'm' }]
                    """.formatted(port));
            try (Connection connection = node.connect("s")) {
                follow(connection, port);
            }
        } finally {
            broker.destroyForcibly();
        }
    }

    private static void follow(Connection connection, String port) throws Exception {
        PreparedStatement statement =
                connection.prepareStatement("SELECT message FROM m WHERE message > 0 WITH WINDOW ? ROWS");
        statement.setInt(1, 1);
        statement.setFetchSize(1000);
        ResultSet rows = statement.executeQuery();
        for (int number = 1; number <= 3; number++) {
            for (String message : new String[] {"0", String.valueOf(number)}) {
                String[] publish = {"mosquitto_pub", "-h", "127.0.0.1", "-p", port, "-q", "1", "-t", "m", "-m", message};
                assertEquals(0, new ProcessBuilder(publish).start().waitFor());
            }
            assertTrue(rows.next());
            assertEquals(number, rows.getInt(1));
        }
        CompletableFuture<SQLException> waiting =
                CompletableFuture.supplyAsync(() -> assertThrows(SQLException.class, rows::next));
        statement.cancel();
        assertEquals("57014", waiting.get().getSQLState());
        assertTrue(connection.isValid(60));
    }
}
