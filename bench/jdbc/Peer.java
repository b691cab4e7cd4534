/** The systems that are timed, each with its driver's fastest settings. */
enum Peer {
    KEYWAY("jdbc:keyway://%s/tpch?user=admin&password=" + System.getenv("KEYWAY_PASSWORD"), "KEYWAY_ADDRESS"),
    POSTGRESQL("jdbc:postgresql://127.0.0.1:%s/postgres?user=postgres&sslmode=disable&gssEncMode=disable"
            + "&assumeMinServerVersion=15", "POSTGRES_PORT"),
    MARIADB("jdbc:mariadb://127.0.0.1:%s/tpch?user=bench&password=bench&sslMode=disable"
            + "&useServerPrepStmts=true&cachePrepStmts=true",
            "MARIADB_PORT");

    private final String template;
    final String address;

    Peer(String template, String variable) {
        this.template = template;
        this.address = System.getenv(variable);
    }

    String url(String through, Workload workload) {
        // Otherwise pgjdbc begins in text, and needs five executions before it prepares and reads binary.
        boolean binaryAtOnce = this == POSTGRESQL && workload.call != Workload.Call.LITERAL;
        // Otherwise it sends a batch as one INSERT for each row, which postgres_fdw cannot batch again.
        boolean joinsRows = this == POSTGRESQL && workload.call == Workload.Call.BATCH;
        String url = template.formatted(through) + (joinsRows ? "&reWriteBatchedInserts=true" : "");
        return url + (binaryAtOnce ? "&prepareThreshold=-1" : "");
    }
}
