package keyway.jdbc.bridge;

import java.sql.SQLException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A result's columns. Results of a session that have the same columns share one, and its map of labels. */
public final class Columns {
    /** Those of a statement without a result. */
    static final Columns NONE = new Columns(0, new Column[0]);

    final long id;
    private final Column[] columns;
    private final Map<String, Integer> folded = new HashMap<>();
    /** The spellings that callers have used, so that each is folded once. Replaced, never changed. */
    private volatile Map<String, Integer> asked = new HashMap<>();
    /** For each column, the very string that last found it. A thread that misses another's entry looks it up. */
    private final String[] foundBy;

    private Columns(long id, Column[] columns) {
        this.id = id;
        this.columns = columns;
        foundBy = new String[columns.length];
        for (int index = 0; index < columns.length; index++) {
            folded.putIfAbsent(columns[index].name().toLowerCase(Locale.ROOT), index + 1);
        }
    }

    public static Columns of(List<Column> columns) {
        return new Columns(0, columns.toArray(new Column[0]));
    }

    static Columns read(long id, Reply reply) {
        Column[] columns = new Column[reply.u32()];
        for (int index = 0; index < columns.length; index++) {
            columns[index] = Column.read(reply);
        }
        return new Columns(id, columns);
    }

    /** Passes over columns that are already known. */
    static void skip(Reply reply) {
        for (int count = reply.u32(); count > 0; count--) {
            reply.take(reply.u32());
            reply.take(reply.type() == Type.DECIMAL ? 2 : 0);
            reply.take(reply.u32() + 4 * Integer.BYTES + 1);
        }
    }

    public int count() {
        return columns.length;
    }

    /** Counts from 1. */
    public Column get(int column) throws SQLException {
        if (column < 1 || column > columns.length) {
            throw Errors.noSuch("column", column, columns.length);
        }
        return columns[column - 1];
    }

    /**
     * The first column, from 1, that has this label in any case. Programs read each row with the same constants, most
     * often from left to right, so the column after {@code previous} is tried first.
     */
    public int find(String label, int previous) throws SQLException {
        int next = previous < foundBy.length ? previous : 0;
        return label != null && next < foundBy.length && foundBy[next] == label ? next + 1 : lookUp(label);
    }

    private int lookUp(String label) throws SQLException {
        Integer known = asked.get(label);
        int column = known != null ? known : learn(label);
        if (foundBy[column - 1] != label) {
            foundBy[column - 1] = label;
        }
        return column;
    }

    private int learn(String label) throws SQLException {
        Integer column = folded.get(Errors.given(label, "label").toLowerCase(Locale.ROOT));
        if (column == null) {
            List<String> labels = Arrays.stream(columns).map(Column::name).toList();
            throw Errors.of(Errors.UNKNOWN_COLUMN, "the result has no column \"" + label + "\"; it has " + labels);
        }
        if (asked.size() < 4 * columns.length) {
            Map<String, Integer> more = new HashMap<>(asked);
            more.put(label, column);
            asked = more;
        }
        return column;
    }
}
