package keyway.test.driver;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.StringReader;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Date;
import java.sql.JDBCType;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLDataException;
import java.sql.SQLException;
import java.sql.Time;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.Period;
import java.util.List;
import java.util.UUID;
import keyway.test.fixture.Connected;
import org.junit.jupiter.api.Test;

class ConversionsTest extends Connected {
    private interface Binding {
        void bind(PreparedStatement statement) throws SQLException;
    }

    private String echo(Binding binding) throws SQLException {
        PreparedStatement echo = connection.prepareStatement("SELECT ?");
        binding.bind(echo);
        return lines(echo.executeQuery()).get(0);
    }

    @Test
    void everyNumberAndItsTextIsReadByEveryNumericGetter() throws SQLException {
        for (String type : List.of("TINYINT", "SMALLINT", "INT", "BIGINT", "REAL", "FLOAT8", "NUMERIC(9,2)", "TEXT")) {
            ResultSet row = row("CAST(-100 AS " + type + "), CAST(NULL AS " + type + "), CAST(1 AS " + type + ")");
            assertEquals(
                    List.of((byte) -100, (short) -100, -100, -100L, -100f, -100d, BigInteger.valueOf(-100)),
                    List.of(
                            row.getByte(1),
                            row.getShort(1),
                            row.getInt(1),
                            row.getLong(1),
                            row.getFloat(1),
                            row.getDouble(1),
                            row.getObject(1, BigInteger.class)),
                    type);
            assertEquals(0, row.getBigDecimal(1).compareTo(BigDecimal.valueOf(-100)));
            assertTrue(row.getBoolean(3));
            assertFalse(row.wasNull());
            assertEquals(0, row.getByte(2) + row.getInt(2) + row.getLong(2) + row.getFloat(2) + row.getDouble(2));
            assertTrue(row.wasNull());
            assertNull(row.getObject(2, Integer.class));
        }
        assertEquals(-7, row("-7.9").getInt(1));
        assertEquals(1, row("true").getObject(1, int.class));
        assertEquals(new BigDecimal("0.1"), row("CAST(0.1 AS REAL)").getBigDecimal(1));
        assertEquals(1L << 62, row("CAST(4611686018427387904 AS FLOAT8)").getLong(1));
    }

    @Test
    void aValueThatDoesNotFitIsAnErrorThatNamesItsColumn() throws SQLException {
        ResultSet row = row("128 AS small, -32769, 2147483648, 9223372036854775808, 1e300, CAST('NaN' AS REAL),"
                + " '1e999999999', 'seven', DATE '2020-01-01'");
        assertTrue(assertState(SQLDataException.class, "22003", () -> row.getByte(1))
                .getMessage()
                .contains("small"));
        assertState("22003", () -> row.getShort(2));
        assertState("22003", () -> row.getInt(3));
        assertState("22003", () -> row.getLong(4));
        assertState("22003", () -> row.getFloat(5));
        assertState("22003", () -> row.getLong(6));
        assertState("22003", () -> row.getBigDecimal(6));
        assertState("22003", () -> row.getLong(7));
        assertState("22P02", () -> row.getInt(8));
        assertState("22P02", () -> row.getBoolean(8));
        assertState("22007", () -> row.getDate(8));
        assertState("07006", () -> row.getInt(9));
        assertState("07006", () -> row.getTime(9));
        assertState("07006", () -> row.getObject(1, Thread.class));
    }

    @Test
    void textAndTimesConvertToOneAnother() throws SQLException, IOException {
        ResultSet row = row("'2024-02-29 13:14:15.5', '2024-02-29 13:14:15+02', TIMESTAMP '2024-02-29 13:14:15',"
                + " DATE '2024-02-29', 'https://example.com/a', '00112233-4455-6677-8899-aabbccddeeff',"
                + " INTERVAL '1 day 90 minutes', INTERVAL '14 months', TIME '24:00:00'");
        assertEquals(Timestamp.valueOf("2024-02-29 13:14:15.5"), row.getTimestamp(1));
        assertEquals(Instant.parse("2024-02-29T11:14:15Z"), row.getTimestamp(2).toInstant());
        assertEquals(
                List.of(Date.valueOf("2024-02-29"), Time.valueOf("13:14:15")), List.of(row.getDate(3), row.getTime(3)));
        assertEquals(Timestamp.valueOf("2024-02-29 00:00:00"), row.getTimestamp(4));
        assertEquals(LocalDate.of(2024, 2, 29), row.getObject(1, LocalDate.class));
        assertEquals("example.com", row.getURL(5).getHost());
        assertEquals(UUID.fromString(row.getString(6)), row.getObject(6, UUID.class));
        assertEquals(Duration.ofMinutes(24 * 60 + 90), row.getObject(7, Duration.class));
        assertEquals(Period.of(1, 2, 0), row.getObject(8, Period.class));
        assertState("07006", () -> row.getObject(8, Duration.class));
        assertEquals("24:00:00", row.getString(9));
    }

    @Test
    void cellsAreReadAsStreamsAndLargeObjects() throws SQLException, IOException {
        ResultSet row = row("'a😀bc', CAST('\\x00ff1020' AS BYTEA), 'plain'");
        assertEquals("a😀bc", new BufferedReader(row.getCharacterStream(1)).readLine());
        assertEquals("plain", new String(row.getAsciiStream(3).readAllBytes(), US_ASCII));
        assertArrayEquals(new byte[] {0, -1, 16, 32}, row.getBinaryStream(2).readAllBytes());

        Clob clob = row.getClob(1);
        assertEquals(
                List.of(5L, "bc", 4L, -1L),
                List.of(clob.length(), clob.getSubString(4, 99), clob.position("b", 1), clob.position("a", 2)));
        Blob blob = row.getBlob(2);
        assertArrayEquals(new byte[] {-1, 16}, blob.getBytes(2, 2));
        assertArrayEquals(new byte[] {16, 32}, blob.getBinaryStream(3, 2).readAllBytes());
        assertEquals(2, blob.position(new byte[] {-1, 16}, 1));
        assertEquals(
                List.of("a😀bc", "\\x00ff1020"), List.of(echo(s -> s.setClob(1, clob)), echo(s -> s.setBlob(1, blob))));
        assertState("22023", () -> blob.getBytes(0, 1));
        blob.free();
        assertState("55000", blob::length);
    }

    @Test
    void settersSendTheirValues() throws SQLException {
        assertEquals("-5", echo(s -> s.setByte(1, (byte) -5)));
        assertEquals("1000", echo(s -> s.setBigDecimal(1, new BigDecimal("1e3"))));
        assertEquals("1", echo(s -> s.setBigDecimal(1, BigDecimal.ONE.setScale(60))));
        assertEquals("18446744073709551615", echo(s -> s.setObject(1, new BigInteger("18446744073709551615"))));
        assertEquals("01:30:00", echo(s -> s.setObject(1, Duration.ofMinutes(90))));
        assertEquals("1 year 2 days", echo(s -> s.setObject(1, Period.of(1, 0, 2))));
        assertEquals("a😀", echo(s -> s.setCharacterStream(1, new StringReader("a😀b"), 3)));
        assertEquals("ab", echo(s -> s.setAsciiStream(1, new ByteArrayInputStream(new byte[] {97, 98}))));
        assertEquals("\\x61", echo(s -> s.setBinaryStream(1, new ByteArrayInputStream(new byte[] {97, 98}), 1L)));
        assertEquals("7", echo(s -> s.setObject(1, " 007 ", Types.INTEGER)));
        assertEquals("1.01", echo(s -> s.setObject(1, "1.005", JDBCType.DECIMAL, 2)));
        assertEquals("true", echo(s -> s.setObject(1, 1, Types.BOOLEAN)));
        assertEquals("2024-02-29", echo(s -> s.setObject(1, Timestamp.valueOf("2024-02-29 23:00:00"), Types.DATE)));
        assertEquals("2024-02-29 23:00:00", echo(s -> s.setTimestamp(1, Timestamp.valueOf("2024-02-29 23:00:00"))));
        assertEquals("null", echo(s -> s.setNull(1, Types.OTHER)));
        String huge = "é".repeat(3_000_000);
        assertEquals(huge, echo(s -> s.setString(1, huge)));
    }

    @Test
    void aBoundArrayIsCopied() throws SQLException {
        byte[] bytes = {1};
        assertEquals("\\x01", echo(s -> {
            s.setBytes(1, bytes);
            bytes[0] = 2;
        }));
    }

    @Test
    void aParameterThatCannotBeSentUnchangedIsRefused() throws SQLException {
        assertState("22003", () -> echo(s -> s.setBigDecimal(1, new BigDecimal("1e38"))));
        assertState("22003", () -> echo(s -> s.setBigDecimal(1, new BigDecimal("1e999999999"))));
        assertState("22003", () -> echo(s -> s.setObject(1, 300, Types.TINYINT)));
        assertState("22008", () -> echo(s -> s.setObject(1, LocalDate.MAX)));
        assertState("22008", () -> echo(s -> s.setObject(1, Instant.MIN)));
        assertState("22021", () -> echo(s -> s.setString(1, "half \uD83D")));
        assertState("22021", () -> lines("SELECT '\uDE00'"));
        assertState("22023", () -> echo(s -> s.setCharacterStream(1, new StringReader("ab"), 3)));
        assertState("58030", () -> echo(s -> s.setAsciiStream(1, new ByteArrayInputStream(new byte[] {-1}))));
        assertState("07006", () -> echo(s -> s.setObject(1, new Object())));
        assertState("54000", () -> echo(s -> s.setBytes(1, new byte[65 << 20])));
        assertEquals("1", echo(s -> s.setInt(1, 1)));
    }

    @Test
    void aParameterMayBeNullTextForANumberOrACount() throws SQLException {
        PreparedStatement page = connection.prepareStatement("SELECT name, '?' /* ? */ FROM city WHERE country_code = ?"
                + " AND population > ? AND (? IS NULL OR false) ORDER BY name OFFSET ? ROWS FETCH FIRST ? ROWS ONLY");
        page.setString(1, "AFG");
        page.setString(2, "500000");
        page.setNull(3, Types.OTHER);
        page.setInt(4, 1);
        page.setLong(5, 2);
        assertEquals(List.of("Kabul|?", "Kandahār|?"), lines(page.executeQuery()));
    }
}
