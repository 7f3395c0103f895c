/* In v3, a row's id and the sequence number of its last update are stored in its file, or else
 * inherited: from the file's first row id and the row's position, and from the file's own sequence
 * number. A rewritten file stores both, since its rows have moved. */
#include "upkeep/file_rows.h"

#include "clickhouse/expression.h"
#include "clickhouse/faults.h"
#include "clickhouse/sql.h"
#include "clickhouse/statement.h"
#include "plan/file_deletes.h"
#include "plan/file_plan.h"
#include "plan/scan.h"

#include <inttypes.h>

#define FIRST_PLACE "_iceberg_first_place"
#define POSITION "_iceberg_row"
#define ORIGIN "_iceberg_origin"
#define FILE_NUMBER "_iceberg_file_number"

enum {
    FILES_PER_SEARCH = 1000,
    POSITION_BITS = 40
};

static const schema_field lineage[] = {
    {.id = 2147483540, .name = "_row_id", .type.kind = TYPE_LONG},
    {.id = 2147483539, .name = "_last_updated_sequence_number", .type.kind = TYPE_LONG},
};

/* A list of files is long. With a profile's values for the last three, a filter would mean
 * something else, or remove rows unseen. */
static const pair list_settings[] = {
    {"max_query_size", "134217728"},
    {"max_ast_elements", "10000000"},
    {"max_expanded_ast_elements", "100000000"},
    {"transform_null_in", "0"},
    {"prefer_column_name_to_alias", "0"},
    {"additional_table_filters", "{}"},
};

status file_reading_open(arena *scope, client *from, const table_ref *table,
                         const clickhouse_server *server, int64_t timeout_ms, bool all_snapshots,
                         file_reading *out, error *err) {
    *out = (file_reading){.client = from,
                          .server = server,
                          .timeout_ms = timeout_ms ? timeout_ms : REWRITE_DEFAULT_TIMEOUT_MS};
    for (size_t i = 0; i < COUNT_OF(list_settings); i++)
        TRY_ALLOC(pairs_add(scope, &out->settings, list_settings[i].key, list_settings[i].value),
                  err);
    resolve_options options = {.all_snapshots = all_snapshots, .wants_files = true};
    TRY(resolve_table(scope, from, table, &options, &out->table, err));
    out->table.store.due = deadline_in(out->timeout_ms);
    return OK;
}

status file_reading_list(arena *scope, const file_reading *reading, const snapshot *of,
                         const filter *where, live_files *out, error *err) {
    const resolved_table *table = &reading->table;
    manifest_source source = manifest_source_of(reading->client, table);
    *out = (live_files){0};
    return of ? live_files_load(scope, &source, table->metadata, of,
                                statistics_may_be_stale(table->metadata) ? NULL : where,
                                MANIFEST_NO_STATS, out, err)
              : OK;
}

/* ClickHouse of a new installation reads through the gateway alone, which serves no file that is
 * not committed, and no deleted row. */
static void advise_keys(const file_reading *reading, error *err) {
    const resolved_table *table = &reading->table;
    if (configured_plan(reading->client, table->catalog) == PLAN_GATEWAY &&
        table->metadata_file.store != STORE_FILE &&
        !pairs_get(catalog_settings(table->catalog), "clickhouse.named-collection"))
        error_advise(
            err,
            "for this, ClickHouse reads the store without the gateway, so run icefence setup with "
            "keys that can read in LAKE_ACCESS_KEY_ID and LAKE_SECRET_ACCESS_KEY, "
            "which sets clickhouse.named-collection");
}

status file_reading_run(arena *scope, const file_reading *reading, const buf *sql,
                        size_t column_count, clickhouse_result *out, error *err) {
    clickhouse_query query = {
        .settings = reading->settings, .timeout_ms = reading->timeout_ms, .repeatable = true};
    TRY(buf_finish(sql, "the SELECT", &query.sql, err));
    if (!reading->server)
        return FAIL(err, ERR_CONFIG,
                    "ClickHouse must read files for this; add a [clickhouse.default] section with "
                    "its url to the config");
    status result = clickhouse_run(scope, reading->server, &query, out, err);
    if (result != OK && out->exception_code)
        advise_keys(reading, err);
    TRY(result);
    if (out->row_count == 0 || out->column_count != column_count)
        return FAIL(err, ERR_MALFORMED, "ClickHouse did not answer with a count of rows");
    return OK;
}

static status copy_columns(arena *scope, const data_type *from, size_t room, data_type *out,
                           error *err) {
    *out = *from;
    TRY_ALLOC(out->fields = NEW_ARRAY(scope, schema_field, from->field_count + room + 1), err);
    for (size_t i = 0; i < from->field_count; i++)
        out->fields[i] = from->fields[i];
    return OK;
}

status rewritten_columns(arena *scope, const resolved_table *table, data_type *out, error *err) {
    TRY(copy_columns(scope, &table->schema->columns, COUNT_OF(lineage), out, err));
    for (size_t i = 0; table->metadata->format_version >= 3 && i < COUNT_OF(lineage); i++) {
        if (type_child_by_name(out, lineage[i].name))
            return FAIL(err, ERR_UNSUPPORTED,
                        "row lineage needs the name of column '%s'; rename it", lineage[i].name);
        out->fields[out->field_count++] = lineage[i];
    }
    return OK;
}

static status write_list(buf *out, const file_reading *reading, const file_list *list,
                         const table_files *deletes, error *err) {
    manifest_source source = manifest_source_of(reading->client, &reading->table);
    return deletes && deletes->count > 0
               ? file_deletes_select(out, &source, &reading->table, list, deletes, err)
               : file_list_select(out, &source, &reading->table, list, err);
}

/* Each row that is read has a place: its source's number in the high bits, and its position there
 * in the low ones. These lists have an item for each of the table's files, in the order of places.
 */
typedef struct {
    buf first_places;
    buf first_ids;
    buf sequences;
    int64_t count;
} origins;

static status add_origin(origins *all, const table_file *file, int64_t first_place, error *err) {
    if (file->file->first_row_id != ABSENT && text_equal(file->file->format, "ORC"))
        return FAIL(err, ERR_UNSUPPORTED,
                    "the rows of %s would lose their ids, since ClickHouse does not number "
                    "the rows of ORC files; rewrite it with another engine",
                    file->where.uri);
    const char *comma = all->count++ ? "," : "";
    sql_append(&all->first_places, "$s$i", comma, first_place);
    sql_append(&all->first_ids, "$s$i", comma, file->file->first_row_id);
    sql_append(&all->sequences, "$s$i", comma, file->entry->sequence_number);
    return OK;
}

static status list_origins(arena *scope, const row_sources *sources, int64_t *first_places,
                           origins *out, error *err) {
    buf empty = buf_make(scope, FILE_SELECT_MOST_BYTES);
    *out = (origins){empty, empty, empty, 0};
    for (size_t i = 0; i < sources->count; i++) {
        const row_source *source = &sources->items[i];
        int64_t place = first_places[i] = (int64_t)i << POSITION_BITS;
        if (source->members.count == 0)
            TRY(add_origin(out, &source->file, place, err));
        for (size_t k = 0; k < source->members.count; k++) {
            TRY(add_origin(out, &source->members.items[k], place, err));
            place += source->members.items[k].file->record_count;
        }
    }
    TRY(buf_check(&out->first_places, "the SELECT", err));
    TRY(buf_check(&out->first_ids, "the SELECT", err));
    return buf_check(&out->sequences, "the SELECT", err);
}

static status write_with_lineage(buf *out, const file_reading *reading, const row_sources *sources,
                                 file_list list, const table_files *deletes, error *err) {
    SCRATCH(work);
    data_type columns;
    TRY(rewritten_columns(&work, &reading->table, &columns, err));
    size_t width = list.columns->field_count;
    columns.fields[width].name = "_iceberg_stored_id";
    columns.fields[width + 1].name = "_iceberg_stored_sequence";
    int64_t *first_places = NEW_ARRAY(&work, int64_t, list.count);
    TRY_ALLOC(first_places, err);
    origins all;
    TRY(list_origins(&work, sources, first_places, &all, err));
    const char *places = sql_format(&work, "CAST([$s], 'Array(Int64)')", all.first_places.data);
    TRY_ALLOC(places, err);
    const file_tag tags[] = {{FIRST_PLACE, first_places, NULL},
                             {POSITION, NULL, "toInt64(_row_number)"}};
    buf_text(out, "SELECT ");
    for (size_t i = 0; i < width; i++)
        sql_append(out, "$n, ", columns.fields[i].name);
    /* Files from before an upgrade to v3 have no ids until the next commit gives them some. */
    sql_append(out,
               "CAST(coalesce($n, nullIf(CAST([$s], 'Array(Int64)')[" ORIGIN
               "], -1) + (" FIRST_PLACE " + " POSITION " - $s[" ORIGIN
               "])), 'Nullable(Int64)') AS $n, ",
               columns.fields[width].name, all.first_ids.data, places, lineage[0].name);
    sql_append(
        out, "CAST(coalesce($n, CAST([$s], 'Array(Int64)')[" ORIGIN "]), 'Nullable(Int64)') AS $n",
        columns.fields[width + 1].name, all.sequences.data, lineage[1].name);
    sql_append(out,
               " FROM (SELECT *, transform(roundDown(" FIRST_PLACE " + ifNull(" POSITION
               ", 0), $s), $s, range(toInt64(1), $i), toInt64(0)) AS " ORIGIN " FROM (",
               places, places, all.count + 1);
    list = (file_list){list.files, list.count, &columns, tags, COUNT_OF(tags)};
    TRY(write_list(out, reading, &list, deletes, err));
    buf_text(out, "))");
    return OK;
}

status live_rows_select(buf *out, const file_reading *reading, const row_sources *sources,
                        const table_files *deletes, error *err) {
    SCRATCH(work);
    table_files files = {0};
    for (size_t i = 0; i < sources->count; i++)
        TRY_ALLOC(table_files_add(&work, &files, &sources->items[i].file), err);
    file_list list = {files.items, files.count, &reading->table.schema->columns, NULL, 0};
    status result = reading->table.metadata->format_version >= 3
                        ? write_with_lineage(out, reading, sources, list, deletes, err)
                        : write_list(out, reading, &list, deletes, err);
    if (result == ERR_UNSUPPORTED)
        error_prefix(err, "ClickHouse cannot rewrite its files");
    return result == OK ? buf_check(out, "the SELECT", err) : result;
}

status row_sources_of(arena *scope, const table_files *files, row_sources *out, error *err) {
    for (size_t i = 0; i < files->count; i++) {
        row_source *source = VECTOR_PUSH(scope, out);
        TRY_ALLOC(source, err);
        source->file = files->items[i];
    }
    return OK;
}

status check_readable(const file_reading *reading, const table_files *files,
                      const table_files *deletes, error *err) {
    SCRATCH(work);
    row_sources sources = {0};
    TRY(row_sources_of(&work, files, &sources, err));
    buf select = buf_make(&work, FILE_SELECT_MOST_BYTES);
    return files->count > 0 ? live_rows_select(&select, reading, &sources, deletes, err) : OK;
}

status write_match(buf *out, const filter *where, error *err) {
    buf_text(out, "identity(ifNull(");
    TRY_IN(clickhouse_filter(out, where, err), err, "the filter");
    buf_text(out, ", 0))");
    return OK;
}

/* Each file must answer with all its rows, so that a count of 0 is a proof. */
static status read_counts(const clickhouse_result *reply, const table_file *files, size_t count,
                          int64_t *counts, error *err) {
    for (size_t i = 0; i < count; i++) {
        int64_t number = ABSENT, rows = ABSENT;
        if (i >= reply->row_count ||
            !slice_to_int64(slice_of(clickhouse_cell(reply, i, 0)), &number) ||
            !slice_to_int64(slice_of(clickhouse_cell(reply, i, 1)), &rows) ||
            !slice_to_int64(slice_of(clickhouse_cell(reply, i, 2)), &counts[i]) ||
            number != (int64_t)i || rows != files[i].file->record_count)
            return FAIL(err, ERR_MALFORMED,
                        "ClickHouse did not read the %" PRId64 " rows that the manifest gives %s",
                        files[i].file->record_count, files[i].where.uri);
    }
    return OK;
}

static status search_files(const file_reading *reading, const table_file *files, size_t count,
                           const filter *where, int64_t *counts, error *err) {
    SCRATCH(work);
    data_type columns;
    TRY(copy_columns(&work, &reading->table.schema->columns, 0, &columns, err));
    for (size_t i = 0; i < columns.field_count; i++)
        columns.fields[i].required = false; /* a delete file has only its keys */
    int64_t *numbers = NEW_ARRAY(&work, int64_t, count);
    TRY_ALLOC(numbers, err);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (int64_t)i;
    buf sql = buf_make(&work, FILE_SELECT_MOST_BYTES);
    buf_text(&sql, "SELECT " FILE_NUMBER ", count(), countIf(");
    TRY(write_match(&sql, where, err));
    buf_text(&sql, ") FROM (");
    file_tag tag = {FILE_NUMBER, numbers, NULL};
    TRY(write_list(&sql, reading, &(file_list){files, count, &columns, &tag, 1}, NULL, err));
    buf_text(&sql, ") GROUP BY " FILE_NUMBER " ORDER BY " FILE_NUMBER);
    clickhouse_result reply;
    TRY(file_reading_run(&work, reading, &sql, 3, &reply, err));
    return read_counts(&reply, files, count, counts, err);
}

status count_stored_matches(arena *scope, const file_reading *reading, const table_files *files,
                            const filter *where, const commit_progress *progress, int64_t **counts,
                            error *err) {
    TRY_ALLOC(*counts = NEW_ARRAY(scope, int64_t, files->count + 1), err);
    for (size_t first = 0; first < files->count; first += FILES_PER_SEARCH) {
        size_t left = files->count - first;
        if (progress->report)
            progress->report(progress->context, "searching files", first, files->count);
        TRY(search_files(reading, files->items + first,
                         left < FILES_PER_SEARCH ? left : FILES_PER_SEARCH, where, *counts + first,
                         err));
    }
    return OK;
}
