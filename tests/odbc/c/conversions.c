/* From SQL types to C types. Each case is read both by SQLGetData and into a bound buffer. */
#include "check.h"

#define FAILS NULL, 32
#define STAMP "TIMESTAMP '2024-03-10 02:30:05.25'"

static const struct {
    const char *sql;
    SQLSMALLINT type;
    const char *state;
    const void *value;
    /* The buffer has exactly this size, and room for a terminator if it is for text. */
    size_t size;
} cases[] = {
    {"' 12 '", SQL_C_SLONG, "", AS(SQLINTEGER, 12)},
    {"'1e3'", SQL_C_SSHORT, "", AS(SQLSMALLINT, 1000)},
    {"'-12.9'", SQL_C_STINYINT, "01S07", AS(SQLSCHAR, -12)},
    {"'128'", SQL_C_STINYINT, "22003", FAILS},
    {"'twelve'", SQL_C_SLONG, "22018", FAILS},
    {"'1e300'", SQL_C_DOUBLE, "", AS(double, 1e300)},
    {"'1e300'", SQL_C_FLOAT, "22003", FAILS},
    {"'1.5'", SQL_C_BIT, "01S07", AS(SQLCHAR, 1)},
    {"'2'", SQL_C_BIT, "22003", FAILS},
    {"'é'", SQL_C_BINARY, "", CHARS("é")},
    {"'2024-02-29'", SQL_C_TYPE_DATE, "", AS(SQL_DATE_STRUCT, 2024, 2, 29)},
    {"'2024-02-29 00:00:01'", SQL_C_TYPE_DATE, "01S07", AS(SQL_DATE_STRUCT, 2024, 2, 29)},
    {"'2023-02-29'", SQL_C_TYPE_DATE, "22018", FAILS},
    {"'{t ''01:02:03''}'", SQL_C_TYPE_TIME, "", AS(SQL_TIME_STRUCT, 1, 2, 3)},
    {"'2024-02-29'", SQL_C_TYPE_TIMESTAMP, "", AS(SQL_TIMESTAMP_STRUCT, 2024, 2, 29, 0, 0, 0, 0)},
    {"'" SOME_UUID "'", SQL_C_GUID, "", SOME_GUID},
    {"'2024-01-02 23:59:59.9999999'", SQL_C_TYPE_DATE, "01S07", AS(SQL_DATE_STRUCT, 2024, 1, 2)},
    {"'2024-01-02 00:00:00.0000001'", SQL_C_TYPE_DATE, "01S07", AS(SQL_DATE_STRUCT, 2024, 1, 2)},
    {"'23:59:59.9999999'", SQL_C_TYPE_TIME, "01S07", AS(SQL_TIME_STRUCT, 23, 59, 59)},
    {"'01:02:03.0000000001'", SQL_C_TYPE_TIME, "01S07", AS(SQL_TIME_STRUCT, 1, 2, 3)},
    {"'2024-01-02 23:59:59.9999999+02'", SQL_C_TYPE_TIMESTAMP, "",
     AS(SQL_TIMESTAMP_STRUCT, 2024, 1, 2, 23, 59, 59, 999999900)},
    {"'2024-01-02 23:59:59.9999999999'", SQL_C_TYPE_TIMESTAMP, "01S07",
     AS(SQL_TIMESTAMP_STRUCT, 2024, 1, 2, 23, 59, 59, 999999999)},
    {"'9007199254740993.000000000000000000000000001'", SQL_C_SBIGINT, "01S07", AS(SQLBIGINT, 9007199254740993)},
    {"'-9007199254740993.' || repeat('0', 50)", SQL_C_SBIGINT, "", AS(SQLBIGINT, -9007199254740993)},
    {"'0.' || repeat('9', 41)", SQL_C_SLONG, "01S07", AS(SQLINTEGER, 0)},
    {"'0.' || repeat('9', 41)", SQL_C_BIT, "01S07", AS(SQLCHAR, 0)},
    {"'0.' || repeat('9', 41)", SQL_C_DOUBLE, "", AS(double, 1)},
    {"repeat('9', 41) || 'e-39'", SQL_C_SLONG, "01S07", AS(SQLINTEGER, 99)},
    {"repeat('9', 41)", SQL_C_NUMERIC, "22003", FAILS},
    {"'1e-50'", SQL_C_NUMERIC, "01S07", AS(SQL_NUMERIC_STRUCT, 38, 38, 1, {0})},
    {"'Infinity'", SQL_C_NUMERIC, "22003", FAILS},
    {"'0011'", SQL_C_GUID, "22018", FAILS},
    {"'-1-02'", SQL_C_INTERVAL_YEAR_TO_MONTH, "", MONTHS(SQL_IS_YEAR_TO_MONTH, 1, 1, 2)},
    {"'INTERVAL ''1 02:03'' DAY TO MINUTE'", SQL_C_INTERVAL_HOUR, "01S07", DAYS(SQL_IS_HOUR, 0, 0, 26, 0, 0, 0)},
    {"'1.0000000001'", SQL_C_INTERVAL_SECOND, "01S07", DAYS(SQL_IS_SECOND, 0, 0, 0, 0, 1, 0)},
    {"'1:60'", SQL_C_INTERVAL_HOUR_TO_MINUTE, "22018", FAILS},

    {"255", SQL_C_UTINYINT, "", AS(SQLCHAR, 255)},
    {"-1", SQL_C_ULONG, "22003", FAILS},
    {"-7", SQL_C_SBIGINT, "", AS(SQLBIGINT, -7)},
    {"-7", SQL_C_DEFAULT, "", AS(SQLINTEGER, -7)},
    {"-7", SQL_C_BINARY, "", AS(SQLINTEGER, -7)},
    {"-7", SQL_C_BINARY, "22003", NULL, 3},
    {"2147483648", SQL_C_SLONG, "22003", FAILS},
    {"18446744073709551615", SQL_C_UBIGINT, "", AS(SQLUBIGINT, UINT64_MAX)},
    {"18446744073709551615", SQL_C_SBIGINT, "22003", FAILS},
    {"-0.5", SQL_C_SLONG, "01S07", AS(SQLINTEGER, 0)},
    {"-0.5", SQL_C_BIT, "22003", FAILS},
    {"0.1", SQL_C_DOUBLE, "", AS(double, 0.1)},
    {"CAST(60 AS NUMERIC(4,2))", SQL_C_NUMERIC, "", AS(SQL_NUMERIC_STRUCT, 4, 2, 1, {0x70, 0x17})},
    {"CAST(-0.05 AS NUMERIC(4,2))", SQL_C_NUMERIC, "", AS(SQL_NUMERIC_STRUCT, 4, 2, 0, {5})},
    {"CAST(2.5 AS DOUBLE PRECISION)", SQL_C_NUMERIC, "", AS(SQL_NUMERIC_STRUCT, 38, 1, 1, {25})},
    {"CAST(2.5 AS DOUBLE PRECISION)", SQL_C_USHORT, "01S07", AS(SQLUSMALLINT, 2)},
    {"CAST('NaN' AS DOUBLE PRECISION)", SQL_C_SBIGINT, "22003", FAILS},
    {"-123.45", SQL_C_CHAR, "", CHARS("-123.45")},
    {"-123.45", SQL_C_CHAR, "01004", CHARS("-123.4")},
    {"-123.45", SQL_C_CHAR, "01004", CHARS("-123")},
    {"-123.45", SQL_C_CHAR, "22003", NULL, 3},
    {"-123.45", SQL_C_WCHAR, "01004", u"-123.4", 12},
    {"12345", SQL_C_WCHAR, "22003", NULL, 8},
    {"CAST('1.25e30' AS DOUBLE PRECISION)", SQL_C_CHAR, "22003", NULL, 6},
    {"12", SQL_C_INTERVAL_DAY, "", DAYS(SQL_IS_DAY, 0, 12, 0, 0, 0, 0)},
    {"1.5", SQL_C_INTERVAL_SECOND, "", DAYS(SQL_IS_SECOND, 0, 0, 0, 0, 1, 500000)},
    {"100", SQL_C_INTERVAL_DAY, "22015", FAILS},
    {"12", SQL_C_INTERVAL_DAY_TO_HOUR, "07006", FAILS},
    {"12", SQL_C_TYPE_DATE, "07006", FAILS},
    {"true", SQL_C_CHAR, "", CHARS("1")},
    {"true", SQL_C_DOUBLE, "", AS(double, 1)},

    {"CAST('\\x00ff' AS BYTEA)", SQL_C_CHAR, "", CHARS("00FF")},
    {"CAST('\\x00ff' AS BYTEA)", SQL_C_WCHAR, "01004", u"00", 4},
    {"CAST('\\x01ff' AS BYTEA)", SQL_C_BINARY, "01004", CHARS("\1")},
    {"CAST('\\x01' AS BYTEA)", SQL_C_SLONG, "07006", FAILS},
    {"CAST('" SOME_UUID "' AS UUID)", SQL_C_DEFAULT, "", SOME_GUID},
    {"CAST('" SOME_UUID "' AS UUID)", SQL_C_CHAR, "22003", NULL, 35},

    {"DATE '1582-10-05'", SQL_C_TYPE_DATE, "", AS(SQL_DATE_STRUCT, 1582, 10, 5)},
    {"DATE '1582-10-05'", SQL_C_TYPE_TIMESTAMP, "", AS(SQL_TIMESTAMP_STRUCT, 1582, 10, 5, 0, 0, 0, 0)},
    {"DATE '1582-10-05'", SQL_C_CHAR, "22003", NULL, 9},
    {"DATE '1582-10-05'", SQL_C_TYPE_TIME, "07006", FAILS},
    {"DATE '1582-10-05'", SQL_C_SLONG, "07006", FAILS},
    {"DATE '40000-01-01'", SQL_C_TYPE_DATE, "22008", FAILS},
    {"TIME '23:59:59.5'", SQL_C_TYPE_TIME, "01S07", AS(SQL_TIME_STRUCT, 23, 59, 59)},
    {"TIME '23:59:59.5'", SQL_C_TYPE_DATE, "07006", FAILS},
    {STAMP, SQL_C_TYPE_TIMESTAMP, "", AS(SQL_TIMESTAMP_STRUCT, 2024, 3, 10, 2, 30, 5, 250000000)},
    {STAMP, SQL_C_TYPE_DATE, "01S07", AS(SQL_DATE_STRUCT, 2024, 3, 10)},
    {STAMP, SQL_C_TYPE_TIME, "01S07", AS(SQL_TIME_STRUCT, 2, 30, 5)},
    {STAMP, SQL_C_CHAR, "01004", CHARS("2024-03-10 02:30:05")},
    {STAMP, SQL_C_CHAR, "22003", NULL, 18},

    {"INTERVAL '14 months'", SQL_C_INTERVAL_YEAR_TO_MONTH, "", MONTHS(SQL_IS_YEAR_TO_MONTH, 0, 1, 2)},
    {"INTERVAL '14 months'", SQL_C_INTERVAL_YEAR, "01S07", MONTHS(SQL_IS_YEAR, 0, 1, 0)},
    {"INTERVAL '14 months'", SQL_C_INTERVAL_DAY, "22015", FAILS},
    {"INTERVAL '-26 hours -0.5 seconds'", SQL_C_INTERVAL_DAY_TO_SECOND, "",
     DAYS(SQL_IS_DAY_TO_SECOND, 1, 1, 2, 0, 0, 500000)},
};

int main(int, char **arguments) {
    start(arguments[1], SQL_OV_ODBC3_80);
    for (size_t index = 0; index < 2 * COUNT(cases); index++) {
        __typeof__(*cases) one = cases[index / 2];
        SQLLEN capacity = (SQLLEN)one.size + (one.type == SQL_C_CHAR) + 2 * (one.type == SQL_C_WCHAR), length = 0;
        char *buffer = malloc((size_t)capacity);
        evaluate(one.sql);
        if (index % 2) {
            execute(subject);
            OK(SQLBindCol(statement, 1, one.type, buffer, capacity, &length));
        }
        GIVES(one.state,
              index % 2 ? SQLFetch(statement) : SQLGetData(statement, 1, one.type, buffer, capacity, &length));
        if (one.value) {
            IS(!memcmp(buffer, one.value, (size_t)capacity));
            IS(strcmp(one.state, "01004") ? length == (SQLLEN)one.size : length > (SQLLEN)one.size);
        }
        SQLFreeStmt(statement, SQL_UNBIND);
        free(buffer);
    }
    return finish();
}
