/* Loads the table (load.c), compares the reply with the mark (monotonic.c), picks the snapshot, and
 * has storage verified (verify.c). It asks again if a concurrent commit or expired keys may explain
 * a failure.
 *
 * Enforces R5 (Fail closed): a lookup ends with the state that the catalog has just given, checked
 * and verified, or with one error that names the table. There is no fallback. */
#include "table/resolve.h"

#include "iceberg/snapshot_log.h"
#include "rest/features.h"
#include "table/monotonic.h"

#include <inttypes.h>

typedef struct {
    const resolve_options *options;
    load_request request;
    mark_file mark;
    bool renewed_keys;
    const char *missing_in; /* the metadata location whose files were last found missing */
} lookup;

const char *verification_name(verification level) {
    return level == VERIFIED_STORAGE ? "storage" : level == VERIFIED_EXISTS ? "exists" : "catalog";
}

static status check_sql_access(const resolved_table *table, error *err) {
    const char *patterns = pairs_text(catalog_settings(table->catalog), "sql.tables", "");
    bool allowed = false;
    TRY(table_id_matches(patterns, &table->ref.id, &allowed, err));
    if (!allowed)
        return FAIL(err, ERR_DENIED,
                    "SQL may not name this table; add it to sql.tables in [catalog.%s]",
                    catalog_name(table->catalog));
    return OK;
}

static status refuse_ref(const resolved_table *table, error *err) {
    SCRATCH(scope);
    buf names = buf_make(&scope, ERROR_MESSAGE_SIZE / 2);
    for (size_t i = 0; i < table->metadata->ref_count; i++)
        buf_format(&names, "%s%s", i ? ", " : "", table->metadata->refs[i].name);
    error_set(err, ERR_NOT_FOUND, "unknown ref '%s'; the table's branches and tags are: %s%s",
              table->ref_name, names.size ? names.data : "(none)", names.failure ? ", ..." : "");
    if (strspn(table->ref_name, "0123456789-") >= strlen("2026-03-01"))
        error_advise(err, "write a time with its zone, as in @2026-03-01T12:00:00Z");
    return ERR_NOT_FOUND;
}

/* From here on, a time stands for its snapshot's id. A ref that has such a name comes first. */
static status travel_in_time(const resolve_options *options, resolved_table *table, error *err) {
    int64_t at_ms = 0;
    if (!snapshot_time_parse(table->ref.ref, &at_ms) ||
        metadata_ref(table->metadata, table->ref.ref))
        return OK;
    if (options->allow_missing_ref)
        return FAIL(err, ERR_INVALID, "commits go to a branch, not to a time");
    table->ref.ref = NULL;
    if (snapshot_log_find(table->metadata, at_ms, &table->ref.snapshot_id, err) == OK)
        return OK;
    TRY(catalog_require(table->catalog, FEATURE_OLD_SNAPSHOTS, err));
    return err->code;
}

static status select_snapshot(const resolve_options *options, resolved_table *table, error *err) {
    const table_metadata *metadata = table->metadata;
    TRY(travel_in_time(options, table, err));
    int64_t id = table->ref.snapshot_id;
    table->ref_name = id != ABSENT ? "" : table->ref.ref ? table->ref.ref : MAIN_BRANCH;
    table->named_ref = id != ABSENT ? NULL : metadata_ref(metadata, table->ref_name);
    table->snapshot =
        metadata_snapshot(metadata, table->named_ref ? table->named_ref->snapshot_id : id);
    if (!table->snapshot && !text_equal(table->ref_name, MAIN_BRANCH))
        TRY(catalog_require(table->catalog, id != ABSENT ? FEATURE_OLD_SNAPSHOTS : FEATURE_REFS,
                            err));
    if (id != ABSENT && !table->snapshot)
        return FAIL(err, ERR_NOT_FOUND, "unknown snapshot %" PRId64 "; it may have expired", id);
    if (!table->snapshot && !text_equal(table->ref_name, MAIN_BRANCH) &&
        !options->allow_missing_ref)
        return refuse_ref(table, err);

    table->schema = metadata->current_schema;
    bool is_branch = id == ABSENT && !(table->named_ref && table->named_ref->is_tag);
    if (is_branch || !table->snapshot || table->snapshot->schema_id == ABSENT)
        return OK;
    if (!(table->schema = metadata_schema(metadata, table->snapshot->schema_id)))
        return FAIL(err, ERR_MALFORMED, "the schema %d of snapshot %" PRId64 " is missing",
                    table->snapshot->schema_id, table->snapshot->id);
    return OK;
}

/* Whether the failure of a storage check calls for asking the catalog again. */
static bool worth_repeating(arena *scope, lookup *state, status result, const resolved_table *table,
                            error *err) {
    if (result == ERR_DENIED && table->store.grants.count > 0 && !state->renewed_keys)
        return state->renewed_keys = state->request.unconditional = true;
    if (result != ERR_NOT_FOUND)
        return false;
    /* A later commit may have deleted the file since the reply. */
    if (!text_equal(state->missing_in, table->metadata_file.uri) &&
        (state->missing_in = text_copy(scope, table->metadata_file.uri)))
        return true;
    error_advise(err, "the catalog still names it, so restore it or roll the table back");
    err->code = ERR_MALFORMED;
    return false;
}

static status attempt(arena *scope, arena *held, lookup *state, resolved_table *table, bool *repeat,
                      error *err) {
    SCRATCH(marks);
    monotonic_guard guard;
    const loaded_table *loaded = NULL;
    TRY(monotonic_begin(&marks, &state->mark, &guard, err));
    TRY(load_table(held, &state->request, &loaded, err));
    TRY(monotonic_check(&guard, &loaded->state, err));

    table->reply = &loaded->reply;
    table->metadata = &loaded->reply.metadata;
    table->metadata_file = loaded->metadata_file;
    table->store = loaded->reply.store;
    table->store.due = state->request.due;
    TRY(select_snapshot(state->options, table, err));

    status result = monotonic_accept(&guard, &loaded->state, table, err);
    *repeat = guard.must_repeat || worth_repeating(scope, state, result, table, err);
    return result == OK || *repeat ? OK : err->code;
}

static status resolve(arena *scope, client *from, const resolve_options *options,
                      resolved_table *table, error *err) {
    TRY(client_catalog(from, table->ref.catalog, &table->catalog, err));
    if (options->for_sql)
        TRY(check_sql_access(table, err));
    table->list_cache = options->wants_files ? from->manifests : NULL;
    int64_t timeout_ms = client_timeout_ms(from, table->catalog);
    lookup state = {
        .options = options,
        .request = {.owner = from,
                    .from = table->catalog,
                    .id = &table->ref.id,
                    .all_snapshots = options->all_snapshots || table->ref.snapshot_id != ABSENT ||
                                     snapshot_time_parse(table->ref.ref, &(int64_t){0}),
                    .due = options->began_us ? (deadline){options->began_us + timeout_ms * 1000}
                                             : deadline_in(timeout_ms)}};
    TRY(mark_file_of(scope, from, table->catalog, &table->ref.id, &state.mark, err));
    for (bool repeat = true; repeat;) { /* each round sends a request, so the deadline ends it */
        SCRATCH(held);
        TRY(attempt(scope, &held, &state, table, &repeat, err));
        if (!repeat)
            arena_adopt(scope, &held);
    }
    return OK;
}

status resolve_table(arena *scope, client *from, const table_ref *ref,
                     const resolve_options *options, resolved_table *out, error *err) {
    *out = (resolved_table){.ref = *ref, .name = table_ref_text(scope, ref)};
    TRY_ALLOC(out->name, err);
    TRY_IN(resolve(scope, from, options, out, err), err, "%s", out->name);
    return OK;
}

status resolve_text(arena *scope, client *from, slice text, const resolve_options *options,
                    resolved_table *out, error *err) {
    table_ref ref;
    TRY(table_ref_parse(scope, text, &ref, err));
    return resolve_table(scope, from, &ref, options, out, err);
}
