import java.math.BigDecimal;
import java.sql.Date;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;

/** Reads every cell of a result, and sums something of each so that none can be skipped. */
final class Cells {
    private final Workload.Read read;
    /** Whether the sum takes in whole values, to compare answers between systems. That is not timed. */
    private final boolean thorough;
    private int[] types;
    private String[] labels;

    Cells(Workload.Read read, boolean thorough) {
        this.read = read;
        this.thorough = thorough;
    }

    long sum(ResultSet rows) throws SQLException {
        try (rows) {
            if (types == null) {
                describe(rows.getMetaData());
            }
            long sum = 0;
            while (rows.next()) {
                sum += row(rows);
            }
            return sum;
        }
    }

    private void describe(ResultSetMetaData columns) throws SQLException {
        types = new int[columns.getColumnCount()];
        labels = new String[types.length];
        for (int i = 0; i < types.length; i++) {
            types[i] = columns.getColumnType(i + 1);
            labels[i] = columns.getColumnLabel(i + 1).intern();
        }
    }

    private long row(ResultSet rows) throws SQLException {
        long sum = 0;
        for (int i = 0; i < types.length; i++) {
            sum = 31 * sum + switch (read) {
                case BY_INDEX -> byIndex(rows, i + 1, types[i]);
                case BY_LABEL -> byLabel(rows, labels[i], types[i]);
                case AS_OBJECT -> of(rows.getObject(i + 1));
            };
        }
        return sum;
    }

    private long byIndex(ResultSet rows, int column, int type) throws SQLException {
        return switch (type) {
            case Types.INTEGER -> rows.getInt(column);
            case Types.BIGINT -> rows.getLong(column);
            case Types.DECIMAL, Types.NUMERIC -> of(rows.getBigDecimal(column));
            case Types.DATE -> of(rows.getDate(column));
            default -> of(rows.getString(column));
        };
    }

    private long byLabel(ResultSet rows, String label, int type) throws SQLException {
        return switch (type) {
            case Types.INTEGER -> rows.getInt(label);
            case Types.BIGINT -> rows.getLong(label);
            case Types.DECIMAL, Types.NUMERIC -> of(rows.getBigDecimal(label));
            case Types.DATE -> of(rows.getDate(label));
            default -> of(rows.getString(label));
        };
    }

    private long of(String text) {
        return text == null ? 0 : thorough ? text.hashCode() : text.length() + text.charAt(text.length() - 1);
    }

    private long of(BigDecimal number) {
        return number == null ? 0 : thorough ? number.toPlainString().hashCode() : number.signum() + number.scale();
    }

    private static long of(Date date) {
        return date.getTime();
    }

    private long of(Object cell) {
        if (cell instanceof String text) {
            return of(text);
        } else if (cell instanceof BigDecimal number) {
            return of(number);
        }
        return cell instanceof Date date ? of(date) : ((Number) cell).longValue();
    }
}
