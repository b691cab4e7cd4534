package keyway.test.clients;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.jooq.impl.DSL.count;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.name;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TimeZone;
import javax.sql.rowset.CachedRowSet;
import javax.sql.rowset.RowSetProvider;
import keyway.jdbc.KeywayDataSource;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import org.apache.ibatis.annotations.Param;
import org.apache.ibatis.annotations.Select;
import org.apache.ibatis.mapping.Environment;
import org.apache.ibatis.session.Configuration;
import org.apache.ibatis.session.SqlSession;
import org.apache.ibatis.session.SqlSessionFactoryBuilder;
import org.apache.ibatis.transaction.jdbc.JdbcTransactionFactory;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jooq.DSLContext;
import org.jooq.Field;
import org.jooq.SQLDialect;
import org.jooq.Table;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import sqlline.SqlLine;

/** jOOQ, MyBatis, sqlline, CachedRowSet and Spark. */
class ToolsTest extends Connected {
    @Test
    void jooqReadsTheCatalogAndBuildsQueries() {
        DSLContext plain = DSL.using(connection);
        Table<?> city = plain.meta().getTables(name("world", "city")).get(0);
        assertEquals(7, city.fields().length);
        assertEquals(
                List.of("country_code", "id"),
                city.getIndexes().stream()
                        .map(index -> index.getFields().get(0).getName())
                        .sorted()
                        .toList());
        Field<String> code = city.field("country_code", String.class);
        for (DSLContext jooq : List.of(plain, DSL.using(connection, SQLDialect.POSTGRES))) {
            assertEquals(10, jooq.fetchCount(city, code.eq("AFG")));
            assertEquals(
                    List.of("Kandahār", "Mazār-e Sharīf"),
                    jooq
                            .selectFrom(city)
                            .where(code.eq("AFG"))
                            .orderBy(city.field("population").desc())
                            .limit(2)
                            .offset(2)
                            .fetch("name")
                            .stream()
                            .sorted()
                            .toList());
            assertEquals(
                    Map.of("AFG", 10),
                    jooq.select(code, count())
                            .from(city)
                            .where(code.in("AFG", null))
                            .groupBy(code)
                            .fetchMap(code, count()));
            assertEquals(
                    LocalDate.of(2024, 2, 29),
                    jooq.fetchValue(field("{0}", LocalDate.class, DSL.val(LocalDate.of(2024, 2, 29)))));
            assertEquals(1, jooq.fetchMany("select * from continent").size());
        }
    }

    record Order(Long orderId, BigDecimal amount, LocalDate placed) {}

    interface Orders {
        @Select("SELECT order_id, amount, placed FROM orders WHERE customer_id = #{customer}"
                + " AND (#{status} IS NULL OR status = #{status}) ORDER BY order_id")
        List<Order> of(@Param("customer") long customer, @Param("status") String status);
    }

    @Test
    void myBatisMapsRowsAndBindsAnUntypedNull() throws SQLException {
        KeywayDataSource source = new KeywayDataSource();
        source.setUrl(node.url("routing?user=admin"));
        source.setPassword(Node.PASSWORD);
        Configuration configuration = new Configuration(new Environment("test", new JdbcTransactionFactory(), source));
        configuration.addMapper(Orders.class);
        try (SqlSession session =
                new SqlSessionFactoryBuilder().build(configuration).openSession()) {
            Orders orders = session.getMapper(Orders.class);
            assertEquals(
                    lines("SELECT order_id, amount, placed FROM routing.orders WHERE customer_id = 7 ORDER BY 1"),
                    orders.of(7, null).stream()
                            .map(order -> order.orderId + "|" + order.amount + "|" + order.placed)
                            .toList());
            assertEquals(List.of(), orders.of(7, "no such status"));
            session.commit(true);
        }
    }

    @Test
    void sqllineRunsQueriesAndItsCatalogCommands(@TempDir Path folder) throws IOException {
        Path script = Files.writeString(folder.resolve("script.sql"), """
            !dbinfo
            !tables
            !columns city
            !indexes city
            !primarykeys city
            !importedkeys city
            !procedures
            !typeinfo
            !nativesql select {fn ucase('a')}
            !set rowlimit 1
            select name, population from city where country_code = 'AFG' order by 2 desc;
            """);
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        SqlLine sqlline = new SqlLine();
        sqlline.setOutputStream(output);
        sqlline.setErrorStream(output);
        String[] arguments = {
            "-u",
            node.url("world"),
            "-n",
            "admin",
            "-p",
            Node.PASSWORD,
            "--outputformat=csv",
            "--historyfile=" + folder.resolve("history"),
            "--run=" + script
        };
        SqlLine.Status status = sqlline.begin(arguments, InputStream.nullInputStream(), false);
        String text = output.toString(UTF_8);
        assertEquals(SqlLine.Status.OK, status, text);
        for (String expected :
                List.of("Keyway", "'capital','VIEW'", "'timezone'", "timestamptz", "upper('a')", "'Kabul','4434550'")) {
            assertTrue(text.contains(expected), expected + " in " + text);
        }
        assertFalse(text.contains("Error") || text.contains("574300"), text);
    }

    @Test
    void aCachedRowSetOutlivesItsConnection() throws SQLException {
        CachedRowSet cached = RowSetProvider.newFactory().createCachedRowSet();
        cached.populate(statement.executeQuery("SELECT name, latitude, DATE '2024-02-29' AS day,"
                + " to_timestamp(0) FROM city WHERE country_code = 'AFG' ORDER BY population"));
        connection.close();
        assertTrue(cached.last());
        assertEquals(
                List.of(10, "Kabul", new BigDecimal("34.52813"), "2024-02-29"),
                List.of(
                        cached.size(),
                        cached.getString("name"),
                        cached.getBigDecimal(2),
                        cached.getDate("day").toString()));
        assertEquals(0, cached.getTimestamp(4).getTime());
    }

    @Test
    void sparkReadsInPartitionsAndPushesFiltersDown(@TempDir Path folder) throws SQLException {
        TimeZone original = TimeZone.getDefault();
        TimeZone.setDefault(TimeZone.getTimeZone("America/New_York"));
        SparkSession spark = SparkSession.builder()
                .master("local[2]")
                .config("spark.ui.enabled", false)
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.driver.bindAddress", "127.0.0.1")
                .config("spark.sql.warehouse.dir", folder.toString())
                .getOrCreate();
        try {
            Properties login = new Properties();
            login.putAll(Map.of("user", "admin", "password", Node.PASSWORD));
            Dataset<Row> orders = spark.read().jdbc(node.url("routing"), "orders", "customer_id", 0, 20, 4, login);
            assertEquals(4, orders.rdd().getNumPartitions());
            assertEquals(
                    lines("SELECT * FROM routing.orders").stream().sorted().toList(),
                    orders.collectAsList().stream()
                            .map(row -> row.mkString("|"))
                            .sorted()
                            .toList());
            String id = "00000000-0000-0000-0000-000000000007";
            String others = "(SELECT UUID '" + id + "' AS id, INTERVAL '1 day' AS span) t";
            assertEquals(id + "|1 day", spark.read().jdbc(node.url("routing"), others, login).first().mkString("|"));
            String filter = "amount > 20.5 AND placed > DATE '2024-01-15' AND status LIKE 'o%'";
            assertEquals(
                    lines("SELECT count(*) FROM routing.orders WHERE " + filter),
                    List.of("" + orders.filter(filter).count()));

            Row typed = spark.read()
                    .format("jdbc")
                    .option("url", node.url("world"))
                    .option(
                            "query",
                            "SELECT true AS a, CAST(1 AS TINYINT) AS b, CAST(0.5 AS REAL) AS c, upper(name) AS d,"
                                    + " TIMESTAMPTZ '2024-01-01 00:00+00' AS e FROM continent WHERE code = 'AF'")
                    .load()
                    .filter("e = TIMESTAMP '2024-01-01 00:00:00Z'")
                    .selectExpr("a", "b", "c", "d", "unix_seconds(e)")
                    .first();
            assertEquals("true|1|0.5|AFRICA|1704067200", typed.mkString("|"));
        } finally {
            spark.stop();
            TimeZone.setDefault(original);
        }
    }
}
