package keyway.jdbc;

import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import keyway.jdbc.bridge.Batch;
import keyway.jdbc.bridge.Columns;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Execution;
import keyway.jdbc.bridge.Scrollback;
import keyway.jdbc.bridge.Session;

/**
 * Moves through a result's rows. One thread reads at a time, without locks. Closing from another only sets a flag and
 * stops the query, so a read in progress still has its memory.
 */
abstract class CursorResultSet extends LabelledResultSet {
    final Columns columns;
    final Session session;
    /** Null for a result of {@code DatabaseMetaData}. */
    private final JdbcStatement statement;
    private final Execution execution;
    /** Null if the result is forward-only. */
    private final Scrollback scrollback;
    private volatile boolean closed;
    private int lastFound;
    private int fetchSize;
    private int fetchDirection = FETCH_FORWARD;

    Batch batch = Batch.EMPTY;
    /** In the batch; -1 if the cursor is on no row, and the batch is then empty. */
    int row = -1;
    /** The rows before the batch, and after the last row all of them. */
    private long before;
    private boolean afterLast;
    /** Fetched early, to tell whether a row is the last. */
    private Batch ahead;

    CursorResultSet(JdbcStatement statement, Execution execution, boolean scrolls) {
        this.statement = statement;
        this.execution = execution;
        session = execution.session();
        columns = execution.columns();
        scrollback = scrolls ? new Scrollback(execution) : null;
        fetchSize = statement == null ? 0 : statement.fetchSize();
    }

    final void checkOpen() throws SQLException {
        if (isClosed()) {
            throw closed ? Errors.of(Errors.INVALID_CURSOR_STATE, "the result is closed") : Errors.connectionClosed();
        }
    }

    private <T> T whileOpen(T answer) throws SQLException {
        checkOpen();
        return answer;
    }

    @Override
    public boolean isClosed() {
        return closed || session.isClosed();
    }

    final void release() throws SQLException {
        closed = true;
        execution.close();
        if (scrollback != null) {
            scrollback.close();
        }
    }

    @Override
    public void close() throws SQLException {
        release();
        if (statement != null) {
            statement.completed(this);
        }
    }

    @Override
    public boolean next() throws SQLException {
        checkOpen();
        if (row + 1 < batch.rows()) {
            row++;
            return true;
        }
        return scrollback != null ? moveTo(position() + 1) : nextBatch();
    }

    private boolean nextBatch() throws SQLException {
        Batch spent = batch;
        before += spent.rows();
        leaveRows();
        Batch fetched = ahead != null ? ahead : execution.next(spent);
        ahead = null;
        if (fetched == null) {
            afterLast = true;
            return false;
        }
        batch = fetched;
        row = 0;
        return true;
    }

    private void leaveRows() {
        row = -1;
        batch = Batch.EMPTY;
    }

    /** From 1; 0 before the first row, and one more than there are rows after the last. */
    private long position() {
        return afterLast ? before + 1 : before + row + 1;
    }

    private boolean moveTo(long position) throws SQLException {
        if (position > before && position <= before + batch.rows()) {
            row = (int) (position - before - 1);
            return true;
        }
        long known = scrollback.fetchUpTo(position);
        Scrollback.Page page = position > 0 && position <= known ? scrollback.page(position - 1) : null;
        leaveRows();
        afterLast = position > known;
        before = page != null ? page.before() : afterLast ? known : 0;
        if (page != null) {
            batch = page.batch();
            row = (int) (position - before - 1);
        }
        return page != null;
    }

    private void checkScrolls() throws SQLException {
        checkOpen();
        if (scrollback == null) {
            throw Errors.of(Errors.INVALID_CURSOR_STATE, "the result is forward-only: ask for TYPE_SCROLL_INSENSITIVE");
        }
    }

    @Override
    public boolean absolute(int position) throws SQLException {
        checkScrolls();
        return moveTo(position >= 0 ? position : scrollback.fetchUpTo(Long.MAX_VALUE) + 1 + position);
    }

    @Override
    public boolean relative(int rows) throws SQLException {
        checkScrolls();
        return moveTo(position() + rows);
    }

    @Override
    public void afterLast() throws SQLException {
        checkScrolls();
        moveTo(Long.MAX_VALUE);
    }

    @Override public void beforeFirst() throws SQLException { absolute(0); }
    @Override public boolean first() throws SQLException { return absolute(1); }
    @Override public boolean last() throws SQLException { return absolute(-1); }
    @Override public boolean previous() throws SQLException { return relative(-1); }

    /** Whether a row follows the cursor. */
    private boolean hasNext() throws SQLException {
        if (row + 1 < batch.rows()) {
            return true;
        } else if (scrollback != null) {
            return scrollback.fetchUpTo(position() + 1) > position();
        }
        ahead = ahead != null ? ahead : execution.next(null);
        return ahead != null;
    }

    @Override public boolean isBeforeFirst() throws SQLException { return whileOpen(position() == 0) && hasNext(); }
    @Override public boolean isAfterLast() throws SQLException { return whileOpen(afterLast && before > 0); }
    @Override public boolean isFirst() throws SQLException { return getRow() == 1; }
    @Override public boolean isLast() throws SQLException { return whileOpen(row >= 0) && !hasNext(); }

    @Override
    public int getRow() throws SQLException {
        return whileOpen(row < 0 ? 0 : JdbcStatement.small(position()));
    }

    @Override
    public int findColumn(String label) throws SQLException {
        checkOpen();
        lastFound = columns.find(label, lastFound);
        return lastFound;
    }

    static int direction(int direction) throws SQLException {
        Errors.check(direction >= FETCH_FORWARD && direction <= FETCH_UNKNOWN, "fetch direction", direction);
        return direction;
    }

    @Override
    public void setFetchDirection(int direction) throws SQLException {
        if (direction(whileOpen(direction)) != FETCH_FORWARD) {
            checkScrolls();
        }
        fetchDirection = direction;
    }

    @Override
    public void setFetchSize(int rows) throws SQLException {
        Errors.check(whileOpen(rows >= 0), "fetch size", rows);
        fetchSize = rows;
    }

    @Override
    public int getType() throws SQLException {
        return whileOpen(scrollback == null ? TYPE_FORWARD_ONLY : TYPE_SCROLL_INSENSITIVE);
    }

    @Override
    public Statement getStatement() throws SQLException {
        return whileOpen(statement == null ? null : statement.facade());
    }

    @Override
    public ResultSetMetaData getMetaData() throws SQLException {
        return new JdbcResultSetMetaData(whileOpen(columns));
    }

    /** The server's warnings are about the whole result, so they are the statement's too and outlast a row. */
    @Override
    public SQLWarning getWarnings() throws SQLException {
        return whileOpen(execution.warnings());
    }

    @Override public void clearWarnings() throws SQLException { whileOpen(execution).clearWarnings(); }
    @Override public int getFetchSize() throws SQLException { return whileOpen(fetchSize); }
    @Override public int getFetchDirection() throws SQLException { return whileOpen(fetchDirection); }
    @Override public int getConcurrency() throws SQLException { return whileOpen(CONCUR_READ_ONLY); }
    @Override public int getHoldability() throws SQLException { return whileOpen(HOLD_CURSORS_OVER_COMMIT); }
    @Override public boolean rowUpdated() throws SQLException { return whileOpen(false); }
    @Override public boolean rowInserted() throws SQLException { return whileOpen(false); }
    @Override public boolean rowDeleted() throws SQLException { return whileOpen(false); }
    @Override public String getCursorName() throws SQLException { throw Errors.unsupported("named cursors"); }
}
