package keyway.jdbc.bridge;

import java.lang.ref.Cleaner;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.util.Arrays;
import java.util.List;

/**
 * One run of a statement, and its stream of batches. It exists before it starts, so that a cancel may overtake it.
 * One thread reads it, and any may cancel or close it.
 */
public final class Execution {
    private static final int[] NO_PARTITIONS = {};
    private static final long[] NO_COUNTS = {};

    private final Session session;
    /** Its number in the session; 0 until it has its turn. */
    volatile long id;
    volatile boolean cancelled;
    /** Whether the library has let go of it. */
    private volatile boolean finished;
    /** Set only for a result that outlives its first reply. */
    private volatile Cleaner.Cleanable cleanable;

    Columns columns = Columns.NONE;
    private Batch first;
    private SQLException failure;
    private SQLWarning warnings;
    private long[] counts = NO_COUNTS;
    private byte[] node;
    private long version;
    private int[] partitions;

    public Execution(Session session) {
        this.session = session;
    }

    /** A result with no rows, which never reaches the server. */
    public static Execution empty(Session session, Columns columns) {
        Execution execution = new Execution(session);
        execution.columns = columns;
        execution.finished = true;
        return execution;
    }

    public Session session() {
        return session;
    }

    public Columns columns() {
        return columns;
    }

    /** Takes in the first page, which may lie in {@code borrowed}. */
    void begin(Reply reply, byte[] borrowed) {
        int count = reply.u32();
        if (count > 0) {
            counts = new long[count];
            Arrays.setAll(counts, index -> reply.u64());
        }
        first = page(reply, borrowed);
        if (!finished) {
            cleanable = Session.CLEANER.register(this, session.discarder(id));
        }
    }

    /** The batch of a page, or null if it has none. */
    Batch page(Reply reply, byte[] borrowed) {
        for (int count = reply.u32(); count > 0; count--) {
            warnings = Errors.warn(warnings, reply.text(), reply.text());
        }
        if (reply.flag()) {
            node = reply.bytes();
            version = reply.u64();
            int count = reply.u32();
            int[] read = count == 0 ? NO_PARTITIONS : new int[count];
            for (int index = 0; index < count; index++) {
                read[index] = reply.u32();
            }
            partitions = read;
            session.version = version;
            finished = true;
        }
        int length = reply.u32();
        if (length == 0) {
            return null;
        }
        return reply.array == borrowed
                ? new Batch(Arrays.copyOfRange(borrowed, reply.at, reply.at + length), 0, length, columns.count())
                : new Batch(reply.array, reply.at, length, columns.count());
    }

    /**
     * The next batch, which has rows, or null at the end. It takes over the memory of {@code spent}, if there is
     * one. A failure is thrown again by every later call, so it never passes for the end.
     */
    public Batch next(Batch spent) throws SQLException {
        Batch batch = first;
        if (batch != null || partitions != null) {
            first = null;
            return batch;
        }
        if (failure != null) {
            throw Errors.of(failure.getSQLState(), failure.getMessage(), failure);
        }
        if (finished) {
            return null;
        }
        // Stands if the fetch ends in something other than an SQLException, such as a full heap.
        failure = Session.LOST_BATCH;
        try {
            // The end of a window is a page without a batch.
            while (batch == null && !finished) {
                batch = session.fetch(this, spent == null || spent == Batch.EMPTY ? null : spent.bytes);
            }
            failure = null;
            return batch;
        } catch (SQLException error) {
            failure = error;
            throw error;
        } finally {
            if (failure != null || finished) {
                release();
            }
        }
    }

    /** Makes the execution fail with SQLSTATE 57014, unless it has ended. */
    public void cancel() throws SQLException {
        cancelled = true;
        if (id != 0 && !finished) {
            session.cancel(id);
        }
    }

    /** Stops the query without waiting for the session's turn. */
    public void close() {
        if (finished && cleanable == null) {
            return;
        }
        cancelled = true;
        session.interrupt(this);
        release();
    }

    /** For an execution that failed to start. */
    void abandon() {
        session.discarder(id).run();
    }

    private void release() {
        Cleaner.Cleanable registered = cleanable;
        if (registered != null) {
            registered.clean();
        }
    }

    public long updateCount() {
        return counts.length == 0 ? 0 : counts[0];
    }

    /** The rows that each statement of a batch changed. A query has none. */
    public long[] updateCounts() {
        return counts;
    }

    public SQLWarning warnings() {
        return warnings;
    }

    public void clearWarnings() {
        warnings = null;
    }

    /** The node that answered, once the end has arrived. */
    public String node() {
        return new String(node, StandardCharsets.UTF_8);
    }

    public long version() {
        return version;
    }

    /** Null until the end has arrived. */
    public List<Integer> partitions() {
        return partitions == null ? null : Arrays.stream(partitions).boxed().toList();
    }
}
