package keyway.jdbc.bridge;

import java.sql.Types;

/** A column or a parameter, as the type table that JDBC and ODBC share describes it. */
public record Column(
        String name,
        Type type,
        String typeName,
        int jdbcType,
        int precision,
        int scale,
        int displaySize,
        boolean nullable) {

    /** A parameter whose place takes any type. */
    static final Column UNTYPED = new Column("", Type.UNKNOWN, "unknown", Types.OTHER, 0, 0, 0, true);

    static Column read(Reply reply) {
        String name = reply.text();
        Type type = reply.type();
        // A decimal's precision and scale come again below.
        reply.take(type == Type.DECIMAL ? 2 : 0);
        return new Column(name, type, reply.text(), reply.u32(), reply.u32(), reply.u32(), reply.u32(), reply.flag());
    }
}
