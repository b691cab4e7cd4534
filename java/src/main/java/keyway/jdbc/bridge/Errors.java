package keyway.jdbc.bridge;

import java.sql.SQLDataException;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLIntegrityConstraintViolationException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLNonTransientException;
import java.sql.SQLSyntaxErrorException;
import java.sql.SQLTimeoutException;
import java.sql.SQLTransactionRollbackException;
import java.sql.SQLTransientConnectionException;
import java.sql.SQLTransientException;
import java.sql.SQLWarning;

/** The SQLSTATEs that the Java half raises itself, and the exception class of every SQLSTATE. */
public final class Errors {
    public static final String OPTION_REPLACED = "01S02";
    public static final String UNKNOWN_PROPERTY = "01S00";
    public static final String UNBOUND_PARAMETER = "07001";
    public static final String UNEXPECTED_RESULT = "07003";
    public static final String NO_RESULT = "07005";
    public static final String RESTRICTED_CONVERSION = "07006";
    public static final String INVALID_INDEX = "07009";
    public static final String CANNOT_CONNECT = "08001";
    public static final String CONNECTION_CLOSED = "08003";
    /** Not 0A000, on which pools discard a healthy connection. */
    public static final String NOT_SUPPORTED = "0AK00";
    public static final String OUT_OF_RANGE = "22003";
    public static final String DATETIME_OVERFLOW = "22008";
    public static final String INVALID_CHARACTER = "22021";
    public static final String INVALID_ARGUMENT = "22023";
    public static final String INVALID_TEXT = "22P02";
    public static final String INVALID_CURSOR_STATE = "24000";
    public static final String NO_TRANSACTION = "25P01";
    public static final String UNKNOWN_COLUMN = "42703";
    public static final String LIMIT_EXCEEDED = "54000";
    public static final String WRONG_STATE = "55000";
    public static final String CANCELLED = "57014";
    public static final String IO = "58030";

    private Errors() {}

    public static SQLException of(String state, String message) {
        return switch (state.substring(0, 2)) {
            case "08" -> state.equals(CANNOT_CONNECT) || state.equals(CONNECTION_CLOSED)
                    ? new SQLNonTransientConnectionException(message, state)
                    : new SQLTransientConnectionException(message, state);
            case "0A" -> new SQLFeatureNotSupportedException(message, state);
            case "22" -> new SQLDataException(message, state);
            case "23" -> new SQLIntegrityConstraintViolationException(message, state);
            case "28" -> new SQLInvalidAuthorizationSpecException(message, state);
            // A statement whose outcome is unknown has not been rolled back, and must not be tried again.
            case "40" -> state.equals("40003")
                    ? new SQLNonTransientException(message, state)
                    : new SQLTransactionRollbackException(message, state);
            case "42" -> new SQLSyntaxErrorException(message, state);
            case "HY" -> new SQLTimeoutException(message, state);
            case "53", "57" -> state.equals("57P01")
                    ? new SQLTransientConnectionException(message, state)
                    : new SQLTransientException(message, state);
            default -> new SQLNonTransientException(message, state);
        };
    }

    public static SQLException of(String state, String message, Throwable cause) {
        SQLException error = of(state, message);
        error.initCause(cause);
        return error;
    }

    /** Whether a session cannot be used after this error. */
    static boolean endsSession(SQLException error) {
        return error instanceof SQLTransientConnectionException || error instanceof SQLNonTransientConnectionException;
    }

    public static SQLFeatureNotSupportedException unsupported(String what) {
        return new SQLFeatureNotSupportedException("Keyway does not support " + what, NOT_SUPPORTED);
    }

    public static SQLException connectionClosed() {
        return of(CONNECTION_CLOSED, "the connection is closed");
    }

    static SQLException cancelled() {
        return of(CANCELLED, "the statement was cancelled");
    }

    public static SQLException tooLong() {
        return of(LIMIT_EXCEEDED, "a statement and its parameters take at most " + Value.MAX_LENGTH + " bytes");
    }

    public static SQLException noSuch(String what, int index, int count) {
        String range = count == 0 ? "there are none" : "they count from 1 to " + count;
        return of(INVALID_INDEX, "there is no " + what + " " + index + ": " + range);
    }

    public static <T> T given(T argument, String name) throws SQLException {
        check(argument != null, name, null);
        return argument;
    }

    public static void check(boolean valid, String name, Object argument) throws SQLException {
        if (!valid) {
            throw of(INVALID_ARGUMENT, "the " + name + " cannot be " + argument);
        }
    }

    /** Adds a warning to a chain, which may be null, and gives the chain. */
    public static SQLWarning warn(SQLWarning chain, String state, String message) {
        SQLWarning warning = new SQLWarning(message, state);
        if (chain == null) {
            return warning;
        }
        chain.setNextWarning(warning);
        return chain;
    }
}
