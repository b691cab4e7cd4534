import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** Times each workload on each system in alternating rounds, and prints the medians beside the goals. */
public final class Benchmark {
    private static final int ROUNDS = Integer.getInteger("rounds", 5);
    private static final int ROUND_MILLIS = 1000;
    private static final int WARM_UP_MILLIS = 3000;
    /** No goal asks for more than this share of the echo server's rate. */
    private static final double ECHO_SHARE = 0.85;
    private static final double MICROS_OVER_ECHO = 10;

    private Benchmark() {}

    /** A worker's process, and its operations per second in each round. */
    static final class Runner {
        final Process process;
        final BufferedReader output;
        final PrintWriter input;
        final String checksum;
        final List<Double> rates = new ArrayList<>();
        final Workload workload;

        Runner(Workload workload, String url) throws IOException {
            this.workload = workload;
            String java = ProcessHandle.current().info().command().orElseThrow();
            String heap = workload.call == Workload.Call.STREAMED ? "-Xmx64m" : "-Xmx1g";
            String classes = System.getProperty("java.class.path");
            process = new ProcessBuilder(java, heap, "-cp", classes, "Worker", workload.name(), url)
                    .redirectError(ProcessBuilder.Redirect.INHERIT).start();
            output = process.inputReader();
            input = new PrintWriter(process.outputWriter(), true);
            checksum = answer();
        }

        /** One thread is judged by its median time, and several by their throughput. */
        double run(int millis) throws IOException {
            input.println(millis);
            String[] figures = answer().split(" ");
            return workload.threads == 1 ? 1e9 / Long.parseLong(figures[1]) : Double.parseDouble(figures[0]);
        }

        double rate() {
            return rates.stream().sorted().toList().get(rates.size() / 2);
        }

        String figure() {
            if (workload.threads > 1) {
                return format("%,.0f/s", rate());
            }
            return rate() > 200 ? format("%,.1f µs", 1e6 / rate()) : format("%,.1f ms", 1e3 / rate());
        }

        void stop() throws InterruptedException {
            input.close();
            process.waitFor();
        }

        private String answer() throws IOException {
            String line = output.readLine();
            if (line == null) {
                throw new IOException("a worker failed");
            }
            return line;
        }
    }

    public static void main(String[] names) throws IOException, InterruptedException {
        System.out.println("| Work | Keyway | PostgreSQL | MariaDB | Echo | × PostgreSQL | × MariaDB | Goal | Met |");
        System.out.println("| --- | ---: | ---: | ---: | ---: | ---: | ---: | --- | --- |");
        for (Workload workload : chosen(Arrays.stream(Workload.values()).filter(it -> !it.writes()).toList(), names)) {
            System.out.println(compare(workload));
        }
    }

    /** Those that are named, or else all. */
    static List<Workload> chosen(List<Workload> all, String[] names) {
        return all.stream().filter(it -> names.length == 0 || Arrays.stream(names).anyMatch(it.name()::equalsIgnoreCase)).toList();
    }

    private static String compare(Workload workload) throws IOException, InterruptedException {
        List<Runner> runners = agreeing(workload, Arrays.stream(Peer.values()).map(peer -> peer.url(peer.address, workload)).toList());
        if (workload.isKeyed()) {
            runners.add(new Runner(workload, echoUrl(workload)));
        }
        time(runners);
        return line(workload, runners);
    }

    static List<Runner> agreeing(Workload workload, List<String> urls) throws IOException {
        List<Runner> runners = new ArrayList<>();
        for (String url : urls) {
            runners.add(new Runner(workload, url));
        }
        if (runners.stream().map(runner -> runner.checksum).distinct().count() != 1) {
            throw new IllegalStateException("the systems give different answers for " + workload);
        }
        return runners;
    }

    static void time(List<Runner> runners) throws IOException, InterruptedException {
        for (Runner runner : runners) {
            runner.run(WARM_UP_MILLIS);
        }
        for (int round = 0; round < ROUNDS; round++) {
            for (Runner runner : runners) {
                runner.rates.add(runner.run(ROUND_MILLIS));
            }
        }
        for (Runner runner : runners) {
            runner.stop();
        }
    }

    private static String line(Workload workload, List<Runner> runners) {
        double keyway = runners.get(0).rate();
        double postgres = runners.get(1).rate();
        double mariadb = runners.get(2).rate();
        double echo = workload.isKeyed() ? runners.get(3).rate() : Double.POSITIVE_INFINITY;
        double needed = workload.goal * Math.max(postgres, mariadb);
        String goal = workload.goal + "×";
        if (workload.goal == 0) {
            needed = 1e6 / (1e6 / echo + MICROS_OVER_ECHO);
            goal = format("echo + %.0f µs", MICROS_OVER_ECHO);
        } else if (ECHO_SHARE * echo < needed) {
            needed = ECHO_SHARE * echo;
            goal = format("85%% of echo, for %s (%.0f%%)", goal, 100 * keyway / echo);
        }
        return format("| %s | %s | %s | %s | %s | %.2f | %.2f | %s | %s |", workload.title, runners.get(0).figure(),
                runners.get(1).figure(), runners.get(2).figure(), workload.isKeyed() ? runners.get(3).figure() : "",
                keyway / postgres, keyway / mariadb, goal, keyway >= needed ? "yes" : "**no**");
    }

    /** The echo server is given as many bytes as Keyway's requests and replies have on average. */
    private static String echoUrl(Workload workload) throws IOException, InterruptedException {
        try (Relay relay = new Relay(Peer.KEYWAY.address)) {
            new Runner(workload, Peer.KEYWAY.url(relay.address(), workload)).stop();
            return format("echo:%s:%d:%d", System.getenv("ECHO_PORT"), relay.sent.get() / Worker.CHECKED_KEYS,
                    relay.received.get() / Worker.CHECKED_KEYS);
        }
    }

    static String format(String pattern, Object... values) {
        return String.format(Locale.ROOT, pattern, values);
    }
}
