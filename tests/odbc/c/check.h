/* What the tests in C share: one connection and statement, and checks that report the line of a failure. */
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#undef TEXT
/* mingw-w64 stops at ODBC 3.5. */
#define SQL_OV_ODBC3_80 380
#endif
#include <sql.h>
#include <sqlext.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static SQLHENV environment;
static SQLHDBC connection;
static SQLHSTMT statement;
static int failures;
/* Named in a failure, where one line checks many cases. */
static const char *subject = "";

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NUMBER(value) ((SQLPOINTER)(intptr_t)(value))
#define TEXT(text) (SQLCHAR *)(text), SQL_NTS
#define WIDE(text) (SQLWCHAR *)u##text, SQL_NTS

#define IS(condition) ((condition) ? (void)0 : (void)(failures++, printf("%d: %s %s\n", __LINE__, #condition, subject)))
/* A call gives a state: "" for plain success, one of class 01 for a warning, and any other for an error. */
#define ON(kind, handle, state, call) expect(__LINE__, call, SQL_HANDLE_##kind, handle, state)
#define GIVES(state, call) ON(STMT, statement, state, call)
#define OK(call) GIVES("", call)

static inline void expect(int line, SQLRETURN code, SQLSMALLINT kind, SQLHANDLE handle, const char *right) {
    char state[6] = "", message[512] = "";
    if (code != SQL_SUCCESS) SQLGetDiagRec(kind, handle, 1, (SQLCHAR *)state, NULL, (SQLCHAR *)message, 512, NULL);
    SQLRETURN right_code = !*right ? SQL_SUCCESS : strncmp(right, "01", 2) ? SQL_ERROR : SQL_SUCCESS_WITH_INFO;
    if (code == right_code && !strcmp(state, right)) return;
    failures++;
    printf("%d: wanted \"%s\", got %d \"%s\" %s %s\n", line, right, code, state, message, subject);
}

static inline void start(const char *string, int version) {
    SQLAllocHandle(SQL_HANDLE_ENV, NULL, &environment);
    SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, NUMBER(version), 0);
    SQLAllocHandle(SQL_HANDLE_DBC, environment, &connection);
    ON(DBC, connection, "", SQLDriverConnect(connection, NULL, TEXT(string), NULL, 0, NULL, SQL_DRIVER_NOPROMPT));
    SQLAllocHandle(SQL_HANDLE_STMT, connection, &statement);
}

/* Leaves the statement for the disconnect to free. */
static inline int finish(void) {
    ON(DBC, connection, "", SQLDisconnect(connection));
    ON(DBC, connection, "", SQLFreeHandle(SQL_HANDLE_DBC, connection));
    ON(ENV, environment, "", SQLFreeHandle(SQL_HANDLE_ENV, environment));
    return failures != 0;
}

static inline void renew(void) {
    SQLFreeHandle(SQL_HANDLE_STMT, statement);
    SQLAllocHandle(SQL_HANDLE_STMT, connection, &statement);
}

static inline void execute(const char *sql) {
    SQLFreeStmt(statement, SQL_CLOSE);
    OK(SQLExecDirect(statement, TEXT(sql)));
}

/* Puts the cursor on the one row of an expression. */
static inline void evaluate(const char *expression) {
    static char sql[1024];
    snprintf(sql, sizeof sql, "SELECT %s", expression);
    subject = sql;
    execute(sql);
    OK(SQLFetch(statement));
}

static inline const char *cell(SQLUSMALLINT column) {
    static char text[256];
    SQLLEN length = 0;
    *text = 0;
    OK(SQLGetData(statement, column, SQL_C_CHAR, text, sizeof text, &length));
    return length == SQL_NULL_DATA ? "NULL" : text;
}
#define CELL(column, text) IS(!strcmp(cell(column), text))

static inline SQLHDESC descriptor(SQLINTEGER attribute) {
    SQLHDESC handle = NULL;
    OK(SQLGetStmtAttr(statement, attribute, &handle, 0, NULL));
    return handle;
}

/* A value of a C type and its size, for tables of cases. */
#define AS(type, ...) &(type){__VA_ARGS__}, sizeof(type)
#define CHARS(text) text, sizeof(text) - 1
#define DAYS(kind, sign, ...) \
    AS(SQL_INTERVAL_STRUCT, .interval_type = kind, .interval_sign = sign, .intval.day_second = {__VA_ARGS__})
#define MONTHS(kind, sign, ...) DAYS(kind, sign, __VA_ARGS__, 0, 0, 0)
#define SOME_GUID AS(SQLGUID, 0x00112233, 0x4455, 0x6677, {0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff})
#define SOME_UUID "00112233-4455-6677-8899-aabbccddeeff"
