package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.Date;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import keyway.jdbc.KeywayStatement;
import keyway.jdbc.Route;
import keyway.test.fixture.Connected;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RoutingTest extends Connected {
    @ParameterizedTest
    @CsvSource({"hash,1", "hash,8", "range,1", "range,8"})
    void everyCaseHasItsAnswerWithinItsBound(String scheme, int partitions) throws IOException, SQLException {
        node.deployCopy(
                "tests/cases/routing/routing.toml",
                text -> text.replace("\"routing\"", "'" + scheme + partitions + "'")
                        .replace("partitions = 8", "partitions = " + partitions + "\nscheme = '" + scheme + "'"));
        try (Connection layout = node.connect(scheme + partitions)) {
            List<Executable> checks = new ArrayList<>();
            for (String file : List.of("routing/cases.jsonl", "routing/meaning.jsonl")) {
                cases(file).forEach(expected -> checks.add(() -> check(layout.createStatement(), expected)));
            }
            assertTrue(checks.size() > 140);
            assertAll(checks);
        }
    }

    private static void check(Statement statement, JsonObject expected) throws SQLException {
        String sql = expected.get("sql").getAsString();
        List<List<String>> actual = new ArrayList<>();
        try (ResultSet rows = statement.executeQuery(sql)) {
            while (rows.next()) {
                actual.add(new ArrayList<>());
                for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                    actual.get(actual.size() - 1).add(rows.getString(column));
                }
            }
        } catch (SQLException error) {
            boolean mayRefuse =
                    expected.has("may_refuse") && expected.get("may_refuse").getAsBoolean();
            if (!(mayRefuse && error.getSQLState().equals("0AK00"))) {
                assertEquals(text(expected.get("sqlstate")), error.getSQLState(), sql + ": " + error);
            }
            return;
        }
        assertFalse(expected.has("sqlstate"), sql);
        List<List<String>> wanted = expected.getAsJsonArray("rows").asList().stream()
                .map(row -> row.getAsJsonArray().asList().stream()
                        .map(RoutingTest::text)
                        .toList())
                .toList();
        boolean ordered = expected.get("ordered").getAsBoolean();
        assertEquals(comparable(wanted, ordered), comparable(actual, ordered), sql);

        String bound = text(expected.get("partitions_at_most"));
        if (bound != null) {
            String explain =
                    sql.replaceFirst("(?is)^(\\s*(key|partition)\\s*=('[^']*'|[^';])*;)?", "$0 EXPLAIN ROUTE ");
            List<String> fragments = lines(statement.executeQuery(explain), "table_name", "fragment");
            for (String table : List.of("customer", "orders", "page")) {
                long read = fragments.stream()
                        .distinct()
                        .filter(line -> line.startsWith(table + "|"))
                        .count();
                assertTrue(read <= Integer.parseInt(bound), sql + " reads " + fragments);
            }
        }
    }

    private static String text(JsonElement cell) {
        return cell == null || cell.isJsonNull() ? null : cell.getAsString();
    }

    private static List<String> comparable(List<List<String>> rows, boolean ordered) {
        List<String> lines = new ArrayList<>();
        rows.forEach(row ->
                lines.add(row.stream().map(RoutingTest::comparable).toList().toString()));
        if (!ordered) {
            Collections.sort(lines);
        }
        return lines;
    }

    private static String comparable(String cell) {
        boolean fraction = cell != null && cell.matches("-?\\d+\\.\\d+");
        return cell == null
                ? "NULL"
                : "'" + (fraction ? new BigDecimal(cell).stripTrailingZeros().toPlainString() : cell);
    }

    @Test
    void aKeyIsSetWithoutTouchingTheSqlAndTheRouteSaysWhatAnswered() throws SQLException {
        PreparedStatement count = connection.prepareStatement("SELECT count(*) FROM city");
        KeywayStatement keyed = count.unwrap(KeywayStatement.class);
        assertState("55000", keyed::getRoute);
        keyed.setKey("AFG");
        assertEquals(List.of("10"), lines(count.executeQuery()));
        Route route = keyed.getRoute();
        assertEquals(1, route.version());
        assertEquals(
                lines(statement.executeQuery("key=AFG; EXPLAIN ROUTE SELECT name FROM city"), "node", "fragment"),
                route.partitions().stream()
                        .map(partition -> route.node() + "|partition " + partition)
                        .toList());

        keyed.setKey();
        assertEquals(List.of("6204"), lines(count.executeQuery()));
        lines("SELECT max(name) FROM city");
        assertEquals(
                8,
                statement.unwrap(KeywayStatement.class).getRoute().partitions().size());
    }

    @Test
    void aCompositeKeyTakesAValueForEachColumn() throws SQLException {
        ResultSet page = row("site, day, hits FROM routing.page WHERE site IS NOT NULL AND day IS NOT NULL");
        KeywayStatement keyed = statement.unwrap(KeywayStatement.class);
        keyed.setKey(page.getString(1), Date.valueOf(page.getString(2)));
        assertEquals(
                List.of(page.getString(1) + "|" + page.getString(2)),
                lines("SELECT DISTINCT site, day FROM routing.page"));
    }
}
