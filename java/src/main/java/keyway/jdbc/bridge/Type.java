package keyway.jdbc.bridge;

import java.math.BigDecimal;
import java.sql.Date;
import java.sql.Time;
import java.sql.Timestamp;

/** Keyway's types, in the order of their tags on the wire. */
public enum Type {
    /** The type of NULL, and of a parameter that may be anything. */
    UNKNOWN(Object.class),
    BOOLEAN(Boolean.class),
    TINYINT(Integer.class),
    SMALLINT(Integer.class),
    INT(Integer.class),
    BIGINT(Long.class),
    REAL(Float.class),
    DOUBLE(Double.class),
    DECIMAL(BigDecimal.class),
    TEXT(String.class),
    BINARY(byte[].class),
    DATE(Date.class),
    TIME(Time.class),
    TIMESTAMP(Timestamp.class),
    TIMESTAMPTZ(Timestamp.class),
    INTERVAL(String.class),
    UUID(java.util.UUID.class),
    JSON(String.class);

    private final Class<?> objectClass;

    Type(Class<?> objectClass) {
        this.objectClass = objectClass;
    }

    /** The class that {@code getObject} gives. */
    public Class<?> objectClass() {
        return objectClass;
    }

    public boolean isNumber() {
        return Number.class.isAssignableFrom(objectClass);
    }

    public boolean isText() {
        return this == TEXT || this == JSON;
    }
}
