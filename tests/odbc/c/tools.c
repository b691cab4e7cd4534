/* The calls of tools that cannot run here: Power BI, Vertica's DBLINK, Tableau and ODBC 2 applications. */
#include "check.h"

static SQLLEN attribute(SQLUSMALLINT column, SQLUSMALLINT field) {
    SQLLEN value = -99;
    OK(SQLColAttributeW(statement, column, field, NULL, 0, NULL, &value));
    return value;
}

/* The buffer is exactly as wide as the answer should be. */
static SQLUINTEGER info(SQLUSMALLINT kind, size_t width) {
    SQLUINTEGER value = 0;
    SQLSMALLINT length = 0;
    void *buffer = malloc(width);
    ON(DBC, connection, "", SQLGetInfoW(connection, kind, buffer, (SQLSMALLINT)width, &length));
    IS(length == (SQLSMALLINT)width);
    memcpy(&value, buffer, width);
    free(buffer);
    return value;
}

static void power_bi_lists_and_reads(void) {
    static const SQLUSMALLINT shorts[] = {SQL_MAX_CONCURRENT_ACTIVITIES,
                                          SQL_CATALOG_LOCATION,
                                          SQL_GROUP_BY,
                                          SQL_IDENTIFIER_CASE,
                                          SQL_NULL_COLLATION,
                                          SQL_MAX_IDENTIFIER_LEN,
                                          SQL_MAX_COLUMNS_IN_SELECT,
                                          SQL_MAX_COLUMNS_IN_ORDER_BY,
                                          SQL_MAX_COLUMNS_IN_GROUP_BY,
                                          SQL_TXN_CAPABLE,
                                          SQL_CORRELATION_NAME,
                                          SQL_CONCAT_NULL_BEHAVIOR,
                                          SQL_CURSOR_COMMIT_BEHAVIOR};
    static const SQLUSMALLINT longs[] = {180,
                                         1750,
                                         SQL_SQL_CONFORMANCE,
                                         SQL_GETDATA_EXTENSIONS,
                                         SQL_CATALOG_USAGE,
                                         SQL_SCHEMA_USAGE,
                                         SQL_CONVERT_FUNCTIONS,
                                         SQL_AGGREGATE_FUNCTIONS,
                                         SQL_SQL92_PREDICATES,
                                         SQL_SQL92_RELATIONAL_JOIN_OPERATORS,
                                         SQL_SQL92_VALUE_EXPRESSIONS,
                                         SQL_SQL92_STRING_FUNCTIONS,
                                         SQL_TIMEDATE_ADD_INTERVALS,
                                         SQL_CONVERT_GUID,
                                         SQL_CONVERT_WVARCHAR};
    SQLWCHAR text[32];
    SQLSMALLINT length;
    SQLAllocHandle(SQL_HANDLE_ENV, NULL, &environment);
    SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, NUMBER(SQL_OV_ODBC3), 0);
    SQLAllocHandle(SQL_HANDLE_DBC, environment, &connection);
    SQLSetConnectAttrW(connection, SQL_ATTR_LOGIN_TIMEOUT, NUMBER(15), SQL_IS_UINTEGER);
    ON(DBC, connection, "", SQLDriverConnectW(connection, NULL, WIDE("dsn=sample"), text, 32, &length, 0));
    IS(length == 11 && !memcmp(text, u"dsn=sample;", 24));
    for (size_t index = 0; index < COUNT(shorts); index++) info(shorts[index], 2);
    for (size_t index = 0; index < COUNT(longs); index++) info(longs[index], 4);
    ON(DBC, connection, "", SQLGetInfoW(connection, SQL_DRIVER_ODBC_VER, text, sizeof text, &length));
    IS(length == 10 && !memcmp(text, u"03.80", 12));

    SQLAllocHandle(SQL_HANDLE_STMT, connection, &statement);
    OK(SQLGetTypeInfoW(statement, SQL_ALL_TYPES));
    IS(attribute(0, SQL_DESC_COUNT) == 19 && attribute(2, SQL_DESC_CONCISE_TYPE) == SQL_SMALLINT);
    renew();
    OK(SQLTablesW(statement, WIDE("%"), WIDE(""), WIDE(""), WIDE("")));
    IS(SQLFetch(statement) == SQL_NO_DATA);
    renew();
    OK(SQLTablesW(statement, WIDE(""), WIDE("%"), WIDE(""), WIDE("")));
    OK(SQLFetch(statement));
    CELL(3, "NULL");
    renew();
    OK(SQLTablesW(statement, WIDE(""), WIDE(""), WIDE(""), WIDE("%")));
    OK(SQLFetch(statement));
    CELL(4, "TABLE");
    renew();
    OK(SQLTablesW(statement, NULL, 0, WIDE("sample"), NULL, 0, WIDE("TABLE,VIEW")));
    IS(SQLFetch(statement) == SQL_SUCCESS && !strcmp(cell(3), "kinds"));
    IS(SQLFetch(statement) == SQL_SUCCESS && !strcmp(cell(4), "VIEW") && !strcmp(cell(3), "shouted"));
    renew();
    OK(SQLColumnsW(statement, NULL, 0, WIDE("sample"), WIDE("kinds"), NULL, 0));
    IS(attribute(0, SQL_DESC_COUNT) == 18 && SQLFetch(statement) == SQL_SUCCESS && !strcmp(cell(4), "id"));
    renew();
    OK(SQLPrimaryKeysW(statement, NULL, 0, WIDE("sample"), WIDE("kinds")));
    IS(SQLFetch(statement) == SQL_NO_DATA);
    renew();
    OK(SQLTablePrivilegesW(statement, NULL, 0, WIDE("sample"), WIDE("kinds")));
    IS(SQLFetch(statement) == SQL_SUCCESS && !strcmp(cell(6), "SELECT"));
    renew();
    OK(SQLColumnPrivilegesW(statement, NULL, 0, WIDE("sample"), WIDE("kinds"), WIDE("id")));
    IS(SQLFetch(statement) == SQL_SUCCESS && !strcmp(cell(7), "SELECT"));
    renew();
    OK(SQLExecDirectW(statement, WIDE("select \"code\" as \"😀\", \"amount\" from \"sample\".\"kinds\"")));
    OK(SQLColAttributeW(statement, 1, SQL_COLUMN_NAME, text, sizeof text, &length, NULL));
    IS(length == 4 && !memcmp(text, u"😀", 6));
    IS(attribute(1, SQL_COLUMN_TYPE) == SQL_WVARCHAR && attribute(1, SQL_COLUMN_PRECISION) == 10);
    IS(attribute(2, SQL_COLUMN_PRECISION) == 6 && attribute(2, SQL_COLUMN_SCALE) == 2);
    IS(attribute(2, SQL_COLUMN_LENGTH) == 8 && attribute(2, SQL_COLUMN_NULLABLE) == SQL_NULLABLE);
}

/* Tableau sends whatever the driver advertises. Each call stands at its function's bit. */
static void every_advertised_function_runs(SQLUSMALLINT kind, const char *list) {
    char *calls = strdup(list), sql[200];
    SQLUINTEGER mask = info(kind, 4);
    IS(mask != 0);
    for (char *call = strtok(calls, ";"); call; call = strtok(NULL, ";"), mask >>= 1) {
        snprintf(sql, sizeof sql, "{fn %s} FROM (SELECT 0.5 AS n, 'ab' AS s, {ts '2024-01-02 03:04:05'} AS t) v", call);
        if (mask & 1) evaluate(sql);
    }
    IS(mask == 0);
    free(calls);
}

static void every_advertised_conversion_runs(void) {
    static const struct {
        SQLUSMALLINT kind;
        SQLUINTEGER bit;
        const char *name;
    } types[] = {
#define TYPE(name) {SQL_CONVERT_##name, SQL_CVT_##name, #name}
        TYPE(WVARCHAR), TYPE(BIT),       TYPE(TINYINT), TYPE(INTEGER), TYPE(BIGINT),    TYPE(DOUBLE),
        TYPE(NUMERIC),  TYPE(VARBINARY), TYPE(DATE),    TYPE(TIME),    TYPE(TIMESTAMP), TYPE(GUID)};
    char sql[200];
    for (size_t pair = 0; pair < COUNT(types) * COUNT(types); pair++) {
        __typeof__(*types) from = types[pair / COUNT(types)], to = types[pair % COUNT(types)];
        snprintf(sql, sizeof sql, "{fn CONVERT({fn CONVERT(NULL, SQL_%s)}, SQL_%s)}", from.name, to.name);
        if (info(from.kind, 4) & to.bit) evaluate(sql);
    }
}

/* DBLINK sizes arrays from the prepared statement's description, and would cut whatever did not fit. */
static void dblink_describes_then_fetches_arrays(const char *sql, SQLULEN rows) {
    enum { ROWSET = 100 };
    void *arrays[20];
    SQLSMALLINT count, type, digits;
    SQLULEN size, fetched, total = 0;
    SQLRETURN code;
    subject = sql;
    renew();
    OK(SQLPrepare(statement, TEXT(sql)));
    OK(SQLNumResultCols(statement, &count));
    for (SQLUSMALLINT column = 1; column <= count; column++) {
        OK(SQLDescribeCol(statement, column, NULL, 0, NULL, &type, &size, &digits, NULL));
        SQLLEN width = attribute(column, SQL_DESC_OCTET_LENGTH) + (type == SQL_WVARCHAR || type == SQL_NUMERIC);
        IS(size > 0 && size < 1000);
        arrays[2 * column - 2] = malloc(ROWSET * (size_t)width),
                            arrays[2 * column - 1] = malloc(ROWSET * sizeof(SQLLEN));
        OK(SQLBindCol(statement, column, type == SQL_WVARCHAR ? SQL_C_CHAR : SQL_C_DEFAULT, arrays[2 * column - 2],
                      width, arrays[2 * column - 1]));
    }
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_BIND_TYPE, NUMBER(SQL_BIND_BY_COLUMN), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_ARRAY_SIZE, NUMBER(ROWSET), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROWS_FETCHED_PTR, &fetched, 0));
    OK(SQLExecute(statement));
    while ((code = SQLFetchScroll(statement, SQL_FETCH_NEXT, 0)) == SQL_SUCCESS) total += fetched;
    IS(code == SQL_NO_DATA && total == rows);
    for (int index = 0; index < 2 * count; index++) free(arrays[index]);
}

/* It is the manager that maps the functions of ODBC 2. */
#ifndef NO_MANAGER
static void odbc_2_has_its_own_types_states_and_fetch(void) {
    SQLSMALLINT type;
    SQLLEN count;
    SQLULEN fetched;
    SQLUSMALLINT statuses[2];
    DATE_STRUCT days[2];
    SQLINTEGER three = 3;
    GIVES("S0002", SQLExecDirect(statement, TEXT("SELECT * FROM nowhere")));
    OK(SQLSetParam(statement, 1, SQL_C_LONG, SQL_INTEGER, 0, 0, &three, NULL));
    execute("SELECT day, label FROM kinds WHERE id < ? ORDER BY id");
    OK(SQLColAttributes(statement, 0, SQL_COLUMN_COUNT, NULL, 0, NULL, &count));
    IS(SQLDescribeCol(statement, 1, NULL, 0, NULL, &type, NULL, NULL, NULL) == SQL_SUCCESS && type == SQL_DATE);
    IS(SQLDescribeCol(statement, 2, NULL, 0, NULL, &type, NULL, NULL, NULL) == SQL_SUCCESS && type == SQL_VARCHAR);
    OK(SQLSetStmtOption(statement, SQL_ROWSET_SIZE, 2));
    OK(SQLBindCol(statement, 1, SQL_C_DATE, days, 0, NULL));
    OK(SQLExtendedFetch(statement, SQL_FETCH_NEXT, 0, &fetched, statuses));
    IS(count == 2 && fetched == 2 && days[0].year == 1582 && days[1].day == 29 && statuses[1] == SQL_ROW_SUCCESS);
    renew();
    OK(SQLGetTypeInfo(statement, SQL_TIMESTAMP));
    OK(SQLFetch(statement));
    CELL(2, "11");
}
#endif

int main(int, char **arguments) {
    power_bi_lists_and_reads();
    every_advertised_function_runs(
        SQL_NUMERIC_FUNCTIONS,
        "ABS(n);ACOS(n);ASIN(n);ATAN(n);ATAN2(n, n);CEILING(n);COS(n);COT(n);EXP(n);FLOOR(n);LOG(n);MOD(5, 2);SIGN(n);"
        "SIN(n);SQRT(n);TAN(n);PI();RAND();DEGREES(n);LOG10(n);POWER(n, 2);RADIANS(n);ROUND(n, 1);TRUNCATE(n, 1)");
    every_advertised_function_runs(
        SQL_STRING_FUNCTIONS,
        "CONCAT(s, s);INSERT(s, 1, 1, s);LEFT(s, 1);LTRIM(s);LENGTH(s);LOCATE(s, s, 1);LCASE(s);REPEAT(s, 2);"
        "REPLACE(s, s, s);RIGHT(s, 1);RTRIM(s);SUBSTRING(s, 1, 1);UCASE(s);ASCII(s);CHAR(65);DIFFERENCE(s, s);"
        "LOCATE(s, s);SOUNDEX(s);SPACE(2);BIT_LENGTH(s);CHAR_LENGTH(s);CHARACTER_LENGTH(s);OCTET_LENGTH(s);"
        "POSITION(s IN s)");
    every_advertised_function_runs(
        SQL_TIMEDATE_FUNCTIONS,
        "NOW();CURDATE();DAYOFMONTH(t);DAYOFWEEK(t);DAYOFYEAR(t);MONTH(t);QUARTER(t);WEEK(t);YEAR(t);CURTIME();HOUR(t);"
        "MINUTE(t);SECOND(t);TIMESTAMPADD(SQL_TSI_DAY, 1, t);TIMESTAMPDIFF(SQL_TSI_MONTH, t, t);DAYNAME(t);"
        "MONTHNAME(t);CURRENT_DATE();CURRENT_TIME();CURRENT_TIMESTAMP();EXTRACT(YEAR FROM t)");
    every_advertised_function_runs(SQL_SYSTEM_FUNCTIONS, "USER();DATABASE();IFNULL(s, s)");
    every_advertised_conversion_runs();
    finish();

    start(arguments[1], SQL_OV_ODBC3);
    dblink_describes_then_fetches_arrays("SELECT * FROM world.city", 6204);
    dblink_describes_then_fetches_arrays("/* a comment */ WITH k AS (SELECT * FROM kinds) SELECT * FROM k", 3);
    dblink_describes_then_fetches_arrays("SELECT * FROM (SELECT * FROM kinds) part WHERE id < 2 OR id IS NULL", 1);
#ifndef NO_MANAGER
    finish();

    start(arguments[1], SQL_OV_ODBC2);
    odbc_2_has_its_own_types_states_and_fetch();
#endif
    return finish();
}
