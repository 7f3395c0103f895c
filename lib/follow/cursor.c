/* Turns a job's cursor and anchor into versioned JSON and back. ledger.c keeps that text
 * in the comments of ClickHouse tables. */
#include "follow/cursor.h"

#include "clickhouse/sql.h"
#include "json/state_file.h"

static const state_format cursor_format = {"the cursor", 1, 16 * MIB};
static const state_format anchor_format = {"the anchor", 1, SQL_MOST_BYTES};

static void write_mirror(json_writer *to, const mirror_cursor *at) {
    json_begin_object(to, "mirror");
    json_put_text(to, "recipe", at->recipe);
    json_put_int(to, "rows", at->seal.rows);
    json_put_int(to, "stored_rows", at->seal.stored_rows);
    json_put_int(to, "last_block", at->seal.last_block);
    json_put_int(to, "definition", at->seal.definition);
    json_put_int(to, "dead_since_ms", at->dead_since_ms);
    json_put_int(to, "merged_parts", at->merged_parts);
    json_put_optional_text(to, "spare", at->spare);
    json_put_int(to, "spare_snapshot_id", at->spare_snapshot_id);
    json_put_int(to, "spare_rows", at->spare_rows);
    json_put_int(to, "spare_since_ms", at->spare_since_ms);
    json_end_object(to);
}

static status read_mirror(const json *from, mirror_cursor *at, error *err) {
    TRY(json_get_text(from, "recipe", JSON_REQUIRED, &at->recipe, err));
    TRY(json_get_int64(from, "rows", JSON_REQUIRED, &at->seal.rows, err));
    TRY(json_get_int64(from, "stored_rows", JSON_OPTIONAL, &at->seal.stored_rows, err));
    TRY(json_get_int64(from, "last_block", JSON_REQUIRED, &at->seal.last_block, err));
    TRY(json_get_int64(from, "definition", JSON_REQUIRED, &at->seal.definition, err));
    TRY(json_get_int64(from, "dead_since_ms", JSON_REQUIRED, &at->dead_since_ms, err));
    TRY(json_get_int64(from, "merged_parts", JSON_REQUIRED, &at->merged_parts, err));
    TRY(json_get_text(from, "spare", JSON_OPTIONAL, &at->spare, err));
    TRY(json_get_int64(from, "spare_snapshot_id", JSON_REQUIRED, &at->spare_snapshot_id, err));
    TRY(json_get_int64(from, "spare_rows", JSON_REQUIRED, &at->spare_rows, err));
    return json_get_int64(from, "spare_since_ms", JSON_REQUIRED, &at->spare_since_ms, err);
}

status cursor_write(arena *scope, const cursor *at, const char **text, error *err) {
    const json *columns = type_to_json(scope, &at->columns);
    TRY_ALLOC(columns, err);
    buf out;
    json_writer to = state_begin(scope, &cursor_format, &out);
    json_put_text(&to, "table_uuid", at->table_uuid);
    json_put_text(&to, "ref", at->ref);
    json_put_text(&to, "target_uuid", at->target_uuid);
    json_put_int(&to, "snapshot_id", at->snapshot_id);
    json_put_int(&to, "sequence_number", at->sequence_number);
    json_put_bool(&to, "loading", at->loading);
    json_put_int(&to, "files_done", at->files_done);
    json_put_node(&to, "columns", columns);
    json_put_int(&to, "last_column_id", at->last_column_id);
    json_put_optional_text(&to, "alter", at->alter);
    if (at->must_reload)
        json_put_bool(&to, "must_reload", true);
    json_put_optional_text(&to, "replaced_uuid", at->replaced_uuid);
    if (at->mirror.recipe)
        write_mirror(&to, &at->mirror);
    return state_end(&to, &cursor_format, text, err);
}

status cursor_read(arena *scope, const char *text, cursor *at, error *err) {
    json *root = NULL;
    TRY(state_parse(scope, &cursor_format, slice_of(text), &root, err));
    TRY(json_get_text(root, "table_uuid", JSON_REQUIRED, &at->table_uuid, err));
    TRY(json_get_text(root, "ref", JSON_REQUIRED, &at->ref, err));
    TRY(json_get_text(root, "target_uuid", JSON_REQUIRED, &at->target_uuid, err));
    TRY(json_get_int64(root, "snapshot_id", JSON_REQUIRED, &at->snapshot_id, err));
    TRY(json_get_int64(root, "sequence_number", JSON_REQUIRED, &at->sequence_number, err));
    TRY(json_get_bool(root, "loading", JSON_REQUIRED, &at->loading, err));
    TRY(json_get_int64(root, "files_done", JSON_REQUIRED, &at->files_done, err));
    TRY(json_get_int32(root, "last_column_id", JSON_OPTIONAL, &at->last_column_id, err));
    TRY(json_get_text(root, "alter", JSON_OPTIONAL, &at->alter, err));
    TRY(json_get_bool(root, "must_reload", JSON_OPTIONAL, &at->must_reload, err));
    TRY(json_get_text(root, "replaced_uuid", JSON_OPTIONAL, &at->replaced_uuid, err));
    if (json_get(root, "mirror"))
        TRY(read_mirror(json_get(root, "mirror"), &at->mirror, err));
    return type_parse(scope, json_get(root, "columns"), &at->columns, err);
}

status anchor_write(arena *scope, const char *first, const char *target, const char **text,
                    error *err) {
    buf out;
    json_writer to = state_begin(scope, &anchor_format, &out);
    json_put_text(&to, "first", first);
    json_put_text(&to, "target", target);
    return state_end(&to, &anchor_format, text, err);
}

status anchor_read(arena *scope, const char *text, const char **first, error *err) {
    json *root = NULL;
    TRY(state_parse(scope, &anchor_format, slice_of(text), &root, err));
    return json_get_text(root, "first", JSON_REQUIRED, first, err);
}
