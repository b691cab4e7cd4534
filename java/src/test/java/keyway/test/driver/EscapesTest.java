package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.util.List;
import java.util.stream.Stream;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import org.junit.jupiter.api.Test;

class EscapesTest extends Connected {
    /** A call of each function with its answer. {@code @} is a Thursday afternoon, and a star is any value. */
    private static final List<String> CALLS = List.of("""
        ABS(-2) = 2; ACOS(1) = 0; ASIN(0) = 0; ATAN(0) = 0; ATAN2(0, 1) = 0; CEILING(1.2) = 2; COS(0) = 1
        COT(1) = 0.642*; DEGREES({fn PI()}) = 180; EXP(0) = 1; FLOOR(-1.2) = -2; LOG({fn EXP(1)}) = 1
        LOG10(100) = 2
        MOD(3 + 4, 4) = 3; PI() = 3.14*; POWER(2, 3) = 8; RADIANS(180) = 3.14*; RAND() = *; ROUND(1.25, 1) = 1.3
        ROUND(CAST(1.26 AS FLOAT8), 1) = 1.3*; TRUNCATE(CAST(1.26 AS FLOAT8), 1) = 1.2*
        SIGN(-3) = -1; SIN(0) = 0; SQRT(9) = 3; TAN(0) = 0; TRUNCATE(1.29, 1) = 1.2
        ASCII('A') = 65; BIT_LENGTH('é') = 16; CHAR(65) = A; CHAR_LENGTH('é ') = 2; CHARACTER_LENGTH('😀') = 1
        CONCAT('a', 'b') = ab; CONCAT('a', NULL) = null; INSERT('abcd', 2, 2, 'X') = aXd; LCASE('Ab') = ab
        LEFT('abc', 2) = ab; LENGTH(' ab  ') = 3; LOCATE('b', 'abab') = 2; LOCATE('b', 'abab', 3) = 4
        LOCATE('z', 'abab', 3) = 0; LTRIM(' a') = a; OCTET_LENGTH('é') = 2; POSITION('b' IN 'ab') = 2
        REPEAT('a', 3) = aaa; REPLACE('aba', 'a', 'c') = cbc; RIGHT('abc', 2) = bc; RTRIM('a ') = a
        CONCAT({fn SPACE(2)}, 'a') =   a; SUBSTRING('abcd', 2, 2) = bc; UCASE('Ab') = AB
        CURDATE() = 2*; CURRENT_DATE() = 2*; CURRENT_TIME() = *; CURRENT_TIMESTAMP() = 2*; CURTIME() = *; NOW() = 2*
        DAYNAME(@) = Thursday; DAYOFMONTH(@) = 29; DAYOFWEEK(@) = 5; DAYOFYEAR(@) = 60; EXTRACT(YEAR FROM @) = 2024
        HOUR(@) = 13; MINUTE(@) = 14; SECOND(@) = 15; MONTH(@) = 2; MONTHNAME(@) = February; QUARTER(@) = 1
        WEEK(@) = 9; YEAR(@) = 2024; TIMESTAMPADD(SQL_TSI_YEAR, 1, @) = 2025-02-28 13:14:15.9
        TIMESTAMPADD(SQL_TSI_MINUTE, -15, @) = 2024-02-29 12:59:15.9
        TIMESTAMPDIFF(SQL_TSI_DAY, @, {d '2024-03-02'}) = 2
        TIMESTAMPDIFF(SQL_TSI_QUARTER, @, {d '2023-12-31'}) = -1
        DATABASE() = world; IFNULL(NULL, 2) = 2; USER() = admin; CONVERT('07', SQL_INTEGER) = 7
        CONVERT(@, DATE) = 2024-02-29; md5('') = d41d8*\
        """.split("; |\n"));

    @Test
    void everyAdvertisedFunctionGivesItsAnswer() throws SQLException {
        DatabaseMetaData about = connection.getMetaData();
        Stream.of(
                        about.getNumericFunctions(),
                        about.getStringFunctions(),
                        about.getTimeDateFunctions(),
                        about.getSystemFunctions())
                .flatMap(names -> Stream.of(names.split(",")))
                .forEach(name -> assertTrue(CALLS.stream().anyMatch(call -> call.contains(name + "(")), name));
        assertAll(CALLS.stream().map(call -> () -> {
            String[] sides = call.replace("@", "{ts '2024-02-29 13:14:15.9'}").split(" = ");
            String answer = lines("SELECT {fn " + sides[0] + "}").get(0);
            assertTrue(answer.matches("\\Q" + sides[1].replace("*", "\\E.*\\Q") + "\\E"), call + ", not " + answer);
        }));
    }

    @Test
    void literalsJoinsPatternsAndLimitsAreTranslated() throws SQLException {
        assertEquals(
                List.of("2024-02-29|13:14:15|{d 'x'}"),
                lines("SELECT {d '2024-02-29'}, {T '13:14:15'}, '{d ''x''}' AS \"{\" -- {"));
        assertEquals(
                List.of("ATA|null"),
                lines("SELECT code, city.name FROM {oj country LEFT OUTER JOIN city"
                        + " ON city.country_code = code} WHERE code = 'ATA'"));
        assertEquals(List.of("true|false"), lines("SELECT 'a%' LIKE 'a!%' {escape '!'}, 'ab' LIKE 'a!%' {escape '!'}"));
        assertEquals(List.of("AN", "AS"), lines("SELECT code FROM continent ORDER BY 1 {limit 2 offset 1}"));
    }

    @Test
    void parametersKeepTheirOrderWhenAFunctionMovesThem() throws SQLException {
        PreparedStatement locate = connection.prepareStatement("SELECT {fn LOCATE(?, ?, ?)}");
        locate.setString(1, "b");
        locate.setString(2, "abab");
        locate.setInt(3, 3);
        assertEquals(List.of("4"), lines(locate.executeQuery()));
    }

    @Test
    void literalsInsideEscapesDoNotStickToACachedPlan() throws SQLException {
        for (String letter : List.of("A", "E", "O")) {
            assertEquals(
                    lines("SELECT count(*) FROM continent WHERE strpos(code, '" + letter + "') = 1"),
                    lines("SELECT count(*) FROM continent WHERE {fn LOCATE('" + letter + "', code, 1)} = 1"));
        }
        assertEquals(List.of("7"), lines("SELECT count(*) FROM continent WHERE {d '2020-01-02'} > {d '2020-01-01'}"));
        assertEquals(List.of("0"), lines("SELECT count(*) FROM continent WHERE {d '2020-01-02'} > {d '2020-01-03'}"));
    }

    @Test
    void nativeSqlIsTheTranslationAndMeansTheSame() throws SQLException {
        assertEquals(
                "SELECT upper(?), DATE '2024-02-29'", connection.nativeSQL("SELECT {fn UCASE(?)}, {d '2024-02-29'}"));
        assertEquals("call refresh()", connection.nativeSQL("{call refresh}"));
        assertEquals("SELECT strpos($2, $1)", connection.nativeSQL("SELECT {fn LOCATE(?, ?)}"));
        String sql =
                "key=AFG; SELECT {fn CONCAT('it''s \\', city.name)} AS \"a\"\"b\", 1-{fn ABS(-1)} FROM city ORDER BY"
                        + " id";
        assertEquals(lines(sql), lines(connection.nativeSQL(sql)));
    }

    @Test
    void aFaultyEscapeIsRefusedWithItsPosition() {
        for (String escape :
                List.of("{d 1}", "{x}", "{}", "{fn ABS(1)", "{fn ABS(1, 2)}", "{fn CONVERT(1, X)}", "{fn}")) {
            String message =
                    assertState("42601", () -> lines("SELECT " + escape)).getMessage();
            assertTrue(message.endsWith("(line 1, column 8)"), message);
        }
        assertState("54001", () -> connection.prepareStatement("{fn LOCATE(1, 1, ".repeat(60) + "1" + ")}".repeat(60)));
        assertState("54001", () -> connection.prepareStatement("{".repeat(1_000_000)));
    }

    @Test
    void aCallableStatementReachesTheServerAndHasNoOutParameters() throws SQLException {
        CallableStatement query = connection.prepareCall("SELECT name FROM country WHERE code = ?");
        query.setString(1, "AFG");
        assertEquals(List.of("Afghanistan"), lines(query.executeQuery()));
        assertEquals(query, query.getResultSet().getStatement());
        assertState("0AK00", () -> query.registerOutParameter(1, Types.INTEGER));
        assertState("0AK00", () -> connection.prepareCall("{? = call f(?)}"));
        assertTrue(assertState("42883", connection.prepareCall("{call refresh}")::execute)
                .getMessage()
                .contains("CALL"));
    }

    @Test
    void proceduresAreCalledAndListed() throws Exception {
        Node fresh = new Node();
        try (Connection own = fresh.connect("gaiandb")) {
            CallableStatement define = own.prepareCall("{call setlt(?, ?, ?)}");
            assertEquals(Types.VARCHAR, define.getParameterMetaData().getParameterType(2));
            define.setString(1, "lt0");
            define.setString(2, "ID INT");
            define.setNull(3, Types.VARCHAR);
            assertEquals(0, define.executeUpdate());
            CallableStatement list = own.prepareCall("{call listlts}");
            assertEquals("LTDEF", list.getMetaData().getColumnLabel(3));
            assertEquals(List.of("keyway|LT0|ID INTEGER"), lines(list.executeQuery()));

            assertEquals(2, lines(own.getMetaData().getProcedures(null, null, "GCONNECT%")).size());
            ResultSet port = own.getMetaData().getProcedureColumns(null, null, "gconnectx", "port");
            assertTrue(port.next());
            assertEquals(List.of(Types.INTEGER, 3), List.of(port.getInt("DATA_TYPE"), port.getInt("ORDINAL_POSITION")));
        } finally {
            fresh.kill();
        }
    }
}
