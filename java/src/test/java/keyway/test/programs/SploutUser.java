package keyway.test.programs;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.StringJoiner;

/** Uses Splout's class name and URL, no password, and a query that ends in a semicolon. */
public final class SploutUser {
    private SploutUser() {}

    public static void main(String[] arguments) throws ClassNotFoundException, SQLException {
        Class.forName("com.splout.db.jdbc.SimpleSploutJDBCDriver");
        String url = "jdbc:splout://" + arguments[0] + "?key='country_code'&tablespace='city_pby_country_code'";
        try (Connection connection = DriverManager.getConnection(url)) {
            ResultSet cities =
                    connection.createStatement().executeQuery("select * from city where country_code = 'AFG';");
            while (cities.next()) {
                StringJoiner line = new StringJoiner(" ");
                for (int column = 1; column <= 5; column++) {
                    line.add(cities.getObject(column).toString());
                }
                System.out.println(line);
            }
        }
    }
}
