package keyway.jdbc;

import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import keyway.jdbc.bridge.Errors;

/** JDBC's three ways to ask for generated keys, as the one that {@link keyway.jdbc.bridge.Run} takes. */
final class Keys {
    private Keys() {}

    static Object[] of(int choice) throws SQLException {
        boolean wanted = choice == Statement.RETURN_GENERATED_KEYS;
        Errors.check(wanted || choice == Statement.NO_GENERATED_KEYS, "choice of generated keys", choice);
        return wanted ? JdbcStatement.NO_PARAMETERS : null;
    }

    static Object[] of(int[] numbers) {
        return numbers == null || numbers.length == 0 ? null : Arrays.stream(numbers).boxed().toArray();
    }

    static Object[] of(String[] names) {
        return names == null || names.length == 0 ? null : Arrays.copyOf(names, names.length, Object[].class);
    }
}
