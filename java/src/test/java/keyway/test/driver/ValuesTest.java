package keyway.test.driver;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.math.BigDecimal;
import java.sql.Date;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Time;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.Calendar;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.TimeZone;
import keyway.jdbc.KeywayStatement;
import keyway.test.fixture.Connected;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** São Paulo's clocks went forward at midnight, so some of its days have no start. */
@ParameterizedClass
@ValueSource(strings = {"UTC", "America/New_York", "Asia/Kolkata", "America/Sao_Paulo", "GMT+02:00"})
class ValuesTest extends Connected {
    private final TimeZone original = TimeZone.getDefault();

    @Parameter
    String zone;

    @BeforeEach
    void enterZone() throws SQLException {
        TimeZone.setDefault(TimeZone.getTimeZone(zone));
        connection.close();
        connection = node.connect("world");
        statement = connection.createStatement();
    }

    @AfterEach
    void leaveZone() {
        TimeZone.setDefault(original);
    }

    @Test
    void everySharedValueIsReadAndSentAsStored() throws IOException {
        assertAll(cases("values.jsonl").stream().map(value -> () -> check(value)));
    }

    private void check(JsonObject value) throws SQLException, ClassNotFoundException {
        String sql = value.get("sql").getAsString();
        String type = value.get("type").getAsString();
        String text = value.get("text").isJsonNull() ? null : value.get("text").getAsString();
        ResultSet row = row(sql);
        assertEquals(text, row.getString(1), sql);
        assertEquals(text == null, row.wasNull(), sql);
        Object object = row.getObject(1);
        if (text == null) {
            assertNull(object, sql);
            assertSent(sql, null);
            return;
        }
        assertInstanceOf(Class.forName(row.getMetaData().getColumnClassName(1)), object, sql);
        if (object instanceof BigDecimal) {
            assertEquals(new BigDecimal(text), object);
            assertEquals(
                    type,
                    "numeric(%d,%d)"
                            .formatted(
                                    row.getMetaData().getPrecision(1),
                                    row.getMetaData().getScale(1)));
        } else if (object instanceof Date date) {
            assertEquals(text, date.toString());
            assertEquals(LocalDate.parse(text), date.toLocalDate());
            assertEquals(LocalDate.parse(text), row.getObject(1, LocalDate.class));
            assertSent(sql, LocalDate.parse(text));
        } else if (type.equals("timestamp with time zone")) {
            OffsetDateTime stored = OffsetDateTime.parse(text.replace(' ', 'T') + ":00");
            assertEquals(stored, row.getObject(1, OffsetDateTime.class));
            assertEquals(stored.toInstant(), ((Timestamp) object).toInstant());
            assertSent(sql, stored);
        } else if (object instanceof Timestamp timestamp) {
            LocalDateTime stored = LocalDateTime.parse(text.replace(' ', 'T'));
            assertEquals(text.contains(".") ? text : text + ".0", timestamp.toString());
            assertEquals(stored, timestamp.toLocalDateTime());
            assertEquals(stored, row.getObject(1, LocalDateTime.class));
            assertSent(sql, stored);
        } else if (object instanceof Time time) {
            assertEquals(text.substring(0, 8), time.toString());
            assertEquals(LocalTime.parse(text), row.getObject(1, LocalTime.class));
            // A Time holds only milliseconds.
            object = text.length() > 12 ? LocalTime.parse(text) : time;
        }
        // JSON cannot be compared.
        assertSent(type.equals("json") ? "CAST(" + sql + " AS VARCHAR)" : sql, object);
    }

    private void assertSent(String literal, Object value) throws SQLException {
        PreparedStatement compare = connection.prepareStatement("SELECT " + literal + " IS NOT DISTINCT FROM ?");
        compare.setObject(1, value);
        assertEquals(List.of("true"), lines(compare.executeQuery()), literal + " sent as " + value);
    }

    @Test
    void aLongResultsRepeatedDatesAndRareAccentsAreReadLikeAShortOnes() throws SQLException {
        ResultSet rows = statement.executeQuery("SELECT n, DATE '2010-01-01' + n % 5000 AS day, "
                + "CASE WHEN n % 9001 = 0 THEN 'café' ELSE 'tea' END AS drink FROM generate_series(1, 30000) AS g (n)");
        int count = 0;
        for (; rows.next(); count++) {
            int n = rows.getInt("n");
            assertEquals(n % 9001 == 0 ? "café" : "tea", rows.getString("DRINK"));
            assertEquals(Date.valueOf(LocalDate.of(2010, 1, 1).plusDays(n % 5000)), rows.getDate("day"));
        }
        assertEquals(30000, count);
    }

    @Test
    void datesAndTimestampsEqualThoseThatJavaMakesFromTheirText() throws SQLException {
        long start = new Random(zone.hashCode()).nextInt(86_400);
        // Every half hour of a year with both changes of the clocks, and then a sweep over five centuries.
        for (String moments : List.of(
                "TIMESTAMP '2018-01-01' + n * INTERVAL '30 minutes'",
                "TIMESTAMP '1583-01-01' + n * INTERVAL '10 days' + (n * 36007 + " + start
                        + ") * INTERVAL '1 second'")) {
            ResultSet rows = statement.executeQuery("SELECT t, CAST(t AS DATE) FROM (SELECT " + moments
                    + " AS t FROM generate_series(0, 17520) AS g (n)) AS x");
            while (rows.next()) {
                assertEquals(
                        Timestamp.valueOf(rows.getString(1)).getTime(),
                        rows.getTimestamp(1).getTime());
                assertEquals(
                        rows.getObject(1, LocalDateTime.class),
                        rows.getTimestamp(1).toLocalDateTime());
                assertEquals(Date.valueOf(rows.getString(2)), rows.getDate(2));
            }
        }
    }

    @Test
    void aCalendarGivesTheZoneAndIsLeftUnchanged() throws SQLException {
        // A Thai calendar counts Buddhist years, which must not matter.
        Calendar tokyo = Calendar.getInstance(TimeZone.getTimeZone("Asia/Tokyo"), Locale.forLanguageTag("th-TH"));
        long before = tokyo.getTimeInMillis();
        String values = "TIMESTAMP '2024-03-10 02:30:00', DATE '2024-03-10', TIME '02:30:00', DATE '1500-01-01'";
        ResultSet row = row(values + ", TIMESTAMPTZ '2024-03-09 20:00:00+00'");
        assertEquals(
                Instant.parse("2024-03-09T17:30:00Z"),
                row.getTimestamp(1, tokyo).toInstant());
        assertEquals(
                Instant.parse("2024-03-09T15:00:00Z").toEpochMilli(),
                row.getDate(2, tokyo).getTime());
        assertEquals(
                Instant.parse("1969-12-31T17:30:00Z").toEpochMilli(),
                row.getTime(3, tokyo).getTime());
        assertEquals(
                Instant.parse("2024-03-09T20:00:00Z"),
                row.getTimestamp(5, tokyo).toInstant());
        assertEquals(row.getDate(2, tokyo), row.getDate(5, tokyo));

        PreparedStatement compare = connection.prepareStatement("SELECT (" + values + ") = (?, ?, ?, ?)");
        compare.setTimestamp(1, row.getTimestamp(1, tokyo), tokyo);
        compare.setDate(2, row.getDate(2, tokyo), tokyo);
        compare.setTime(3, row.getTime(3, tokyo), tokyo);
        compare.setDate(4, row.getDate(4, tokyo), tokyo);
        assertEquals(List.of("true"), lines(compare.executeQuery()));
        assertEquals(before, tokyo.getTimeInMillis());
    }

    @Test
    void aTimestampFindsItsRowInColumnsWithAndWithoutAZone() throws IOException, SQLException {
        node.deployTable(
                "moments", "id TIMESTAMPTZ, local TIMESTAMP", "id,local\n2024-11-03 05:30:00+00,2024-07-01 12:00:00\n");
        Timestamp instant = Timestamp.from(Instant.parse("2024-11-03T05:30:00Z"));
        PreparedStatement find =
                connection.prepareStatement("SELECT count(*) FROM moments.t WHERE id = ? AND local = ?");
        find.setTimestamp(1, instant);
        find.setTimestamp(2, Timestamp.valueOf("2024-07-01 12:00:00"));
        assertEquals(List.of("1"), lines(find.executeQuery()));
        statement.unwrap(KeywayStatement.class).setKey(instant);
        assertEquals(List.of("1"), lines("SELECT count(*) FROM moments.t"));
    }

    @Test
    void aTimestampIsItsInstantHoweverAToolPutsItInTheSql() throws SQLException {
        Timestamp noon = Timestamp.from(Instant.parse("2024-07-01T12:00:00Z"));
        String comparison = "SELECT TIMESTAMPTZ '2024-07-01 12:00:00+00' = ";
        assertEquals(List.of("true"), lines(comparison + "'" + noon + "'"));
        assertEquals(List.of("true"), lines(comparison + "{ts '" + noon + "'}"));
        for (String place : List.of("CAST(? AS TIMESTAMP)", "? + INTERVAL '0 days'", "CASE WHEN true THEN ? END")) {
            PreparedStatement compare = connection.prepareStatement(comparison + place);
            compare.setTimestamp(1, noon);
            assertEquals(List.of("true"), lines(compare.executeQuery()), place);
        }
    }

    @Test
    void aTimestampThatIsReadAsTheOtherKindEqualsItselfWhenBound() throws SQLException {
        // New York's clocks skip the second of these, and show the third twice.
        for (String text : List.of("2024-07-01 12:00:00", "2024-03-10 02:30:00", "2024-11-03 01:30:00")) {
            String local = "TIMESTAMP '" + text + "'";
            OffsetDateTime read = row(local).getObject(1, OffsetDateTime.class);
            assertEquals(LocalDateTime.parse(text.replace(' ', 'T')), read.toLocalDateTime());
            assertEquals(row(local).getTimestamp(1).toInstant(), row(local).getObject(1, Instant.class));
            assertSent(local, read);
        }
        String instant = "TIMESTAMPTZ '2024-07-01 12:00:00+00'";
        assertSent(instant, row(instant).getObject(1, LocalDateTime.class));
    }

    @Test
    void aMomentWithAnOffsetIsBoundAsItsOwnDateAndTime() throws SQLException {
        OffsetDateTime newYear = OffsetDateTime.parse("2024-01-01T00:30+13:00");
        PreparedStatement echo = connection.prepareStatement("SELECT ?, ?");
        echo.setObject(1, newYear, Types.DATE);
        echo.setObject(2, newYear.toZonedDateTime(), Types.TIME);
        assertEquals(List.of("2024-01-01|00:30:00"), lines(echo.executeQuery()));
    }

    @Test
    void datesBeforeChristKeepTheirEraAndJulianLeapDaysAreRefused() throws SQLException {
        Date ides = row("DATE '0044-03-15 BC'").getDate(1);
        assertEquals(LocalDate.of(-43, 3, 15), ides.toLocalDate());
        assertSent("DATE '0044-03-15 BC'", ides);
        assertTrue(ides.before(Date.valueOf("0001-01-01")));
        assertState("22008", () -> connection.prepareStatement("SELECT ?").setDate(1, Date.valueOf("1500-02-29")));
    }
}
