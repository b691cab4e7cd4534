package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.cert.CertificateFactory;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HexFormat;
import java.util.Properties;
import keyway.test.fixture.Node;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** TLS and the ways to sign in, on a node that takes nothing in the clear. */
class TlsTest {
    @TempDir
    static Path files;

    private static Node node;

    @BeforeAll
    static void start() throws Exception {
        String script = Node.PROJECT.resolve("tests/certificates.sh").toString();
        assertEquals(0, new ProcessBuilder(script, files.toString()).start().waitFor());
        node = new Node(
                filled("--plaintext never --tls-cert $node.pem --tls-key $node.key --tls-client-ca $ca.pem")
                        .split(" "));
    }

    @AfterAll
    static void stop() {
        node.kill();
    }

    /** Puts the certificates' folder for each {@code $}. */
    private static String filled(String text) {
        return text.replace("$", files + "/");
    }

    private static String url(String options) {
        return node.url("") + "?" + filled(options);
    }

    private static Connection asAdmin(String options) throws SQLException {
        return DriverManager.getConnection(url(options), "admin", Node.PASSWORD);
    }

    private static String first(Connection connection, String sql) throws SQLException {
        try (connection;
                ResultSet rows = connection.createStatement().executeQuery(sql)) {
            assertTrue(rows.next());
            return rows.getString(1);
        }
    }

    @Test
    void aNodeIsBelievedByItsAuthorityOrItsFingerprintAndByNothingElse() throws Exception {
        String pin;
        try (InputStream pem = Files.newInputStream(files.resolve("node.pem"))) {
            byte[] certificate = CertificateFactory.getInstance("X.509")
                    .generateCertificate(pem)
                    .getEncoded();
            pin = HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(certificate));
        }
        for (String options : new String[] {"tls_ca=$ca.pem", "tls_fingerprint=" + pin}) {
            assertEquals("admin", first(asAdmin(options), "SELECT current_user"));
        }
        String[][] refused = {
            {"tls=false", "takes only TLS"},
            {"tls=true", "no trusted authority"},
            {"tls_ca=$stranger.pem", "no trusted authority"},
            {"tls_ca=$ca.pem&tls_name=keyway.test", "keyway.test"},
            {"tls_fingerprint=" + "0".repeat(64), "another fingerprint"},
        };
        for (String[] attempt : refused) {
            SQLException refusal = assertThrows(SQLException.class, () -> asAdmin(attempt[0]));
            assertEquals("08001", refusal.getSQLState());
            assertTrue(refusal.getMessage().contains(attempt[1]), refusal.getMessage());
        }
    }

    @Test
    void aCertificateOrATokenSignsInAndNoUrlShowsTheToken() throws SQLException {
        Connection admin = DriverManager.getConnection(url("tls_ca=$ca.pem&tls_cert=$admin.pem&tls_key=$admin.key"));
        admin.createStatement().execute("CREATE USER ann");
        String token = first(admin, "CREATE TOKEN t FOR ann");
        Properties properties = new Properties();
        properties.setProperty("token", token);
        properties.setProperty("tls_ca", filled("$ca.pem"));
        Connection ann = DriverManager.getConnection(node.url(""), properties);
        assertFalse(ann.getMetaData().getURL().contains(token));
        assertEquals("ann", ann.getMetaData().getUserName());
        SQLException refusal = assertThrows(SQLException.class, () -> first(ann, "CREATE TOKEN t FOR admin"));
        assertEquals("42501", refusal.getSQLState());
    }

    @Test
    void aLongResultStreamsAndIsCancelled() throws SQLException {
        try (Connection connection = asAdmin("tls_ca=$ca.pem")) {
            Statement statement = connection.createStatement();
            ResultSet rows = statement.executeQuery("SELECT n FROM generate_series(1, 1000000000000) s(n)");
            for (long n = 1; n <= 500_000; n++) {
                assertTrue(rows.next());
                assertEquals(n, rows.getLong(1));
            }
            statement.cancel();
            SQLException end = assertThrows(SQLException.class, () -> {
                while (rows.next()) {
                    assertTrue(rows.getLong(1) > 500_000);
                }
            });
            assertEquals("57014", end.getSQLState());
        }
    }
}
