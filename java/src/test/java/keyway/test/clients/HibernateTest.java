package keyway.test.clients;

import static java.util.Map.entry;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.FetchType;
import jakarta.persistence.Id;
import jakarta.persistence.JoinColumn;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.OneToMany;
import jakarta.persistence.Table;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.List;
import java.util.Map;
import java.util.TimeZone;
import java.util.UUID;
import keyway.jdbc.hibernate.KeywayDialect;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.junit.jupiter.api.Test;

class HibernateTest extends Connected {
    private static final String EVENT_COLUMNS =
            "id UUID, paid BOOLEAN, amount NUMERIC(6,2), due DATE, written TIMESTAMP, sent TIMESTAMPTZ, opens TIME";

    @Entity(name = "Country")
    static class Country {
        @Id
        String code;

        String name;

        @OneToMany(mappedBy = "country")
        List<City> cities;
    }

    @Entity(name = "City")
    static class City {
        @Id
        long id;

        String name;
        long population;

        @ManyToOne(fetch = FetchType.LAZY)
        @JoinColumn(name = "country_code")
        Country country;
    }

    @Entity(name = "Event")
    @Table(name = "t")
    static class Event {
        @Id
        UUID id;

        boolean paid;

        @Column(precision = 6, scale = 2)
        BigDecimal amount;

        LocalDate due;
        LocalDateTime written;
        Instant sent;
        LocalTime opens;
    }

    /** Names no dialect, and checks the entities against the catalog. */
    private SessionFactory factory(String tablespace, Class<?>... entities) {
        return new Configuration()
                .addAnnotatedClasses(entities)
                .setProperty("jakarta.persistence.jdbc.url", node.url(tablespace))
                .setProperty("jakarta.persistence.jdbc.user", "admin")
                .setProperty("jakarta.persistence.jdbc.password", Node.PASSWORD)
                .setProperty("hibernate.hbm2ddl.auto", "validate")
                .buildSessionFactory();
    }

    @Test
    void entitiesLoadJoinAndPage() {
        try (SessionFactory factory = factory("world", Country.class, City.class)) {
            assertInstanceOf(
                    KeywayDialect.class,
                    factory.unwrap(SessionFactoryImplementor.class)
                            .getJdbcServices()
                            .getDialect());
            factory.inTransaction(session -> {
                assertEquals(10, session.find(Country.class, "AFG").cities.size());
                assertEquals(
                        List.of("Aruba", "France"),
                        session.findMultiple(Country.class, List.of("ABW", "FRA")).stream()
                                .map(found -> found.name)
                                .toList());
                var largest = session.createSelectionQuery(
                                "from City c join fetch c.country where c.population > :least order by c.population"
                                        + " desc",
                                City.class)
                        .setParameter("least", 16_000_000L);
                assertEquals(4, largest.getResultCount());
                assertEquals(
                        List.of("Beijing", "Shenzhen"),
                        largest.setFirstResult(1).setMaxResults(2).stream()
                                .map(city -> city.name)
                                .toList());
                assertEquals(
                        List.of("China"),
                        session.createNativeQuery("select name from country order by population desc", String.class)
                                .setMaxResults(1)
                                .getResultList());
                assertArrayEquals(
                        new Object[] {"KABUL!", 3, "ab", 0, "4434550", 5},
                        session.createSelectionQuery("""
                            select upper(name) || '!', locate('b', name), substring(name, 2, 2), mod(population, 10),
                                cast(population as String), length(trim(name))
                            from City where name ilike 'kabu_' and country.code in :codes\
                            """, Object[].class)
                                .setParameter("codes", List.of("AFG", "FRA"))
                                .getSingleResult());
            });
        }
    }

    @Test
    void valuesAreReadAndFoundAsStoredOutsideUtc() throws IOException {
        UUID id = UUID.fromString("00112233-4455-6677-8899-aabbccddeeff");
        node.deployTable(
                "events",
                EVENT_COLUMNS,
                "id,paid,amount,due,written,sent,opens\n" + id
                        + ",true,60.00,1582-10-05,2024-03-10 02:30:00,2024-11-03 05:30:00+00,12:34:56.789123\n");
        List<Object> stored = List.of(
                true,
                new BigDecimal("60.00"),
                LocalDate.of(1582, 10, 5),
                LocalDateTime.of(2024, 3, 10, 2, 30),
                Instant.parse("2024-11-03T05:30:00Z"),
                LocalTime.parse("12:34:56.789123"));
        TimeZone original = TimeZone.getDefault();
        TimeZone.setDefault(TimeZone.getTimeZone("America/New_York"));
        try (SessionFactory factory = factory("events", Event.class)) {
            factory.inSession(session -> {
                Event event = session.find(Event.class, id);
                assertEquals(
                        stored, List.of(event.paid, event.amount, event.due, event.written, event.sent, event.opens));
                var query = session.createSelectionQuery(
                        "select year(written) from Event"
                                + " where paid = ?1 and amount = ?2 and due = ?3 and written = ?4 and sent = ?5"
                                + " and opens = ?6",
                        Integer.class);
                for (int index = 0; index < stored.size(); index++) {
                    query.setParameter(index + 1, stored.get(index));
                }
                assertEquals(List.of(2024), query.getResultList());
            });
        } finally {
            TimeZone.setDefault(original);
        }
    }

    @Test
    void hqlComputesWithDatesNumbersAndPatternsOutsideUtc() throws IOException {
        node.deployTable(
                "computed",
                EVENT_COLUMNS,
                "id,paid,amount,due,written,sent,opens\n" + new UUID(1, 2)
                        + ",true,60.00,2024-01-31,2024-03-09 02:30:00,2024-07-01 16:00:00+00,12:34:56.789123\n");
        Map<String, Object> answers = Map.ofEntries(
                entry("due + 1 month", LocalDate.of(2024, 2, 29)),
                entry("due - 1 quarter", LocalDate.of(2023, 10, 31)),
                entry("written + 1 day", LocalDateTime.of(2024, 3, 10, 2, 30)),
                entry("sent + 1500000000 nanosecond", Instant.parse("2024-07-01T16:00:01.5Z")),
                entry("opens + 5 minute", LocalTime.parse("12:39:56.789123")),
                entry("(due - date 2022-12-15) by month", 13L),
                entry("(due - date 2023-12-31) by day", 31L),
                entry("(sent - datetime 2024-07-01 00:00:00+02:00) by hour", 18L),
                entry("written - datetime 2024-03-09 01:00:00", Duration.ofMinutes(90)),
                entry("trunc(written, month)", LocalDateTime.of(2024, 3, 1, 0, 0)),
                entry("round(cast(amount as Double) / 7, 2)", 8.57),
                entry("listagg(str(amount), ',')", "60.00"),
                entry("case when local time >= time 00:00:00 and X'01' < X'02' then 1 else 0 end", 1),
                entry("case when 'a\\b' like 'a\\b' then 1 else 0 end", 1));
        TimeZone original = TimeZone.getDefault();
        TimeZone.setDefault(TimeZone.getTimeZone("America/New_York"));
        try (SessionFactory factory = factory("computed", Event.class)) {
            factory.inSession(session -> answers.forEach((expression, answer) -> assertEquals(
                    List.of(answer),
                    session.createSelectionQuery("select " + expression + " from Event", Object.class).getResultList(),
                    expression)));
        } finally {
            TimeZone.setDefault(original);
        }
    }
}
