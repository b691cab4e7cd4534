/* From C types to SQL types; arrays of parameters; and data at execution. */
#include "check.h"

#define STAMP(fraction) AS(SQL_TIMESTAMP_STRUCT, 2024, 3, 10, 2, 30, 0, fraction)

static const struct {
    SQLSMALLINT c_type;
    const void *value;
    size_t size;
    SQLSMALLINT sql_type;
    SQLULEN column_size;
    SQLSMALLINT digits;
    /* What the server then gives back, or after `!` the state of the error. */
    const char *outcome;
} cases[] = {
    {SQL_C_CHAR, CHARS("é😀"), SQL_VARCHAR, 2, 0, "é😀"},
    {SQL_C_CHAR, CHARS("abc"), SQL_VARCHAR, 2, 0, "!22001"},
    {SQL_C_CHAR, CHARS("\xff"), SQL_VARCHAR, 0, 0, "!22018"},
    {SQL_C_WCHAR, u"é😀", 6, SQL_WLONGVARCHAR, 1, 0, "é😀"},
    {SQL_C_WCHAR, u"é😀", 4, SQL_WVARCHAR, 0, 0, "!22018"},
    {SQL_C_CHAR, CHARS(" 007 "), SQL_INTEGER, 0, 0, "7"},
    {SQL_C_CHAR, CHARS("7.5"), SQL_INTEGER, 0, 0, "!22001"},
    {SQL_C_CHAR, CHARS("40000"), SQL_SMALLINT, 0, 0, "!22003"},
    {SQL_C_CHAR, CHARS("7; --"), SQL_INTEGER, 0, 0, "!22018"},
    {SQL_C_CHAR, CHARS("-0.05"), SQL_DECIMAL, 4, 2, "-0.05"},
    {SQL_C_CHAR, CHARS("0.055"), SQL_DECIMAL, 4, 2, "!22001"},
    {SQL_C_CHAR, CHARS("100"), SQL_DECIMAL, 4, 2, "!22003"},
    {SQL_C_CHAR, CHARS("1e300"), SQL_REAL, 0, 0, "!22003"},
    {SQL_C_CHAR, CHARS("0.5"), SQL_BIT, 0, 0, "!22001"},
    {SQL_C_CHAR, CHARS("00fF"), SQL_VARBINARY, 2, 0, "00FF"},
    {SQL_C_CHAR, CHARS("0g"), SQL_VARBINARY, 2, 0, "!22018"},
    {SQL_C_CHAR, CHARS("{d '1500-01-01'}"), SQL_TYPE_DATE, 0, 0, "1500-01-01"},
    {SQL_C_CHAR, CHARS("2024-01-01 10:00:00"), SQL_TYPE_DATE, 0, 0, "!22008"},
    {SQL_C_CHAR, CHARS("2024-01-01 10:00+02"), SQL_TYPE_TIMESTAMP, 0, 0, "2024-01-01 10:00+02"},
    {SQL_C_CHAR, CHARS("{ts '2024-01-01 10:00Z'}"), SQL_TYPE_TIMESTAMP, 0, 0, "2024-01-01 10:00Z"},
    {SQL_C_CHAR, CHARS("2024-13-01 10:00+02"), SQL_TYPE_TIMESTAMP, 0, 0, "!22018"},
    {SQL_C_CHAR, CHARS("2024-01-02 23:59:59.9999999"), SQL_TYPE_DATE, 0, 0, "!22008"},
    {SQL_C_CHAR, CHARS("2024-01-02 23:59:59.9999999"), SQL_TYPE_TIMESTAMP, 0, 0, "!22008"},
    {SQL_C_CHAR, CHARS("2024-01-02 23:59:59.9999999+02"), SQL_TYPE_TIMESTAMP, 0, 0, "!22008"},
    {SQL_C_CHAR, CHARS("01:02:03.0000001"), SQL_TYPE_TIME, 0, 0, "!22008"},
    {SQL_C_CHAR, CHARS("01:02:03.5000000000"), SQL_TYPE_TIME, 0, 0, "01:02:03.5"},
    {SQL_C_CHAR, CHARS("0.99999999999999999999999999999999999999999"), SQL_INTEGER, 0, 0, "!22001"},
    {SQL_C_CHAR, CHARS("0.99999999999999999999999999999999999999999"), SQL_DECIMAL, 0, 0, "!22001"},
    {SQL_C_CHAR, CHARS("0.99999999999999999999999999999999999999999"), SQL_BIGINT, 0, 0, "!22003"},
    {SQL_C_CHAR, CHARS("7.5"), SQL_BIGINT, 0, 0, "7.5"},
    {SQL_C_CHAR, CHARS("59.9990"), SQL_NUMERIC, 38, 2, "59.9990"},
    {SQL_C_NUMERIC, AS(SQL_NUMERIC_STRUCT, 38, 3, 1, {0xdc, 5}), SQL_NUMERIC, 38, 3, "1.5"},
    {SQL_C_DOUBLE, AS(double, 1e-50), SQL_DECIMAL, 10, 2, "1e-50"},
    {SQL_C_CHAR, CHARS("soon"), SQL_TYPE_TIME, 0, 0, "!22018"},
    {SQL_C_CHAR, CHARS("1 02:03:04.5"), SQL_INTERVAL_DAY_TO_SECOND, 0, 0, "1 day 02:03:04.5"},
    {SQL_C_CHAR, CHARS(SOME_UUID), SQL_GUID, 0, 0, SOME_UUID},

    {SQL_C_UTINYINT, AS(SQLCHAR, 200), SQL_SMALLINT, 0, 0, "200"},
    {SQL_C_UTINYINT, AS(SQLCHAR, 200), SQL_TINYINT, 0, 0, "!22003"},
    {SQL_C_UBIGINT, AS(SQLUBIGINT, UINT64_MAX), SQL_NUMERIC, 20, 0, "18446744073709551615"},
    {SQL_C_UBIGINT, AS(SQLUBIGINT, UINT64_MAX), SQL_BIGINT, 0, 0, "18446744073709551615"},
    {SQL_C_DEFAULT, AS(SQLSMALLINT, -5), SQL_SMALLINT, 0, 0, "-5"},
    {SQL_C_SLONG, AS(SQLINTEGER, -123), SQL_VARCHAR, 3, 0, "!22001"},
    {SQL_C_SLONG, AS(SQLINTEGER, 2), SQL_BIT, 0, 0, "!22003"},
    {SQL_C_SLONG, AS(SQLINTEGER, 14), SQL_INTERVAL_MONTH, 0, 0, "1 year 2 mons"},
    {SQL_C_SLONG, AS(SQLINTEGER, 14), SQL_TYPE_DATE, 0, 0, "!07006"},
    {SQL_C_DOUBLE, AS(double, 7.5), SQL_INTEGER, 0, 0, "7.5"},
    {SQL_C_FLOAT, AS(float, 0.1f), SQL_DECIMAL, 5, 1, "0.1"},
    {SQL_C_BIT, AS(SQLCHAR, 1), SQL_VARCHAR, 1, 0, "1"},
    {SQL_C_NUMERIC, AS(SQL_NUMERIC_STRUCT, 4, 2, 1, {0x70, 0x17}), SQL_NUMERIC, 4, 2, "60.00"},
    {SQL_C_NUMERIC, AS(SQL_NUMERIC_STRUCT, 4, 2, 0, {5}), SQL_DOUBLE, 0, 0, "-0.05"},

    {SQL_C_BINARY, CHARS("\0\1\2"), SQL_VARBINARY, 2, 0, "!22001"},
    {SQL_C_BINARY, AS(SQLINTEGER, 9), SQL_INTEGER, 0, 0, "9"},
    {SQL_C_BINARY, CHARS("abc"), SQL_INTEGER, 0, 0, "!22003"},
    {SQL_C_GUID, SOME_GUID, SQL_VARCHAR, 36, 0, SOME_UUID},

    {SQL_C_TYPE_DATE, AS(SQL_DATE_STRUCT, 1582, 10, 5), SQL_TYPE_TIMESTAMP, 0, 0, "1582-10-05 00:00:00"},
    {SQL_C_TYPE_DATE, AS(SQL_DATE_STRUCT, 2023, 2, 29), SQL_TYPE_DATE, 0, 0, "!22007"},
    {SQL_C_TYPE_DATE, AS(SQL_DATE_STRUCT, 2023, 2, 28), SQL_TYPE_TIME, 0, 0, "!07006"},
    {SQL_C_TYPE_TIME, AS(SQL_TIME_STRUCT, 2, 30, 0), SQL_TYPE_TIME, 0, 0, "02:30:00"},
    {SQL_C_TYPE_TIME, AS(SQL_TIME_STRUCT, 2, 60, 0), SQL_TYPE_TIME, 0, 0, "!22007"},
    {SQL_C_TYPE_TIMESTAMP, STAMP(1000), SQL_TYPE_TIMESTAMP, 26, 6, "2024-03-10 02:30:00.000001"},
    {SQL_C_TYPE_TIMESTAMP, STAMP(1), SQL_TYPE_TIMESTAMP, 29, 9, "!22008"},
    {SQL_C_TYPE_TIMESTAMP, STAMP(0), SQL_TYPE_DATE, 0, 0, "!22008"},

    {SQL_C_INTERVAL_HOUR_TO_SECOND, DAYS(SQL_IS_HOUR_TO_SECOND, 1, 0, 1, 2, 3, 400000), SQL_VARCHAR, 0, 0,
     "-1:02:03.4"},
    {SQL_C_INTERVAL_DAY, DAYS(SQL_IS_DAY, 0, 3, 0, 0, 0, 0), SQL_INTEGER, 0, 0, "3"},
    {SQL_C_INTERVAL_DAY, DAYS(SQL_IS_DAY, 0, 3, 0, 0, 0, 0), SQL_INTERVAL_HOUR, 0, 0, "72:00:00"},
    {SQL_C_INTERVAL_DAY, DAYS(SQL_IS_DAY, 0, 3, 0, 0, 0, 0), SQL_INTERVAL_MONTH, 0, 0, "!07006"},
    {SQL_C_INTERVAL_MONTH, MONTHS(SQL_IS_MONTH, 0, 0, 14), SQL_INTERVAL_YEAR, 0, 0, "!22015"},
};

static void each_c_type_converts_or_gives_its_state(void) {
    for (size_t index = 0; index < COUNT(cases); index++) {
        __typeof__(*cases) one = cases[index];
        SQLLEN length = (SQLLEN)one.size;
        void *value = memcpy(malloc(one.size), one.value, one.size);
        subject = one.outcome;
        renew();
        OK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, one.c_type, one.sql_type, one.column_size, one.digits, value,
                            length, &length));
        GIVES(*one.outcome == '!' ? one.outcome + 1 : "", SQLExecDirect(statement, TEXT("SELECT ?")));
        if (*one.outcome != '!') {
            OK(SQLFetch(statement));
            CELL(1, one.outcome);
        }
        free(value);
    }
    subject = "";
}

static void next_result_is(const char *text) {
    OK(SQLFetch(statement));
    CELL(1, text);
    IS(SQLFetch(statement) == SQL_NO_DATA);
}

static void each_set_of_an_array_gives_a_result_and_a_status(void) {
    SQLINTEGER numbers[] = {1, 2, 0, 3, 4};
    SQLLEN indicators[] = {0, 0, 0, SQL_NULL_DATA, 0};
    SQLUSMALLINT operations[] = {0, SQL_PARAM_IGNORE, 0, 0, 0}, statuses[5];
    SQLULEN processed;
    renew();
    OK(SQLSetStmtAttr(statement, SQL_ATTR_PARAMSET_SIZE, NUMBER(5), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_PARAM_OPERATION_PTR, operations, 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_PARAM_STATUS_PTR, statuses, 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_PARAMS_PROCESSED_PTR, &processed, 0));
    OK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_SLONG, SQL_INTEGER, 0, 0, numbers, 0, indicators));
    execute("SELECT 12 / ?");
    next_result_is("12");
    IS(SQLMoreResults(statement) == SQL_SUCCESS_WITH_INFO);
    next_result_is("NULL");
    OK(SQLMoreResults(statement));
    next_result_is("3");
    IS(SQLMoreResults(statement) == SQL_NO_DATA && processed == 5);
    IS(!memcmp(statuses, (SQLUSMALLINT[]){0, SQL_PARAM_UNUSED, SQL_PARAM_ERROR, 0, 0}, sizeof statuses));
}

static void an_array_of_text_needs_the_length_of_its_elements(void) {
    char texts[2][2] = {"a", "b"};
    SQLLEN lengths[] = {SQL_NTS, SQL_NTS};
    renew();
    OK(SQLSetStmtAttr(statement, SQL_ATTR_PARAMSET_SIZE, NUMBER(2), 0));
    OK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_CHAR, SQL_VARCHAR, 1, 0, texts, 0, lengths));
    GIVES("HY090", SQLExecDirect(statement, TEXT("SELECT ?")));
    lengths[1] = SQL_NULL_DATA;
    execute("SELECT ?");
    next_result_is("a");
    OK(SQLMoreResults(statement));
    next_result_is("NULL");
}

static void data_comes_at_execution_for_rows_with_an_offset(void) {
    struct {
        SQLWCHAR text[4];
        SQLLEN length;
    } rows[] = {{u"no", SQL_NTS}, {u"", SQL_DATA_AT_EXEC}, {u"yes", SQL_NTS}};
    SQLLEN offset = sizeof *rows;
    SQLPOINTER token;
    renew();
    OK(SQLSetStmtAttr(statement, SQL_ATTR_PARAMSET_SIZE, NUMBER(2), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_PARAM_BIND_TYPE, NUMBER(sizeof *rows), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_PARAM_BIND_OFFSET_PTR, &offset, 0));
    OK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_WCHAR, SQL_WVARCHAR, 0, 0, rows->text, 8, &rows->length));
    IS(SQLExecDirect(statement, TEXT("SELECT ?")) == SQL_NEED_DATA);
    IS(SQLParamData(statement, &token) == SQL_NEED_DATA && token == rows[1].text);
    /* The pieces split a surrogate pair. */
    OK(SQLPutData(statement, u"a😀", 4));
    OK(SQLPutData(statement, &u"a😀"[2], SQL_NTS));
    OK(SQLParamData(statement, &token));
    next_result_is("a😀");
    OK(SQLMoreResults(statement));
    next_result_is("yes");
}

static void bad_pieces_end_the_execution(void) {
    SQLLEN at_execution = SQL_LEN_DATA_AT_EXEC(4);
    SQLINTEGER number = 1;
    SQLPOINTER token;
    renew();
    OK(SQLPrepare(statement, TEXT("SELECT ?")));
    GIVES("07002", SQLExecute(statement));
    OK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_SLONG, SQL_INTEGER, 0, 0, NUMBER(7), 0, &at_execution));
    IS(SQLExecute(statement) == SQL_NEED_DATA);
    OK(SQLCancel(statement));
    IS(SQLExecute(statement) == SQL_NEED_DATA && SQLParamData(statement, &token) == SQL_NEED_DATA);
    IS(token == NUMBER(7));
    OK(SQLPutData(statement, &number, 4));
    GIVES("HY019", SQLPutData(statement, &number, 4));
}

int main(int, char **arguments) {
    start(arguments[1], SQL_OV_ODBC3_80);
    each_c_type_converts_or_gives_its_state();
    each_set_of_an_array_gives_a_result_and_a_status();
    an_array_of_text_needs_the_length_of_its_elements();
    data_comes_at_execution_for_rows_with_an_offset();
    bad_pieces_end_the_execution();
    return finish();
}
