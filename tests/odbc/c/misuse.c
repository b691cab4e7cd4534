/* Linked straight to the driver, since the manager would refuse most of these calls itself. */
#include "check.h"

static void bad_handles_are_invalid(void) {
    SQLHSTMT freed = statement;
    SQLHDESC its_rows = descriptor(SQL_ATTR_APP_ROW_DESC);
    /* The new statement takes the freed one's place. */
    renew();
    SQLHANDLE bad[] = {NULL, freed, its_rows, environment, &failures, NUMBER(-1)};
    for (size_t index = 0; index < COUNT(bad); index++) {
        SQLHANDLE handle = bad[index];
        IS(SQLFetch(handle) == SQL_INVALID_HANDLE && SQLCancel(handle) == SQL_INVALID_HANDLE);
        IS(SQLDisconnect(handle) == SQL_INVALID_HANDLE && SQLCopyDesc(handle, handle) == SQL_INVALID_HANDLE);
        IS(SQLFreeHandle(SQL_HANDLE_STMT, handle) == SQL_INVALID_HANDLE);
        IS(SQLFreeHandle(SQL_HANDLE_DESC, handle) == SQL_INVALID_HANDLE);
        IS(SQLGetDiagRec(SQL_HANDLE_STMT, handle, 1, NULL, NULL, NULL, 0, NULL) == SQL_INVALID_HANDLE);
    }
}

static void calls_out_of_sequence_are_refused(void) {
    SQLLEN number, at_execution = SQL_DATA_AT_EXEC;
    SQLSMALLINT count;
    SQLHDESC rows = descriptor(SQL_ATTR_IMP_ROW_DESC);
    GIVES("HY010", SQLExecute(statement));
    GIVES("HY010", SQLFetch(statement));
    GIVES("HY010", SQLNumResultCols(statement, &count));
    GIVES("HY010", SQLRowCount(statement, &number));
    GIVES("HY010", SQLParamData(statement, NULL));
    GIVES("HY010", SQLPutData(statement, "", 0));
    GIVES("24000", SQLCloseCursor(statement));
    ON(DESC, rows, "HY007", SQLGetDescField(rows, 1, SQL_DESC_TYPE, &count, 0, NULL));
    ON(DESC, rows, "HY017", SQLFreeHandle(SQL_HANDLE_DESC, rows));
    ON(DBC, connection, "HY010", SQLFreeHandle(SQL_HANDLE_DBC, connection));
    ON(ENV, environment, "HY010", SQLFreeHandle(SQL_HANDLE_ENV, environment));
    ON(DBC, connection, "08002", SQLConnect(connection, TEXT("sample"), NULL, 0, NULL, 0));

    execute("COMMIT");
    GIVES("24000", SQLFetch(statement));
    GIVES("07005", SQLDescribeCol(statement, 1, NULL, 0, NULL, NULL, NULL, NULL, NULL));
    execute("SELECT 1");
    GIVES("24000", SQLGetData(statement, 1, SQL_C_SBIGINT, &number, 0, NULL));
    GIVES("24000", SQLExecDirect(statement, TEXT("SELECT 2")));
    GIVES("24000", SQLTables(statement, NULL, 0, NULL, 0, NULL, 0, NULL, 0));
    OK(SQLCancel(statement));
    GIVES("HY008", SQLFetch(statement));

    OK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_CHAR, SQL_VARCHAR, 0, 0, NULL, 0, &at_execution));
    IS(SQLExecDirect(statement, TEXT("SELECT ?")) == SQL_NEED_DATA);
    GIVES("HY010", SQLFreeStmt(statement, SQL_CLOSE));
    IS(SQLParamData(statement, NULL) == SQL_NEED_DATA);
    OK(SQLPutData(statement, "a", 1));
    GIVES("HY020", SQLPutData(statement, NULL, SQL_NULL_DATA));
    renew();
}

static void bad_arguments_are_refused(void) {
    char buffer[8];
    SQLLEN length = 5;
    GIVES("HY009", SQLExecDirect(statement, NULL, SQL_NTS));
    GIVES("HY090", SQLExecDirect(statement, (SQLCHAR *)"SELECT 1", -7));
    GIVES("22018", SQLExecDirectW(statement, (SQLWCHAR[]){0xD800}, 1));
    GIVES("HY003", SQLBindCol(statement, 1, 1234, buffer, 8, NULL));
    GIVES("07009", SQLBindCol(statement, 0, SQL_C_CHAR, buffer, 8, NULL));
    GIVES("HY090", SQLBindCol(statement, 1, SQL_C_CHAR, buffer, -8, NULL));
    GIVES("HY004", SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_CHAR, 1234, 0, 0, buffer, 8, NULL));
    GIVES("HY105", SQLBindParameter(statement, 1, 1234, SQL_C_CHAR, SQL_CHAR, 0, 0, buffer, 8, NULL));
    GIVES("HY092", SQLSetStmtAttr(statement, 1234, NULL, 0));
    GIVES("HY024", SQLSetStmtAttr(statement, SQL_ATTR_ROW_ARRAY_SIZE, NULL, 0));
    GIVES("34000", SQLSetCursorName(statement, TEXT("SQL_CUR1")));
    ON(DBC, connection, "HY096", SQLGetInfo(connection, 4321, buffer, 8, NULL));
    ON(DBC, connection, "HY012", SQLEndTran(SQL_HANDLE_DBC, connection, 9));
    OK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_CHAR, SQL_CHAR, 0, 0, NULL, 0, &length));
    GIVES("HY009", SQLExecDirect(statement, TEXT("SELECT ?")));
    GIVES("07002", SQLExecDirect(statement, TEXT("SELECT ?, ?")));
    evaluate("1");
    GIVES("07009", SQLGetData(statement, 2, SQL_C_CHAR, buffer, 8, NULL));
    GIVES("HY009", SQLGetData(statement, 1, SQL_C_CHAR, NULL, 8, NULL));
    GIVES("HY106", SQLFetchScroll(statement, SQL_FETCH_PRIOR, 0));
    GIVES("HY092", SQLBulkOperations(statement, SQL_ADD));
    IS(SQLGetDiagRec(SQL_HANDLE_STMT, statement, 1, NULL, NULL, (SQLCHAR *)buffer, 8, NULL) == SQL_SUCCESS_WITH_INFO);
    IS(SQLGetDiagRec(SQL_HANDLE_STMT, statement, 2, NULL, NULL, NULL, 0, NULL) == SQL_NO_DATA);
    IS(SQLGetDiagRec(SQL_HANDLE_STMT, statement, 0, NULL, NULL, NULL, 0, NULL) == SQL_ERROR);
}

static void the_functions_that_are_listed_exist(void) {
    SQLUSMALLINT bits[SQL_API_ODBC3_ALL_FUNCTIONS_SIZE], old[100];
    SQLGetFunctions(connection, SQL_API_ODBC3_ALL_FUNCTIONS, bits);
    SQLGetFunctions(connection, SQL_API_ALL_FUNCTIONS, old);
    IS(SQL_FUNC_EXISTS(bits, SQL_API_SQLFETCHSCROLL) && SQL_FUNC_EXISTS(bits, SQL_API_SQLSETPOS));
    IS(!SQL_FUNC_EXISTS(bits, SQL_API_SQLDRIVERS) && old[SQL_API_SQLGETDATA] && !old[SQL_API_SQLSETSCROLLOPTIONS]);
}

static void disconnecting_waits_for_the_transaction_and_frees_statements(const char *string) {
    SQLCHAR questions[200];
    ON(DBC, connection, "", SQLSetConnectAttr(connection, SQL_ATTR_AUTOCOMMIT, NUMBER(SQL_AUTOCOMMIT_OFF), 0));
    evaluate("1");
    ON(DBC, connection, "25000", SQLDisconnect(connection));
    ON(ENV, environment, "", SQLEndTran(SQL_HANDLE_ENV, environment, SQL_ROLLBACK));
    ON(DBC, connection, "", SQLDisconnect(connection));
    IS(SQLFetch(statement) == SQL_INVALID_HANDLE);
    ON(DBC, connection, "08003", SQLAllocHandle(SQL_HANDLE_STMT, connection, &statement));

    IS(SQLBrowseConnect(connection, TEXT("Driver=Keyway;Colour=red"), questions, 200, NULL) == SQL_NEED_DATA);
    IS(strstr((char *)questions, "Server:") != NULL);
    ON(DBC, connection, "01S00", SQLBrowseConnect(connection, TEXT(string), NULL, 0, NULL));
}

int main(int, char **arguments) {
    start(arguments[1], SQL_OV_ODBC3_80);
    bad_handles_are_invalid();
    calls_out_of_sequence_are_refused();
    bad_arguments_are_refused();
    the_functions_that_are_listed_exist();
    disconnecting_waits_for_the_transaction_and_frees_statements(arguments[1]);
    return finish();
}
