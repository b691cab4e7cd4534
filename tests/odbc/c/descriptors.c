/* The four descriptors, descriptors of the application's own, and attributes. */
#include "check.h"

#define SET(handle, record, field, value) ON(DESC, handle, "", SQLSetDescField(handle, record, field, value, 0))

static SQLSMALLINT small(SQLHDESC handle, SQLSMALLINT record, SQLSMALLINT field) {
    SQLSMALLINT value = -99;
    ON(DESC, handle, "", SQLGetDescField(handle, record, field, &value, 0, NULL));
    return value;
}

static void a_prepared_statement_describes_its_rows_and_parameters(void) {
    SQLHDESC rows = descriptor(SQL_ATTR_IMP_ROW_DESC);
    SQLCHAR name[8];
    SQLSMALLINT type, subtype, precision, scale, nullable, count;
    SQLLEN octets;
    SQLULEN size;
    OK(SQLPrepare(statement, TEXT("SELECT id, amount, at FROM kinds WHERE day = ? AND '?' <> ?")));
    IS(small(rows, 0, SQL_DESC_COUNT) == 3 && small(rows, 1, SQL_DESC_NULLABLE) == SQL_NO_NULLS);
    IS(small(rows, 2, SQL_DESC_PRECISION) == 6 && small(rows, 2, SQL_DESC_SCALE) == 2);
    SQLGetDescRec(rows, 3, name, sizeof name, NULL, &type, &subtype, &octets, &precision, &scale, &nullable);
    IS(!strcmp((char *)name, "at") && type == SQL_DATETIME && subtype == SQL_CODE_TIMESTAMP && precision == 6);
    IS(SQLGetDescField(rows, 4, SQL_DESC_TYPE, &type, 0, NULL) == SQL_NO_DATA);
    ON(DESC, rows, "HY016", SQLSetDescField(rows, 1, SQL_DESC_TYPE, NUMBER(SQL_INTEGER), 0));
    OK(SQLNumParams(statement, &count));
    OK(SQLDescribeParam(statement, 1, &type, &size, &scale, &nullable));
    IS(count == 2 && type == SQL_TYPE_DATE && size == 10);
    GIVES("07009", SQLDescribeParam(statement, 3, &type, &size, &scale, &nullable));
}

static void a_descriptor_sets_a_numerics_precision_and_scale(void) {
    SQL_NUMERIC_STRUCT number;
    renew();
    SQLHDESC rows = descriptor(SQL_ATTR_APP_ROW_DESC);
    SET(rows, 1, SQL_DESC_TYPE, NUMBER(SQL_C_NUMERIC));
    SET(rows, 1, SQL_DESC_PRECISION, NUMBER(2));
    SET(rows, 1, SQL_DESC_SCALE, NUMBER(3));
    ON(DESC, rows, "HY021", SQLSetDescField(rows, 1, SQL_DESC_DATA_PTR, &number, 0));
    SET(rows, 1, SQL_DESC_SCALE, NUMBER(1));
    SET(rows, 1, SQL_DESC_DATA_PTR, &number);
    execute("SELECT * FROM (VALUES (-1.25), (10)) v (n) ORDER BY n");
    GIVES("01S07", SQLFetch(statement));
    IS(number.precision == 2 && number.scale == 1 && number.sign == 0 && number.val[0] == 12);
    GIVES("22003", SQLFetch(statement));
    execute("SELECT CAST('1e-25' AS DOUBLE PRECISION) / 3");
    GIVES("01S07", SQLFetch(statement));
    IS(number.scale == 1 && !memcmp(number.val, (SQLCHAR[16]){0}, 16));
}

static void parameters_bind_through_descriptors(void) {
    SQL_DATE_STRUCT day = {2024, 2, 29};
    renew();
    SQLHDESC application = descriptor(SQL_ATTR_APP_PARAM_DESC), implementation = descriptor(SQL_ATTR_IMP_PARAM_DESC);
    ON(DESC, application, "", SQLSetDescRec(application, 1, SQL_DATETIME, SQL_CODE_DATE, 0, 0, 0, &day, NULL, NULL));
    SET(implementation, 1, SQL_DESC_CONCISE_TYPE, NUMBER(SQL_TYPE_DATE));
    IS(small(application, 1, SQL_DESC_CONCISE_TYPE) == SQL_C_TYPE_DATE);
    IS(small(implementation, 1, SQL_DESC_TYPE) == SQL_DATETIME);
    evaluate("id FROM kinds WHERE day = ?");
    CELL(1, "2");
}

static void a_parameters_record_describes_its_type(void) {
    const struct {
        SQLSMALLINT type;
        const char *name;
        SQLINTEGER is_unsigned, minds_case;
    } cases[] = {{SQL_DECIMAL, "numeric", 0, 0}, {SQL_WCHAR, "varchar", 1, 1}, {SQL_TYPE_DATE, "date", 1, 0}};
    renew();
    SQLHDESC parameters = descriptor(SQL_ATTR_IMP_PARAM_DESC);
    for (size_t index = 0; index < COUNT(cases); index++) {
        char name[16] = "", local_name[16] = "";
        SQLINTEGER minds_case = -1;
        SET(parameters, 1, SQL_DESC_CONCISE_TYPE, NUMBER(cases[index].type));
        SQLGetDescField(parameters, 1, SQL_DESC_TYPE_NAME, name, sizeof name, NULL);
        SQLGetDescField(parameters, 1, SQL_DESC_LOCAL_TYPE_NAME, local_name, sizeof local_name, NULL);
        SQLGetDescField(parameters, 1, SQL_DESC_CASE_SENSITIVE, &minds_case, 0, NULL);
        IS(!strcmp(name, cases[index].name) && !strcmp(local_name, name) && minds_case == cases[index].minds_case);
        IS(small(parameters, 1, SQL_DESC_UNSIGNED) == cases[index].is_unsigned);
    }
}

static void the_catalogs_buffer_length_is_the_columns_octet_length(void) {
    SQLLEN octets[9];
    renew();
    execute("SELECT * FROM kinds");
    for (size_t index = 0; index < COUNT(octets); index++)
        OK(SQLColAttribute(statement, index + 1, SQL_DESC_OCTET_LENGTH, NULL, 0, NULL, &octets[index]));
    renew();
    OK(SQLColumns(statement, NULL, 0, TEXT("sample"), TEXT("kinds"), NULL, 0));
    for (size_t index = 0; index < COUNT(octets); index++)
        IS(SQLFetch(statement) == SQL_SUCCESS && atol(cell(8)) == octets[index]);
}

static void the_databases_name_is_accepted_as_a_catalog(void) {
    SQLCHAR name[64] = "?", current[64] = "!";
    renew();
    ON(DBC, connection, "", SQLGetInfo(connection, SQL_DATABASE_NAME, name, sizeof name, NULL));
    ON(DBC, connection, "", SQLGetConnectAttr(connection, SQL_ATTR_CURRENT_CATALOG, current, sizeof current, NULL));
    IS(!strcmp((char *)name, (char *)current));
    ON(DBC, connection, "", SQLSetConnectAttr(connection, SQL_ATTR_CURRENT_CATALOG, name, SQL_NTS));
    OK(SQLTables(statement, TEXT(name), NULL, 0, TEXT("kinds"), NULL, 0));
    OK(SQLFetch(statement));
}

static void an_allocated_descriptor_serves_until_it_is_freed(void) {
    SQLINTEGER number = 0;
    SQLLEN length = 0, indicator = 9;
    SQLHDESC shared;
    renew();
    SQLHDESC own = descriptor(SQL_ATTR_APP_ROW_DESC);
    SQLAllocHandle(SQL_HANDLE_DESC, connection, &shared);
    ON(DESC, own, "", SQLSetDescRec(own, 1, SQL_C_SLONG, 0, 4, 0, 0, &number, &length, &indicator));
    ON(DESC, shared, "", SQLCopyDesc(own, shared));
    OK(SQLFreeStmt(statement, SQL_UNBIND));
    IS(small(shared, 0, SQL_DESC_ALLOC_TYPE) == SQL_DESC_ALLOC_USER && small(own, 0, SQL_DESC_COUNT) == 0);
    OK(SQLSetStmtAttr(statement, SQL_ATTR_APP_ROW_DESC, shared, 0));
    evaluate("5");
    IS(number == 5 && length == 4 && indicator == 0);
    SQLFreeHandle(SQL_HANDLE_DESC, shared);
    evaluate("6");
    IS(number == 5);
}

static void attributes_are_kept_replaced_or_refused(void) {
    SQLULEN value = 99;
    SQLUINTEGER dead = 99;
    SQLCHAR text[64];
    renew();
    GIVES("01S02", SQLSetStmtAttr(statement, SQL_ATTR_CURSOR_TYPE, NUMBER(SQL_CURSOR_DYNAMIC), 0));
    OK(SQLGetStmtAttr(statement, SQL_ATTR_CURSOR_TYPE, &value, 0, NULL));
    IS(value == SQL_CURSOR_STATIC);
    GIVES("01S02", SQLSetStmtAttr(statement, SQL_ATTR_MAX_LENGTH, NUMBER(1), 0));
    GIVES("HYC00", SQLSetStmtAttr(statement, SQL_ATTR_USE_BOOKMARKS, NUMBER(SQL_UB_VARIABLE), 0));
    OK(SQLSetCursorName(statement, TEXT("mine")));
    OK(SQLGetCursorName(statement, text, sizeof text, NULL));
    IS(!strcmp((char *)text, "mine"));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_MAX_ROWS, NUMBER(1), 0));
    evaluate("id FROM kinds");
    IS(SQLFetch(statement) == SQL_NO_DATA);

    renew();
    OK(SQLSetStmtAttr(statement, SQL_ATTR_METADATA_ID, NUMBER(SQL_TRUE), 0));
    OK(SQLTables(statement, TEXT(""), TEXT("\"sample\""), TEXT("KINDS "), NULL, 0));
    OK(SQLFetch(statement));
    OK(SQLCloseCursor(statement));
    OK(SQLTables(statement, TEXT(""), TEXT("sample"), TEXT("k%"), NULL, 0));
    IS(SQLFetch(statement) == SQL_NO_DATA);

    ON(DBC, connection, "", SQLGetConnectAttr(connection, SQL_ATTR_CONNECTION_DEAD, &dead, 0, NULL));
    ON(DBC, connection, "", SQLNativeSql(connection, TEXT("SELECT {fn UCASE(?)}"), text, sizeof text, NULL));
    IS(dead == SQL_CD_FALSE && strstr((char *)text, "upper") && !strchr((char *)text, '{'));
}

int main(int, char **arguments) {
    start(arguments[1], SQL_OV_ODBC3_80);
    a_prepared_statement_describes_its_rows_and_parameters();
    a_descriptor_sets_a_numerics_precision_and_scale();
    parameters_bind_through_descriptors();
    a_parameters_record_describes_its_type();
    the_catalogs_buffer_length_is_the_columns_octet_length();
    the_databases_name_is_accepted_as_a_catalog();
    an_allocated_descriptor_serves_until_it_is_freed();
    attributes_are_kept_replaced_or_refused();
    return finish();
}
