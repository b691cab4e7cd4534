package keyway.test.clients;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import keyway.jdbc.JdbcConnection;
import keyway.jdbc.KeywayDataSource;
import keyway.jdbc.KeywayStatement;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.dao.QueryTimeoutException;
import org.springframework.jdbc.BadSqlGrammarException;
import org.springframework.jdbc.core.DataClassRowMapper;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.namedparam.NamedParameterJdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;

/** HikariCP, and Spring on top of it. */
class PoolTest extends Connected {
    private HikariDataSource pool(String tablespace, int size) {
        HikariConfig config = new HikariConfig();
        config.setJdbcUrl(node.url(tablespace));
        config.setUsername("admin");
        config.setPassword(Node.PASSWORD);
        config.setMaximumPoolSize(size);
        return new HikariDataSource(config);
    }

    @Test
    void manyThreadsShareAPool() {
        try (HikariDataSource pool = pool("world", 2)) {
            JdbcTemplate jdbc = new JdbcTemplate(pool);
            IntStream.range(0, 400)
                    .parallel()
                    .forEach(number -> assertEquals(
                            number + 7, jdbc.queryForObject("SELECT count(*) + ? FROM continent", int.class, number)));
        }
    }

    @Test
    void aPoolKeepsItsConnectionThroughErrorsAndResetsIt() throws SQLException {
        HikariConfig config = new HikariConfig();
        config.setDataSourceClassName(KeywayDataSource.class.getName());
        Map.of("url", node.url("routing"), "user", "admin", "password", Node.PASSWORD)
                .forEach(config::addDataSourceProperty);
        config.setSchema("world");
        config.setReadOnly(true);
        config.setMaximumPoolSize(1);
        try (HikariDataSource pool = new HikariDataSource(config)) {
            Connection physical;
            try (Connection borrowed = pool.getConnection()) {
                physical = borrowed.unwrap(JdbcConnection.class);
                borrowed.setAutoCommit(false);
                borrowed.setSchema("routing");
                assertState("0AK00", borrowed::setSavepoint);
                assertState("0AK00", () -> borrowed.createStatement().execute("SELECT * FROM region FOR UPDATE"));
                borrowed.createStatement().executeQuery(ENDLESS);
            }
            try (Connection borrowed = pool.getConnection()) {
                assertSame(physical, borrowed.unwrap(JdbcConnection.class));
                PreparedStatement count = borrowed.prepareStatement("SELECT count(*) FROM city");
                count.unwrap(KeywayStatement.class).setKey("AFG");
                assertEquals(List.of("10"), lines(count.executeQuery()));
            }
        }
    }

    record City(long id, String name, int population) {}

    @Test
    void springMapsRowsParametersAndErrors() {
        try (HikariDataSource pool = pool("world", 1)) {
            JdbcTemplate jdbc = new JdbcTemplate(pool);
            assertEquals(
                    List.of(new City(1138958, "Kabul", 4434550)),
                    new NamedParameterJdbcTemplate(jdbc)
                            .query(
                                    "SELECT * FROM city WHERE country_code IN (:codes) AND population > :least",
                                    Map.of("codes", List.of("AFG", "ABW"), "least", 1_000_000),
                                    new DataClassRowMapper<>(City.class)));
            assertEquals(List.of(), jdbc.queryForList("SELECT * FROM city WHERE id = ?", (Object) null));
            assertEquals(
                    7, jdbc.queryForObject("SELECT count(*) FROM continent WHERE ? IS NULL", int.class, (Object) null));
            assertThrows(BadSqlGrammarException.class, () -> jdbc.queryForList("SELECT * FROM nowhere"));
            assertThrows(DataIntegrityViolationException.class, () -> jdbc.queryForList("SELECT 1 / 0"));
            jdbc.setQueryTimeout(1);
            assertThrows(QueryTimeoutException.class, () -> jdbc.queryForList(SLOW));
        }
    }

    interface Step {
        void run() throws IOException;
    }

    interface Report {
        List<Integer> readAround(Step step) throws IOException;
    }

    record TransactionalReport(JdbcTemplate jdbc) implements Report {
        @Override
        @Transactional(readOnly = true, isolation = Isolation.REPEATABLE_READ, timeout = 200)
        public List<Integer> readAround(Step step) throws IOException {
            Integer before = jdbc.queryForObject("SELECT id FROM t", Integer.class);
            step.run();
            return List.of(before, jdbc.queryForObject("SELECT id FROM t", Integer.class));
        }
    }

    @EnableTransactionManagement
    static class Transactions {}

    @Test
    void aTransactionalMethodReadsOneVersionAndRollsBack() throws IOException {
        node.deployTable("spring", "id INT", "id\n1\n");
        try (AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext()) {
            context.register(Transactions.class);
            context.registerBean(DataSource.class, () -> pool("spring", 1));
            context.registerBean(
                    JdbcTransactionManager.class, () -> new JdbcTransactionManager(context.getBean(DataSource.class)));
            context.registerBean(
                    Report.class, () -> new TransactionalReport(new JdbcTemplate(context.getBean(DataSource.class))));
            context.refresh();
            Report report = context.getBean(Report.class);
            assertEquals(List.of(1, 1), report.readAround(() -> node.deployTable("spring", "id INT", "id\n2\n")));
            assertThrows(
                    IllegalStateException.class,
                    () -> report.readAround(() -> {
                        node.deployTable("spring", "id INT", "id\n3\n");
                        throw new IllegalStateException();
                    }));
            assertEquals(List.of(3, 3), report.readAround(() -> {}));
        }
    }
}
