import java.io.IOException;
import java.util.List;

/** Times live tables over four PostgreSQL shards beside postgres_fdw over the same shards. */
public final class Live {
    private static final double GOAL = 2;
    private static final List<Workload> WORKLOADS =
            List.of(Workload.ROW, Workload.ROW_ALONE, Workload.ROW_LITERAL, Workload.ORDERS, Workload.JOIN, Workload.FETCH,
                    Workload.INSERT, Workload.INSERT_BATCH);

    private Live() {}

    public static void main(String[] names) throws IOException, InterruptedException {
        System.out.println("| Work | Keyway | postgres_fdw | × postgres_fdw | Goal | Met |");
        System.out.println("| --- | ---: | ---: | ---: | --- | --- |");
        for (Workload workload : Benchmark.chosen(WORKLOADS, names)) {
            String keyway = Peer.KEYWAY.url(Peer.KEYWAY.address, workload).replace("/tpch?", "/live?");
            String foreign = Peer.POSTGRESQL.url(Peer.POSTGRESQL.address, workload).replace("/postgres?", "/fdw?");
            List<Benchmark.Runner> runners = Benchmark.agreeing(workload, List.of(keyway, foreign));
            Benchmark.time(runners);
            double times = runners.get(0).rate() / runners.get(1).rate();
            System.out.println(Benchmark.format("| %s | %s | %s | %.2f | %.0f× | %s |", workload.title,
                    runners.get(0).figure(), runners.get(1).figure(), times, GOAL, times >= GOAL ? "yes" : "**no**"));
        }
    }
}
