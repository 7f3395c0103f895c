/* Enforces W1 (Fenced): every request asserts the table, the branch's head, and the schema and spec
 * that its files were checked against. */
#include "write/append.h"

#include "base/os.h"
#include "base/random.h"
#include "write/inspect.h"
#include "write/merge.h"
#include "write/request.h"

#include <inttypes.h>

static status count_partitions(const manifest_entry *entries, size_t count, int64_t *partitions,
                               error *err) {
    SCRATCH(scope);
    map seen = {0};
    for (size_t i = 0; i < count; i++) {
        buf key = buf_make(&scope, 16 * MIB);
        for (size_t k = 0; k < entries[i].file.partition_count; k++) {
            slice value = entries[i].file.partition[k].value;
            size_t size = value.data ? value.size : SIZE_MAX;
            buf_append(&key, &size, sizeof size);
            if (value.data)
                buf_slice(&key, value);
        }
        TRY(buf_check(&key, "a partition", err));
        TRY_ALLOC(map_insert(&scope, &seen, buf_contents(&key)), err);
    }
    *partitions = (int64_t)seen.entries.count;
    return OK;
}

status append_addition(arena *scope, const commit_base *base, const manifest_entry *entries,
                       size_t count, addition *out, error *err) {
    *out = (addition){.file_count = (int64_t)count};
    if (count == 0)
        return OK;
    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(out->row_count, entries[i].file.record_count, &out->row_count) ||
            __builtin_add_overflow(out->byte_count, entries[i].file.size, &out->byte_count))
            return FAIL(err, ERR_LIMIT, "the files claim more rows than a table can hold");
    TRY(count_partitions(entries, count, &out->partition_count, err));
    return base_new_manifest(scope, base, base->metadata->current_schema,
                             base->metadata->default_spec, entries, count, &out->file, &out->row,
                             err);
}

static bool add_number(arena *scope, pairs *summary, const char *key, int64_t number) {
    return pairs_add(scope, summary, key, text_format(scope, "%" PRId64, number));
}

static status summarise(arena *scope, const append *change, pairs *summary, error *err) {
    const addition *added = change->added;
    const struct {
        const char *total;
        const char *added;
        int64_t growth;
    } counts[] = {
        {"total-data-files", "added-data-files", added->file_count},
        {"total-records", "added-records", added->row_count},
        {"total-files-size", "added-files-size", added->byte_count},
        {"total-delete-files", NULL, 0},
        {"total-position-deletes", NULL, 0},
        {"total-equality-deletes", NULL, 0},
    };
    const snapshot *parent = change->base->parent;
    pairs before = {0};
    if (parent)
        TRY(snapshot_summary(scope, parent, &before, err));
    TRY_ALLOC(pairs_add(scope, summary, "operation", "append") &&
                  add_number(scope, summary, "changed-partition-count", added->partition_count),
              err);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i].added)
            TRY_ALLOC(add_number(scope, summary, counts[i].added, counts[i].growth), err);
        int64_t total = parent ? pairs_int(&before, counts[i].total, ABSENT) : 0;
        if (total >= 0 && !__builtin_add_overflow(total, counts[i].growth, &total))
            TRY_ALLOC(add_number(scope, summary, counts[i].total, total), err);
    }
    return OK;
}

static status write_list(arena *scope, const append *change, snapshot *made, new_files *files,
                         error *err) {
    const commit_base *base = change->base;
    manifest_rows rows = {0};
    if (change->added->file_count > 0) {
        new_file *file = VECTOR_PUSH(scope, files);
        manifest_file *row = VECTOR_PUSH(scope, &rows);
        TRY_ALLOC(file && row, err);
        *file = change->added->file;
        *row = change->added->row;
    }
    TRY(merge_carry_over(scope, base, &rows, files, err));

    const char *name = text_format(scope, "snap-%" PRId64 "-1-%s.avro", made->id, uuid_v4().text);
    new_file *list = VECTOR_PUSH(scope, files);
    TRY_ALLOC(name && list, err);
    TRY(location_join(scope, &base->folders.metadata, name, &list->where, err));
    manifest_list_header header = {base->metadata->format_version, made->id, made->parent_id,
                                   made->sequence_number, made->first_row_id};
    TRY(manifest_list_write(scope, &header, &(manifest_list){rows.items, rows.count},
                            &list->contents, &made->added_rows, err));
    TRY_ALLOC(made->manifest_list = base_spell(scope, base, &list->where), err);
    base_remember_list(base, made->manifest_list, list->contents);
    return OK;
}

static bool set_if_present(arena *scope, json *object, const char *key, int64_t number) {
    return number == ABSENT || json_set(object, key, json_new_int(scope, number));
}

static json *snapshot_json(arena *scope, const snapshot *made, const pairs *summary) {
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "snapshot-id", json_new_int(scope, made->id)) &&
                 set_if_present(scope, out, "parent-snapshot-id", made->parent_id) &&
                 json_set(out, "sequence-number", json_new_int(scope, made->sequence_number)) &&
                 json_set(out, "timestamp-ms", json_new_int(scope, made->timestamp_ms)) &&
                 json_set(out, "manifest-list", json_new_text(scope, made->manifest_list)) &&
                 json_set(out, "summary", json_from_pairs(scope, summary)) &&
                 json_set(out, "schema-id", json_new_int(scope, made->schema_id)) &&
                 set_if_present(scope, out, "first-row-id", made->first_row_id) &&
                 set_if_present(scope, out, "added-rows", made->added_rows);
    return built ? out : NULL;
}

static void require_ref(commit_request *request, const char *name, const snapshot *head) {
    request_require(request, "assert-ref-snapshot-id");
    request_set_text(request, "ref", name);
    request_set(request, "snapshot-id",
                head ? json_new_int(request->scope, head->id)
                     : json_new(request->scope, JSON_NULL));
}

static void require_base(commit_request *request, const commit_base *base) {
    request_require(request, "assert-table-uuid");
    request_set_text(request, "uuid", base->metadata->uuid);
    require_ref(request, base->table->ref_name, base->table->snapshot);
    /* A new branch starts at main's head, whose files are safe only while main holds it. */
    if (base->parent && !base->table->snapshot)
        require_ref(request, MAIN_BRANCH, base->parent);
    request_require(request, "assert-current-schema-id");
    request_set_int(request, "current-schema-id", base->metadata->current_schema->id);
    request_require(request, "assert-default-spec-id");
    request_set_int(request, "default-spec-id", base->metadata->default_spec->id);
}

static void move_branch(commit_request *request, const commit_base *base, int64_t snapshot_id) {
    request_update(request, "set-snapshot-ref");
    request_set_text(request, "ref-name", base->table->ref_name);
    request_set_text(request, "type", "branch");
    request_set_int(request, "snapshot-id", snapshot_id);
    const snapshot_ref *branch = base->table->named_ref;
    if (!branch)
        return;
    /* The update replaces the whole ref. */
    if (branch->max_ref_age_ms != ABSENT)
        request_set_int(request, "max-ref-age-ms", branch->max_ref_age_ms);
    if (branch->max_snapshot_age_ms != ABSENT)
        request_set_int(request, "max-snapshot-age-ms", branch->max_snapshot_age_ms);
    if (branch->min_snapshots_to_keep != ABSENT)
        request_set_int(request, "min-snapshots-to-keep", branch->min_snapshots_to_keep);
}

static snapshot next_snapshot(const commit_base *base) {
    const table_metadata *table = base->metadata;
    snapshot made = {.parent_id = base->parent ? base->parent->id : ABSENT,
                     .sequence_number = table->last_sequence_number + 1,
                     .timestamp_ms = os->wall_ms(),
                     .first_row_id = table->format_version >= 3 ? table->next_row_id : ABSENT,
                     .schema_id = table->current_schema->id};
    if (table->format_version >= 3 && made.first_row_id == ABSENT)
        made.first_row_id = 0;
    /* A clock that lags must not put the snapshot log out of order. */
    if (base->parent && base->parent->timestamp_ms > made.timestamp_ms)
        made.timestamp_ms = base->parent->timestamp_ms;
    while (made.id == 0 || metadata_snapshot(table, made.id))
        made.id = (int64_t)(random_u64() >> 1);
    return made;
}

static status describe_attempt(arena *scope, const commit_base *base, const snapshot *made,
                               const pairs *marks, commit_attempt *attempt, error *err) {
    const resolved_table *table = base->table;
    table_ref name = {catalog_name(table->catalog), table->ref.id, NULL, ABSENT};
    *attempt = (commit_attempt){.table = table_ref_text(scope, &name),
                                .table_uuid = base->metadata->uuid,
                                .branch = table->ref_name,
                                .snapshot_id = made->id,
                                .parent_id = made->parent_id,
                                .asserted_id = table->named_ref ? made->parent_id : ABSENT,
                                .sequence_number = made->sequence_number,
                                .idempotency_key = text_copy(scope, uuid_v7().text),
                                .began_ms = os->wall_ms()};
    TRY_ALLOC(attempt->table && attempt->idempotency_key, err);
    if (marks->count > 0) {
        attempt->witness_key = marks->items[0].key;
        attempt->witness_before = pairs_text(&base->metadata->properties, marks->items[0].key, "");
        attempt->witness_after = marks->items[0].value;
    }
    return OK;
}

status append_build(arena *scope, const append *change, new_files *files, commit_attempt *attempt,
                    error *err) {
    const commit_base *base = change->base;
    snapshot made = next_snapshot(base);
    pairs summary = {0};
    pairs properties = {0};
    TRY(write_list(scope, change, &made, files, err));
    TRY(summarise(scope, change, &summary, err));
    TRY(ledger_write(change->ledger, made.id, &summary, &properties, err));
    TRY(describe_attempt(scope, base, &made, &properties, attempt, err));
    if (change->name_mapping)
        TRY_ALLOC(pairs_add(scope, &properties, NAME_MAPPING_PROPERTY, change->name_mapping), err);
    TRY_ALLOC(pairs_merge(scope, &properties, &change->properties), err);

    commit_request request = request_make(scope);
    require_base(&request, base);
    request_update(&request, "add-snapshot");
    request_set(&request, "snapshot", snapshot_json(scope, &made, &summary));
    move_branch(&request, base, made.id);
    if (properties.count > 0) {
        request_update(&request, "set-properties");
        request_set(&request, "updates", json_from_pairs(scope, &properties));
    }
    return request_finish(&request, &base->table->ref.id, &attempt->request, err);
}
