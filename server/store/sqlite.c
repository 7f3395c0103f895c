/* The store in a SQLite file. Readers use the write-ahead log and never wait. Writers queue, and
 * the first in line commits the whole queue with one sync. */
#include "base/file.h"
#include "server/store/pool.h"
#include "server/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    APPLICATION_ID = 0x69636566, /* "icef" */
    BUSY_TIMEOUT_MS = 20000
};

static const char create_schema[] =
    "CREATE TABLE icefence_rows (folder TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,"
    " due_ms INTEGER, PRIMARY KEY (folder, name)) WITHOUT ROWID;"
    "CREATE INDEX icefence_rows_due ON icefence_rows (due_ms) WHERE due_ms IS NOT NULL;"
    "PRAGMA application_id = %d; PRAGMA user_version = %d;";

/* Numbered after the row operations. */
typedef enum {
    SQL_GET = ROW_EMPTY_FOLDER + 1,
    SQL_LIST,
    SQL_LIST_DUE,
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_ROLLBACK,
    SQL_SAVEPOINT,
    SQL_UNDO,
    SQL_RELEASE,
    SQL_COUNT
} statement_id;

#define SELECT_ROWS "SELECT folder, name, value FROM icefence_rows"
#define AT_KEY " WHERE folder = ?1 AND name = ?2"

/* ?1 to ?3 are texts, ?4 is a number and ?5 the new value. */
static const char *const statements[SQL_COUNT] = {
    [ROW_INSERT] = "INSERT INTO icefence_rows VALUES (?1, ?2, ?5, nullif(?4, 0))"
                   " ON CONFLICT DO NOTHING",
    [ROW_REPLACE] =
        "UPDATE icefence_rows SET value = ?5, due_ms = nullif(?4, 0)" AT_KEY " AND value = ?3",
    [ROW_DELETE] = "DELETE FROM icefence_rows" AT_KEY " AND value = ?3",
    [ROW_HOLD] = SELECT_ROWS AT_KEY " AND value = coalesce(?3, value)",
    [ROW_EMPTY_FOLDER] = "SELECT 1 WHERE NOT EXISTS (" SELECT_ROWS " WHERE folder = ?1)",
    [SQL_GET] = SELECT_ROWS AT_KEY,
    [SQL_LIST] = SELECT_ROWS " WHERE folder = ?1 AND name > ?2"
                             " AND substr(value, 1, length(?3)) = ?3 ORDER BY name LIMIT ?4",
    [SQL_LIST_DUE] = SELECT_ROWS " WHERE due_ms <= ?4 ORDER BY due_ms LIMIT ?6",
    [SQL_BEGIN] = "BEGIN IMMEDIATE",
    [SQL_COMMIT] = "COMMIT",
    [SQL_ROLLBACK] = "ROLLBACK",
    [SQL_SAVEPOINT] = "SAVEPOINT batch",
    [SQL_UNDO] = "ROLLBACK TO batch",
    [SQL_RELEASE] = "RELEASE batch"};

typedef struct {
    sqlite3 *db;
    sqlite3_stmt *prepared[SQL_COUNT];
} connection;

typedef struct batch {
    const row_change *changes;
    size_t count;
    error *err;
    status result;
    bool done;
    struct batch *next;
} batch;

typedef struct {
    catalog_store interface;
    pool readers;
    connection *writer;
    const char *log_path;
    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t written;
    batch *queue;
    batch **queue_end;
    bool writing;
} sqlite_store;

static status failure(const connection *link, error *err) {
    return FAIL(err, ERR_IO, "SQLite: %s", sqlite3_errmsg(link->db));
}

static status execute(const connection *link, const char *sql, error *err) {
    return sqlite3_exec(link->db, sql, NULL, NULL, NULL) == SQLITE_OK ? OK : failure(link, err);
}

static void disconnect(void *opened) {
    connection *link = opened;
    for (size_t i = 0; i < SQL_COUNT; i++)
        sqlite3_finalize(link->prepared[i]);
    sqlite3_close(link->db);
    os->release(link);
}

/* After a failure, `*opened` is still to be closed unless it is NULL. */
static status connect_with(const char *path, int flags, void **opened, error *err) {
    connection *link = *opened = os->reallocate(NULL, sizeof *link);
    TRY_ALLOC(link, err);
    *link = (connection){0};
    flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, &link->db, flags, NULL) != SQLITE_OK)
        return failure(link, err);
    sqlite3_busy_timeout(link->db, BUSY_TIMEOUT_MS);
    return execute(link, "PRAGMA synchronous = FULL", err);
}

static status connect_reader(const char *path, void **opened, error *err) {
    return connect_with(path, 0, opened, err);
}

typedef struct {
    row_change values;
    int64_t limit;
    arena *scope;
    row_list *rows; /* receives the result, unless NULL */
    bool matched;   /* a row was found or changed */
} query;

static status collect(const connection *link, sqlite3_stmt *statement, query *ask, error *err) {
    int step = 0;
    ask->matched = false;
    while ((step = sqlite3_step(statement)) == SQLITE_ROW) {
        ask->matched = true;
        if (ask->rows)
            TRY(row_list_add(ask->scope, ask->rows, (const char *)sqlite3_column_text(statement, 0),
                             (const char *)sqlite3_column_text(statement, 1),
                             (const char *)sqlite3_column_text(statement, 2), err));
    }
    if (!sqlite3_stmt_readonly(statement))
        ask->matched = sqlite3_changes(link->db) == 1;
    return step == SQLITE_DONE ? OK : failure(link, err);
}

static status run(connection *link, int id, query *ask, error *err) {
    sqlite3_stmt **slot = &link->prepared[id];
    if (!*slot && sqlite3_prepare_v2(link->db, statements[id], -1, slot, NULL) != SQLITE_OK)
        return failure(link, err);
    /* Binding a parameter that a statement lacks does nothing. */
    sqlite3_bind_text(*slot, 1, ask->values.key.folder, -1, SQLITE_STATIC);
    sqlite3_bind_text(*slot, 2, ask->values.key.name, -1, SQLITE_STATIC);
    sqlite3_bind_text(*slot, 3, ask->values.expected, -1, SQLITE_STATIC);
    sqlite3_bind_int64(*slot, 4, id == SQL_LIST ? ask->limit : ask->values.due_ms);
    sqlite3_bind_text(*slot, 5, ask->values.value, -1, SQLITE_STATIC);
    sqlite3_bind_int64(*slot, 6, ask->limit);
    status result = collect(link, *slot, ask, err);
    sqlite3_reset(*slot);
    return result;
}

static status run_plain(connection *link, statement_id id, error *err) {
    return run(link, id, &(query){0}, err);
}

static status read_rows(catalog_store *interface, statement_id id, query ask, error *err) {
    sqlite_store *store = (sqlite_store *)interface;
    void *link = NULL;
    TRY(pool_take(&store->readers, &link, err));
    status result = run(link, id, &ask, err);
    pool_return(&store->readers, link, false);
    return result;
}

static status get(catalog_store *store, arena *scope, row_key key, const char **value, error *err) {
    row_list rows = {0};
    TRY(read_rows(store, SQL_GET, (query){.values.key = key, .scope = scope, .rows = &rows}, err));
    *value = rows.count ? rows.items[0].value : NULL;
    return OK;
}

static status list(catalog_store *store, arena *scope, row_key after, const char *prefix,
                   int64_t limit, row_list *rows, error *err) {
    query ask = {{.key = after, .expected = prefix}, limit, scope, rows, false};
    return read_rows(store, SQL_LIST, ask, err);
}

static status list_due(catalog_store *store, arena *scope, int64_t now_ms, int64_t limit,
                       row_list *rows, error *err) {
    return read_rows(store, SQL_LIST_DUE, (query){{.due_ms = now_ms}, limit, scope, rows, false},
                     err);
}

static status write_batch(connection *link, batch *work, error *err) {
    TRY(run_plain(link, SQL_SAVEPOINT, err));
    for (size_t i = 0; i < work->count && work->result == OK; i++) {
        query ask = {.values = work->changes[i]};
        TRY(run(link, (int)ask.values.operation, &ask, err));
        if (!ask.matched)
            work->result = FAIL(work->err, ERR_CONFLICT, "another request changed the catalog");
    }
    if (work->result != OK)
        TRY(run_plain(link, SQL_UNDO, err));
    return run_plain(link, SQL_RELEASE, err);
}

static status write_all(connection *link, batch *group, error *err) {
    TRY(run_plain(link, SQL_BEGIN, err));
    for (batch *work = group; work; work = work->next)
        TRY(write_batch(link, work, err));
    return run_plain(link, SQL_COMMIT, err);
}

static void write_group(connection *link, batch *group) {
    error err;
    if (write_all(link, group, &err) == OK)
        return;
    for (batch *work = group; work; work = work->next) {
        *work->err = err;
        work->result = err.code;
    }
    if (!sqlite3_get_autocommit(link->db))
        run_plain(link, SQL_ROLLBACK, &err);
}

/* Called, and returns, with the mutex held. */
static void lead_group(sqlite_store *store) {
    batch *group = store->queue;
    store->queue = NULL;
    store->queue_end = &store->queue;
    store->writing = true;
    pthread_mutex_unlock(&store->mutex);
    write_group(store->writer, group);
    pthread_mutex_lock(&store->mutex);
    for (batch *work = group; work; work = work->next)
        work->done = true;
    store->writing = false;
    pthread_cond_broadcast(&store->written);
}

static status apply(catalog_store *interface, const row_change *changes, size_t count, error *err) {
    sqlite_store *store = (sqlite_store *)interface;
    batch mine = {.changes = changes, .count = count, .err = err};
    pthread_mutex_lock(&store->mutex);
    *store->queue_end = &mine;
    store->queue_end = &mine.next;
    while (!mine.done) {
        if (store->writing)
            pthread_cond_wait(&store->written, &store->mutex);
        else
            lead_group(store);
    }
    pthread_mutex_unlock(&store->mutex);
    return mine.result;
}

/* The write-ahead log outlasts a crash, and is no part of a backup. A copy of the whole disk has
 * the same one, but on another host or under another path. */
static status identify(catalog_store *interface, arena *scope, const char **identity, error *err) {
    const sqlite_store *store = (sqlite_store *)interface;
    char host[HOST_NAME_MAX + 1];
    struct statx log = {0};
    if (gethostname(host, sizeof host) != 0 ||
        statx(AT_FDCWD, store->log_path, 0, STATX_INO | STATX_BTIME, &log) != 0)
        return file_check(-errno, "identify", store->log_path, err);
    *identity = text_format(scope, "sqlite %llu %lld.%u %s %s", log.stx_ino, log.stx_btime.tv_sec,
                            log.stx_btime.tv_nsec, host, store->log_path);
    TRY_ALLOC(*identity, err);
    return OK;
}

static status read_number(const connection *link, const char *sql, int64_t *number, error *err) {
    sqlite3_stmt *statement = NULL;
    bool found = sqlite3_prepare_v2(link->db, sql, -1, &statement, NULL) == SQLITE_OK &&
                 sqlite3_step(statement) == SQLITE_ROW;
    status result = found ? OK : failure(link, err);
    *number = found ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return result;
}

static status settle_schema(connection *link, error *err) {
    SCRATCH(work);
    int64_t objects = 0, application = 0, version = 0;
    TRY(run_plain(link, SQL_BEGIN, err));
    TRY(read_number(link, "SELECT count(*) FROM sqlite_master", &objects, err));
    TRY(read_number(link, "PRAGMA application_id", &application, err));
    TRY(read_number(link, "PRAGMA user_version", &version, err));
    if (objects == 0) {
        const char *sql = text_format(&work, create_schema, APPLICATION_ID, STORE_SCHEMA_VERSION);
        TRY_ALLOC(sql, err);
        TRY(execute(link, sql, err));
    } else if (application != APPLICATION_ID) {
        return FAIL(err, ERR_CONFIG, "it belongs to another program");
    } else if (version != STORE_SCHEMA_VERSION) {
        return FAIL(err, ERR_CONFIG, "its schema has version %lld, and this server knows only %d",
                    (long long)version, STORE_SCHEMA_VERSION);
    }
    TRY(run_plain(link, SQL_COMMIT, err));
    /* The read opens the log, which `identify` looks at. */
    return execute(link, "PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master", err);
}

/* It holds the key that signs tokens. SQLite gives its log the same mode, and reports a failure. */
static void create_private(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0)
        close(file);
}

static status open_writer(arena *owner, sqlite_store *store, error *err) {
    void *link = NULL;
    TRY(file_make_parents(store->readers.address, err));
    create_private(store->readers.address);
    status opened = connect_with(store->readers.address, SQLITE_OPEN_CREATE, &link, err);
    TRY_ALLOC(!link || arena_defer(owner, disconnect, link), err);
    TRY(opened);
    store->writer = link;
    store->log_path = sqlite3_filename_wal(sqlite3_db_filename(store->writer->db, "main"));
    return settle_schema(link, err);
}

status sqlite_store_open(arena *owner, const char *path, catalog_store **out, error *err) {
    sqlite_store *store = NEW(owner, sqlite_store);
    /* With a folder before it, no name has a special meaning to SQLite. */
    const char *address = text_format(owner, "%s%s", *path == '/' ? "" : "./", path);
    TRY_ALLOC(store && address, err);
    *store = (sqlite_store){.interface = {get, list, list_due, apply, identify},
                            .readers = {.open = connect_reader, disconnect, address},
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .written = PTHREAD_COND_INITIALIZER,
                            .queue_end = &store->queue};
    TRY_IN(open_writer(owner, store, err), err, "the database %s", path);
    *out = &store->interface;
    return pool_start(owner, &store->readers, err);
}
