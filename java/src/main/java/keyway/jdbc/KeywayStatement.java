package keyway.jdbc;

import java.sql.SQLException;
import java.sql.Statement;

/** What Keyway adds to every statement. Get it with {@code statement.unwrap(KeywayStatement.class)}. */
public interface KeywayStatement extends Statement {
    /**
     * Makes later executions see only one key's rows, as a {@code key=…;} prefix does.
     *
     * @param values one for each column of the key, of the classes that {@code setObject} takes; none to see all rows
     * @throws SQLException if the statement is closed, or a value has no SQL type
     */
    void setKey(Object... values) throws SQLException;

    /**
     * Tells what answered the latest execution.
     *
     * @return the node, version and partitions
     * @throws SQLException if its result has not been read to the end, which is when the server says
     */
    Route getRoute() throws SQLException;
}
