package keyway.jdbc.bridge;

import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.util.Properties;
import java.util.Set;

/** The one native method, and the calls that need no session. */
public final class Bridge {
    /** The functions of {@code {fn …}} by group, and what else a tool may ask of Keyway's SQL. */
    public record Dialect(
            String numeric, String text, String timeDate, String system, String keywords, int longestStatement) {}

    private Bridge() {}

    /** Gives null if the reply is in {@code room}, and else a larger array that holds it. */
    private static native byte[] call(long session, byte[] request, int length, byte[] room, int capacity);

    static Reply call(long session, Request request, byte[] room) throws SQLException {
        byte[] larger = call(session, request.array, request.length, room, room.length);
        Reply reply = new Reply(larger == null ? room : larger);
        if (reply.flag()) {
            throw Errors.of(reply.text(), reply.text());
        }
        return reply;
    }

    static Reply call(long session, Request request) throws SQLException {
        Library.require();
        return call(session, request, new byte[128]);
    }

    static Request configured(Operation operation, String url, Properties properties) throws SQLException {
        Set<String> names = properties.stringPropertyNames();
        Request request = new Request(operation).text(url).u32(names.size());
        for (String name : names) {
            request.text(name).text(properties.getProperty(name, ""));
        }
        return request;
    }

    public static DriverPropertyInfo[] options(String url, Properties properties) throws SQLException {
        Reply reply = call(0, configured(Operation.OPTIONS, url, properties));
        DriverPropertyInfo[] options = new DriverPropertyInfo[reply.u32()];
        for (int index = 0; index < options.length; index++) {
            options[index] = new DriverPropertyInfo(reply.text(), null);
            options[index].description = reply.text();
            String value = reply.text();
            options[index].value = value.isEmpty() ? null : value;
        }
        return options;
    }

    public static String translate(String sql) throws SQLException {
        return call(0, new Request(Operation.TRANSLATE).text(Errors.given(sql, "SQL"))).text();
    }

    public static Dialect dialect() throws SQLException {
        Reply reply = call(0, new Request(Operation.DIALECT));
        return new Dialect(reply.text(), reply.text(), reply.text(), reply.text(), reply.text(), reply.u32());
    }
}
