/* The client of a ClickHouse server's HTTP interface. Safe to call from several threads. Errors
 * name the server, and never hold its password. */
#ifndef ICEFENCE_CLICKHOUSE_SERVER_H
#define ICEFENCE_CLICKHOUSE_SERVER_H

#include "config/config.h"
#include "net/http.h"

/* A [clickhouse.NAME] section. It borrows from the configuration. */
typedef struct {
    const char *name;
    const char *url;
    const char *user;
    const char *password; /* "" if there is none */
    const char *cluster;  /* for ON CLUSTER, or NULL */
    http_tls tls;
    int64_t timeout_ms;
    const pairs *section;         /* its `setting.*` keys go with every query */
    _Atomic int64_t old_until_us; /* while the server is taken to lack the newest settings */
} clickhouse_server;

/* By name, in any case. NULL stands for [clickhouse.default], or for the only server there is.
 * Fails with ERR_CONFIG. */
status clickhouse_server_of(const config *settings, const char *name, clickhouse_server *out,
                            error *err);

typedef struct {
    const char *sql;    /* one statement, without a FORMAT clause */
    pairs settings;     /* override the server's `setting.*` keys; an unknown one fails the query */
    const char *id;     /* or NULL; the server refuses an id that is still running */
    int64_t timeout_ms; /* 0 for the server's `timeout-ms` */
    bool repeatable;    /* running it twice does no harm; otherwise it is sent at most once */
    /* If set, gets the result as a Parquet file while it is computed. A failure may follow. */
    const byte_sink *parquet;
} clickhouse_query;

typedef struct {
    size_t row_count;
    size_t column_count;
    text_list cells;    /* row by row, as ClickHouse prints them; NULL for a NULL */
    int exception_code; /* after a failure: ClickHouse's error number, or 0 if it gave none */
} clickhouse_result;

/* Runs a query to its end. `out` may be NULL. Fails with ERR_DENIED for a wrong password, a missing
 * grant or a bad certificate, ERR_NOT_FOUND for an unknown table, database or function, ERR_EXISTS
 * for a name that is taken, ERR_INVALID for any other exception, and ERR_UNAVAILABLE or ERR_TIMEOUT
 * without an answer, in which case the query may have run or may still be running. */
status clickhouse_run(arena *scope, const clickhouse_server *server, const clickhouse_query *query,
                      clickhouse_result *out, error *err);

/* A repeatable query with default options, whose rows, if any, must have `column_count` cells. */
status clickhouse_select(arena *scope, const clickhouse_server *server, const char *sql,
                         size_t column_count, clickhouse_result *out, error *err);

/* Adds a setting to `settings`, unless the server is too old to know it. */
status clickhouse_add_known_setting(arena *scope, const clickhouse_server *server, pair setting,
                                    pairs *settings, error *err);

static inline const char *clickhouse_cell(const clickhouse_result *result, size_t row,
                                          size_t column) {
    return result->cells.items[row * result->column_count + column];
}

#endif
