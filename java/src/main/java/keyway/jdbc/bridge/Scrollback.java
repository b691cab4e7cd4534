package keyway.jdbc.bridge;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.sql.SQLException;
import java.util.Map;
import java.util.TreeMap;

/** The batches that a scrollable result has fetched: the first few in memory, and the rest in a private file. */
public final class Scrollback {
    private static final long IN_MEMORY = 4 << 20;

    /** A batch, and how many rows come before it. */
    public record Page(Batch batch, long before) {}

    private record Kept(Batch batch, long position, int length) {}

    private final Execution execution;
    private final TreeMap<Long, Kept> kept = new TreeMap<>();
    private long rows;
    private long bytes;
    private volatile FileChannel file;
    private SQLException failure;

    public Scrollback(Execution execution) {
        this.execution = execution;
    }

    /** Fetches until there are this many rows or the result ends, and gives how many there are. */
    public synchronized long fetchUpTo(long count) throws SQLException {
        while (rows < count) {
            if (failure != null) {
                throw failure;
            }
            Batch batch = execution.next(null);
            if (batch == null) {
                break;
            }
            keep(batch);
        }
        return rows;
    }

    private void keep(Batch batch) throws SQLException {
        boolean spilled = bytes >= IN_MEMORY;
        try {
            if (spilled && file == null) {
                file = FileChannel.open(Files.createTempFile("keyway-", ".rows"),
                        StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE);
            }
            ByteBuffer unwritten = ByteBuffer.wrap(batch.bytes, batch.start, batch.length).slice();
            while (spilled && unwritten.hasRemaining()) {
                file.write(unwritten, bytes + unwritten.position());
            }
        } catch (IOException cause) {
            failure = failed(cause);
            throw failure;
        }
        kept.put(rows, new Kept(spilled ? null : batch, bytes, batch.length));
        rows += batch.rows();
        bytes += batch.length;
    }

    /** The page of a row, from 0, that has been fetched. */
    public synchronized Page page(long row) throws SQLException {
        Map.Entry<Long, Kept> entry = kept.floorEntry(row);
        Kept found = entry.getValue();
        if (found.batch != null) {
            return new Page(found.batch, entry.getKey());
        }
        ByteBuffer buffer = ByteBuffer.allocate(found.length);
        try {
            while (buffer.hasRemaining()) {
                if (file.read(buffer, found.position + buffer.position()) < 0) {
                    throw new IOException("it ends early");
                }
            }
        } catch (IOException cause) {
            throw failed(cause);
        }
        return new Page(new Batch(buffer.array(), 0, found.length, execution.columns().count()), entry.getKey());
    }

    /** Does not wait for a fetch on another thread. */
    public void close() throws SQLException {
        try {
            if (file != null) {
                file.close();
            }
        } catch (IOException cause) {
            throw failed(cause);
        }
    }

    private static SQLException failed(IOException cause) {
        if (cause instanceof ClosedChannelException) {
            return Errors.of(Errors.INVALID_CURSOR_STATE, "the result was closed, or its thread interrupted", cause);
        }
        return Errors.of(Errors.IO, "cannot use the temporary file of a scrollable result: " + cause, cause);
    }
}
