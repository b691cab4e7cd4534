package keyway.jdbc.bridge;

/** What a request asks for, in the order of {@code OPERATIONS} in the library's {@code call.rs}. */
enum Operation {
    EXECUTE,
    FETCH,
    DISCARD,
    CANCEL,
    LIST,
    DESCRIBE,
    PING,
    SET_NETWORK_TIMEOUT,
    CLOSE,
    CONNECT,
    OPTIONS,
    COUNT_PARAMETERS,
    TRANSLATE,
    PRINT,
    PARSE,
    DIALECT
}
