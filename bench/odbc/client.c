/* The benchmark's one client for every driver. It binds arrays, and reads every cell into a checksum.
 *
 *   client CONNECTION CALLS THREADS MILLISECONDS [BLOCK]
 *
 * It runs a file of calls, as ../calls.py describes, and fetches BLOCK rows at a time, or as many as fill 64 kB.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sql.h>
#include <sqlext.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

enum { CHECKED = 20, MOST_CALLS = 1 << 18, MOST_STATEMENTS = 512, MOST_THREADS = 64, MOST_SAMPLES = 1 << 20 };
enum { LONGEST_CELL = 20000, LONGEST_PARAMETER = 64, BLOCK_BYTES = 1 << 16 };

struct parameter {
    SQLBIGINT integer;
    char *text;
};

struct call {
    int statement, count;
    struct parameter *parameters;
};

struct column {
    SQLSMALLINT type;
    SQLLEN size;
    char *values;
    SQLLEN *lengths;
};

struct statement {
    SQLHSTMT handle;
    SQLSMALLINT count;
    struct column *columns;
    char (*bound)[LONGEST_PARAMETER];
    SQLULEN fetched;
};

struct worker {
    pthread_t thread;
    SQLHDBC connection;
    struct statement statements[MOST_STATEMENTS];
    uint64_t random, rows;
    volatile uint64_t sum;
    size_t queries;
    double *samples, elapsed;
};

static struct call calls[MOST_CALLS];
static char *texts[MOST_STATEMENTS];
static int call_count, text_count;
static pthread_barrier_t prepared;
static double duration;
static SQLULEN block;

static void check(SQLRETURN code, SQLSMALLINT kind, SQLHANDLE handle) {
    if (code == SQL_SUCCESS || (code == SQL_SUCCESS_WITH_INFO && kind == SQL_HANDLE_DBC)) return;
    SQLCHAR state[6] = "", message[512] = "";
    SQLGetDiagRec(kind, handle, 1, state, NULL, message, sizeof message, NULL);
    fprintf(stderr, "returned %d: %s %s\n", code, state, message);
    exit(1);
}
#define CHECK(call) check(call, SQL_HANDLE_STMT, statement->handle)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void read_calls(FILE *file) {
    size_t room = 0;
    for (char *line = NULL; call_count < MOST_CALLS && getline(&line, &room, file) > 0; line = NULL, room = 0) {
        struct call *call = &calls[call_count++];
        call->parameters = calloc(strlen(line) / 2, sizeof(struct parameter));
        char *sql = strtok(line, "\t\n");
        while (call->statement < text_count && strcmp(texts[call->statement], sql) != 0) call->statement++;
        if (call->statement == text_count) texts[text_count++] = sql;
        for (char *text; (text = strtok(NULL, "\t\n"));)
            call->parameters[call->count++] = (struct parameter){atoll(text), text[strspn(text, "0123456789")] ? text : NULL};
    }
}

static void bind_columns(struct statement *statement) {
    CHECK(SQLNumResultCols(statement->handle, &statement->count));
    if (!statement->count) return;
    statement->columns = calloc((size_t)statement->count, sizeof(struct column));
    SQLLEN row_bytes = 0;
    for (SQLUSMALLINT number = 1; number <= statement->count; number++) {
        SQLSMALLINT type;
        SQLULEN width;
        CHECK(SQLDescribeCol(statement->handle, number, NULL, 0, NULL, &type, &width, NULL, NULL));
        /* Decimals come as text, which is how tools take them. The room is for a sign, a point and the end. */
        struct column column = {.type = SQL_C_CHAR, .size = width > 0 && width < 1000 ? (SQLLEN)width + 3 : LONGEST_CELL};
        if (type == SQL_INTEGER) column = (struct column){.type = SQL_C_SLONG, .size = sizeof(SQLINTEGER)};
        if (type == SQL_BIGINT) column = (struct column){.type = SQL_C_SBIGINT, .size = sizeof(SQLBIGINT)};
        if (type == SQL_TYPE_DATE) column = (struct column){.type = SQL_C_TYPE_DATE, .size = sizeof(SQL_DATE_STRUCT)};
        statement->columns[number - 1] = column;
        row_bytes += column.size;
    }
    SQLULEN rows = block ? block : (SQLULEN)(BLOCK_BYTES / row_bytes + 1);
    CHECK(SQLSetStmtAttr(statement->handle, SQL_ATTR_ROW_ARRAY_SIZE, (SQLPOINTER)rows, 0));
    CHECK(SQLSetStmtAttr(statement->handle, SQL_ATTR_ROWS_FETCHED_PTR, &statement->fetched, 0));
    for (SQLUSMALLINT number = 1; number <= statement->count; number++) {
        struct column *column = &statement->columns[number - 1];
        column->values = calloc(rows * (size_t)column->size + 8, 1);
        column->lengths = calloc(rows, sizeof(SQLLEN));
        CHECK(SQLBindCol(statement->handle, number, column->type, column->values, column->size, column->lengths));
    }
}

static void prepare(struct worker *worker, struct statement *statement, const struct call *call) {
    SQLAllocHandle(SQL_HANDLE_STMT, worker->connection, &statement->handle);
    CHECK(SQLPrepare(statement->handle, (SQLCHAR *)texts[call->statement], SQL_NTS));
    statement->bound = calloc((size_t)call->count, LONGEST_PARAMETER);
    for (int index = 0; index < call->count; index++) {
        int is_text = call->parameters[index].text != NULL;
        CHECK(SQLBindParameter(statement->handle, (SQLUSMALLINT)(index + 1), SQL_PARAM_INPUT,
                               is_text ? SQL_C_CHAR : SQL_C_SBIGINT, is_text ? SQL_VARCHAR : SQL_BIGINT,
                               is_text ? LONGEST_PARAMETER : 0, 0, statement->bound[index], LONGEST_PARAMETER, NULL));
    }
    bind_columns(statement);
}

/* Adds up every byte of every cell, eight at a time. The order of the rows does not matter. */
static uint64_t checksum(const struct column *column, SQLULEN rows) {
    uint64_t sum = 0, word;
    for (SQLULEN row = 0; row < rows; row++) {
        const char *cell = column->values + row * (size_t)column->size;
        SQLLEN left = column->type == SQL_C_CHAR || column->lengths[row] < 0 ? column->lengths[row] : column->size;
        for (; left > 8; left -= 8, cell += 8) memcpy(&word, cell, 8), sum += word;
        if (left > 0) memcpy(&word, cell, 8), sum += word << (64 - 8 * left);
    }
    return sum;
}

/* Reads every cell of the rows that were fetched. */
typedef uint64_t reader(const struct statement *statement);

static uint64_t quickly(const struct statement *statement) {
    uint64_t sum = 0;
    for (int index = 0; index < statement->count; index++) sum += checksum(&statement->columns[index], statement->fetched);
    return sum;
}

static const char *as_text(const struct column *column, SQLULEN row, char text[static LONGEST_PARAMETER]) {
    const void *cell = column->values + row * (size_t)column->size;
    const SQL_DATE_STRUCT *date = cell;
    if (column->lengths[row] == SQL_NULL_DATA) return "";
    if (column->type == SQL_C_CHAR) return cell;
    if (column->type == SQL_C_SLONG) sprintf(text, "%d", *(const SQLINTEGER *)cell);
    else if (column->type == SQL_C_SBIGINT) sprintf(text, "%lld", (long long)*(const SQLBIGINT *)cell);
    else sprintf(text, "%04d-%02d-%02d", date->year, date->month, date->day);
    return text;
}

/* The checksum that all interfaces share, which is not timed. */
static uint64_t thoroughly(const struct statement *statement) {
    uint64_t sum = 0;
    for (SQLULEN row = 0; row < statement->fetched; row++) {
        uLong crc = 0;
        for (int index = 0; index < statement->count; index++) {
            char room[LONGEST_PARAMETER];
            const char *text = as_text(&statement->columns[index], row, room);
            crc = crc32_z(crc32_z(crc, (const Bytef *)",", index > 0), (const Bytef *)text, strlen(text));
        }
        sum += crc;
    }
    return sum;
}

static uint64_t query(struct worker *worker, const struct call *call, reader *read) {
    struct statement *statement = &worker->statements[call->statement];
    if (!statement->handle) prepare(worker, statement, call);
    for (int index = 0; index < call->count; index++) {
        const struct parameter *parameter = &call->parameters[index];
        if (parameter->text) strncpy(statement->bound[index], parameter->text, LONGEST_PARAMETER - 1);
        else memcpy(statement->bound[index], &parameter->integer, sizeof(SQLBIGINT));
    }
    CHECK(SQLExecute(statement->handle));
    if (!statement->count) return 0;
    uint64_t sum = 0;
    for (SQLRETURN code; (code = SQLFetch(statement->handle)) != SQL_NO_DATA; worker->rows += statement->fetched) {
        CHECK(code);
        sum += read(statement);
    }
    CHECK(SQLFreeStmt(statement->handle, SQL_CLOSE));
    return sum;
}

static void *work(void *argument) {
    struct worker *worker = argument;
    for (const struct call *call = calls; call < calls + call_count; call++)
        if (!worker->statements[call->statement].handle) query(worker, call, quickly);
    pthread_barrier_wait(&prepared);
    double start = now(), last = start;
    do {
        worker->random = worker->random * 6364136223846793005u + 1442695040888963407u;
        worker->sum += query(worker, &calls[(worker->random >> 33) % (uint64_t)call_count], quickly);
        double end = now();
        worker->samples[worker->queries++] = end - last;
        last = end;
    } while (last - start < duration && worker->queries < MOST_SAMPLES);
    worker->elapsed = last - start;
    return NULL;
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

int main(int count, char **arguments) {
    static struct worker workers[MOST_THREADS];
    int threads = count >= 5 ? atoi(arguments[3]) : 0;
    FILE *file = threads >= 1 && threads <= MOST_THREADS ? fopen(arguments[2], "r") : NULL;
    if (!file) return 2;
    read_calls(file);
    duration = atof(arguments[4]) / 1000;
    block = count > 5 ? (SQLULEN)atoi(arguments[5]) : 0;
    SQLHENV environment;
    SQLAllocHandle(SQL_HANDLE_ENV, NULL, &environment);
    SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    pthread_barrier_init(&prepared, NULL, (unsigned)threads);
    for (struct worker *worker = workers; worker < workers + threads; worker++) {
        SQLAllocHandle(SQL_HANDLE_DBC, environment, &worker->connection);
        check(SQLDriverConnect(worker->connection, NULL, (SQLCHAR *)arguments[1], SQL_NTS, NULL, 0, NULL,
                               SQL_DRIVER_NOPROMPT),
              SQL_HANDLE_DBC, worker->connection);
        worker->random = (uint64_t)(now() * 1e9);
        worker->samples = malloc(MOST_SAMPLES * sizeof(double));
        pthread_create(&worker->thread, NULL, work, worker);
    }
    double rate = 0;
    for (struct worker *worker = workers; worker < workers + threads; worker++) {
        pthread_join(worker->thread, NULL);
        rate += (double)worker->queries / worker->elapsed;
    }
    uint64_t sum = workers->rows = 0;
    for (int call = 0; call < CHECKED && call < call_count; call++) sum += query(workers, &calls[call], thoroughly);
    qsort(workers->samples, workers->queries, sizeof(double), ascending);
    printf("%f %f %llu %llu\n", rate, 1e6 * workers->samples[workers->queries / 2], (unsigned long long)workers->rows,
           (unsigned long long)sum);
    for (struct worker *worker = workers; worker < workers + threads; worker++) SQLDisconnect(worker->connection);
}
