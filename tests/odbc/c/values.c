/* Reads lines of an expression and its text, both in hexadecimal. Each value must read as that text, and equal the
 * expression when it is sent back in its default C type. Prints how many there were. */
#include "check.h"

static SQLLEN unhex(char *text) {
    SQLLEN length = 0;
    while (text[2 * length] && sscanf(text + 2 * length, "%2hhx", (unsigned char *)text + length)) length++;
    return length;
}

int main(int, char **arguments) {
    char expression[600], right[600], sql[700], found[300];
    int count = 0;
    start(arguments[1], SQL_OV_ODBC3_80);
    for (; scanf("%599s %599s", expression, right) == 2; count++) {
        SQLLEN size = unhex(expression), length, right_length = *right == '=' ? unhex(right + 1) : SQL_NULL_DATA;
        SQLSMALLINT type;
        subject = sql;
        renew();
        memcpy(strcpy(sql, "SELECT v, v FROM (SELECT ") + 25, expression, (size_t)size);
        strcpy(sql + 25 + size, " AS v) t");
        OK(SQLExecDirect(statement, (SQLCHAR *)sql, (SQLINTEGER)(33 + size)));
        OK(SQLFetch(statement));
        OK(SQLGetData(statement, 1, SQL_C_CHAR, found, sizeof found, &length));
        IS(length == right_length && (length < 0 || !memcmp(found, right + 1, (size_t)length)));

        /* JSON has no equality. */
        OK(SQLColAttribute(statement, 2, SQL_DESC_TYPE_NAME, found, sizeof found, NULL, NULL));
        if (!strcmp(found, "json")) continue;
        OK(SQLDescribeCol(statement, 2, NULL, 0, NULL, &type, NULL, NULL, NULL));
        /* The struct of a time has no fraction. */
        SQLSMALLINT form = type == SQL_TYPE_TIME ? SQL_C_CHAR : type == SQL_NUMERIC ? SQL_C_NUMERIC : SQL_C_DEFAULT;
        OK(SQLGetData(statement, 2, form, found, sizeof found, &length));
        renew();
        OK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, form, type, 0, 0, found, sizeof found, &length));
        strcpy(sql + 33 + size, " WHERE v IS NOT DISTINCT FROM ?");
        OK(SQLExecDirect(statement, (SQLCHAR *)sql, (SQLINTEGER)(64 + size)));
        OK(SQLFetch(statement));
    }
    printf("%d\n", count);
    return finish();
}
