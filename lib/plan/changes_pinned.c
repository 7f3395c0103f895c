/* An incremental step that a file list cannot read. ClickHouse's Iceberg reader is pinned to the
 * whole snapshot, and a condition on `_path` picks the step's files. */
#include "plan/changes_pinned.h"

#include "base/map.h"
#include "clickhouse/path_lookup.h"
#include "clickhouse/sql.h"
#include "plan/attach.h"
#include "plan/examine.h"

#include <inttypes.h>

status distinct_depth(const table_files *live, size_t *depth, error *err) {
    for (*depth = 1;; ++*depth) {
        SCRATCH(work);
        map seen = {0};
        bool whole = true;
        for (size_t i = 0; i < live->count; i++) {
            const char *path = live->items[i].where.path;
            slice suffix = path_suffix(path, *depth);
            whole &= suffix.data == path_suffix(path, *depth + 1).data;
            TRY_ALLOC(map_insert(&work, &seen, suffix), err);
        }
        if (seen.entries.count == live->count)
            return OK;
        if (whole)
            return FAIL(err, ERR_UNSUPPORTED, "a data file is in the table twice");
    }
}

status write_path_condition(buf *out, const table_file *files, size_t count, size_t depth,
                            size_t spare, error *err) {
    path_suffix_write(out, depth);
    for (size_t i = 0; i < count; i++) {
        const char *path = files[i].where.path;
        if (depth > 1 &&
            path_suffix(path, depth + spare).data == path_suffix(path, depth + spare - 1).data)
            return FAIL(err, ERR_UNSUPPORTED, "the end of its path does not single out %s", path);
        buf_text(out, i ? "," : " IN (");
        sql_string(out, path_suffix(path, depth));
    }
    buf_char(out, ')');
    return OK;
}

status write_listed_paths(buf *out, const client *from, const resolved_table *table,
                          const snapshot *at, const file_plan *plan, size_t spare, error *err) {
    SCRATCH(work);
    live_files live;
    size_t depth = 0;
    manifest_source source = manifest_source_of(from, table);
    TRY(live_files_load(&work, &source, table->metadata, at, NULL, MANIFEST_NO_STATS, &live, err));
    TRY(distinct_depth(&live.files, &depth, err));
    return write_path_condition(out, plan->files, plan->count, depth, spare, err);
}

/* Replaces a snapshot with its parent. A reply that holds only the snapshots of refs does not show
 * whether that has expired. */
static status find_parent(arena *scope, client *from, const resolved_table *table,
                          const snapshot **parent, error *err) {
    int64_t id = (*parent)->parent_id;
    if ((*parent = metadata_snapshot(table->metadata, id)))
        return OK;
    const table_metadata *history = NULL;
    TRY(whole_history_of(scope, from, table, &history, err));
    *parent = metadata_snapshot(history, id);
    return OK;
}

static status write_appended(buf *out, client *from, const resolved_table *table,
                             pinned_table pinned, error *err) {
    SCRATCH(work);
    int64_t id = pinned.snapshot->id;
    TRY(find_parent(&work, from, table, &pinned.snapshot, err));
    if (!pinned.snapshot)
        return FAIL(err, ERR_CONFLICT,
                    "snapshot %" PRId64 " adds more files than one query can name, and its parent "
                    "has expired; raise max_query_size and clickhouse.max-query-size, or empty the "
                    "target and read again after snapshot 0",
                    id);
    pinned.head_differs = true;
    pinned.extra_columns = ", _path AS _iceberg_path";
    buf_text(out, "_path NOT IN (SELECT _iceberg_path FROM (");
    TRY(pinned_select(out, &pinned, err));
    buf_text(out, "))");
    return OK;
}

status check_virtual_columns(const table_metadata *table, error *err) {
    for (size_t i = 0; i < table->schema_count; i++)
        if (type_child_by_name(&table->schemas[i].columns, "_path") ||
            type_child_by_name(&table->schemas[i].columns, "_row_number"))
            return FAIL(err, ERR_UNSUPPORTED, "a column hides ClickHouse's _path or _row_number");
    return OK;
}

void write_reader_row_id(buf *out, const file_plan *plan) {
    buf_text(out, ", ");
    if (plan->may_have_equality_deletes) {
        write_row_number_guard(out);
        buf_text(out, " * ");
    }
    buf_text(out, SQL_ROW_ID " AS _iceberg_row");
}

status pinned_table_at(arena *scope, client *from, const resolved_table *table, const snapshot *at,
                       pinned_table *out, error *err) {
    resolved_table view = *table;
    view.snapshot = at;
    view.stored_head_differs |= at != table->snapshot;
    TRY(pinned_table_of(&view, out, err));
    TRY(pinned_check(out, err));
    return examine_snapshot(scope, from, &view, &out->findings, err);
}

status changes_pinned_select(buf *out, client *from, const resolved_table *table,
                             const snapshot *at, const file_plan *plan, pinned_share share,
                             error *err) {
    SCRATCH(scope);
    pinned_table pinned;
    TRY(pinned_table_at(&scope, from, table, at, &pinned, err));
    if (share != PINNED_WHOLE || plan->row_ids)
        TRY(check_virtual_columns(table->metadata, err));

    buf condition = buf_make(&scope, out->limit);
    if (share == PINNED_LISTED)
        TRY(write_listed_paths(&condition, from, table, at, plan, 0, err));
    else if (share == PINNED_APPENDED)
        TRY(write_appended(&condition, from, table, pinned, err));
    TRY(buf_check(&condition, "the SELECT", err));
    pinned.condition = condition.data;
    buf extra = buf_make(&scope, out->limit);
    buf_format(&extra,
               ", toInt64(%" PRId64 ") AS _iceberg_snapshot_id, toInt64(%" PRId64
               ") AS _iceberg_sequence_number",
               at->id, at->sequence_number);
    if (plan->row_ids) {
        buf_text(&extra, ", " SQL_FILE_ID " AS _iceberg_file");
        write_reader_row_id(&extra, plan);
    }
    TRY(buf_finish(&extra, "the SELECT", &pinned.extra_columns, err));
    TRY(pinned_select(out, &pinned, err));
    return buf_check(out, "the SELECT", err);
}
