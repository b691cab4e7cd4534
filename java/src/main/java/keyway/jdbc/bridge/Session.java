package keyway.jdbc.bridge;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.sql.SQLException;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** A session of the Rust client. Threads take turns on it; closing and cancelling wait for no turn. */
public final class Session {
    /** What the server and the URL said at the start. */
    public record Welcome(String node, String serverVersion, String user, String tablespace, String url) {}

    static final Cleaner CLEANER = Cleaner.create();
    static final SQLException LOST_BATCH = Errors.of(Errors.INVALID_CURSOR_STATE, "a batch of the result was lost");

    private static final int REMEMBERED = 512;
    private static final int LONGEST_REMEMBERED_SQL = 8 << 10;
    private static final Object[] NO_PARAMETERS = {};

    private final long handle;
    private final Welcome welcome;
    private final ZoneId zone;
    private final List<String> unknownProperties = new ArrayList<>();
    private final Cleaner.Cleanable cleanable;
    private final Map<String, Sql> prepared = new ConcurrentHashMap<>();
    /** Results that were closed, or collected, during another's turn. */
    private final Queue<Long> discarded = new ConcurrentLinkedQueue<>();
    private volatile boolean closed;
    private volatile int networkTimeout;
    /** The execution that waits for the server. */
    private volatile Execution waiting;

    private final ReentrantLock turn = new ReentrantLock();
    // The rest belongs to whoever has the turn.
    private final Request request = new Request(Operation.PING);
    private final byte[] room = new byte[16 << 10];
    private final Map<Long, Columns> knownColumns = new HashMap<>();
    private Columns lastColumns = Columns.NONE;
    private long lastExecution;
    private boolean inTransaction;
    /** Of the tablespace, in the latest reply. */
    long version;

    public Session(String url, Properties properties, ZoneId zone, int loginTimeoutSeconds) throws SQLException {
        this.zone = zone;
        Request connect = Bridge.configured(Operation.CONNECT, url, properties);
        Reply reply = Bridge.call(0, connect.u32(millis(loginTimeoutSeconds)));
        welcome = new Welcome(reply.text(), reply.text(), reply.text(), reply.text(), reply.text());
        networkTimeout = reply.u32();
        for (int count = reply.u32(); count > 0; count--) {
            unknownProperties.add(reply.text());
        }
        handle = reply.u64();
        cleanable = CLEANER.register(this, new Closer(handle));
    }

    private record Closer(long handle) implements Runnable {
        @Override
        public void run() {
            tell(handle, new Request(Operation.CLOSE));
        }
    }

    /** Sends a request whose only failure is that there is nothing left to stop. */
    private static void tell(long handle, Request request) {
        try {
            Bridge.call(handle, request);
        } catch (SQLException alreadyGone) {
            // The session is closed, or will be found lost at its next use.
        }
    }

    private static int millis(int seconds) {
        return (int) Math.min(1000L * Math.max(seconds, 0), Integer.MAX_VALUE);
    }

    public Welcome welcome() {
        return welcome;
    }

    /** What {@link SessionZone} chose. */
    public ZoneId zone() {
        return zone;
    }

    public List<String> unknownProperties() {
        return unknownProperties;
    }

    /** Also true once the connection is lost. */
    public boolean isClosed() {
        return closed;
    }

    /** A call that waits on another thread fails at once. */
    public void close() {
        closed = true;
        cleanable.clean();
    }

    /** Counts a statement's parameters, once for each text: pools prepare again on every borrow. */
    public Sql prepare(String text) throws SQLException {
        Sql sql = prepared.get(Errors.given(text, "SQL"));
        if (sql == null) {
            sql = Sql.scan(text);
            if (prepared.size() >= REMEMBERED) {
                prepared.clear();
            }
            if (text.length() <= LONGEST_REMEMBERED_SQL) {
                prepared.put(text, sql);
            }
        }
        return sql;
    }

    /** Runs a statement up to its first batch. A small result is then complete, in one crossing. */
    public void execute(Execution execution, Sql sql, Object[] parameters, Options options, Run run)
            throws SQLException {
        turn.lock();
        try {
            Columns expected = sql.columns != null ? sql.columns : lastColumns;
            request.begin(Operation.EXECUTE).u64(++lastExecution).u64(expected.id);
            request.u64(options.maxRows()).u32(options.timeoutMillis()).flag(run.transactional());
            request.bytes(sql.utf8).values(parameters).values(options.key());
            request.flag(run.readOnly()).flag(run.isolated()).u32(run.batch()).flag(run.keys() != null);
            if (run.keys() != null) {
                request.values(run.keys());
            }
            inTransaction |= run.transactional();
            start(execution, expected);
            sql.columns = execution.columns;
        } finally {
            endTurn();
        }
    }

    public Execution list(Listing listing, Listing.Scope scope) throws SQLException {
        turn.lock();
        try {
            scope.write(request.begin(Operation.LIST).u64(++lastExecution).u64(0).u8(listing.ordinal()));
            Execution execution = new Execution(this);
            start(execution, Columns.NONE);
            return execution;
        } finally {
            endTurn();
        }
    }

    private void start(Execution execution, Columns expected) throws SQLException {
        execution.id = lastExecution;
        try {
            Reply reply = await(execution, room);
            long id = reply.u64();
            lastColumns = execution.columns = id == expected.id ? expected : columns(id, reply);
            execution.begin(reply, room);
        } catch (OutOfMemoryError full) {
            execution.abandon();
            throw full;
        }
    }

    private Columns columns(long id, Reply reply) {
        Columns columns = knownColumns.get(id);
        if (columns != null) {
            Columns.skip(reply);
            return columns;
        }
        if (knownColumns.size() >= REMEMBERED) {
            knownColumns.clear();
        }
        columns = Columns.read(id, reply);
        knownColumns.put(id, columns);
        return columns;
    }

    Batch fetch(Execution execution, byte[] spare) throws SQLException {
        turn.lock();
        try {
            request.begin(Operation.FETCH).u64(execution.id);
            return execution.page(await(execution, spare != null ? spare : room), room);
        } finally {
            endTurn();
        }
    }

    /** Whoever cancels sets the flag and then looks for the execution, so one side always sees the other. */
    private Reply await(Execution execution, byte[] into) throws SQLException {
        waiting = execution;
        try {
            if (execution.cancelled) {
                throw Errors.cancelled();
            }
            return call(into);
        } finally {
            waiting = null;
        }
    }

    private Reply call(byte[] into) throws SQLException {
        try {
            return Bridge.call(handle, request, into);
        } catch (SQLException error) {
            if (closed) {
                throw Errors.connectionClosed();
            }
            if (Errors.endsSession(error)) {
                close();
            }
            throw error;
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    private void endTurn() {
        turn.unlock();
        sendDiscarded();
    }

    private void sendDiscarded() {
        while (!discarded.isEmpty() && turn.tryLock()) {
            try {
                for (Long id = discarded.poll(); id != null; id = discarded.poll()) {
                    tell(handle, new Request(Operation.DISCARD).u64(id));
                }
            } finally {
                turn.unlock();
            }
        }
    }

    /** Frees a result. It holds no reference to the execution, and never waits for a turn. */
    Runnable discarder(long id) {
        return () -> {
            discarded.add(id);
            sendDiscarded();
        };
    }

    void cancel(long id) throws SQLException {
        Bridge.call(handle, new Request(Operation.CANCEL).u64(id));
    }

    /** Ends the wait of a thread that is inside this execution, if there is one. */
    void interrupt(Execution execution) {
        if (waiting == execution) {
            tell(handle, new Request(Operation.CANCEL).u64(execution.id));
        }
    }

    /** Runs COMMIT or ROLLBACK, if a transaction is open. */
    public void endTransaction(String command) throws SQLException {
        turn.lock();
        try {
            if (inTransaction) {
                inTransaction = false;
                execute(new Execution(this), prepare(command), NO_PARAMETERS, Options.NONE, Run.PLAIN);
            }
        } finally {
            endTurn();
        }
    }

    /** Asks the server, unless {@code remembered} allows an answer from the version that was last seen. */
    public Sql.Description describe(Sql sql, boolean remembered) throws SQLException {
        turn.lock();
        try {
            Sql.Description known = sql.description;
            if (remembered && known != null && known.version() == version) {
                return known;
            }
            request.begin(Operation.DESCRIBE).bytes(sql.utf8);
            Reply reply = call(room);
            Columns columns = Columns.read(0, reply);
            List<Column> parameters = new ArrayList<>();
            for (int count = reply.u32(); count > 0; count--) {
                parameters.add(reply.flag() ? Column.read(reply) : Column.UNTYPED);
            }
            sql.description = new Sql.Description(columns, Columns.of(parameters), version);
            return sql.description;
        } finally {
            endTurn();
        }
    }

    /** Whether the server answers in time. Zero leaves the limit to the network timeout. */
    public boolean ping(int seconds) {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis(seconds));
        try {
            if (seconds == 0) {
                turn.lock();
            } else if (!turn.tryLock() && !turn.tryLock(seconds, TimeUnit.SECONDS)) {
                return false;
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            return false;
        }
        try {
            long left = Math.max(1, TimeUnit.NANOSECONDS.toMillis(deadline - System.nanoTime()));
            boolean shorter = seconds != 0 && (networkTimeout == 0 || left < networkTimeout);
            if (shorter) {
                applyTimeout((int) left);
            }
            request.begin(Operation.PING);
            call(room);
            if (shorter) {
                applyTimeout(networkTimeout);
            }
            return true;
        } catch (SQLException lost) {
            close();
            return false;
        } finally {
            endTurn();
        }
    }

    public int networkTimeout() {
        return networkTimeout;
    }

    public void setNetworkTimeout(int millis) throws SQLException {
        turn.lock();
        try {
            applyTimeout(millis);
            networkTimeout = millis;
        } finally {
            endTurn();
        }
    }

    private void applyTimeout(int millis) throws SQLException {
        request.begin(Operation.SET_NETWORK_TIMEOUT).u32(millis);
        call(room);
    }
}
