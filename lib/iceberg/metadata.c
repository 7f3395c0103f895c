/* Reads the metadata's JSON into structs that point into the JSON tree. What v1 spells differently
 * is brought into the later form. A busy table has thousands of snapshots, so they are indexed by
 * id, and a summary is parsed only when it is asked for. */
#include "iceberg/metadata.h"

#include "base/gzip.h"

#include <inttypes.h>

enum {
    NEWEST_FORMAT_VERSION = 3
};

status snapshot_parse(const json *node, snapshot *out, error *err) {
    *out = (snapshot){.parent_id = ABSENT,
                      .first_row_id = ABSENT,
                      .added_rows = ABSENT,
                      .schema_id = ABSENT,
                      .source = node};
    TRY(json_get_int64(node, "snapshot-id", JSON_REQUIRED, &out->id, err));
    TRY(json_get_int64(node, "parent-snapshot-id", JSON_OPTIONAL, &out->parent_id, err));
    TRY(json_get_int64(node, "sequence-number", JSON_OPTIONAL, &out->sequence_number, err));
    TRY(json_get_int64(node, "timestamp-ms", JSON_REQUIRED, &out->timestamp_ms, err));
    TRY(json_get_int64(node, "first-row-id", JSON_OPTIONAL, &out->first_row_id, err));
    TRY(json_get_int64(node, "added-rows", JSON_OPTIONAL, &out->added_rows, err));
    TRY(json_get_int32(node, "schema-id", JSON_OPTIONAL, &out->schema_id, err));
    TRY(json_get_text(node, "manifest-list", JSON_OPTIONAL, &out->manifest_list, err));
    if (!out->manifest_list && !json_is(json_get(node, "manifests"), JSON_ARRAY))
        return FAIL(err, ERR_MALFORMED, "'manifest-list' is missing");
    return OK;
}

/* The slot that holds the snapshot's position plus one, or the empty slot where it belongs. */
static uint32_t *snapshot_slot(const table_metadata *table, int64_t id) {
    uint64_t mixed = ((uint64_t)id ^ (uintptr_t)table->snapshot_slots) * 0x9e3779b97f4a7c15U;
    for (size_t at = (size_t)(mixed >> 32);; at++) {
        uint32_t *slot = &table->snapshot_slots[at & (table->snapshot_slot_count - 1)];
        if (*slot == 0 || table->snapshots[*slot - 1].id == id)
            return slot;
    }
}

static status parse_snapshots(arena *scope, const json *node, table_metadata *out, error *err) {
    json *list = NULL;
    TRY(json_get_array(node, "snapshots", JSON_OPTIONAL, &list, err));
    for (out->snapshot_slot_count = 2; out->snapshot_slot_count < 2 * json_count(list);)
        out->snapshot_slot_count *= 2;
    TRY_ALLOC(out->snapshot_slots = NEW_ARRAY(scope, uint32_t, out->snapshot_slot_count), err);
    TRY_ALLOC(out->snapshots = arena_alloc(scope, sizeof(snapshot) * json_count(list)), err);
    JSON_EACH (item, list) {
        snapshot *next = &out->snapshots[out->snapshot_count];
        TRY_IN(snapshot_parse(item, next, err), err, "entry %zu of 'snapshots'",
               out->snapshot_count + 1);
        uint32_t *slot = snapshot_slot(out, next->id);
        if (*slot)
            return FAIL(err, ERR_MALFORMED, "snapshot %" PRId64 " is listed twice", next->id);
        *slot = (uint32_t)++out->snapshot_count;
    }
    return OK;
}

static snapshot_ref plain_branch(const char *name, int64_t snapshot_id) {
    return (snapshot_ref){name, snapshot_id, false, ABSENT, ABSENT, ABSENT};
}

static status parse_ref(const json *node, snapshot_ref *ref, error *err) {
    const char *type = NULL;
    *ref = plain_branch(node->key, ABSENT);
    TRY(json_get_int64(node, "snapshot-id", JSON_REQUIRED, &ref->snapshot_id, err));
    TRY(json_get_text(node, "type", JSON_REQUIRED, &type, err));
    ref->is_tag = strcasecmp(type, "tag") == 0;
    if (!ref->is_tag && strcasecmp(type, "branch") != 0)
        return FAIL(err, ERR_MALFORMED, "its type '%s' is neither branch nor tag", type);
    TRY(json_get_int64(node, "max-ref-age-ms", JSON_OPTIONAL, &ref->max_ref_age_ms, err));
    TRY(json_get_int64(node, "max-snapshot-age-ms", JSON_OPTIONAL, &ref->max_snapshot_age_ms, err));
    return json_get_int64(node, "min-snapshots-to-keep", JSON_OPTIONAL, &ref->min_snapshots_to_keep,
                          err);
}

static status parse_refs(arena *scope, const json *node, table_metadata *out, error *err) {
    json *refs = NULL;
    TRY(json_get_object(node, "refs", JSON_OPTIONAL, &refs, err));
    TRY_ALLOC(out->refs = NEW_ARRAY(scope, snapshot_ref, json_count(refs) + 1), err);
    JSON_EACH (item, refs) {
        snapshot_ref *ref = &out->refs[out->ref_count];
        TRY_IN(parse_ref(item, ref, err), err, "ref '%s'", item->key);
        /* ClickHouse writes an empty table's main as -1. */
        if (ref->snapshot_id != ABSENT || !text_equal(ref->name, MAIN_BRANCH))
            out->ref_count++;
    }
    if (out->current_snapshot_id != ABSENT && !json_get(refs, MAIN_BRANCH))
        out->refs[out->ref_count++] = plain_branch(MAIN_BRANCH, out->current_snapshot_id);
    return OK;
}

/* v1 may hold only the singular member, whose value is then the whole list and the current one. */
static status find_versions(const json *node, const char *plural, const char *singular,
                            const json **first, size_t *count, error *err) {
    json *list = NULL;
    TRY(json_get_array(node, plural, JSON_OPTIONAL, &list, err));
    *first = json_count(list) ? json_first(list) : json_get(node, singular);
    *count = json_count(list) ? json_count(list) : 1;
    return *first ? OK : FAIL(err, ERR_MALFORMED, "'%s' is missing or empty", plural);
}

static status parse_schemas(arena *scope, const json *node, table_metadata *out, error *err) {
    const json *item = NULL;
    TRY(find_versions(node, "schemas", "schema", &item, &out->schema_count, err));
    TRY_ALLOC(out->schemas = NEW_ARRAY(scope, schema, out->schema_count), err);
    for (size_t i = 0; i < out->schema_count; i++, item = item->next)
        TRY_IN(schema_parse(scope, item, &out->schemas[i], err), err, "entry %zu of 'schemas'",
               i + 1);
    int32_t id = out->schemas[0].id;
    TRY(json_get_int32(node, "current-schema-id",
                       out->schema_count > 1 ? JSON_REQUIRED : JSON_OPTIONAL, &id, err));
    if (!(out->current_schema = metadata_schema(out, id)))
        return FAIL(err, ERR_MALFORMED, "the current schema %d is not in 'schemas'", id);
    return OK;
}

static status parse_specs(arena *scope, const json *node, table_metadata *out, error *err) {
    const json *item = NULL;
    TRY(find_versions(node, "partition-specs", "partition-spec", &item, &out->spec_count, err));
    TRY_ALLOC(out->specs = NEW_ARRAY(scope, partition_spec, out->spec_count), err);
    for (size_t i = 0; i < out->spec_count; i++, item = item->next)
        TRY(partition_spec_parse(scope, item, &out->specs[i], err));
    int32_t id = out->specs[0].id;
    TRY(json_get_int32(node, "default-spec-id", out->spec_count > 1 ? JSON_REQUIRED : JSON_OPTIONAL,
                       &id, err));
    if (!(out->default_spec = metadata_spec(out, id)))
        return FAIL(err, ERR_MALFORMED, "the default spec %d is not in 'partition-specs'", id);
    return OK;
}

static status parse_log(arena *scope, const json *node, table_metadata *out, error *err) {
    json *log = NULL;
    TRY(json_get_array(node, "metadata-log", JSON_OPTIONAL, &log, err));
    JSON_EACH (entry, log) {
        const char *file = NULL;
        TRY_IN(json_get_text(entry, "metadata-file", JSON_REQUIRED, &file, err), err,
               "'metadata-log'");
        TRY_ALLOC(text_list_add(scope, &out->previous_files, file), err);
    }
    return OK;
}

static status parse_scalars(arena *scope, const json *node, table_metadata *out, error *err) {
    TRY(json_get_int32(node, "format-version", JSON_REQUIRED, &out->format_version, err));
    if (out->format_version < 1 || out->format_version > NEWEST_FORMAT_VERSION)
        return FAIL(err, ERR_UNSUPPORTED, "format version %d is unknown; 1 to %d are supported",
                    out->format_version, NEWEST_FORMAT_VERSION);
    json_need from_v2 = out->format_version >= 2 ? JSON_REQUIRED : JSON_OPTIONAL;
    const char *uuid = "";
    TRY(json_get_text(node, "table-uuid", from_v2, &uuid, err));
    TRY_ALLOC(out->uuid = text_lower(scope, slice_of(uuid)), err);
    TRY(json_get_text(node, "location", JSON_REQUIRED, &out->location, err));
    TRY(json_get_int64(node, "last-sequence-number", from_v2, &out->last_sequence_number, err));
    TRY(json_get_int64(node, "last-updated-ms", JSON_OPTIONAL, &out->last_updated_ms, err));
    TRY(json_get_int64(node, "next-row-id", JSON_OPTIONAL, &out->next_row_id, err));
    TRY(json_get_int64(node, "current-snapshot-id", JSON_OPTIONAL, &out->current_snapshot_id, err));
    TRY(json_get_int32(node, "last-column-id", JSON_OPTIONAL, &out->last_column_id, err));
    return json_to_pairs(scope, json_get(node, "properties"), &out->properties, err);
}

status metadata_parse(arena *scope, const json *node, table_metadata *out, error *err) {
    *out = (table_metadata){.next_row_id = ABSENT, .current_snapshot_id = ABSENT, .source = node};
    TRY(parse_scalars(scope, node, out, err));
    TRY(parse_schemas(scope, node, out, err));
    TRY(parse_specs(scope, node, out, err));
    TRY(parse_snapshots(scope, node, out, err));
    TRY(parse_refs(scope, node, out, err));
    return parse_log(scope, node, out, err);
}

status metadata_parse_file(arena *scope, slice contents, size_t limit, table_metadata *out,
                           error *err) {
    static const char *const raw_paths[] = {METADATA_RAW_PATHS(""), NULL};
    json *root = NULL;
    TRY(gzip_unwrap(scope, contents, limit, &contents, err));
    TRY(json_parse_padded(scope, contents, raw_paths, &root, err));
    return metadata_parse(scope, root, out, err);
}

const snapshot *metadata_snapshot(const table_metadata *table, int64_t id) {
    uint32_t position = table->snapshot_slots ? *snapshot_slot(table, id) : 0;
    return position ? &table->snapshots[position - 1] : NULL;
}

const snapshot_ref *metadata_ref(const table_metadata *table, const char *name) {
    for (size_t i = 0; i < table->ref_count; i++)
        if (text_equal(table->refs[i].name, name))
            return &table->refs[i];
    return NULL;
}

const schema *metadata_schema(const table_metadata *table, int32_t id) {
    for (size_t i = 0; i < table->schema_count; i++)
        if (table->schemas[i].id == id)
            return &table->schemas[i];
    return NULL;
}

const partition_spec *metadata_spec(const table_metadata *table, int32_t id) {
    for (size_t i = 0; i < table->spec_count; i++)
        if (table->specs[i].id == id)
            return &table->specs[i];
    return NULL;
}

status snapshot_summary(arena *scope, const snapshot *in, pairs *summary, error *err) {
    const json *object = NULL;
    *summary = (pairs){0};
    TRY_IN(json_expand(scope, json_get(in->source, "summary"), &object, err), err,
           "the summary of snapshot %" PRId64, in->id);
    return json_to_pairs(scope, object, summary, err);
}

int64_t summary_exact_records(const pairs *summary) {
    bool has_deletes = pairs_int(summary, "total-delete-files", 0) != 0 ||
                       pairs_int(summary, "total-position-deletes", 0) != 0 ||
                       pairs_int(summary, "total-equality-deletes", 0) != 0;
    int64_t total = pairs_int(summary, "total-records", ABSENT);
    return has_deletes || total < 0 ? ABSENT : total;
}
