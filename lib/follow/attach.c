/* Attach jobs. The target's comment says what it is pinned to, and is swapped with it. So
 * ClickHouse holds the only state, and a poll sees and repairs whatever another follower did.
 *
 * Dropping or replacing an engine table can delete the Iceberg table (drop_table.h). Unless the
 * server is proven not to, targets are views, and an engine table is detached, never dropped. */
#include "plan/attach.h"
#include "base/map.h"
#include "base/os.h"
#include "base/random.h"
#include "clickhouse/sql.h"
#include "follow/drop_table.h"
#include "follow/job.h"
#include "follow/pace.h"
#include "follow/table_polls.h"
#include "plan/scan.h"
#include "table/mark.h"
#include "table/verify.h"
#include "json/writer.h"

#include <inttypes.h>

enum {
    LABEL_VERSION = 1,
    ROUNDS_PER_LOOK = 4,
    LISTING_TIMEOUT_MS = 60 * 1000,
    READING_TIMEOUT_MS = 60 * 1000
};

/* What stands under one name. */
typedef struct {
    const char *comment;
    bool on_every_node; /* with the same comment */
    bool is_view;       /* wherever it exists */
} occupant;

/* Texts are kept as hashes, so that a label needs no escapes. */
typedef struct {
    int64_t table;
    int64_t uuid;
    int64_t snapshot_id; /* 0 for none */
    int64_t sequence_number;
} label;

static int64_t hash_of(const char *text) {
    return (int64_t)(fingerprint_of(text) >> 1);
}

/* The clause for statements on the job's database, or "". A database that replicates its own
 * statements refuses it. */
static status on_cluster(arena *scope, const follow_job *job, const char **clause, error *err) {
    *clause = "";
    if (!job->server.cluster)
        return OK;
    clickhouse_result replicating;
    TRY(clickhouse_select(scope, &job->server,
                          sql_format(scope,
                                     "SELECT 1 FROM system.databases WHERE name = $q AND engine IN "
                                     "('Replicated', 'Shared')",
                                     job->target.database),
                          1, &replicating, err));
    if (replicating.row_count == 0)
        TRY_ALLOC(*clause = sql_format(scope, " ON CLUSTER $q", job->server.cluster), err);
    return OK;
}

/* What stands under `name` in the job's database, or under every name if that is NULL. */
static status list_occupants(arena *scope, const follow_job *job, const char *name, map *out,
                             error *err) {
    const char *clause = NULL;
    TRY(on_cluster(scope, job, &clause, err));
    const char *cluster = *clause ? job->server.cluster : NULL;
    buf sql = buf_make(scope, SQL_MOST_BYTES);
    /* An Iceberg table forgets its comment when it is first read, but its definition does not. */
    const char *comment =
        sql_format(scope, "extract(create_table_query, $q)", "COMMENT '([{]\"icefence\"[^']*)'");
    if (cluster) /* it is empty where a node's table is not ours */
        sql_append(&sql,
                   "SELECT name, min($s AS label), uniqExact(label) = 1 AND count() = (SELECT "
                   "count() FROM clusterAllReplicas($q, system.one)), "
                   "min(engine = 'View') FROM clusterAllReplicas($q, system.tables)",
                   comment, cluster, cluster);
    else
        sql_append(&sql, "SELECT name, $s, 1, engine = 'View' FROM system.tables", comment);
    sql_append(&sql, " WHERE database = $q", job->target.database);
    if (name)
        sql_append(&sql, " AND name = $q", name);
    buf_text(&sql, cluster ? " GROUP BY name" : "");
    TRY(buf_check(&sql, "the query", err));
    clickhouse_result rows;
    TRY(clickhouse_select(scope, &job->server, sql.data, 4, &rows, err));
    for (size_t i = 0; i < rows.row_count; i++) {
        map_entry *entry = map_insert(scope, out, slice_of(clickhouse_cell(&rows, i, 0)));
        occupant *found = NEW(scope, occupant);
        TRY_ALLOC(entry && found, err);
        *found =
            (occupant){clickhouse_cell(&rows, i, 1), text_equal(clickhouse_cell(&rows, i, 2), "1"),
                       text_equal(clickhouse_cell(&rows, i, 3), "1")};
        entry->value = found;
    }
    return OK;
}

static status read_label(arena *scope, const char *comment, label *out, error *err) {
    json *root = NULL;
    int64_t version = 0;
    TRY(json_parse(scope, slice_of(comment), &root, err));
    TRY(json_get_int64(root, "icefence", JSON_REQUIRED, &version, err));
    if (version != LABEL_VERSION)
        return FAIL(err, ERR_UNSUPPORTED, "another version of icefence attached the target");
    TRY(json_get_int64(root, "table", JSON_REQUIRED, &out->table, err));
    TRY(json_get_int64(root, "uuid", JSON_REQUIRED, &out->uuid, err));
    TRY(json_get_int64(root, "snapshot", JSON_REQUIRED, &out->snapshot_id, err));
    return json_get_int64(root, "sequence", JSON_REQUIRED, &out->sequence_number, err);
}

static status write_label(arena *scope, const follow_job *job, const resolved_table *table,
                          const char *definition, const char **comment, error *err) {
    int64_t form = hash_of(pairs_text(job->settings, "as", "table"));
    buf text = buf_make(scope, KIB);
    json_writer to = {.out = &text};
    json_begin_object(&to, NULL);
    json_put_int(&to, "icefence", LABEL_VERSION);
    json_put_int(&to, "snapshot", table->snapshot ? table->snapshot->id : 0);
    json_put_int(&to, "sequence", table->metadata->last_sequence_number);
    json_put_int(&to, "table", hash_of(table->name));
    json_put_int(&to, "uuid", hash_of(table->metadata->uuid));
    json_put_int(&to, "definition", hash_of(definition) ^ form);
    json_end_object(&to);
    return buf_finish(&text, "the label", comment, err);
}

/* `present` was read before `table` was resolved, so a later state in it proves the reply old. */
static status check_replaceable(arena *scope, const occupant *present, const sql_table *target,
                                const resolved_table *table, bool *moved, error *err) {
    label old;
    status result = read_label(scope, present->comment, &old, err);
    if (result == ERR_MALFORMED)
        return FAIL(
            err, ERR_INVALID,
            "%s.%s exists and was not attached by icefence; rename it or name another target",
            target->database, target->name);
    TRY(result);
    *moved = old.uuid != hash_of(table->metadata->uuid) ||
             old.snapshot_id != (table->snapshot ? table->snapshot->id : 0);
    if (old.uuid == hash_of(table->metadata->uuid) &&
        old.sequence_number > table->metadata->last_sequence_number)
        return FAIL(err, ERR_FENCED,
                    "%s: the catalog is at sequence number %" PRId64 ", but %s.%s was at %" PRId64
                    "; if the catalog was restored on purpose, rename the target",
                    table->name, table->metadata->last_sequence_number, target->database,
                    target->name, old.sequence_number);
    return OK;
}

/* A file that is too large for every lookup to read is read once per swap. Otherwise its head is
 * unknown, which rules out an engine table, and on an older server a view too. */
static status define_in_full(client *from, const resolved_table *table, buf *out, bool *is_view,
                             error *err) {
    resolved_table checked = *table;
    checked.store.due = deadline_in(READING_TIMEOUT_MS);
    TRY(verify_large_file(&checked, err));
    buf_truncate(out, 0);
    return attach_definition(from, &checked, out, is_view, err);
}

/* Some versions take iceberg_delete_data_on_drop from the query. Older ones refuse its name. */
static status change_keeping_files(const follow_job *job, const char *sql, error *err) {
    static const pair keep = {"iceberg_delete_data_on_drop", "0"};
    SCRATCH(scope);
    clickhouse_query query = {.sql = sql};
    TRY(clickhouse_add_known_setting(&scope, &job->server, keep, &query.settings, err));
    return job_change_with(job, query, err);
}

/* Frees an engine table's name without dropping it. A detached table would keep its name taken. */
static status set_aside(const follow_job *job, const sql_table *target, error *err) {
    SCRATCH(scope);
    const char *cluster = NULL;
    TRY(on_cluster(&scope, job, &cluster, err));
    sql_table aside = {target->database,
                       text_format(&scope, "_icefence_detached_%016" PRIx64, random_u64())};
    TRY(job_change(job, sql_format(&scope, "RENAME TABLE $t TO $t$s", target, &aside, cluster),
                   err));
    TRY(job_change(job, sql_format(&scope, "DETACH TABLE $t$s PERMANENTLY", &aside, cluster), err));
    job_report(job, "detached %s.%s as %s, since dropping it might delete the Iceberg table",
               target->database, target->name, aside.name);
    return OK;
}

static status drop_target(follow_job *job, const occupant *present, const sql_table *target,
                          error *err) {
    SCRATCH(scope);
    bool may_drop = present->is_view;
    if (!may_drop)
        TRY(job_drop_keeps_files(job, &may_drop, err));
    if (!may_drop)
        return set_aside(job, target, err);
    const char *cluster = NULL;
    TRY(on_cluster(&scope, job, &cluster, err));
    return change_keeping_files(job,
                                sql_format(&scope, "DROP $s IF EXISTS $t$s",
                                           present->is_view ? "VIEW" : "TABLE", target, cluster),
                                err);
}

/* Sets `*touched` unless the target was as it should be. */
static status pin(follow_job *job, const map *occupants, const sql_table *target,
                  const resolved_table *table, bool *touched, error *err) {
    SCRATCH(scope);
    const map_entry *entry = map_find(occupants, slice_of(target->name));
    const occupant *present = entry ? entry->value : NULL;
    buf definition = select_buffer(&scope, table);
    bool wants_view = text_equal(pairs_get(job->settings, "as"), "view");
    bool is_view = wants_view;
    const char *comment = NULL;
    TRY_IN(attach_definition(job->client, table, &definition, &is_view, err), err, "%s",
           table->name);
    TRY(write_label(&scope, job, table, definition.data, &comment, err));
    if (present && present->on_every_node && text_equal(present->comment, comment))
        return OK;
    *touched = true;
    const char *cluster = NULL;
    TRY(on_cluster(&scope, job, &cluster, err));
    bool moved = true;
    if (present)
        TRY(check_replaceable(&scope, present, target, table, &moved, err));
    if (!present || !present->on_every_node)
        TRY(job_ensure_database(job, target->database, cluster, err));
    bool replaces_table = present && !present->is_view;
    bool may_drop = false;
    if (replaces_table || !wants_view)
        TRY(job_drop_keeps_files(job, &may_drop, err));
    is_view = wants_view || !may_drop;
    TRY_IN(define_in_full(job->client, table, &definition, &is_view, err), err, "%s", table->name);
    TRY_IN(job_check_select(job, definition.data, err), err, "%s", table->name);
    if (moved && job->type->before_move)
        TRY(job->type->before_move(job, err));
    if (replaces_table && !may_drop)
        TRY(set_aside(job, target, err));
    TRY(change_keeping_files(job,
                             sql_format(&scope, "CREATE $s$s $t$s $s COMMENT $q",
                                        present ? "OR REPLACE " : "", is_view ? "VIEW" : "TABLE",
                                        target, cluster, definition.data, comment),
                             err));
    job->metrics.changes++;
    job_report(job, "%s.%s reads snapshot %" PRId64 " of %s", target->database, target->name,
               table->snapshot ? table->snapshot->id : 0, table->name);
    return OK;
}

status attach_target(arena *scope, follow_job *job, resolved_table *table, error *err) {
    map occupants = {0};
    TRY(list_occupants(scope, job, job->target.name, &occupants, err));
    TRY(resolve_table(scope, job->client, &job->source, &(resolve_options){0}, table, err));
    return pin(job, &occupants, &job->target, table, &(bool){0}, err);
}

/* Pins one table of the namespace, or drops its target once the catalog itself denies having it. */
static status poll_member(follow_job *job, const char *name, const void *listed, bool *touched,
                          error *err) {
    SCRATCH(scope);
    map own = {0};
    const map *occupants = listed ? listed : &own;
    if (!listed)
        TRY(list_occupants(&scope, job, name, &own, err));
    table_ref ref = {job->source.catalog, {job->source.id.levels, name}, NULL, ABSENT};
    sql_table target = {job->target.database, name};
    resolved_table table;
    status result = resolve_table(&scope, job->client, &ref, &(resolve_options){0}, &table, err);
    if (result == OK)
        return pin(job, occupants, &target, &table, touched, err);
    if (result != ERR_NOT_FOUND)
        return result;
    const map_entry *entry = map_find(occupants, slice_of(name));
    label old;
    if (!entry || read_label(&scope, ((occupant *)entry->value)->comment, &old, err) != OK ||
        old.table != hash_of(table.name))
        return OK;
    *touched = true;
    TRY(drop_target(job, entry->value, &target, err));
    job->metrics.changes++;
    job_report(job, "%s is gone, and so is %s.%s", table.name, target.database, name);
    return OK;
}

/* The namespace's tables, and those that were attached from it earlier. */
static status list_members(arena *scope, const follow_job *job, const map *occupants, map *names,
                           error *err) {
    catalog *from = NULL;
    table_id_list tables = {0};
    TRY(client_catalog(job->client, job->source.catalog, &from, err));
    TRY(catalog_list_tables(scope, from, &job->source.id, deadline_in(LISTING_TIMEOUT_MS), &tables,
                            err));
    for (size_t i = 0; i < tables.count; i++)
        TRY_ALLOC(map_insert(scope, names, slice_of(tables.items[i].name)), err);
    for (size_t i = 0; i < occupants->entries.count; i++) {
        const map_entry *entry = &occupants->entries.items[i];
        table_ref ref = {
            job->source.catalog, {job->source.id.levels, entry->key.data}, NULL, ABSENT};
        const char *name = table_ref_text(scope, &ref);
        TRY_ALLOC(name, err);
        label old;
        if (read_label(scope, ((occupant *)entry->value)->comment, &old, err) == OK &&
            old.table == hash_of(name))
            TRY_ALLOC(map_insert(scope, names, entry->key), err);
    }
    return OK;
}

/* A look at the target costs ClickHouse far more than a poll costs the catalog. So while its table
 * stays as it is, a job looks once in a few of the catalog's rounds: at every poll, if jobs are
 * few. */
static status poll_alone(follow_job *job, error *err) {
    SCRATCH(scope);
    resolved_table table;
    if (deadline_left_ms(job->settled_until) > 0) {
        TRY(resolve_table(&scope, job->client, &job->source, &(resolve_options){0}, &table, err));
        if (fingerprint_of(table.reply->metadata_location) == job->settled_state)
            return OK;
    }
    job->settled_until = (deadline){0};
    TRY(attach_target(&scope, job, &table, err));
    job->settled_state = fingerprint_of(table.reply->metadata_location);
    job->settled_until = deadline_in(ROUNDS_PER_LOOK * pace_round_us(job) / 1000);
    return OK;
}

static status attach_poll(follow_job *job, error *err) {
    if (job->target.name)
        return poll_alone(job, err);
    SCRATCH(scope);
    map *occupants = NEW(&scope, map);
    TRY_ALLOC(occupants, err);
    table_listing members = {
        .began_us = os->monotonic_us(), .listed = occupants, .poll = poll_member};
    TRY(list_occupants(&scope, job, NULL, occupants, err));
    TRY(list_members(&scope, job, occupants, &members.names, err));
    return table_polls_pass(job, &scope, &members, err);
}

static status configure_attach(arena *owner, follow_job *job, error *err) {
    const char *space = pairs_get(job->settings, "namespace");
    if (space ? pairs_get(job->settings, "target") || pairs_get(job->settings, "table")
              : pairs_get(job->settings, "database") != NULL)
        return FAIL(err, ERR_CONFIG,
                    "give either 'table' and 'target', or 'namespace' and 'database'");
    if (!space) {
        TRY(job_read_table(owner, job, err));
        return job_read_target(owner, job, err);
    }
    TRY(job_require(job, "database", &job->target.database, err));
    return namespace_ref_parse(owner, slice_of(space), &job->source, err);
}

const job_type attach_job_type = {
    .name = "attach",
    .keys = (const char *const[]){"namespace", "database", "as", NULL},
    .attaches = true,
    .configure = configure_attach,
    .poll = attach_poll,
};
