/* The benchmark's one client for every driver. It binds arrays, and reads every cell into a checksum.
 *
 *   client CONNECTION bulk                      prints the seconds to fetch all of orders, and the checksum
 *   client CONNECTION row|orders THREADS SECONDS  prints the queries a second, the median microseconds, and the
 *                                               checksum of the warm-up, whose keys are the same for every driver
 */
#include <pthread.h>
#include <sql.h>
#include <sqlext.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CUSTOMERS = 150000, WARM_UP = 200, MOST_COLUMNS = 16, MOST_THREADS = 64, MOST_SAMPLES = 1 << 20 };

struct column {
    SQLSMALLINT type;
    SQLLEN size;
    char *values;
    SQLLEN *lengths;
};

struct worker {
    pthread_t thread;
    SQLHDBC connection;
    SQLHSTMT statement;
    SQLSMALLINT count;
    struct column columns[MOST_COLUMNS];
    SQLULEN fetched;
    SQLBIGINT key;
    uint64_t random, warm_up_sum;
    volatile uint64_t sum;
    size_t queries;
    double *samples, elapsed;
};

static SQLHENV environment;
static pthread_barrier_t warmed_up;
static double duration;

static void check(SQLRETURN code, SQLSMALLINT kind, SQLHANDLE handle) {
    if (code == SQL_SUCCESS || (code == SQL_SUCCESS_WITH_INFO && kind == SQL_HANDLE_DBC)) return;
    SQLCHAR state[6] = "", message[512] = "";
    SQLGetDiagRec(kind, handle, 1, state, NULL, message, sizeof message, NULL);
    fprintf(stderr, "returned %d: %s %s\n", code, state, message);
    exit(1);
}
#define CHECK(call) check(call, SQL_HANDLE_STMT, worker->statement)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void prepare(struct worker *worker, char *connection, const char *sql, SQLULEN block) {
    SQLAllocHandle(SQL_HANDLE_DBC, environment, &worker->connection);
    check(
        SQLDriverConnect(worker->connection, NULL, (SQLCHAR *)connection, SQL_NTS, NULL, 0, NULL, SQL_DRIVER_NOPROMPT),
        SQL_HANDLE_DBC, worker->connection);
    SQLAllocHandle(SQL_HANDLE_STMT, worker->connection, &worker->statement);
    CHECK(SQLSetStmtAttr(worker->statement, SQL_ATTR_ROW_ARRAY_SIZE, (SQLPOINTER)block, 0));
    CHECK(SQLSetStmtAttr(worker->statement, SQL_ATTR_ROWS_FETCHED_PTR, &worker->fetched, 0));
    CHECK(SQLPrepare(worker->statement, (SQLCHAR *)sql, SQL_NTS));
    if (strchr(sql, '?'))
        CHECK(SQLBindParameter(worker->statement, 1, SQL_PARAM_INPUT, SQL_C_SBIGINT, SQL_BIGINT, 0, 0, &worker->key, 0,
                               NULL));
    CHECK(SQLNumResultCols(worker->statement, &worker->count));
    for (SQLUSMALLINT number = 1; number <= worker->count; number++) {
        SQLSMALLINT type;
        SQLULEN width;
        CHECK(SQLDescribeCol(worker->statement, number, NULL, 0, NULL, &type, &width, NULL, NULL));
        /* Decimals come as text, which is how tools take them. The room is for a sign, a point and the end. */
        struct column column = {.type = SQL_C_CHAR, .size = (SQLLEN)width + 3};
        if (type == SQL_INTEGER) column = (struct column){.type = SQL_C_SLONG, .size = sizeof(SQLINTEGER)};
        if (type == SQL_BIGINT) column = (struct column){.type = SQL_C_SBIGINT, .size = sizeof(SQLBIGINT)};
        if (type == SQL_TYPE_DATE) column = (struct column){.type = SQL_C_TYPE_DATE, .size = sizeof(SQL_DATE_STRUCT)};
        column.values = calloc(block * (size_t)column.size + 8, 1);
        column.lengths = calloc(block, sizeof(SQLLEN));
        CHECK(SQLBindCol(worker->statement, number, column.type, column.values, column.size, column.lengths));
        worker->columns[number - 1] = column;
    }
}

/* Adds up every byte of every cell, eight at a time. The order of the rows does not matter. */
static uint64_t checksum(const struct column *column, SQLULEN rows) {
    uint64_t sum = 0, word;
    for (SQLULEN row = 0; row < rows; row++) {
        const char *cell = column->values + row * (size_t)column->size;
        SQLLEN left = column->type == SQL_C_CHAR ? column->lengths[row] : column->size;
        for (; left > 8; left -= 8, cell += 8) memcpy(&word, cell, 8), sum += word;
        if (left > 0) memcpy(&word, cell, 8), sum += word << (64 - 8 * left);
    }
    return sum;
}

static uint64_t query(struct worker *worker) {
    worker->random = worker->random * 6364136223846793005u + 1442695040888963407u;
    worker->key = (SQLBIGINT)((worker->random >> 33) % CUSTOMERS) + 1;
    CHECK(SQLExecute(worker->statement));
    uint64_t sum = 0;
    for (SQLRETURN code; (code = SQLFetch(worker->statement)) != SQL_NO_DATA;) {
        CHECK(code);
        for (int index = 0; index < worker->count; index++)
            sum += (uint64_t)(2 * index + 1) * checksum(&worker->columns[index], worker->fetched);
    }
    CHECK(SQLFreeStmt(worker->statement, SQL_CLOSE));
    return sum;
}

static void *look_up(void *argument) {
    struct worker *worker = argument;
    for (int count = 0; count < WARM_UP; count++) worker->warm_up_sum += query(worker);
    pthread_barrier_wait(&warmed_up);
    double start = now(), last = start;
    worker->random ^= (uint64_t)(start * 1e9);
    while (last - start < duration && worker->queries < MOST_SAMPLES) {
        worker->sum += query(worker);
        double end = now();
        worker->samples[worker->queries++] = end - last;
        last = end;
    }
    worker->elapsed = last - start;
    return NULL;
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

int main(int count, char **arguments) {
    static struct worker workers[MOST_THREADS];
    SQLAllocHandle(SQL_HANDLE_ENV, NULL, &environment);
    SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    if (count == 3) {
        prepare(workers, arguments[1], "SELECT * FROM orders", 1000);
        double start = now();
        uint64_t sum = query(workers);
        printf("%f %llu\n", now() - start, (unsigned long long)sum);
        return 0;
    }
    int threads = count == 5 ? atoi(arguments[3]) : 0;
    if (threads < 1 || threads > MOST_THREADS) return 2;
    int one_row = strcmp(arguments[2], "row") == 0;
    duration = atof(arguments[4]);
    pthread_barrier_init(&warmed_up, NULL, (unsigned)threads);
    for (struct worker *worker = workers; worker < workers + threads; worker++) {
        prepare(worker, arguments[1],
                one_row ? "SELECT * FROM customer WHERE c_custkey = ?" : "SELECT * FROM orders WHERE o_custkey = ?",
                one_row ? 1 : 64);
        worker->random = (uint64_t)(worker - workers);
        worker->samples = malloc(MOST_SAMPLES * sizeof(double));
        pthread_create(&worker->thread, NULL, look_up, worker);
    }
    double rate = 0;
    uint64_t sum = 0;
    for (struct worker *worker = workers; worker < workers + threads; worker++) {
        pthread_join(worker->thread, NULL);
        rate += (double)worker->queries / worker->elapsed;
        sum += worker->warm_up_sum;
    }
    qsort(workers->samples, workers->queries, sizeof(double), ascending);
    printf("%f %f %llu\n", rate, 1e6 * workers->samples[workers->queries / 2], (unsigned long long)sum);
}
