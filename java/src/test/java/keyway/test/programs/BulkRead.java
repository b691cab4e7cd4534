package keyway.test.programs;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Counts some rows of 250 bytes, forwards as they stream and backwards as they scroll. */
public final class BulkRead {
    private BulkRead() {}

    public static void main(String[] arguments) throws SQLException {
        String sql = "SELECT repeat('x', 250) || n FROM generate_series(1, " + arguments[1] + ") AS g (n)";
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            int forwards = 0;
            for (ResultSet rows = connection.createStatement().executeQuery(sql); rows.next(); ) {
                forwards += rows.getString(1).length() / 250;
            }
            ResultSet rows = connection
                    .createStatement(ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_READ_ONLY)
                    .executeQuery(sql);
            int backwards = 0;
            for (rows.afterLast(); rows.previous(); ) {
                backwards += rows.getString(1).length() / 250;
            }
            System.out.println(forwards + " " + backwards);
        }
    }
}
