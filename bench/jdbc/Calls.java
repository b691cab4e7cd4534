import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Runs files of calls against one system, a file for each line of its input, as ../calls.py describes. */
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
    private final Cells cells;
    private final Map<String, PreparedStatement> statements = new HashMap<>();

    private Calls(String url, List<Call> calls, boolean thorough) throws SQLException {
        this.connection = DriverManager.getConnection(url);
        this.calls = calls;
        this.cells = new Cells(Workload.Read.BY_INDEX, thorough);
    }

    public static void main(String[] arguments) throws Exception {
        Peer peer = Peer.valueOf(arguments[0]);
        ExecutorService threads = Executors.newCachedThreadPool();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            String[] job = line.split(" ");
            String url = peer.url(peer.address, Workload.ROW);
            url = peer == Peer.KEYWAY ? url.replace("/tpch?", "/" + job[0] + "?") : url;
            List<Call> calls = Files.readAllLines(Path.of(job[1])).stream().map(Call::of).toList();
            List<Calls> clients = new ArrayList<>();
            while (clients.size() < Integer.parseInt(job[2])) {
                clients.add(new Calls(url, calls, false).prepared());
            }
            String[] figures = Worker.measure(clients, threads, Long.parseLong(job[3]) * 1_000_000).split(" ");
            for (Calls client : clients) {
                client.close();
            }
            try (Calls checked = new Calls(url, calls, true)) {
                long checksum = 0;
                for (int call = 0; call < CHECKED; call++) {
                    checksum += checked.run(call);
                }
                System.out.println(figures[0] + " " + Long.parseLong(figures[1]) / 1e3 + " " + checked.cells.rows + " " + checksum);
            }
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

    @Override
    public long run(long number) throws SQLException {
        Call call = calls.get((int) (number % calls.size()));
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
        return cells.sum(statement.executeQuery());
    }

    @Override
    public void close() throws SQLException {
        connection.close();
    }
}
