/* Rows are labelled from ClickHouse's `_path`, which is the pin's bucket, in some versions the
 * pin's folder, and then the rest of the path that the gateway shows (table/gateway_pin.h). */
#include "plan/changes_gateway.h"

#include "clickhouse/statement.h"
#include "plan/attach.h"
#include "plan/changes_pinned.h"
#include "table/gateway_pin.h"

#define PIN_PATTERN "^/?[0-9a-f]{32}/+(?:v[0-9]+_[-0-9]+_[0-9]+_[0-9a-f]{32}_[^/]*/+)?"
#define APPENDED_PATTERN PIN_PATTERN APPENDED_FOLDER "/"
#define ELSEWHERE_PATTERN PIN_PATTERN ELSEWHERE_FOLDER "/[0-9a-f]{32}/"

/* SQL expressions. `file` is NULL unless the plan has row ids. */
typedef struct {
    const char *snapshot_id;
    const char *sequence_number;
    const char *file;
} row_labels;

static status write_select(buf *out, const resolved_table *table, const file_plan *plan,
                           pinned_table *pinned, const row_labels *labels, error *err) {
    SCRATCH(work);
    data_type columns; /* only checked for names that the labels would hide */
    TRY(file_plan_columns(&work, table, plan, &columns, err));
    buf extra = buf_make(&work, out->limit);
    sql_append(&extra,
               ", toInt64($s) AS _iceberg_snapshot_id, toInt64($s) AS _iceberg_sequence_number",
               labels->snapshot_id, labels->sequence_number);
    if (plan->row_ids) {
        sql_append(&extra, ", CAST($s, 'String') AS _iceberg_file", labels->file);
        write_reader_row_id(&extra, plan);
    }
    TRY(buf_finish(&extra, "the SELECT", &pinned->extra_columns, err));
    TRY(pinned_select(out, pinned, err));
    return buf_check(out, "the SELECT", err);
}

static status check_numbered(const table_file *files, size_t count, error *err) {
    for (size_t i = 0; i < count; i++)
        if (text_equal(files[i].file->format, "ORC"))
            return FAIL(err, ERR_UNSUPPORTED, "ClickHouse does not number the rows of ORC files");
    return OK;
}

/* The bucket, or the first folder of a local path. */
static slice root_of(const location *file) {
    const char *start = file->store == STORE_FILE ? file->path + 1 : file->bucket;
    return (slice){start, strcspn(start, "/")};
}

/* A file that is shown under its own path has lost its root in `_path`, so that must be the same
 * for all. */
static status name_loaded_file(arena *scope, const client *from, const resolved_table *table,
                               const snapshot *at, const char **expression, error *err) {
    live_files live;
    manifest_source source = manifest_source_of(from, table);
    TRY(live_files_load(scope, &source, table->metadata, at, NULL, MANIFEST_NO_STATS, &live, err));
    TRY(check_numbered(live.files.items, live.files.count, err));
    slice root = slice_of("");
    for (size_t i = 0; i < live.files.count; i++) {
        if (i > 0 && !slice_equal(root, root_of(&live.files.items[i].where)))
            return FAIL(err, ERR_UNSUPPORTED,
                        "its files are in several buckets, for which the gateway gives a first "
                        "load no row ids; set plan = auto");
        root = root_of(&live.files.items[i].where);
    }
    *expression =
        sql_format(scope,
                   "if(match(_path, $q), replaceRegexpOne(_path, $q, ''), concat($q, '/', "
                   "replaceRegexpOne(_path, $q, '')))",
                   ELSEWHERE_PATTERN, ELSEWHERE_PATTERN, slice_copy(scope, root), PIN_PATTERN);
    return OK;
}

status gateway_load_select(buf *out, const client *from, const resolved_table *table,
                           const snapshot *at, const file_plan *plan, bool is_whole, error *err) {
    SCRATCH(work);
    resolved_table view = *table;
    view.snapshot = at;
    pinned_table pinned;
    TRY(gateway_table_of(&work, from, &view, ABSENT, &pinned, err));
    if (!is_whole || plan->row_ids)
        TRY(check_virtual_columns(table->metadata, err));
    if (!is_whole) {
        buf condition = buf_make(&work, out->limit);
        bool is_local = plan->files[0].where.store == STORE_FILE; /* its root is in its path */
        TRY(write_listed_paths(&condition, from, table, at, plan, is_local, err));
        TRY(buf_finish(&condition, "the SELECT", &pinned.condition, err));
    }
    row_labels labels = {sql_format(&work, "$i", at->id),
                         sql_format(&work, "$i", at->sequence_number), NULL};
    if (plan->row_ids)
        TRY(name_loaded_file(&work, from, table, at, &labels.file, err));
    return write_select(out, table, plan, &pinned, &labels, err);
}

status gateway_appends_select(buf *out, const client *from, const resolved_table *table,
                              const file_plan *plan, error *err) {
    /* toInt64 fails on a path that does not match, so no row gets a wrong cursor. */
    static const row_labels labels = {"extract(_path, '" APPENDED_PATTERN "(-?[0-9]+)/')",
                                      "extract(_path, '" APPENDED_PATTERN "-?[0-9]+/([0-9]+)/')",
                                      "replaceRegexpOne(_path, '" APPENDED_PATTERN
                                      "-?[0-9]+/[0-9]+/', '')"};
    SCRATCH(work);
    resolved_table view = *table;
    view.snapshot = plan->files[plan->count - 1].label;
    pinned_table pinned;
    TRY(check_virtual_columns(table->metadata, err));
    if (plan->row_ids)
        TRY(check_numbered(plan->files, plan->count, err));
    TRY(gateway_table_of(&work, from, &view, plan->files[0].label->parent_id, &pinned, err));
    return write_select(out, table, plan, &pinned, &labels, err);
}
