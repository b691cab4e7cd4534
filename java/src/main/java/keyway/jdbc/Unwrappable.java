package keyway.jdbc;

import java.sql.SQLException;
import java.sql.Wrapper;
import keyway.jdbc.bridge.Errors;

/** An object that wraps nothing but itself. */
abstract class Unwrappable implements Wrapper {
    static <T> T cast(Object object, Class<T> type) throws SQLException {
        if (!Errors.given(type, "class").isInstance(object)) {
            throw Errors.of(Errors.INVALID_ARGUMENT, object.getClass().getName() + " is not a " + type.getName());
        }
        return type.cast(object);
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        return cast(this, type);
    }

    @Override
    public boolean isWrapperFor(Class<?> type) {
        return type != null && type.isInstance(this);
    }
}
