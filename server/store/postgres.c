/* The store in PostgreSQL. Every operation is one statement on the primary, so one round trip. */
#include "server/store/store.h"

#ifndef ICEFENCE_HAVE_LIBPQ

status postgres_store_open(arena *owner, const char *uri, catalog_store **out, error *err) {
    (void)owner, (void)uri;
    *out = NULL;
    return FAIL(err, ERR_UNSUPPORTED,
                "this build has no PostgreSQL support; install libpq-dev and build again");
}

#else

#include "server/store/pool.h"
#include "json/writer.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <stdio.h>

/* Rows are locked in one order, and folders are looked at last: by then the deletion of a
 * namespace has waited for everyone who holds it in order to add something. */
static const char create_schema[] =
    "SELECT pg_advisory_xact_lock(1768121702);"
    "DO $$ BEGIN IF to_regclass('icefence_schema') IS NULL THEN"
    " CREATE TABLE icefence_schema (version integer NOT NULL);"
    " INSERT INTO icefence_schema VALUES (1);"
    " CREATE TABLE icefence_rows (folder text COLLATE \"C\", name text COLLATE \"C\","
    "  value text NOT NULL, due_ms bigint, PRIMARY KEY (folder, name));"
    " CREATE INDEX icefence_rows_due ON icefence_rows (due_ms) WHERE due_ms IS NOT NULL;"
    " CREATE FUNCTION icefence_apply(changes json) RETURNS boolean LANGUAGE plpgsql AS $f$"
    " DECLARE c record; BEGIN"
    "  FOR c IN SELECT * FROM json_to_recordset(changes)"
    "   AS x(op integer, f text, n text, expected text, v text, due bigint)"
    "   ORDER BY op = 4, f, n LOOP"
    "   CASE c.op"
    "   WHEN 0 THEN INSERT INTO icefence_rows VALUES (c.f, c.n, c.v, nullif(c.due, 0))"
    "    ON CONFLICT DO NOTHING;"
    "   WHEN 1 THEN UPDATE icefence_rows SET value = c.v, due_ms = nullif(c.due, 0)"
    "    WHERE folder = c.f AND name = c.n AND value = c.expected;"
    "   WHEN 2 THEN DELETE FROM icefence_rows"
    "    WHERE folder = c.f AND name = c.n AND value = c.expected;"
    "   WHEN 3 THEN PERFORM FROM icefence_rows"
    "    WHERE folder = c.f AND name = c.n AND value = coalesce(c.expected, value) FOR SHARE;"
    "   WHEN 4 THEN PERFORM WHERE NOT EXISTS (SELECT FROM icefence_rows WHERE folder = c.f);"
    "   END CASE;"
    "   IF NOT FOUND THEN RAISE SQLSTATE 'IF409'; END IF;"
    "  END LOOP;"
    "  RETURN true;"
    " EXCEPTION WHEN SQLSTATE 'IF409' OR deadlock_detected THEN RETURN false;"
    " END $f$;"
    " END IF; END $$;"
    "SELECT version FROM icefence_schema";

/* Whatever the database's defaults are, a commit must be durable and see the latest rows. */
static const char configure_session[] = "SET statement_timeout = '20s';"
                                        "SET default_transaction_isolation = 'read committed';"
                                        "SELECT set_config('synchronous_commit', 'on', false)"
                                        " WHERE current_setting('synchronous_commit') = 'off'";

typedef enum {
    SQL_GET,
    SQL_LIST,
    SQL_LIST_DUE,
    SQL_APPLY,
    SQL_IDENTIFY,
    SQL_COUNT
} statement_id;

#define SELECT_ROWS "SELECT folder, name, value FROM icefence_rows"

static const struct {
    const char *name;
    int parameters;
    const char *sql;
} statements[SQL_COUNT] = {
    [SQL_GET] = {"get", 2, SELECT_ROWS " WHERE folder = $1 AND name = $2"},
    [SQL_LIST] = {"list", 4,
                  SELECT_ROWS " WHERE folder = $1 AND name > $2 AND starts_with(value, $3)"
                              " ORDER BY name LIMIT $4"},
    [SQL_LIST_DUE] = {"due", 2, SELECT_ROWS " WHERE due_ms <= $1 ORDER BY due_ms LIMIT $2"},
    [SQL_APPLY] = {"apply", 1, "SELECT icefence_apply($1)"},
    /* A restored dump has other OIDs, and a copy of the cluster another start. */
    [SQL_IDENTIFY] = {"identify", 0,
                      "SELECT concat_ws(' ', 'postgres', oid, 'icefence_rows'::regclass::oid,"
                      " extract(epoch FROM pg_postmaster_start_time()))"
                      " FROM pg_database WHERE datname = current_database()"}};

typedef struct {
    catalog_store interface;
    pool connections;
} postgres_store;

static void clear_result(void *result) {
    PQclear(result);
}

/* `result` is freed with `scope`. */
static status check(arena *scope, PGconn *link, PGresult *result, error *err) {
    TRY_ALLOC(arena_defer(scope, clear_result, result), err);
    ExecStatusType outcome = PQresultStatus(result);
    if (outcome == PGRES_COMMAND_OK || outcome == PGRES_TUPLES_OK)
        return OK;
    return FAIL(err, ERR_UNAVAILABLE, "PostgreSQL: %.*s",
                SLICE_ARGS(slice_trim(slice_of(PQerrorMessage(link)))));
}

static status settle_schema(arena *scope, PGconn *link, error *err) {
    PGresult *result = PQexec(link, create_schema);
    TRY(check(scope, link, result, err));
    const char *text = PQntuples(result) == 1 ? PQgetvalue(result, 0, 0) : "none";
    int64_t version = 0;
    if (!slice_to_int64(slice_of(text), &version) || version != STORE_SCHEMA_VERSION)
        return FAIL(err, ERR_CONFIG,
                    "the database's schema has version %s, and this server knows only %d", text,
                    STORE_SCHEMA_VERSION);
    return OK;
}

static status connect_to(const char *uri, void **opened, error *err) {
    /* The URI may override what comes before it. A standby could answer from the past. */
    const char *keys[] = {
        "connect_timeout", "tcp_user_timeout", "keepalives_idle",      "application_name",
        "dbname",          "client_encoding",  "target_session_attrs", NULL};
    const char *values[] = {"10", "30000", "10", "icefence-catalog", uri, "UTF8", "read-write"};
    SCRATCH(work);
    PGconn *link = *opened = PQconnectdbParams(keys, values, 1);
    TRY_ALLOC(link, err);
    if (PQstatus(link) != CONNECTION_OK)
        return check(&work, link, NULL, err);
    TRY(check(&work, link, PQexec(link, configure_session), err));
    TRY(settle_schema(&work, link, err));
    for (size_t i = 0; i < SQL_COUNT; i++)
        TRY(check(&work, link, PQprepare(link, statements[i].name, statements[i].sql, 0, NULL),
                  err));
    return OK;
}

static void disconnect(void *link) {
    PQfinish(link);
}

/* A read is sent again if its connection turns out to have been cut while idle. */
static status run(catalog_store *interface, arena *scope, statement_id id,
                  const char *const *parameters, PGresult **result, error *err) {
    pool *connections = &((postgres_store *)interface)->connections;
    for (bool may_repeat = id != SQL_APPLY;; may_repeat = false) {
        void *link = NULL;
        TRY(pool_take(connections, &link, err));
        *result = PQexecPrepared(link, statements[id].name, statements[id].parameters, parameters,
                                 NULL, NULL, 0);
        status outcome = check(scope, link, *result, err);
        bool broken = PQstatus(link) != CONNECTION_OK;
        pool_return(connections, link, broken);
        if (outcome == OK || !broken || !may_repeat)
            return outcome;
    }
}

static status read_rows(catalog_store *store, arena *scope, statement_id id,
                        const char *const *parameters, row_list *rows, error *err) {
    SCRATCH(work);
    PGresult *result = NULL;
    TRY(run(store, &work, id, parameters, &result, err));
    for (int i = 0; i < PQntuples(result); i++)
        TRY(row_list_add(scope, rows, PQgetvalue(result, i, 0), PQgetvalue(result, i, 1),
                         PQgetvalue(result, i, 2), err));
    return OK;
}

static status get(catalog_store *store, arena *scope, row_key key, const char **value, error *err) {
    row_list rows = {0};
    TRY(read_rows(store, scope, SQL_GET, (const char *[]){key.folder, key.name}, &rows, err));
    *value = rows.count ? rows.items[0].value : NULL;
    return OK;
}

static status list(catalog_store *store, arena *scope, row_key after, const char *prefix,
                   int64_t limit, row_list *rows, error *err) {
    const char *most = text_format(scope, "%" PRId64, limit);
    TRY_ALLOC(most, err);
    const char *parameters[] = {after.folder, after.name, prefix, most};
    return read_rows(store, scope, SQL_LIST, parameters, rows, err);
}

static status list_due(catalog_store *store, arena *scope, int64_t now_ms, int64_t limit,
                       row_list *rows, error *err) {
    const char *parameters[] = {text_format(scope, "%" PRId64, now_ms),
                                text_format(scope, "%" PRId64, limit)};
    TRY_ALLOC(parameters[0] && parameters[1], err);
    return read_rows(store, scope, SQL_LIST_DUE, parameters, rows, err);
}

static status identify(catalog_store *store, arena *scope, const char **identity, error *err) {
    PGresult *result = NULL;
    TRY(run(store, scope, SQL_IDENTIFY, NULL, &result, err));
    *identity = PQgetvalue(result, 0, 0);
    return OK;
}

static status apply(catalog_store *store, const row_change *changes, size_t count, error *err) {
    SCRATCH(work);
    buf out = buf_make(&work, 256 * MIB);
    json_writer to = {.out = &out};
    json_begin_array(&to, NULL);
    for (const row_change *change = changes; change < changes + count; change++) {
        json_begin_object(&to, NULL);
        json_put_int(&to, "op", change->operation);
        json_put_int(&to, "due", change->due_ms);
        json_put_optional_text(&to, "f", change->key.folder);
        json_put_optional_text(&to, "n", change->key.name);
        json_put_optional_text(&to, "expected", change->expected);
        json_put_optional_text(&to, "v", change->value);
        json_end_object(&to);
    }
    json_end_array(&to);
    const char *text = NULL;
    PGresult *result = NULL;
    TRY(buf_finish(&out, "the change", &text, err));
    TRY(run(store, &work, SQL_APPLY, &text, &result, err));
    return text_equal(PQgetvalue(result, 0, 0), "t")
               ? OK
               : FAIL(err, ERR_CONFLICT, "another request changed the catalog");
}

status postgres_store_open(arena *owner, const char *uri, catalog_store **out, error *err) {
    /* libpq's own message would repeat the URI, password included. */
    PQconninfoOption *parsed = PQconninfoParse(uri, NULL);
    if (!parsed)
        return FAIL(err, ERR_CONFIG, "the PostgreSQL URI is not valid");
    PQconninfoFree(parsed);

    postgres_store *store = NEW(owner, postgres_store);
    const char *address = text_copy(owner, uri);
    TRY_ALLOC(store && address, err);
    *store = (postgres_store){{get, list, list_due, apply, identify},
                              {.open = connect_to, .close = disconnect, .address = address}};
    void *link = NULL;
    TRY(pool_start(owner, &store->connections, err));
    TRY(pool_take(&store->connections, &link, err));
    pool_return(&store->connections, link, false);
    *out = &store->interface;
    return OK;
}

#endif
