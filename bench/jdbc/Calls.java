import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.zip.CRC32;

/**
 * Runs files of calls against one system, a file for each line of its input, as ../calls.py describes. A line begins
 * with Keyway's URL, or with more options for a peer's.
 */
final class Calls implements Worker.Operation, AutoCloseable {
    private static final int CHECKED = 20;

    private record Call(String sql, Object[] parameters) {
        static Call of(String line) {
            String[] fields = line.split("\t");
            return new Call(fields[0].intern(), Arrays.stream(fields).skip(1).map(Call::parameter).toArray());
        }

        static Object parameter(String text) {
            return text.chars().allMatch(Character::isDigit) ? Long.valueOf(text) : text;
        }
    }

    private final Connection connection;
    private final List<Call> calls;
    private final Cells cells = new Cells(Workload.Read.BY_INDEX, false);
    private final Map<String, PreparedStatement> statements = new HashMap<>();

    private Calls(String url, List<Call> calls) throws SQLException {
        this.connection = DriverManager.getConnection(url);
        this.calls = calls;
    }

    public static void main(String[] arguments) throws Exception {
        Peer peer = Peer.valueOf(arguments[0]);
        ExecutorService threads = Executors.newCachedThreadPool();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            String[] job = line.split("\t");
            String url = peer == Peer.KEYWAY ? "jdbc:" + job[0] : peer.url(peer.address, Workload.ROW) + job[0];
            List<Call> calls = Files.readAllLines(Path.of(job[1])).stream().map(Call::of).toList();
            List<Calls> clients = new ArrayList<>();
            while (clients.size() < Integer.parseInt(job[2])) {
                clients.add(new Calls(url, calls).prepared());
            }
            String[] figures = Worker.measure(clients, threads, Long.parseLong(job[3]) * 1_000_000).split(" ");
            String checked = clients.get(0).check();
            for (Calls client : clients) {
                client.close();
            }
            System.out.println(figures[0] + " " + Long.parseLong(figures[1]) / 1e3 + " " + checked);
        }
        System.exit(0);
    }

    /** Runs each statement once. */
    private Calls prepared() throws SQLException {
        for (int call = 0; call < calls.size(); call++) {
            if (!statements.containsKey(calls.get(call).sql)) {
                run(call);
            }
        }
        return this;
    }

    /** The rows and the checksum of the first calls. */
    private String check() throws SQLException {
        long count = 0;
        long sum = 0;
        for (Call call : calls.subList(0, Math.min(CHECKED, calls.size()))) {
            try (ResultSet rows = execute(call)) {
                for (; rows != null && rows.next(); count++) {
                    StringJoiner line = new StringJoiner(",");
                    for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                        line.add(Objects.toString(rows.getString(column), ""));
                    }
                    CRC32 crc = new CRC32();
                    crc.update(line.toString().getBytes(StandardCharsets.UTF_8));
                    sum += crc.getValue();
                }
            }
        }
        return count + " " + sum;
    }

    @Override
    public long run(long number) throws SQLException {
        ResultSet rows = execute(calls.get((int) (number % calls.size())));
        return rows == null ? 0 : cells.sum(rows);
    }

    /** Gives null for a statement without rows. */
    private ResultSet execute(Call call) throws SQLException {
        PreparedStatement statement = statements.get(call.sql);
        if (statement == null) {
            statement = connection.prepareStatement(call.sql);
            statements.put(call.sql, statement);
        }
        for (int i = 0; i < call.parameters.length; i++) {
            if (call.parameters[i] instanceof Long integer) {
                statement.setLong(i + 1, integer);
            } else {
                statement.setString(i + 1, (String) call.parameters[i]);
            }
        }
        return statement.execute() ? statement.getResultSet() : null;
    }

    @Override
    public void close() throws SQLException {
        connection.close();
    }
}
