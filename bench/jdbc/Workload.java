/** One line of the benchmark: a statement, how it is run and read, and Keyway's goal for it. */
enum Workload {
    ROW("One row by key, 8 threads, prepared", Sql.ROW, Call.PREPARED, Read.BY_INDEX, 8, 2),
    ROW_ALONE("The same, 1 thread (median)", Sql.ROW, Call.PREPARED, Read.BY_INDEX, 1, 0),
    ROW_LITERAL("The same with the key as a literal, 8 threads", Sql.ROW, Call.LITERAL, Read.BY_INDEX, 8, 3),
    ORDERS("A customer's orders, 8 threads", Sql.ORDERS, Call.PREPARED, Read.BY_INDEX, 8, 3),
    JOIN("Join, group, sort and limit within one key, 8 threads", Sql.JOIN, Call.PREPARED, Read.BY_INDEX, 8, 2),
    JOIN_LITERAL("The same with the key as a literal", Sql.JOIN, Call.LITERAL, Read.BY_INDEX, 8, 4),
    POOLED("HikariCP: borrow, prepare, execute, close, 8 threads", Sql.ROW, Call.POOLED, Read.BY_INDEX, 8, 3),
    CONNECT("Connect and close (median)", "", Call.CONNECT, Read.BY_INDEX, 1, 1),
    FETCH("Fetch all of `orders` in a 64 MB heap", Sql.ALL, Call.STREAMED, Read.BY_INDEX, 1, 5),
    FETCH_LABELS("The same with getters by label", Sql.ALL, Call.STREAMED, Read.BY_LABEL, 1, 5),
    FETCH_OBJECTS("The same with `getObject`", Sql.ALL, Call.STREAMED, Read.AS_OBJECT, 1, 5),
    GROUP("Group by over all of `orders`", Sql.GROUP, Call.PREPARED, Read.BY_INDEX, 1, 5),
    INSERT("Insert one row, 8 threads, auto-commit", Sql.INSERT, Call.INSERT, Read.BY_INDEX, 8, 0),
    INSERT_BATCH("Insert a batch of 1,000 rows over all shards, 8 threads", Sql.INSERT, Call.BATCH, Read.BY_INDEX, 8, 0);

    enum Call { PREPARED, LITERAL, POOLED, CONNECT, STREAMED, INSERT, BATCH }

    enum Read { BY_INDEX, BY_LABEL, AS_OBJECT }

    private static final class Sql {
        static final String ROW = "SELECT * FROM customer WHERE c_custkey = ?";
        static final String ORDERS = "SELECT * FROM orders WHERE o_custkey = ?";
        static final String JOIN = """
            SELECT c_name, o_orderpriority, count(*) AS orders, sum(o_totalprice) AS total
            FROM customer JOIN orders ON o_custkey = c_custkey WHERE c_custkey = ?
            GROUP BY c_name, o_orderpriority ORDER BY total DESC, o_orderpriority LIMIT 3""";
        static final String INSERT = "INSERT INTO visit (customer, page, millis, amount) VALUES (?, ?, ?, ?)";
        static final String ALL = "SELECT * FROM orders";
        static final String GROUP = """
            SELECT o_orderpriority, o_orderstatus, count(*) AS orders, sum(o_totalprice) AS total, max(o_orderdate) AS latest
            FROM orders GROUP BY o_orderpriority, o_orderstatus""";
    }

    final String title;
    final String sql;
    final Call call;
    final Read read;
    final int threads;
    /** How many times as fast as the faster peer Keyway is to be. With 0, its median is held to the echo server's. */
    final int goal;

    Workload(String title, String sql, Call call, Read read, int threads, int goal) {
        this.title = title;
        this.sql = sql;
        this.call = call;
        this.read = read;
        this.threads = threads;
        this.goal = goal;
    }

    /** Only live tables take writes. */
    boolean writes() {
        return call == Call.INSERT || call == Call.BATCH;
    }

    boolean isKeyed() {
        return sql.contains("?");
    }
}
