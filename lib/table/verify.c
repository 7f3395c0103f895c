/* Enforces R3 (Verified): the reply agrees with itself, the stored metadata file agrees with the
 * reply, and the snapshot's manifest list exists. */
#include "table/verify.h"

#include "base/parallel.h"
#include "table/manifest_io.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    DEFAULT_LARGEST_READ_MIB = 1
};

static status verify_snapshot(const table_metadata *table, const snapshot *child, error *err) {
    if (child->sequence_number < 0 || child->sequence_number > table->last_sequence_number)
        return FAIL(err, ERR_MALFORMED,
                    "snapshot %" PRId64 " has sequence number %" PRId64
                    ", outside last-sequence-number %" PRId64,
                    child->id, child->sequence_number, table->last_sequence_number);
    const snapshot *parent = metadata_snapshot(table, child->parent_id);
    if (parent && child->sequence_number != 0 && child->sequence_number <= parent->sequence_number)
        return FAIL(err, ERR_MALFORMED,
                    "snapshot %" PRId64 " has sequence number %" PRId64
                    ", not above its parent's %" PRId64,
                    child->id, child->sequence_number, parent->sequence_number);
    return OK;
}

status verify_consistency(const table_metadata *table, error *err) {
    const snapshot_ref *main_ref = metadata_ref(table, MAIN_BRANCH);
    if (main_ref && main_ref->snapshot_id != table->current_snapshot_id)
        return FAIL(err, ERR_MALFORMED,
                    "main is at %" PRId64 " but current-snapshot-id is %" PRId64,
                    main_ref->snapshot_id, table->current_snapshot_id);
    for (size_t i = 0; i < table->ref_count; i++)
        if (!metadata_snapshot(table, table->refs[i].snapshot_id))
            return FAIL(err, ERR_MALFORMED, "ref '%s' names snapshot %" PRId64 ", which is missing",
                        table->refs[i].name, table->refs[i].snapshot_id);
    for (size_t i = 0; i < table->snapshot_count; i++)
        TRY(verify_snapshot(table, &table->snapshots[i], err));
    return OK;
}

static fingerprint mix(fingerprint so_far, const char *text) {
    return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) : 0, so_far);
}

fingerprint verification_subject(const resolved_table *table) {
    const snapshot *chosen = table->snapshot;
    int64_t numbers[] = {chosen ? chosen->id : ABSENT, table->metadata->last_sequence_number};
    fingerprint subject = XXH3_64bits(numbers, sizeof numbers);
    subject = mix(mix(subject, table->metadata->uuid), table->metadata_file.uri);
    return mix(subject, chosen ? chosen->manifest_list : NULL);
}

static status compare_stored(const resolved_table *table, const table_metadata *stored,
                             storage_verdict *verdict, error *err) {
    if (!text_equal(stored->uuid, table->metadata->uuid))
        return FAIL(err, ERR_MALFORMED,
                    "it belongs to another table: its uuid is %s, the catalog's is %s",
                    stored->uuid, table->metadata->uuid);
    const snapshot *chosen = table->snapshot;
    const snapshot *twin = chosen ? metadata_snapshot(stored, chosen->id) : NULL;
    if (chosen && !twin)
        return FAIL(err, ERR_MALFORMED, "it does not hold snapshot %" PRId64, chosen->id);
    if (chosen && !text_equal(twin->manifest_list, chosen->manifest_list))
        return FAIL(err, ERR_MALFORMED,
                    "it gives snapshot %" PRId64 " another manifest list than the catalog does",
                    chosen->id);
    verdict->contents_checked = true;
    verdict->head_differs = stored->current_snapshot_id != (chosen ? chosen->id : ABSENT);
    return OK;
}

static status verify_metadata_file(const resolved_table *table, size_t largest, bool likely_larger,
                                   storage_verdict *verdict, error *err) {
    SCRATCH(scope);
    slice contents;
    stored_file info = {0};
    if (likely_larger)
        TRY(storage_stat(&table->store, &table->metadata_file, &info, err));
    verdict->head_differs = true; /* it may, until the file is read */
    if (info.size > (int64_t)largest)
        return OK;
    status result =
        storage_read(&scope, &table->store, &table->metadata_file, largest, &contents, err);
    if (result == ERR_LIMIT)
        return storage_stat(&table->store, &table->metadata_file, &info, err);
    TRY(result);
    table_metadata stored;
    result =
        metadata_parse_file(&scope, contents, catalog_reply_limit(table->catalog), &stored, err);
    if (result == OK)
        result = compare_stored(table, &stored, verdict, err);
    if (result == ERR_MALFORMED)
        error_advise(err, "restore that file, or register the right one with the catalog");
    TRY_IN(result, err, "the metadata file %s", table->metadata_file.uri);
    return OK;
}

static status verify_exists(const storage *store, const char *text, error *err) {
    SCRATCH(scope);
    location file;
    stored_file info;
    TRY(storage_locate(&scope, store, text ? text : "", &file, err));
    return storage_stat(store, &file, &info, err);
}

static status verify_list(const resolved_table *table, error *err) {
    const snapshot *chosen = table->snapshot;
    if (chosen && chosen->manifest_list)
        TRY_IN(verify_exists(&table->store, chosen->manifest_list, err), err,
               "the manifest list of snapshot %" PRId64, chosen->id);
    else if (chosen)
        JSON_EACH (path, json_get(chosen->source, "manifests"))
            TRY_IN(verify_exists(&table->store, json_text(path), err), err,
                   "a manifest of snapshot %" PRId64, chosen->id);
    return OK;
}

typedef enum {
    CHECK_METADATA_FILE,
    CHECK_LIST,
    FETCH_LIST,
    CHECK_COUNT
} check_kind;

typedef struct {
    const resolved_table *table;
    bool likely_larger;
    storage_verdict *verdict;
} storage_checks;

static status run_check(void *context, size_t kind, arena *scope, error *err) {
    const storage_checks *checks = context;
    const resolved_table *table = checks->table;
    int64_t largest = pairs_int(catalog_settings(table->catalog), "verify.max-metadata-size",
                                (int64_t)(DEFAULT_LARGEST_READ_MIB * MIB));
    if (kind == CHECK_METADATA_FILE)
        return verify_metadata_file(table, (size_t)largest, checks->likely_larger, checks->verdict,
                                    err);
    if (kind == CHECK_LIST)
        return verify_list(table, err);
    manifest_list list;
    manifest_source source = {&table->store, table->list_cache, table->metadata->uuid, NULL};
    (void)manifest_list_load(scope, &source, table->snapshot, &list, err); /* its reader reports */
    return OK;
}

status verify_storage(const resolved_table *table, const mark *seen, storage_verdict *verdict,
                      error *err) {
    SCRATCH(scope);
    *verdict = (storage_verdict){.subject = verification_subject(table)};
    /* A metadata file over the limit is not read, and breaking off its download would cost the
     * connection. So if the last one was too large, the size is asked for first. */
    size_t count = seen->verdicts.count;
    storage_checks checks = {table, count > 0 && !seen->verdicts.items[count - 1].contents_checked,
                             verdict};
    /* Side by side, the first query after a commit waits for the store once, not three times. */
    if (table->list_cache && table->snapshot && table->snapshot->manifest_list)
        return parallel_for(&scope, CHECK_COUNT, CHECK_COUNT, run_check, &checks, err);
    size_t threads = table->metadata_file.store == STORE_FILE ? 1 : FETCH_LIST;
    return parallel_for(&scope, FETCH_LIST, threads, run_check, &checks, err);
}

status verify_large_file(resolved_table *table, error *err) {
    if (table->verified != VERIFIED_EXISTS)
        return OK;
    storage_verdict verdict = {0};
    TRY(verify_metadata_file(table, catalog_reply_limit(table->catalog), false, &verdict, err));
    table->verified = verdict.contents_checked ? VERIFIED_STORAGE : VERIFIED_EXISTS;
    table->stored_head_differs = verdict.head_differs;
    return OK;
}
