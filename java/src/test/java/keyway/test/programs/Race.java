package keyway.test.programs;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;

/** Reads on two threads of one connection while others cancel and close. Takes a URL, a seed and a count of rounds. */
public final class Race {
    private static final long ENDLESS = 1_000_000_000_000L;

    private interface Action {
        void run() throws SQLException;
    }

    private Race() {}

    public static void main(String[] arguments)
            throws SQLException, InterruptedException, ExecutionException, TimeoutException {
        Random random = new Random(Long.parseLong(arguments[1]));
        ExecutorService threads = Executors.newCachedThreadPool();
        try {
            for (int round = Integer.parseInt(arguments[2]); round > 0; round--) {
                try (Connection connection = DriverManager.getConnection(arguments[0])) {
                    race(connection, random, threads);
                }
            }
        } catch (ExecutionException | TimeoutException | SQLException failure) {
            // A thread that hangs would keep the JVM alive.
            failure.printStackTrace();
            System.exit(1);
        }
        threads.shutdown();
        System.out.println("done");
    }

    private static void race(Connection connection, Random random, ExecutorService threads)
            throws SQLException, InterruptedException, ExecutionException, TimeoutException {
        List<Callable<Void>> tasks = new ArrayList<>();
        for (int reader = 0; reader < 2; reader++) {
            Statement statement = connection.createStatement(
                    random.nextInt(4) == 0 ? ResultSet.TYPE_SCROLL_INSENSITIVE : ResultSet.TYPE_FORWARD_ONLY,
                    ResultSet.CONCUR_READ_ONLY);
            long count = new long[] {1, 30_000, ENDLESS}[random.nextInt(3)];
            // Some endless queries give no rows, so their reader waits in the library.
            String filter = count == ENDLESS && random.nextBoolean() ? " WHERE n % 7 = 8" : "";
            tasks.add(task(0, () -> read(statement, count, filter)));
            List<Action> hindrances = List.of(statement::cancel, statement::cancel, () -> connection.isValid(0), () -> {
                ResultSet open = statement.getResultSet();
                if (open != null) {
                    open.close();
                }
            });
            tasks.add(task(random.nextInt(30_000), hindrances.get(random.nextInt(hindrances.size()))));
            List<Action> ends = List.of(
                    statement::close,
                    statement::close,
                    statement::close,
                    statement::close,
                    connection::close,
                    () -> connection.abort(Runnable::run));
            tasks.add(task(random.nextInt(60_000), ends.get(random.nextInt(ends.size()))));
        }
        for (Future<Void> task : tasks.stream().map(threads::submit).toList()) {
            task.get(120, TimeUnit.SECONDS);
        }
        if (!connection.isClosed()) {
            read(connection.createStatement(), 3, "");
        }
    }

    private static void read(Statement statement, long count, String filter) throws SQLException {
        ResultSet rows = statement.executeQuery(
                "SELECT n, 'row ' || n FROM generate_series(1, " + count + ") AS g (n)" + filter);
        long read = 0;
        for (; rows.next(); read++) {
            if (!rows.getString(2).equals("row " + rows.getLong(1))) {
                throw new AssertionError("a row is damaged");
            }
        }
        if (read != count) {
            throw new AssertionError("the result ended after " + read + " of " + count + " rows");
        }
    }

    /** The seeded delay is what varies the interleaving. */
    private static Callable<Void> task(int delayMicros, Action action) {
        return () -> {
            LockSupport.parkNanos(1000L * delayMicros);
            try {
                action.run();
            } catch (SQLException error) {
                if (!error.getSQLState().matches("57014|55000|24000|08003")) {
                    throw error;
                }
            }
            return null;
        };
    }
}
