/** Keyway's JDBC driver. */
// Hibernate has only an automatic module, and is needed only by those who use it.
@SuppressWarnings("requires-automatic")
module keyway.jdbc {
    requires transitive java.sql;
    requires static jakarta.persistence;
    requires static org.hibernate.orm.core;

    exports keyway.jdbc;
    exports com.splout.db.jdbc;
    opens keyway.jdbc.hibernate;

    provides java.sql.Driver with keyway.jdbc.KeywayDriver;
}
