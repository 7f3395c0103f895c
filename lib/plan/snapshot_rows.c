/* Under `plan = gateway` the gateway serves the snapshot, and a condition on `_path` picks the
 * files. Otherwise a file list is tried first, since it opens nothing but those files and their
 * deletes, and then the pinned reader. Each of the three refuses what it would misread (R8). */
#include "plan/snapshot_rows.h"

#include "clickhouse/path_lookup.h"
#include "clickhouse/sql.h"
#include "clickhouse/types.h"
#include "plan/attach.h"
#include "plan/changes_pinned.h"
#include "plan/file_deletes.h"
#include "plan/scan.h"

#include <xxhash.h>

#define POSITION_SQL "toInt64(ifNull(_row_number, -1))"

int64_t file_number(const table_file *file) {
    return (int64_t)(XXH3_64bits(file->file->path, strlen(file->file->path)) >> 1);
}

status snapshot_rows_open(arena *scope, client *from, const resolved_table *table,
                          const snapshot *at, bool needs_statistics, snapshot_rows *out,
                          error *err) {
    const data_type *columns = &table->schema->columns;
    *out = (snapshot_rows){.client = from, .table = table, .at = at};
    if (columns->field_count == 0)
        return FAIL(err, ERR_UNSUPPORTED, "it has no columns, which ClickHouse cannot read");
    TRY(clickhouse_check_types(columns, err));
    TRY(check_virtual_columns(table->metadata, err));
    for (size_t i = 0; i < columns->field_count; i++)
        if (text_starts_with(columns->fields[i].name, "_iceberg_"))
            return FAIL(err, ERR_UNSUPPORTED, "it has a column named %s of its own; rename it",
                        columns->fields[i].name);
    manifest_source source = manifest_source_of(from, table);
    manifest_detail detail = needs_statistics ? MANIFEST_WHOLE : detail_for_list(columns);
    return at ? live_files_load(scope, &source, table->metadata, at, NULL, detail, &out->live, err)
              : OK;
}

static bool by_gateway(const snapshot_rows *of) {
    return configured_plan(of->client, of->table->catalog) == PLAN_GATEWAY;
}

static status open_reader(arena *scope, const snapshot_rows *of, pinned_table *out, error *err) {
    if (!by_gateway(of))
        return pinned_table_at(scope, of->client, of->table, of->at, out, err);
    resolved_table view = *of->table;
    view.snapshot = of->at;
    return gateway_table_of(scope, of->client, &view, ABSENT, out, err);
}

static void write_numbers(buf *out, const table_file *files, size_t count, size_t depth) {
    buf_text(out, ", transform(");
    path_suffix_write(out, depth);
    for (size_t i = 0; i < count; i++) {
        buf_text(out, i ? "," : ", [");
        sql_string(out, path_suffix(files[i].where.path, depth));
    }
    for (size_t i = 0; i < count; i++) {
        buf_text(out, i ? "," : "], CAST([");
        buf_int(out, file_number(&files[i]));
    }
    buf_text(out, "], 'Array(Int64)'), toInt64(-1)) AS " FILE_NUMBER_COLUMN ", " POSITION_SQL
                  " AS " POSITION_COLUMN);
}

static status write_pinned(buf *out, snapshot_rows *of, const table_file *files, size_t count,
                           bool numbered, error *err) {
    SCRATCH(work);
    pinned_table pinned;
    buf condition = buf_make(&work, out->limit), numbers = buf_make(&work, out->limit);
    TRY(open_reader(&work, of, &pinned, err));
    size_t depth = of->depth;
    if (depth == 0)
        TRY(distinct_depth(&of->live.files, &depth, err));
    of->depth = depth;
    /* The gateway shows a local file without the first folder of its path. */
    bool lacks_root = by_gateway(of) && files[0].where.store == STORE_FILE;
    TRY(write_path_condition(&condition, files, count, depth, lacks_root, err));
    if (numbered)
        write_numbers(&numbers, files, count, depth);
    TRY(buf_finish(&condition, "the SELECT", &pinned.condition, err));
    TRY(buf_check(&numbers, "the SELECT", err));
    pinned.extra_columns = numbers.data;
    TRY(pinned_select(out, &pinned, err));
    return buf_check(out, "the SELECT", err);
}

static status write_list(buf *out, const snapshot_rows *of, const table_file *files, size_t count,
                         bool numbered, error *err) {
    SCRATCH(work);
    int64_t *numbers = NEW_ARRAY(&work, int64_t, count);
    TRY_ALLOC(numbers, err);
    for (size_t i = 0; i < count; i++)
        numbers[i] = file_number(&files[i]);
    const file_tag tags[] = {{FILE_NUMBER_COLUMN, numbers, NULL},
                             {POSITION_COLUMN, NULL, POSITION_SQL}};
    file_list list = {files, count, &of->table->schema->columns, tags,
                      numbered ? COUNT_OF(tags) : 0};
    manifest_source source = manifest_source_of(of->client, of->table);
    return of->live.deletes.count > 0
               ? file_deletes_select(out, &source, of->table, &list, &of->live.deletes, err)
               : file_list_select(out, &source, of->table, &list, err);
}

status snapshot_rows_select(buf *out, snapshot_rows *of, const table_file *files, size_t count,
                            bool numbered, error *err) {
    TRY(buf_check(out, "the SELECT", err));
    if (by_gateway(of))
        return write_pinned(out, of, files, count, numbered, err);
    size_t start = out->size;
    status listed = write_list(out, of, files, count, numbered, err);
    if (listed != ERR_UNSUPPORTED && listed != ERR_LIMIT)
        return listed;
    error first = *err;
    buf_truncate(out, start);
    status result = write_pinned(out, of, files, count, numbered, err);
    if (result != ERR_UNSUPPORTED)
        return result;
    error_advise(err, "a file list will not do either: %.400s", first.message);
    return err->code = listed; /* a shorter list may do */
}

status snapshot_rows_select_all(buf *out, const snapshot_rows *of, error *err) {
    SCRATCH(work);
    pinned_table pinned;
    if (!of->at) {
        clickhouse_empty_select(out, &of->table->schema->columns);
        return OK;
    }
    TRY(open_reader(&work, of, &pinned, err));
    return pinned_select(out, &pinned, err);
}
