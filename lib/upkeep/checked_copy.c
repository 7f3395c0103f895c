/* Enforces the part of W7 (Validated) by which a rewrite proves that it holds the same rows.
 *
 * It takes three queries. The first counts the rows to keep and sums a hash of each, and its count
 * must fit the manifests. The second writes them. The third reads the new files back from the
 * store, and must give the same count and sum. */
#include "upkeep/checked_copy.h"

#include "base/trace.h"
#include "clickhouse/statement.h"
#include "plan/file_list.h"
#include "upkeep/bundles.h"
#include "upkeep/rewrite_groups.h"

#include <inttypes.h>

enum {
    CELL_ALL_ROWS,
    CELL_KEPT_ROWS,
    CELL_CHECKSUM,
    CELL_FIRST_NAN_COUNT
};

typedef struct {
    int64_t all_rows;
    int64_t kept_rows;
    const char *checksum;
    field_ids without_nan;
} row_tally;

/* A hash of a NULL is NULL, and would hide the rest of its row. */
static void write_row_hash(buf *out, const data_type *columns) {
    for (size_t i = 0; i < columns->field_count; i++) {
        const schema_field *column = &columns->fields[i];
        buf_text(out, i ? ", " : "cityHash64(");
        sql_append(out,
                   type_is_nested(&column->type) ? "formatRow('RowBinary', $n)"
                   : column->required            ? "$n"
                                                 : "ifNull(cityHash64($n), 1)",
                   column->name);
    }
    buf_char(out, ')');
}

/* `kept` is a condition. NaNs are counted too, since a float column gets bounds only without. */
static status tally_rows(arena *scope, const file_reading *reading, const data_type *columns,
                         const char *select, const char *kept, row_tally *out, error *err) {
    SCRATCH(work);
    buf sql = buf_make(&work, 2 * (size_t)FILE_SELECT_MOST_BYTES);
    sql_append(&sql, "SELECT count(), countIf($s), sumIf(", kept);
    write_row_hash(&sql, columns);
    sql_append(&sql, ", $s)", kept);
    field_ids reals = {0};
    for (size_t i = 0; i < columns->field_count; i++) {
        if (scalar_form_of(columns->fields[i].type.kind) != HOLDS_REAL)
            continue;
        int32_t *id = VECTOR_PUSH(scope, &reals);
        TRY_ALLOC(id, err);
        *id = columns->fields[i].id;
        sql_append(&sql, ", countIf(ifNull(isNaN($n), 0))", columns->fields[i].name);
    }
    sql_append(&sql, " FROM ($s)", select);
    clickhouse_result reply;
    TRY(file_reading_run(scope, reading, &sql, CELL_FIRST_NAN_COUNT + reals.count, &reply, err));
    const char *const *cells = reply.cells.items;
    *out = (row_tally){.checksum = cells[CELL_CHECKSUM], .without_nan = reals};
    if (!slice_to_int64(slice_of(cells[CELL_ALL_ROWS]), &out->all_rows) ||
        !slice_to_int64(slice_of(cells[CELL_KEPT_ROWS]), &out->kept_rows) || !out->checksum)
        return FAIL(err, ERR_MALFORMED, "ClickHouse did not answer with a count of rows");
    out->without_nan.count = 0;
    for (size_t i = 0; i < reals.count; i++)
        if (text_equal(cells[CELL_FIRST_NAN_COUNT + i], "0"))
            out->without_nan.items[out->without_nan.count++] = reals.items[i];
    return OK;
}

/* A position delete removes at most one row, and one in a vector exactly one. An equality delete
 * may remove any number. */
static status check_against_manifests(const group_copy *copy, error *err) {
    int128 most = 0;
    for (size_t i = 0; i < copy->files.count; i++)
        most += copy->files.items[i].file->record_count;
    int128 least = most;
    for (size_t i = 0; i < copy->deletes.count; i++) {
        const data_file *file = copy->deletes.items[i].file;
        least = file->content == CONTENT_EQUALITY_DELETES ? 0 : least - file->record_count;
        most -= file->content_offset != ABSENT ? file->record_count : 0;
    }
    if (copy->live_rows < least || copy->live_rows > most)
        return FAIL(err, ERR_MALFORMED,
                    "ClickHouse read %" PRId64 " rows from %s and the files with it, where the "
                    "manifests give %" PRId64 ", so nothing is committed",
                    copy->live_rows, copy->files.items[0].where.uri,
                    (int64_t)(copy->live_rows > most ? most : least));
    return OK;
}

static status check_written(const file_reading *reading, const data_type *columns,
                            const written_files *written, const row_tally *expected, error *err) {
    /* Without a spec, no value is taken from the partition in place of the file's own. */
    static const partition_spec no_fields = {0};
    SCRATCH(work);
    table_files files = {0};
    for (size_t i = 0; i < written->files.count; i++) {
        const written_file *each = &written->files.items[i];
        table_file file = {.file = &each->file, .spec = &no_fields, .where = each->where};
        TRY_ALLOC(table_files_add(&work, &files, &file), err);
    }
    row_tally found = {0};
    if (files.count > 0) {
        buf select = buf_make(&work, FILE_SELECT_MOST_BYTES);
        manifest_source source = manifest_source_of(reading->client, &reading->table);
        file_list list = {files.items, files.count, columns, NULL, 0};
        TRY(file_list_select(&select, &source, &reading->table, &list, err));
        TRY(tally_rows(&work, reading, columns, select.data, "1", &found, err));
    }
    if (found.kept_rows != expected->kept_rows || !text_equal(found.checksum, expected->checksum))
        return FAIL(err, ERR_MALFORMED,
                    "the new files do not hold the rows that were read (%" PRId64 " for %" PRId64
                    ", or other values), so nothing is committed",
                    found.kept_rows, expected->kept_rows);
    TRACE("rewrite", "%zu new files hold the same %" PRId64 " rows, with the checksum %s",
          files.count, found.kept_rows, found.checksum);
    return OK;
}

status copy_prepare(arena *scope, const file_reading *reading, const copy_terms *terms,
                    group_copy *copy, error *err) {
    SCRATCH(work);
    table_files checked = {0};
    TRY(deletes_of_group(scope, terms->deletes, &copy->files, &copy->deletes, err));
    for (size_t i = 0; i < copy->files.count; i++) {
        bool waits = false;
        if (!terms->dry_run)
            TRY(may_bundle(terms->deletes, &copy->files.items[i], &waits, err));
        TRY_ALLOC(waits || table_files_add(&work, &checked, &copy->files.items[i]), err);
    }
    return check_readable(reading, &checked, &copy->deletes, err);
}

/* In the order of the spec's fields. */
static const partition_value *partition_of(arena *scope, const table_file *file) {
    partition_value *values = NEW_ARRAY(scope, partition_value, file->spec->field_count + 1);
    for (size_t i = 0; values && i < file->spec->field_count; i++) {
        int32_t id = file->spec->fields[i].field_id;
        const partition_value *found = data_file_partition(file->file, id);
        values[i] = found ? *found : (partition_value){.field_id = id};
    }
    return values;
}

static status copy_rows(arena *scope, const file_reading *reading, const copy_terms *terms,
                        const row_sources *sources, group_copy *copy, error *err) {
    SCRATCH(work);
    const filter *deleted = terms->deleted;
    int64_t target_bytes = terms->target_bytes;
    buf select = buf_make(&work, FILE_SELECT_MOST_BYTES);
    TRY(live_rows_select(&select, reading, sources, &copy->deletes, err));
    data_type columns;
    TRY(rewritten_columns(&work, &reading->table, &columns, err));
    buf kept = buf_make(&work, FILE_SELECT_MOST_BYTES);
    buf_text(&kept, deleted ? "NOT " : "1");
    if (deleted)
        TRY(write_match(&kept, deleted, err));
    TRY(buf_check(&kept, "the filter", err));
    row_tally tally;
    TRY(tally_rows(&work, reading, &columns, select.data, kept.data, &tally, err));
    copy->live_rows = tally.all_rows;
    copy->kept_rows = tally.kept_rows;
    TRY(check_against_manifests(copy, err));
    if (terms->dry_run || tally.kept_rows == 0)
        return OK;

    write_request request = {
        .client = reading->client,
        .table = &reading->table,
        .server = reading->server,
        .select = sql_format(&work, "SELECT * FROM ($s) WHERE $s", select.data, kept.data),
        .settings = reading->settings,
        .timeout_ms = reading->timeout_ms,
        .columns = &columns,
        .spec = copy->files.items[0].spec,
        /* A group that comes out a little larger should not leave a small file behind. */
        .target_bytes = target_bytes < INT64_MAX / 2 ? target_bytes + target_bytes / 2 : INT64_MAX,
        .one_partition = true,
        .partition = partition_of(scope, &copy->files.items[0]),
        .counted = true,
        .expected_rows = tally.kept_rows,
        .without_nan = tally.without_nan};
    TRY_ALLOC(request.select && request.partition, err);
    TRY(write_data_files(scope, &request, &copy->written, err));
    return check_written(reading, &columns, &copy->written, &tally, err);
}

status copy_run(arena *scope, const file_reading *reading, const copy_terms *terms,
                group_copy *copy, error *err) {
    SCRATCH(work);
    row_sources sources = {0};
    status result =
        terms->dry_run ? row_sources_of(&work, &copy->files, &sources, err)
                       : bundles_write(&work, reading, terms->deletes, &copy->files, &sources, err);
    if (result == OK)
        result = copy_rows(scope, reading, terms, &sources, copy, err);
    bundles_delete(reading, &sources);
    return result;
}
