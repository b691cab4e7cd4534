package keyway.jdbc;

import java.sql.BatchUpdateException;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import keyway.jdbc.bridge.Sql;

/** One statement of a batch. */
record Batched(Sql sql, Object[] parameters) {
    /** A prepared write is sent at once, and takes effect whole or not at all. Others stop at their first failure. */
    static long[] run(JdbcStatement statement, List<Batched> batch, Object[] keys) throws SQLException {
        long[] counts = new long[batch.size()];
        if (!batch.isEmpty() && batch.get(0).sql.isWrite()) {
            try {
                return statement.updateAll(batch.get(0).sql, joined(batch), batch.size(), keys);
            } catch (SQLException cause) {
                Arrays.fill(counts, Statement.EXECUTE_FAILED);
                throw failure("the batch failed: ", counts, cause);
            }
        }
        for (int index = 0; index < counts.length; index++) {
            try {
                counts[index] = statement.update(batch.get(index).sql, batch.get(index).parameters, null);
            } catch (SQLException cause) {
                String what = "statement " + (index + 1) + " of the batch failed: ";
                throw failure(what, Arrays.copyOf(counts, index), cause);
            }
        }
        return counts;
    }

    private static Object[] joined(List<Batched> batch) {
        int width = batch.get(0).parameters.length;
        Object[] all = new Object[Math.multiplyExact(width, batch.size())];
        for (int index = 0; index < batch.size(); index++) {
            System.arraycopy(batch.get(index).parameters, 0, all, index * width, width);
        }
        return all;
    }

    private static SQLException failure(String what, long[] counts, SQLException cause) {
        SQLException error = new BatchUpdateException(what + cause.getMessage(), cause.getSQLState(), 0, counts, cause);
        error.setNextException(cause);
        return error;
    }
}
