/* Reads a metadata file, whoever wrote it, into the one shape that edits rely on. */
#include "base/gzip.h"
#include "server/edit/document.h"

#include <inttypes.h>

static bool fill(json *root, const char *key, json *value) {
    return json_get(root, key) || json_set(root, key, value);
}

/* Gives a table that lacks the list `plural` one that holds `only`, with `id_key` set to `id`. */
static bool fill_list(arena *scope, json *root, const char *plural, json *only, const char *id_key,
                      int32_t id) {
    const json *present = json_get(root, plural);
    if (json_is(present, JSON_ARRAY) && json_count(present) > 0)
        return true;
    json *list = json_new(scope, JSON_ARRAY);
    return json_set(only, id_key, json_new_int(scope, id)) && json_push(list, only) &&
           json_set(root, plural, list);
}

static json *with_fields(arena *scope, json *fields) {
    json *object = json_new(scope, JSON_OBJECT);
    return json_set(object, "fields", fields) ? object : NULL;
}

static int32_t last_partition_id(const table_metadata *table) {
    int32_t last = FIRST_PARTITION_FIELD_ID - 1;
    for (const partition_spec *spec = table->specs; spec < table->specs + table->spec_count; spec++)
        for (size_t i = 0; i < spec->field_count; i++)
            last = spec->fields[i].field_id > last ? spec->fields[i].field_id : last;
    return last;
}

static bool fill_layout(arena *scope, const table_metadata *table, json *root) {
    const schema *columns = table->current_schema;
    const partition_spec *spec = table->default_spec;
    return fill_list(scope, root, "schemas", json_clone(scope, columns->source), "schema-id",
                     columns->id) &&
           fill_list(scope, root, "partition-specs",
                     with_fields(scope, partition_fields_to_json(scope, spec)), "spec-id",
                     spec->id) &&
           fill_list(scope, root, "sort-orders", with_fields(scope, json_new(scope, JSON_ARRAY)),
                     "order-id", 0) &&
           fill(root, "current-schema-id", json_new_int(scope, columns->id)) &&
           fill(root, "default-spec-id", json_new_int(scope, spec->id)) &&
           fill(root, "default-sort-order-id", json_new_int(scope, 0)) &&
           fill(root, "last-partition-id", json_new_int(scope, last_partition_id(table)));
}

static status settle_refs(arena *scope, const table_metadata *table, json *root, error *err) {
    for (const snapshot_ref *ref = table->refs; ref < table->refs + table->ref_count; ref++)
        if (!metadata_snapshot(table, ref->snapshot_id))
            return FAIL(err, ERR_MALFORMED, "ref '%s' names snapshot %" PRId64 ", which is missing",
                        ref->name, ref->snapshot_id);
    const snapshot_ref *main = metadata_ref(table, MAIN_BRANCH);
    if ((main ? main->snapshot_id : ABSENT) != table->current_snapshot_id)
        return FAIL(err, ERR_MALFORMED, "'current-snapshot-id' and the ref main disagree");

    TRY_ALLOC(fill(root, "refs", json_new(scope, JSON_OBJECT)), err);
    json *refs = json_get(root, "refs"), *implied = json_new(scope, JSON_OBJECT);
    if (!main)
        json_remove(refs, MAIN_BRANCH);
    else
        TRY_ALLOC(json_set(implied, "snapshot-id", json_new_int(scope, main->snapshot_id)) &&
                      json_set(implied, "type", json_new_text(scope, "branch")) &&
                      fill(refs, MAIN_BRANCH, implied),
                  err);
    return OK;
}

/* A new snapshot is checked against last-sequence-number and next-row-id, so those must cover the
 * snapshots already there. */
static status check_counters(const table_metadata *table, error *err) {
    if (table->format_version >= 3 && table->next_row_id < 0)
        return FAIL(err, ERR_MALFORMED, "'next-row-id' is missing");
    for (size_t i = 0; i < table->snapshot_count; i++)
        if (table->snapshots[i].sequence_number > table->last_sequence_number)
            return FAIL(err, ERR_MALFORMED, "snapshot %" PRId64 " is past 'last-sequence-number'",
                        table->snapshots[i].id);
    return OK;
}

static status take_list(arena *scope, json *root, const char *key, document_list *list,
                        error *err) {
    json *entries = NULL;
    TRY(json_get_array(root, key, JSON_OPTIONAL, &entries, err));
    JSON_EACH (entry, entries) {
        if (entry->type != JSON_OBJECT)
            return FAIL(err, ERR_MALFORMED, "'%s' holds something other than objects", key);
        TRY(document_append(scope, list, entry, err));
    }
    json_remove(root, key);
    return OK;
}

static status parse_table(arena *scope, json *root, document *out, error *err) {
    static const char *const arrays[] = {"statistics", "partition-statistics", "encryption-keys"};
    table_metadata table;
    json *unused = NULL;
    TRY(metadata_parse(scope, root, &table, err));
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        TRY(json_get_array(root, arrays[i], JSON_OPTIONAL, &unused, err));
    TRY(check_counters(&table, err));
    TRY(settle_refs(scope, &table, root, err));
    TRY_ALLOC(fill_layout(scope, &table, root), err);
    TRY(take_list(scope, root, "snapshots", &out->snapshots, err));
    TRY(take_list(scope, root, "snapshot-log", &out->snapshot_log, err));
    return take_list(scope, root, "metadata-log", &out->metadata_log, err);
}

static status check_view(const json *root, error *err) {
    const char *text = NULL;
    json *versions = NULL, *list = NULL;
    TRY(json_get_text(root, "view-uuid", JSON_REQUIRED, &text, err));
    TRY(json_get_text(root, "location", JSON_REQUIRED, &text, err));
    TRY(json_get_array(root, "schemas", JSON_REQUIRED, &list, err));
    TRY(json_get_array(root, "version-log", JSON_REQUIRED, &list, err));
    TRY(json_get_array(root, "versions", JSON_REQUIRED, &versions, err));
    if (member_int(root, "format-version", 0) != 1)
        return FAIL(err, ERR_UNSUPPORTED, "only view format version 1 is supported");
    if (!element_with_id(versions, "version-id", member_int(root, "current-version-id", ABSENT)))
        return FAIL(err, ERR_MALFORMED, "the current version is not in 'versions'");
    return OK;
}

/* Known members are left out, since a commit may add one, and its result must still be readable.
 * A repeat counts as unknown. */
static size_t count_unknown_members(const json *root) {
    static const char *const known[] = {"format-version",
                                        "table-uuid",
                                        "view-uuid",
                                        "location",
                                        "last-sequence-number",
                                        "last-updated-ms",
                                        "last-column-id",
                                        "schema",
                                        "schemas",
                                        "current-schema-id",
                                        "partition-spec",
                                        "partition-specs",
                                        "default-spec-id",
                                        "last-partition-id",
                                        "properties",
                                        "current-snapshot-id",
                                        "snapshots",
                                        "snapshot-log",
                                        "metadata-log",
                                        "sort-orders",
                                        "default-sort-order-id",
                                        "refs",
                                        "statistics",
                                        "partition-statistics",
                                        "next-row-id",
                                        "encryption-keys",
                                        "current-version-id",
                                        "versions",
                                        "version-log"};
    size_t count = json_is(root, JSON_OBJECT) ? json_count(root) : 0;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        count -= json_member(root, known[i]) != NULL;
    return count;
}

status document_parse(arena *scope, slice contents, bool is_view, document *out, error *err) {
    *out = (document){.is_view = is_view};
    json *properties = NULL;
    TRY(gzip_unwrap(scope, contents, DOCUMENT_MOST_BYTES, &contents, err));
    TRY(json_parse_padded(scope, contents, NULL, &out->root, err));
    if (count_unknown_members(out->root) > DOCUMENT_MOST_UNKNOWN_MEMBERS)
        return FAIL(err, ERR_LIMIT, "the metadata has over %d unknown members",
                    DOCUMENT_MOST_UNKNOWN_MEMBERS);
    TRY(json_get_object(out->root, "properties", JSON_OPTIONAL, &properties, err));
    TRY(is_view ? check_view(out->root, err) : parse_table(scope, out->root, out, err));
    TRY_ALLOC(fill(out->root, "properties", json_new(scope, JSON_OBJECT)), err);
    return OK;
}
