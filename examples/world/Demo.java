import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** Asks the world tablespace three things, and shows which partitions each answer comes from. */
public class Demo {
    private static final int ROWS_SHOWN = 8;

    public static void main(String[] arguments) throws SQLException {
        String url = arguments.length > 0 ? arguments[0] : "jdbc:keyway://localhost:4412/world";
        try (Connection connection = DriverManager.getConnection(url);
                Statement statement = connection.createStatement()) {
            show(statement, "The key is in the query, so one partition is read.",
                    "", "select * from city where country_code = 'AFG'");
            show(statement, "A prefix gives the key, and the query sees only that key's rows.",
                    "key=AFG; ", "select count(*) as cities, sum(population) as people from city");
            show(statement, "With no key, every partition is read.",
                    "", "select name, country_code, population from city order by population desc limit 5");
        }
    }

    private static void show(Statement statement, String lesson, String prefix, String query) throws SQLException {
        System.out.println(lesson + "\n\n> " + prefix + query);
        print(statement.executeQuery(prefix + query));
        System.out.println("> " + prefix + "explain route " + query);
        print(statement.executeQuery(prefix + "explain route " + query));
    }

    private static void print(ResultSet rows) throws SQLException {
        int columns = rows.getMetaData().getColumnCount();
        List<String[]> lines = new ArrayList<>();
        int[] widths = new int[columns];
        for (boolean header = true; header || rows.next(); header = false) {
            String[] line = new String[columns];
            for (int column = 0; column < columns; column++) {
                line[column] = header
                        ? rows.getMetaData().getColumnLabel(column + 1)
                        : String.valueOf(rows.getString(column + 1));
                widths[column] = Math.max(widths[column], line[column].length());
            }
            lines.add(line);
        }
        for (String[] line : lines.subList(0, Math.min(lines.size(), 1 + ROWS_SHOWN))) {
            StringBuilder text = new StringBuilder();
            for (int column = 0; column < columns; column++) {
                text.append(String.format("  %-" + widths[column] + "s", line[column]));
            }
            System.out.println(text.toString().stripTrailing());
        }
        int count = lines.size() - 1;
        String shown = count > ROWS_SHOWN ? ", " + ROWS_SHOWN + " shown" : "";
        System.out.println("  (" + count + (count == 1 ? " row" : " rows") + shown + ")\n");
    }
}
