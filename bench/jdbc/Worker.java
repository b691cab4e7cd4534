import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * Runs one workload against one system, in a JVM of its own. It first prints a checksum of its answers. Then, for
 * each number of milliseconds on its input, it works that long and prints its rate and its median time.
 */
final class Worker {
    static final int CHECKED_KEYS = 200;
    private static final int CUSTOMERS = 150_000;
    private static final int BATCH_ROWS = 1000;
    private static final int FETCH_SIZE = 10_000;

    interface Operation {
        long run(long key) throws SQLException, IOException;
    }

    private static HikariDataSource pool;
    /** Keeps the sums, and so the reading of cells, from being optimised away. */
    private static volatile long sink;

    private Worker() {}

    public static void main(String[] arguments) throws Exception {
        Workload workload = Workload.valueOf(arguments[0]);
        String url = arguments[1];
        Operation checked = open(workload, url, true);
        SplittableRandom keys = new SplittableRandom(1);
        long checksum = 0;
        for (int i = 0; i < (workload.isKeyed() ? CHECKED_KEYS : 1); i++) {
            checksum = 31 * checksum + checked.run(1 + keys.nextInt(CUSTOMERS));
        }
        System.out.println(checksum);

        List<Operation> operations = new ArrayList<>();
        ExecutorService threads = Executors.newFixedThreadPool(workload.threads);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            while (operations.size() < workload.threads) {
                operations.add(open(workload, url, false));
            }
            System.out.println(measure(operations, threads, Long.parseLong(line) * 1_000_000));
        }
        System.exit(0);
    }

    static String measure(List<? extends Operation> operations, ExecutorService threads, long nanos) throws Exception {
        long start = System.nanoTime();
        List<Callable<long[]>> loops = operations.stream().<Callable<long[]>>map(it -> () -> loop(it, start + nanos)).toList();
        List<Future<long[]>> results = threads.invokeAll(loops);
        double seconds = (System.nanoTime() - start) / 1e9;
        long count = 0;
        for (Future<long[]> result : results) {
            count += result.get().length;
        }
        long[] times = results.get(0).get();
        Arrays.sort(times);
        return count / seconds + " " + times[times.length / 2];
    }

    /** Gives the time of each operation. */
    private static long[] loop(Operation operation, long until) throws SQLException, IOException {
        SplittableRandom keys = new SplittableRandom();
        long[] times = new long[1024];
        int count = 0;
        long sum = 0;
        long before = System.nanoTime();
        do {
            sum += operation.run(1 + keys.nextInt(CUSTOMERS));
            long after = System.nanoTime();
            if (count == times.length) {
                times = Arrays.copyOf(times, 2 * count);
            }
            times[count++] = after - before;
            before = after;
        } while (before < until);
        sink += sum;
        return Arrays.copyOf(times, count);
    }

    private static Operation open(Workload workload, String url, boolean thorough) throws SQLException, IOException {
        if (url.startsWith("echo:")) {
            return echo(Arrays.stream(url.split(":")).skip(1).mapToInt(Integer::parseInt).toArray());
        }
        Cells cells = new Cells(workload.read, thorough);
        return switch (workload.call) {
            case PREPARED, STREAMED -> {
                Connection connection = DriverManager.getConnection(url);
                PreparedStatement statement = connection.prepareStatement(workload.sql);
                if (workload.call == Workload.Call.STREAMED) {
                    // Without these, the peers load the whole result.
                    connection.setAutoCommit(false);
                    statement.setFetchSize(FETCH_SIZE);
                }
                boolean keyed = workload.isKeyed();
                yield key -> {
                    if (keyed) {
                        statement.setLong(1, key);
                    }
                    return cells.sum(statement.executeQuery());
                };
            }
            case LITERAL -> {
                Statement statement = DriverManager.getConnection(url).createStatement();
                String start = workload.sql.substring(0, workload.sql.indexOf('?'));
                String end = workload.sql.substring(start.length() + 1);
                yield key -> cells.sum(statement.executeQuery(start + key + end));
            }
            case POOLED -> {
                HikariDataSource source = pool(url, workload.threads);
                yield key -> {
                    try (Connection connection = source.getConnection();
                            PreparedStatement statement = connection.prepareStatement(workload.sql)) {
                        statement.setLong(1, key);
                        return cells.sum(statement.executeQuery());
                    }
                };
            }
            case INSERT -> {
                PreparedStatement insert = DriverManager.getConnection(url).prepareStatement(workload.sql);
                yield key -> visit(insert, key).executeUpdate();
            }
            case BATCH -> {
                PreparedStatement insert = DriverManager.getConnection(url).prepareStatement(workload.sql);
                yield key -> {
                    for (int row = 0; row < BATCH_ROWS; row++) {
                        visit(insert, 1 + (key + 7919L * row) % CUSTOMERS).addBatch();
                    }
                    return insert.executeBatch().length;
                };
            }
            case CONNECT -> key -> {
                DriverManager.getConnection(url).close();
                return 0;
            };
        };
    }

    private static PreparedStatement visit(PreparedStatement insert, long customer) throws SQLException {
        insert.setLong(1, customer);
        insert.setString(2, "/products/" + customer % 1000);
        insert.setInt(3, (int) (customer % 5000));
        insert.setBigDecimal(4, BigDecimal.valueOf(customer, 2));
        return insert;
    }

    private static HikariDataSource pool(String url, int size) {
        if (pool == null) {
            pool = new HikariDataSource();
            pool.setJdbcUrl(url);
            pool.setMaximumPoolSize(size);
        }
        return pool;
    }

    /** Takes a port, and the lengths of a request and a reply. */
    private static Operation echo(int[] setting) throws IOException {
        SocketChannel channel = SocketChannel.open(new InetSocketAddress("127.0.0.1", setting[0]));
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
        channel.write(ByteBuffer.allocate(4).putShort((short) setting[1]).putShort((short) setting[2]).flip());
        ByteBuffer request = ByteBuffer.allocateDirect(setting[1]);
        ByteBuffer reply = ByteBuffer.allocateDirect(setting[2]);
        return key -> {
            channel.write(request.clear());
            for (reply.clear(); reply.hasRemaining(); ) {
                if (channel.read(reply) < 0) {
                    throw new IOException("the echo server has gone");
                }
            }
            return 0;
        };
    }
}
