/* Loads the driver, queries and unloads it, again and again. It must start no thread and leave nothing behind. */
#include <dirent.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define CALL(function, ...) IS(((__typeof__(function) *)dlsym(library, #function))(__VA_ARGS__) == SQL_SUCCESS)

static int entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

int main(int, char **arguments) {
    int threads = entries("/proc/self/task"), files = entries("/proc/self/fd"), status;
    for (int round = 0; round < 10; round++) {
        void *library = dlopen(arguments[2], RTLD_NOW);
        SQLINTEGER number = round;
        CALL(SQLAllocHandle, SQL_HANDLE_ENV, NULL, &environment);
        CALL(SQLSetEnvAttr, environment, SQL_ATTR_ODBC_VERSION, NUMBER(SQL_OV_ODBC3), 0);
        CALL(SQLAllocHandle, SQL_HANDLE_DBC, environment, &connection);
        CALL(SQLDriverConnect, connection, NULL, TEXT(arguments[1]), NULL, 0, NULL, SQL_DRIVER_NOPROMPT);
        CALL(SQLAllocHandle, SQL_HANDLE_STMT, connection, &statement);
        CALL(SQLExecDirect, statement, TEXT("COMMIT"));
        CALL(SQLBindParameter, statement, 1, SQL_PARAM_INPUT, SQL_C_SLONG, SQL_INTEGER, 0, 0, &number, 0, NULL);
        CALL(SQLExecDirect, statement, TEXT("SELECT ? + 1, * FROM world.city"));
        CALL(SQLFetch, statement);
        CALL(SQLGetData, statement, 1, SQL_C_SLONG, &number, 0, NULL);
        IS(number == round + 1 && entries("/proc/self/task") == threads);
        CALL(SQLDisconnect, connection);
        CALL(SQLFreeHandle, SQL_HANDLE_DBC, connection);
        CALL(SQLFreeHandle, SQL_HANDLE_ENV, environment);
        dlclose(library);
        IS(!dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD) && entries("/proc/self/fd") == files);
    }
    /* The driver's fork handler went with it. */
    if (fork() == 0) _exit(0);
    IS(wait(&status) > 0 && status == 0);
    return failures != 0;
}
