import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Takes a URL and a query of windows, and prints each row's first column as it comes. */
final class Follow {
    private Follow() {}

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:" + arguments[0]);
                ResultSet rows = connection.createStatement().executeQuery(arguments[1])) {
            while (rows.next()) {
                System.out.println(rows.getLong(1));
            }
        }
    }
}
