package keyway.jdbc.bridge;

import java.sql.SQLException;

/** A statement's text, with what its session has learnt of it. */
public final class Sql {
    /** The result's columns and the parameters' types, in one version of the tablespace. */
    public record Description(Columns columns, Columns parameters, long version) {}

    final byte[] utf8;
    private final int parameters;
    private final boolean write;
    /** Those of its last result, which the library then need not send. */
    Columns columns;
    volatile Description description;

    private Sql(byte[] utf8, int parameters, boolean write) {
        this.utf8 = utf8;
        this.parameters = parameters;
        this.write = write;
    }

    /** Text that is sent unread. */
    public static Sql plain(String text) throws SQLException {
        return new Sql(Request.utf8(Errors.given(text, "SQL")), 0, false);
    }

    static Sql scan(String text) throws SQLException {
        byte[] utf8 = Request.utf8(text);
        Reply reply = Bridge.call(0, new Request(Operation.COUNT_PARAMETERS).bytes(utf8));
        return new Sql(utf8, reply.u32(), reply.flag());
    }

    /** Whether it is known to be an INSERT, UPDATE, DELETE or TRUNCATE. */
    public boolean isWrite() {
        return write;
    }

    public int parameters() {
        return parameters;
    }
}
