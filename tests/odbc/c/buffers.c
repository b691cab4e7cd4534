/* The edges of buffers, values in pieces, and blocks of rows. Buffers are on the heap, where valgrind guards them. */
#include "check.h"

#define LONG "long enough for every way of copying."

static void pieces_of_any_size_add_up(const char *sql, SQLSMALLINT type, const void *whole, SQLLEN size) {
    SQLLEN end = type == SQL_C_WCHAR ? 2 : type == SQL_C_CHAR;
    char expression[200];
    snprintf(expression, sizeof expression, "%s, 1", sql);
    evaluate(expression);
    for (SQLLEN capacity = 0; capacity <= 2 * size + 3; capacity++) {
        char *buffer = malloc((size_t)capacity);
        SQLLEN room = capacity < end ? 0 : (capacity - end) & (end == 2 ? ~1 : ~0), taken = 0, left;
        do {
            GIVES(size - taken > room || capacity < end ? "01004" : "",
                  SQLGetData(statement, 1, type, buffer, capacity, &left));
            IS(left == size - taken);
            SQLLEN piece = left < room ? left : room;
            IS(!memcmp(buffer, (const char *)whole + taken, (size_t)piece));
            IS(capacity < end || !memcmp(buffer + piece, "\0", (size_t)end));
            taken += piece;
        } while (room > 0 && taken < size);
        if (room > 0) IS(SQLGetData(statement, 1, type, buffer, capacity, &left) == SQL_NO_DATA);
        /* Reading another column starts the first one again. */
        CELL(2, "1");
        free(buffer);
    }
}

static void names_and_messages_are_cut_with_a_warning(void) {
    evaluate("1 AS \"naïve\"");
    for (SQLSMALLINT capacity = 1, length; capacity < 9; capacity++) {
        SQLCHAR *name = malloc((size_t)capacity);
        GIVES(capacity < 7 ? "01004" : "",
              SQLDescribeCol(statement, 1, name, capacity, &length, NULL, NULL, NULL, NULL));
        IS(length == 6 && !strncmp((char *)name, "naïve", strlen((char *)name)) && strlen((char *)name) != 3);
        ON(DBC, connection, capacity < 7 ? "01004" : "",
           SQLGetInfo(connection, SQL_DBMS_NAME, name, capacity, &length));
        IS(length == 6);
        free(name);
    }
}

static void null_needs_an_indicator(void) {
    SQLINTEGER number;
    evaluate("CAST(NULL AS INT)");
    GIVES("22002", SQLGetData(statement, 1, SQL_C_SLONG, &number, 0, NULL));
    CELL(1, "NULL");
}

/* 24,816 rows, which take several batches, in blocks that do not divide them. */
static void blocks_span_batches(SQLULEN block) {
    SQLBIGINT *numbers = malloc(block * sizeof *numbers), expected = 1;
    char(*texts)[70] = malloc(block * sizeof *texts);
    SQLLEN *lengths = malloc(2 * block * sizeof *lengths);
    SQLUSMALLINT *statuses = malloc(block * sizeof *statuses);
    SQLULEN fetched, row_number;
    renew();
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_ARRAY_SIZE, NUMBER(block), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROWS_FETCHED_PTR, &fetched, 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_STATUS_PTR, statuses, 0));
    OK(SQLBindCol(statement, 1, SQL_C_SBIGINT, numbers, 0, lengths));
    OK(SQLBindCol(statement, 2, SQL_C_CHAR, texts, sizeof *texts, lengths + block));
    execute(
        "SELECT n, CASE WHEN n % 3 > 0 THEN n || repeat(' ', 60) END FROM (SELECT row_number() OVER () AS n "
        "FROM world.city, (VALUES (1), (2), (3), (4)) four) numbered ORDER BY n");
    while (SQLFetch(statement) == SQL_SUCCESS) {
        for (SQLULEN row = 0; row < fetched; row++, expected++) {
            IS(numbers[row] == expected && lengths[row] == 8 && statuses[row] == SQL_ROW_SUCCESS);
            IS(expected % 3 ? atoi(texts[row]) == expected : lengths[block + row] == SQL_NULL_DATA);
        }
        IS(fetched == block || statuses[fetched] == SQL_ROW_NOROW);
        OK(SQLSetPos(statement, fetched, SQL_POSITION, SQL_LOCK_NO_CHANGE));
        OK(SQLGetStmtAttr(statement, SQL_ATTR_ROW_NUMBER, &row_number, 0, NULL));
        IS(atoi(cell(1)) == expected - 1 && row_number == (SQLULEN)expected - 1);
    }
    IS(expected == 24817 && fetched == 0);
    free(numbers), free(texts), free(lengths), free(statuses);
}

static void rows_are_bound_with_an_offset_and_each_has_a_status(void) {
    struct __attribute__((packed)) row {
        SQLSCHAR number;
        SQLWCHAR text[3];
        SQLLEN length;
    } *rows = calloc(8, sizeof *rows);
    SQLLEN offset = 4 * sizeof *rows, place;
    SQLINTEGER column;
    SQLUSMALLINT statuses[4];
    const char *sql = "SELECT * FROM (VALUES (1, 'ab'), (2, 'abc'), (300, 'a')) v (n, t) ORDER BY n";
    renew();
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_ARRAY_SIZE, NUMBER(4), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_BIND_TYPE, NUMBER(sizeof *rows), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_BIND_OFFSET_PTR, &offset, 0));
    OK(SQLBindCol(statement, 1, SQL_C_STINYINT, rows, 0, NULL));
    OK(SQLBindCol(statement, 2, SQL_C_WCHAR, (char *)rows + 1, 6, (SQLLEN *)((char *)rows + 7)));
    /* Without a status array, nothing else could show the bad row. */
    execute(sql);
    GIVES("22003", SQLFetch(statement));

    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_STATUS_PTR, statuses, 0));
    execute(sql);
    GIVES("01004", SQLFetchScroll(statement, SQL_FETCH_NEXT, 0));
    SQLGetDiagField(SQL_HANDLE_STMT, statement, 2, SQL_DIAG_ROW_NUMBER, &place, 0, NULL);
    SQLGetDiagField(SQL_HANDLE_STMT, statement, 2, SQL_DIAG_COLUMN_NUMBER, &column, 0, NULL);
    IS(place == 3 && column == 1);
    IS(!memcmp(statuses, (SQLUSMALLINT[]){SQL_ROW_SUCCESS, SQL_ROW_SUCCESS_WITH_INFO, SQL_ROW_ERROR, SQL_ROW_NOROW},
               8));
    IS(rows[0].number == 0 && rows[4].number == 1 && rows[5].length == 6 && rows[5].text[1] == 'b' && !rows[5].text[2]);
    offset = 0;
    OK(SQLSetPos(statement, 1, SQL_REFRESH, SQL_LOCK_NO_CHANGE));
    IS(rows[0].number == 1 && rows[1].number == 0);
    GIVES("HY107", SQLSetPos(statement, 4, SQL_POSITION, SQL_LOCK_NO_CHANGE));
    free(rows);
}

static void a_static_cursor_scrolls(void) {
    static const struct {
        SQLSMALLINT orientation;
        SQLLEN offset;
        SQLRETURN code;
        SQLBIGINT first;
    } moves[] = {
        {SQL_FETCH_PRIOR, 0, SQL_NO_DATA, 0},
        {SQL_FETCH_RELATIVE, 2, SQL_SUCCESS, 2},
        {SQL_FETCH_PRIOR, 0, SQL_SUCCESS_WITH_INFO, 1},
        {SQL_FETCH_PRIOR, 0, SQL_NO_DATA, 0},
        {SQL_FETCH_NEXT, 0, SQL_SUCCESS, 1},
        {SQL_FETCH_ABSOLUTE, 70000, SQL_SUCCESS, 70000},
        {SQL_FETCH_RELATIVE, -69990, SQL_SUCCESS, 10},
        {SQL_FETCH_RELATIVE, -11, SQL_NO_DATA, 0},
        {SQL_FETCH_LAST, 0, SQL_SUCCESS, 99998},
        {SQL_FETCH_NEXT, 0, SQL_NO_DATA, 0},
        {SQL_FETCH_PRIOR, 0, SQL_SUCCESS, 99998},
        {SQL_FETCH_ABSOLUTE, INTPTR_MAX, SQL_NO_DATA, 0},
        {SQL_FETCH_RELATIVE, -1, SQL_SUCCESS, 100000},
        {SQL_FETCH_ABSOLUTE, -5, SQL_SUCCESS, 99996},
        {SQL_FETCH_ABSOLUTE, INTPTR_MIN, SQL_NO_DATA, 0},
        {SQL_FETCH_FIRST, 0, SQL_SUCCESS, 1},
    };
    SQLBIGINT *numbers = malloc(3 * sizeof *numbers);
    renew();
    OK(SQLSetStmtAttr(statement, SQL_ATTR_CURSOR_TYPE, NUMBER(SQL_CURSOR_STATIC), 0));
    OK(SQLSetStmtAttr(statement, SQL_ATTR_ROW_ARRAY_SIZE, NUMBER(3), 0));
    OK(SQLBindCol(statement, 1, SQL_C_SBIGINT, numbers, 0, NULL));
    execute("SELECT n FROM generate_series(1, 100000) s(n) ORDER BY n");
    for (size_t index = 0; index < COUNT(moves); index++) {
        *numbers = 0;
        IS(SQLFetchScroll(statement, moves[index].orientation, moves[index].offset) == moves[index].code);
        IS(*numbers == moves[index].first && (!*numbers || atoi(cell(1)) == *numbers));
    }
    free(numbers);
}

int main(int, char **arguments) {
    start(arguments[1], SQL_OV_ODBC3_80);
    pieces_of_any_size_add_up("'aé😀z'", SQL_C_CHAR, CHARS("aé😀z"));
    pieces_of_any_size_add_up("'aé😀z'", SQL_C_WCHAR, u"aé😀z", 10);
    pieces_of_any_size_add_up("'plain'", SQL_C_WCHAR, u"plain", 10);
    pieces_of_any_size_add_up("'" LONG "'", SQL_C_CHAR, CHARS(LONG));
    pieces_of_any_size_add_up("'" LONG "'", SQL_C_WCHAR, u"" LONG, 2 * strlen(LONG));
    pieces_of_any_size_add_up("'" LONG "日'", SQL_C_WCHAR, u"" LONG "日", 2 * strlen(LONG) + 2);
    pieces_of_any_size_add_up("''", SQL_C_WCHAR, u"", 0);
    pieces_of_any_size_add_up("CAST('\\x000102' AS BYTEA)", SQL_C_BINARY, CHARS("\0\1\2"));
    names_and_messages_are_cut_with_a_warning();
    null_needs_an_indicator();
    blocks_span_batches(1001);
    blocks_span_batches(20000);
    rows_are_bound_with_an_offset_and_each_has_a_status();
    a_static_cursor_scrolls();
    return finish();
}
