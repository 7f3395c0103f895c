#include "follow/cursor.h"

#include "clickhouse/sql.h"

#include <inttypes.h>

enum {
    CURSOR_VERSION = 1
};

status cursor_write(arena *scope, const cursor *at, const char **text, error *err) {
    json *root = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(json_set(root, "version", json_new_int(scope, CURSOR_VERSION)) &&
                  json_set(root, "table_uuid", json_new_text(scope, at->table_uuid)) &&
                  json_set(root, "ref", json_new_text(scope, at->ref)) &&
                  json_set(root, "target_uuid", json_new_text(scope, at->target_uuid)) &&
                  json_set(root, "snapshot_id", json_new_int(scope, at->snapshot_id)) &&
                  json_set(root, "sequence_number", json_new_int(scope, at->sequence_number)) &&
                  json_set(root, "loading", json_new_bool(scope, at->loading)) &&
                  json_set(root, "files_done", json_new_int(scope, at->files_done)) &&
                  json_set(root, "columns", type_to_json(scope, &at->columns)) &&
                  json_set(root, "last_column_id", json_new_int(scope, at->last_column_id)) &&
                  (!at->alter || json_set(root, "alter", json_new_text(scope, at->alter))),
              err);
    buf out = buf_make(scope, 16 * MIB);
    json_write(&out, root);
    return buf_finish(&out, "the cursor", text, err);
}

static status read_versioned(arena *scope, const char *text, json **root, error *err) {
    int64_t version = 0;
    TRY(json_parse(scope, slice_of(text), root, err));
    TRY(json_get_int64(*root, "version", JSON_REQUIRED, &version, err));
    if (version != CURSOR_VERSION)
        return FAIL(err, ERR_UNSUPPORTED, "it has format version %" PRId64 "; upgrade icefence",
                    version);
    return OK;
}

status cursor_read(arena *scope, const char *text, cursor *at, error *err) {
    json *root = NULL;
    TRY(read_versioned(scope, text, &root, err));
    TRY(json_get_text(root, "table_uuid", JSON_REQUIRED, &at->table_uuid, err));
    TRY(json_get_text(root, "ref", JSON_REQUIRED, &at->ref, err));
    TRY(json_get_text(root, "target_uuid", JSON_REQUIRED, &at->target_uuid, err));
    TRY(json_get_int64(root, "snapshot_id", JSON_REQUIRED, &at->snapshot_id, err));
    TRY(json_get_int64(root, "sequence_number", JSON_REQUIRED, &at->sequence_number, err));
    TRY(json_get_bool(root, "loading", JSON_REQUIRED, &at->loading, err));
    TRY(json_get_int64(root, "files_done", JSON_REQUIRED, &at->files_done, err));
    TRY(json_get_int32(root, "last_column_id", JSON_OPTIONAL, &at->last_column_id, err));
    TRY(json_get_text(root, "alter", JSON_OPTIONAL, &at->alter, err));
    return type_parse(scope, json_get(root, "columns"), &at->columns, err);
}

status anchor_write(arena *scope, const char *first, const char *target, const char **text,
                    error *err) {
    buf out = buf_make(scope, SQL_MOST_BYTES);
    buf_format(&out, "{\"version\":%d,\"first\":\"%s\",\"target\":", CURSOR_VERSION, first);
    json_write_string(&out, slice_of(target));
    buf_char(&out, '}');
    return buf_finish(&out, "the anchor", text, err);
}

status anchor_read(arena *scope, const char *text, const char **first, error *err) {
    json *root = NULL;
    TRY(read_versioned(scope, text, &root, err));
    return json_get_text(root, "first", JSON_REQUIRED, first, err);
}
