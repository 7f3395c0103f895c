/* Under `plan = gateway` the gateway serves the snapshot, and a condition on `_path` picks the
 * files. Otherwise a file list is tried first, since it opens nothing but those files and their
 * deletes, and then the pinned reader. Each of the three refuses what it would misread (R8). */
#include "plan/snapshot_rows.h"

#include "clickhouse/faults.h"
#include "clickhouse/path_lookup.h"
#include "clickhouse/sql.h"
#include "clickhouse/statement.h"
#include "clickhouse/types.h"
#include "plan/attach.h"
#include "plan/changes_pinned.h"
#include "plan/file_deletes.h"
#include "plan/scan.h"

#include <xxhash.h>

#define POSITION_SQL "toInt64(ifNull(_row_number, -1))"

/* ClickHouse moves no condition past a LIMIT. */
#define NO_PUSHDOWN "LIMIT 9223372036854775807"

int64_t file_number(const table_file *file) {
    return (int64_t)(XXH3_64bits(file->file->path, strlen(file->file->path)) >> 1);
}

static status load_files(arena *scope, snapshot_rows *of, manifest_detail detail, error *err) {
    const table_metadata *table = of->table->metadata;
    manifest_source source = manifest_source_of(of->client, of->table);
    table_files keys = {0};
    of->live = (live_files){0};
    TRY(live_files_load(scope, &source, table, of->at, NULL, detail, &of->live, err));
    for (size_t i = 0; i < of->live.deletes.count; i++)
        if (of->live.deletes.items[i].file->content == CONTENT_EQUALITY_DELETES)
            TRY_ALLOC(table_files_add(scope, &keys, &of->live.deletes.items[i]), err);
    return delete_index_build(scope, table, &keys, &of->equality_deletes, err);
}

status snapshot_rows_open(arena *scope, client *from, const resolved_table *table,
                          const snapshot *at, bool needs_statistics, snapshot_rows *out,
                          error *err) {
    const data_type *columns = &table->schema->columns;
    *out = (snapshot_rows){.client = from,
                           .table = table,
                           .at = at,
                           .trusts_bounds = !statistics_may_be_stale(table->metadata)};
    if (columns->field_count == 0)
        return FAIL(err, ERR_UNSUPPORTED, "it has no columns, which ClickHouse cannot read");
    TRY(clickhouse_check_types(columns, err));
    TRY(check_virtual_columns(table->metadata, err));
    for (size_t i = 0; i < columns->field_count; i++)
        if (text_starts_with(columns->fields[i].name, "_iceberg_"))
            return FAIL(err, ERR_UNSUPPORTED, "it has a column named %s of its own; rename it",
                        columns->fields[i].name);
    if (!at)
        return OK;
    manifest_detail detail = needs_statistics ? MANIFEST_WHOLE : detail_for_list(columns);
    TRY(load_files(scope, out, detail, err));
    /* A mirror relies on getting the same answer below, each time that it opens this snapshot. */
    bool lacks_bounds = detail != MANIFEST_WHOLE && out->equality_deletes.deletes.count > 0;
    return lacks_bounds ? load_files(scope, out, MANIFEST_WHOLE, err) : OK;
}

status snapshot_rows_has_positions(const snapshot_rows *of, const table_file *file, bool *answer,
                                   error *err) {
    SCRATCH(work);
    const table_files *deletes = &of->equality_deletes.deletes;
    *answer = text_equal(file->file->format, "PARQUET");
    if (deletes->count == 0)
        return OK;
    bool *applies = NEW_ARRAY(&work, bool, deletes->count);
    TRY_ALLOC(applies, err);
    TRY(delete_index_find(&of->equality_deletes, file, applies, NULL, err));
    for (size_t i = 0; *answer && i < deletes->count; i++)
        *answer = !applies[i] || (of->trusts_bounds &&
                                  !equality_deletes_may_match(of->table->metadata,
                                                              deletes->items[i].file, file->file));
    return OK;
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

static void write_numbers(buf *out, const table_file *files, size_t count, size_t depth,
                          const char *position) {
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
    sql_append(out,
               "], 'Array(Int64)'), toInt64(-1)) AS " FILE_NUMBER_COLUMN ", $s AS " POSITION_COLUMN,
               position);
}

/* One call of the Iceberg reader. `position` is that column's SQL, or NULL for no numbers. */
static status write_reader(buf *out, snapshot_rows *of, const table_file *files, size_t count,
                           const char *position, error *err) {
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
    if (position)
        write_numbers(&numbers, files, count, depth, position);
    TRY(buf_finish(&condition, "the SELECT", &pinned.condition, err));
    TRY(buf_check(&numbers, "the SELECT", err));
    pinned.extra_columns = numbers.data;
    TRY(pinned_select(out, &pinned, err));
    return buf_check(out, "the SELECT", err);
}

/* Files with and without positions each get a reader. It would also miscount under a PREWHERE, in
 * a file of an older schema. */
static status write_pinned(buf *out, snapshot_rows *of, const table_file *files, size_t count,
                           bool numbered, error *err) {
    if (!numbered)
        return write_reader(out, of, files, count, NULL, err);
    SCRATCH(work);
    table_files with = {0}, without = {0};
    for (size_t i = 0; i < count; i++) {
        bool has_positions = false;
        TRY(snapshot_rows_has_positions(of, &files[i], &has_positions, err));
        TRY_ALLOC(table_files_add(&work, has_positions ? &with : &without, &files[i]), err);
    }
    buf_text(out, "SELECT * FROM (SELECT * FROM (");
    if (with.count > 0)
        TRY(write_reader(out, of, with.items, with.count, POSITION_SQL, err));
    if (with.count > 0 && without.count > 0)
        buf_text(out, ") UNION ALL SELECT * FROM (");
    if (without.count > 0)
        TRY(write_reader(out, of, without.items, without.count, "toInt64(-1)", err));
    buf_text(out, ")) " NO_PUSHDOWN);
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
