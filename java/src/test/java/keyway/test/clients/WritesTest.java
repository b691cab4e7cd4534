package keyway.test.clients;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.Version;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.stream.LongStream;
import keyway.test.fixture.Node;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Writes to a table whose odd and even ids are in two databases. */
class WritesTest {
    private static final String INSERT = "INSERT INTO account (id, balance, version) VALUES (?, ?, 0)";

    private static Node node;
    private static DriverManagerDataSource source;
    private static JdbcTemplate jdbc;

    @Entity(name = "Account")
    static class Account {
        @Id
        long id;

        @Column(precision = 10, scale = 2)
        BigDecimal balance = BigDecimal.TEN;

        @Version
        long version;
    }

    @Entity(name = "Note")
    static class Note {
        @Id
        @GeneratedValue(strategy = GenerationType.IDENTITY)
        Long id;

        String body = "text";
    }

    @BeforeAll
    static void shard(@TempDir Path folder) throws IOException {
        node = new Node();
        String connections = """
                name = 'bank'
                connections.even = { url = 'sqlite:%1$s/even.db', create = true }
                connections.odd = { url = 'sqlite:%1$s/odd.db', create = true }
                """.formatted(folder);
        node.deploy(connections + "views.one = 'SELECT 1 AS one'");
        source = new DriverManagerDataSource(node.url("bank"), "admin", Node.PASSWORD);
        jdbc = new JdbcTemplate(source);
        String account = "CREATE TABLE account (id BIGINT PRIMARY KEY, balance DECIMAL(10,2), version BIGINT)";
        jdbc.queryForList("SELECT * FROM dblink('even', ?)", account);
        jdbc.queryForList("SELECT * FROM dblink('odd', ?)", account);
        jdbc.queryForList("SELECT * FROM dblink('odd', 'CREATE TABLE note (body TEXT, id INTEGER PRIMARY KEY)')");
        node.deploy(connections + """
                tables.note.sources = [{ connection = 'odd', table = 'note' }]
                tables.account.key = 'id'
                tables.account.sources = [
                    { connection = 'even', table = 'account', shard = { modulus = 2, remainder = 0 } },
                    { connection = 'odd', table = 'account', shard = { modulus = 2, remainder = 1 } }]
                """);
    }

    @AfterAll
    static void stop() {
        node.kill();
    }

    @BeforeEach
    void empty() {
        jdbc.update("TRUNCATE account, note");
    }

    private static List<Integer> balances() {
        return jdbc.queryForList("SELECT balance FROM account ORDER BY id", Integer.class);
    }

    @Test
    void hibernateCommitsAndRollsBack() {
        Configuration configuration = new Configuration()
                .addAnnotatedClasses(Account.class, Note.class)
                .setProperty("hibernate.jdbc.batch_size", 20);
        configuration.getProperties().put("jakarta.persistence.nonJtaDataSource", source);
        try (SessionFactory factory = configuration.buildSessionFactory()) {
            Note note = new Note();
            factory.inTransaction(session -> {
                session.persist(note);
                for (long id = 1; id <= 3; id++) {
                    Account account = new Account();
                    account.id = id;
                    session.persist(account);
                }
            });
            assertEquals(1, note.id);
            factory.inTransaction(session -> {
                session.find(Account.class, 1).balance = BigDecimal.ONE;
                session.find(Account.class, 2).balance = BigDecimal.valueOf(19);
                session.remove(session.find(Account.class, 3));
            });
            assertEquals(List.of(1, 19), balances());
            assertThrows(IllegalStateException.class, () -> factory.inTransaction(session -> {
                String raise = "update Account set balance = balance + 1";
                assertEquals(2, session.createMutationQuery(raise).executeUpdate());
                assertEquals(20, session.find(Account.class, 2).balance.intValue());
                throw new IllegalStateException();
            }));
            assertEquals(List.of(1, 19), balances());
        }
    }

    @Test
    void springCommitsAndRollsBack() {
        TransactionTemplate transaction = new TransactionTemplate(new JdbcTransactionManager(source));
        List<Object[]> rows = LongStream.of(1, 2).mapToObj(id -> new Object[] {id, 10}).toList();
        assertArrayEquals(new int[] {1, 1}, transaction.execute(status -> jdbc.batchUpdate(INSERT, rows)));
        assertThrows(DuplicateKeyException.class, () -> transaction.executeWithoutResult(status -> {
            assertEquals(2, jdbc.update("UPDATE account SET balance = balance - ?", 3));
            assertEquals(List.of(7, 7), balances());
            jdbc.update(INSERT, 2, 0);
        }));
        assertEquals(List.of(10, 10), balances());
    }

    @Test
    void aBatchThatFailsLeavesNothing() throws SQLException {
        try (Connection connection = source.getConnection();
                PreparedStatement insert = connection.prepareStatement(INSERT)) {
            for (int id : new int[] {1, 2, 2}) {
                insert.setInt(1, id);
                insert.setInt(2, 0);
                insert.addBatch();
            }
            BatchUpdateException failure = assertThrows(BatchUpdateException.class, insert::executeBatch);
            assertEquals("23505", failure.getSQLState());
            assertArrayEquals(new int[] {-3, -3, -3}, failure.getUpdateCounts());
            assertEquals(List.of(), balances());
        }
    }

    @Test
    void generatedKeysComeByEachWayOfAsking() throws SQLException {
        String sql = "INSERT INTO note (body) VALUES ('a')";
        try (Connection connection = source.getConnection();
                Statement statement = connection.createStatement();
                PreparedStatement batch = connection.prepareStatement(sql, Statement.RETURN_GENERATED_KEYS)) {
            batch.addBatch();
            batch.addBatch();
            assertArrayEquals(new int[] {1, 1}, batch.executeBatch());
            assertEquals("1 2 ", keys(batch));
            assertEquals(1, statement.executeUpdate(sql, new String[] {"ID", "body"}));
            assertEquals("3 a ", keys(statement));
            assertFalse(statement.execute(sql, new int[] {2}));
            assertEquals(1, statement.getUpdateCount());
            assertNull(statement.getResultSet());
            assertEquals("4 ", keys(statement));
            assertTrue(statement.execute("SELECT 1", Statement.RETURN_GENERATED_KEYS));
            assertEquals("", keys(statement));
        }
    }

    private static String keys(Statement statement) throws SQLException {
        StringBuilder cells = new StringBuilder();
        for (ResultSet keys = statement.getGeneratedKeys(); keys.next(); ) {
            for (int column = 1; column <= keys.getMetaData().getColumnCount(); column++) {
                cells.append(keys.getString(column)).append(' ');
            }
        }
        return cells.toString();
    }

    @Test
    void readOnlyAndSerializableConnectionsRefuseWrites() throws SQLException {
        try (Connection connection = source.getConnection();
                Statement statement = connection.createStatement()) {
            assertFalse(connection.getMetaData().isReadOnly());
            connection.setReadOnly(true);
            assertEquals("25006", refusal(statement));
            connection.setReadOnly(false);
            connection.setAutoCommit(false);
            connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
            assertEquals("0AK00", refusal(statement));
        }
    }

    private static String refusal(Statement statement) {
        return assertThrows(SQLException.class, () -> statement.execute("DELETE FROM note")).getSQLState();
    }
}
