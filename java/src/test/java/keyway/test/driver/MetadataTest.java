package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.JDBCType;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class MetadataTest extends Connected {
    private DatabaseMetaData about;

    @BeforeEach
    void ask() throws SQLException {
        about = connection.getMetaData();
    }

    @Test
    void tablespacesAreSchemasWithTablesAndViews() throws SQLException {
        assertTrue(lines(about.getSchemas(), "TABLE_SCHEM").containsAll(List.of("routing", "world")));
        assertEquals(List.of("world|null"), lines(about.getSchemas("", "W_R%")));
        assertEquals(List.of("TABLE", "VIEW"), lines(about.getTableTypes()));
        assertEquals(
                List.of("city|TABLE", "continent|TABLE", "country|TABLE", "capital|VIEW"),
                lines(about.getTables(null, "world", "%", null), "TABLE_NAME", "TABLE_TYPE"));
        assertEquals(
                List.of("capital"), lines(about.getTables(null, "world", null, new String[] {"VIEW"}), "TABLE_NAME"));
        assertEquals(List.of(), lines(about.getTables("other", null, null, null)));
        assertEquals(
                List.of("city|admin|SELECT"),
                lines(about.getTablePrivileges(null, "world", "city"), "TABLE_NAME", "GRANTEE", "PRIVILEGE"));
        assertEquals(List.of("lower"), lines(about.getFunctions(null, null, "LOWER"), "FUNCTION_NAME"));
    }

    @Test
    void namesAndPatternsStayText() throws SQLException {
        assertEquals(List.of(), lines(about.getTables(null, null, "x' OR '1' = '1", null)));
        assertEquals(List.of("country_code"), lines(about.getColumns(null, "world", "city", "%\\_%"), "COLUMN_NAME"));
        assertEquals(List.of(), lines(about.getIndexInfo(null, "world", "cit_", false, false)));
    }

    @Test
    void aClientWithoutAPasswordSeesOnlyPublicTablespaces() throws SQLException {
        try (Connection anonymous = DriverManager.getConnection(node.url("world"))) {
            assertEquals(List.of(), lines(anonymous.getMetaData().getColumns(null, "routing", null, null)));
        }
    }

    @Test
    void aKeyIsAClusteredIndexAndNotAPrimaryKey() throws SQLException {
        assertEquals(
                List.of("true|1|1|country_code", "true|3|1|id"),
                lines(
                        about.getIndexInfo(null, "world", "city", false, false),
                        "NON_UNIQUE",
                        "TYPE",
                        "ORDINAL_POSITION",
                        "COLUMN_NAME"));
        assertEquals(
                List.of("site", "day"), lines(about.getIndexInfo(null, "routing", "page", false, true), "COLUMN_NAME"));
        assertEquals(List.of(), lines(about.getIndexInfo(null, "world", "city", true, false)));
        assertEquals(List.of(), lines(about.getPrimaryKeys(null, "world", "city")));
    }

    @Test
    void listedColumnsOfEveryTypeAgreeWithAResultOfThem() throws IOException, SQLException {
        node.deployTable(
                "typed",
                "id INT NOT NULL, a BOOLEAN, b TINYINT, c SMALLINT, d BIGINT, e REAL, f DOUBLE PRECISION, g"
                    + " NUMERIC(9,3), h VARCHAR(12), i VARCHAR, j BYTEA, k DATE, l TIME, m TIMESTAMP, n TIMESTAMPTZ, o"
                    + " UUID",
                "id,a,b,c,d,e,f,g,h,i,j,k,l,m,n,o\n1,,,,,,,,,abc,,,,,,\n");
        ResultSetMetaData result =
                statement.executeQuery("SELECT * FROM typed.t").getMetaData();
        List<String> described = new ArrayList<>();
        for (int column = 1; column <= result.getColumnCount(); column++) {
            described.add(column + "|" + result.getColumnName(column) + "|" + result.getColumnType(column) + "|"
                    + result.getColumnTypeName(column) + "|" + result.getPrecision(column) + "|"
                    + result.isNullable(column));
        }
        assertEquals(
                described,
                lines(
                        about.getColumns(null, "typed", "t", null),
                        "ORDINAL_POSITION",
                        "COLUMN_NAME",
                        "DATA_TYPE",
                        "TYPE_NAME",
                        "COLUMN_SIZE",
                        "NULLABLE"));
        assertEquals(List.of("9|3"), lines(about.getColumns(null, "typed", "t", "g"), "COLUMN_SIZE", "DECIMAL_DIGITS"));
    }

    @Test
    void everyListedTypeCanBeCastToAndComesBackWithItsCode() throws SQLException {
        ResultSet types = about.getTypeInfo();
        while (types.next()) {
            ResultSetMetaData cast =
                    row("CAST(NULL AS " + types.getString("TYPE_NAME") + ")").getMetaData();
            assertEquals(types.getString("TYPE_NAME"), cast.getColumnTypeName(1));
            assertEquals(types.getInt("DATA_TYPE"), cast.getColumnType(1));
        }
        assertTrue(types.last());
        assertEquals(17, types.getRow());
    }

    @Test
    void listingsHaveTheStandardNumberOfColumnsEvenWhenEmpty() throws SQLException {
        List<Integer> counts = new ArrayList<>();
        for (ResultSet empty : List.of(
                about.getTables(null, "?", null, null),
                about.getColumns(null, "?", null, null),
                about.getIndexInfo(null, "?", "?", false, false),
                about.getPrimaryKeys(null, null, "?"),
                about.getImportedKeys(null, null, "?"),
                about.getProcedures(null, null, "?"),
                about.getProcedureColumns(null, null, "?", null),
                about.getFunctions(null, "?", null),
                about.getFunctionColumns(null, null, null, null),
                about.getUDTs(null, null, null, null),
                about.getAttributes(null, null, null, null),
                about.getColumnPrivileges(null, null, "?", null),
                about.getTablePrivileges(null, null, "?"),
                about.getPseudoColumns(null, null, null, null))) {
            assertFalse(empty.next());
            counts.add(empty.getMetaData().getColumnCount());
        }
        assertEquals(List.of(10, 24, 13, 6, 14, 9, 20, 6, 17, 7, 21, 8, 7, 12), counts);
        assertEquals(18, about.getTypeInfo().getMetaData().getColumnCount());
    }

    @Test
    void theUrlWorksAndHoldsNoPassword() throws SQLException {
        String secret = "?user=admin&password=" + Node.PASSWORD.replace("&", "%26");
        try (Connection opened = DriverManager.getConnection(node.url("routing") + secret)) {
            String url = opened.getMetaData().getURL();
            assertEquals(node.url("routing") + "?user=admin", url);
            DriverManager.getConnection(url, null, Node.PASSWORD).close();
        }
    }

    @Test
    void claimsAboutQueriesHold() throws SQLException {
        assertTrue(
                about.nullsAreSortedHigh() && about.storesMixedCaseIdentifiers() && about.supportsGroupByUnrelated());
        assertEquals(List.of("1", "null"), lines("SELECT * FROM (VALUES (NULL), (1)) AS v (n) ORDER BY n"));
        assertEquals(
                "aB$",
                row("\"AB$\" AS aB$ FROM (SELECT 1 AS ab$) AS x").getMetaData().getColumnLabel(1));
        assertEquals(List.of("7"), lines("SELECT count(*) FROM continent GROUP BY length(code)"));
        String longest = "SELECT 1" + " ".repeat(about.getMaxStatementLength() - 8);
        assertEquals(List.of("1"), lines(longest));
        assertState("54000", () -> lines(longest + " "));

        List<Executable> conversions = new ArrayList<>();
        for (JDBCType from : JDBCType.values()) {
            for (JDBCType to : JDBCType.values()) {
                if (about.supportsConvert(from.getVendorTypeNumber(), to.getVendorTypeNumber())) {
                    conversions.add(() -> row("{fn CONVERT({fn CONVERT(NULL, " + from + ")}, " + to + ")}"));
                }
            }
        }
        assertAll(conversions);
    }
}
