/* Beside the table's columns, a target has two hidden ones that say where each row is from, and an
 * alias that gives its snapshot's id. An index on the first lets a step skip the other files' rows.
 */
#include "follow/mirror_table.h"

#include "clickhouse/expression.h"
#include "clickhouse/faults.h"
#include "clickhouse/types.h"
#include "follow/clone.h"
#include "iceberg/filter_tokens.h"
#include "plan/snapshot_rows.h"
#include "table/gateway_pin.h"

#include <inttypes.h>

/* A name may pass to another column, and the same text then keeps other rows. */
static void write_field_ids(buf *out, const filter *test) {
    for (size_t i = 0; i < test->operands.count; i++)
        write_field_ids(out, test->operands.items[i]);
    if (test->path.count > 0)
        buf_format(out, " %d", filter_field(test)->id);
}

static const char *key_of(const follow_job *job, const char *name) {
    const char *text = pairs_text(job->settings, name, "");
    return *text ? text : "tuple()";
}

static status write_recipe(arena *scope, mirror_layout *layout, error *err) {
    const table_metadata *table = layout->table->metadata;
    buf parts = buf_make(scope, 64 * MIB);
    sql_append(&parts, "$q$q$q$q$q$q", table->uuid,
               pairs_text(&table->properties, NAME_MAPPING_PROPERTY, ""),
               key_of(layout->job, "order-by"), key_of(layout->job, "partition-by"),
               pairs_text(layout->job->settings, "columns", ""), layout->condition);
    buf_int(&parts, statistics_may_be_stale(table)); /* which decides the files and positions */
    if (layout->where)
        write_field_ids(&parts, layout->where);
    fingerprint recipe;
    TRY(fingerprint_of_buf(&parts, &recipe, err));
    TRY_ALLOC(layout->recipe = text_copy(scope, recipe.text), err);
    return OK;
}

/* A filter that keeps other rows takes a reload, and one with now() would at every step. */
static status read_filter(arena *scope, mirror_layout *layout, error *err) {
    slice text = slice_of(pairs_text(layout->job->settings, "filter", ""));
    const filter_token *token = NULL;
    TRY(filter_parse(scope, text, layout->table->schema, &layout->where, err));
    TRY(filter_tokens(scope, text, &token, err));
    for (; token->kind != TOKEN_END; token++)
        if (token_is(token, "now") && token_is(token + 1, "("))
            return FAIL(err, ERR_CONFIG,
                        "now() would reload the target at every step; use today(), which does so "
                        "once a day");
    return OK;
}

status mirror_layout_of(arena *scope, const follow_job *job, const resolved_table *table,
                        mirror_layout *out, error *err) {
    *out = (mirror_layout){.job = job, .table = table, .condition = "1"};
    TRY(clickhouse_check_types(&table->schema->columns, err));
    TRY_IN(clickhouse_choose_columns(scope, &table->schema->columns,
                                     pairs_get(job->settings, "columns"), &out->columns, err),
           err, "the job's key 'columns'");
    if (out->columns.field_count == 0)
        out->columns = table->schema->columns;
    buf names = buf_make(scope, 16 * MIB), condition = buf_make(scope, 16 * MIB);
    clickhouse_names(&names, &out->columns);
    buf_text(&names, ", " FILE_NUMBER_COLUMN ", " POSITION_COLUMN);
    TRY(buf_finish(&names, "the column list", &out->names, err));
    TRY_IN(read_filter(scope, out, err), err, "the job's key 'filter'");
    if (out->where) {
        TRY_IN(clickhouse_filter(&condition, out->where, err), err, "the job's key 'filter'");
        TRY(buf_finish(&condition, "the filter", &out->condition, err));
    }
    return write_recipe(scope, out, err);
}

status mirror_create(const mirror_layout *layout, const sql_table *name, int64_t merge_bytes,
                     error *err) {
    SCRATCH(scope);
    const follow_job *job = layout->job;
    const resolved_table *table = layout->table;
    int64_t id = table->snapshot ? table->snapshot->id : 0;
    buf sql = buf_make(&scope, 16 * MIB);
    sql_append(&sql, "CREATE TABLE $t (", name);
    clickhouse_columns(&sql, &layout->columns);
    /* By default a mutation waits until most of the server's background threads are idle. */
    sql_append(
        &sql,
        ", " FILE_NUMBER_COLUMN " Int64 MATERIALIZED 0, " POSITION_COLUMN
        " Int64 MATERIALIZED 0 CODEC(Delta, LZ4), _iceberg_snapshot_id Int64 ALIAS $i, "
        "INDEX _iceberg_files " FILE_NUMBER_COLUMN " TYPE set(64) GRANULARITY 8) "
        "ENGINE = MergeTree PARTITION BY ($s) ORDER BY ($s) SETTINGS allow_nullable_key = 1, "
        "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, "
        "non_replicated_deduplication_window = 0, "
        "number_of_free_entries_in_pool_to_execute_mutation = 0, " MERGE_LIMIT " = $i COMMENT $q",
        id, key_of(job, "partition-by"), key_of(job, "order-by"), merge_bytes,
        text_format(&scope, "icefence: snapshot %" PRId64 " of %s", id, table->name));
    TRY(buf_check(&sql, "the target's definition", err));
    status result = job_change(job, sql.data, err);
    if (result == ERR_INVALID || result == ERR_NOT_FOUND)
        error_advise(err, "check the job's keys 'order-by' and 'partition-by'");
    return result;
}

static int64_t number_at(const clickhouse_result *row, size_t column) {
    int64_t number = 0;
    if (row->row_count > 0)
        slice_to_int64(slice_of(clickhouse_cell(row, 0, column)), &number);
    return number;
}

/* Gives the stored and the live rows of the parts that `parts` picks. It reads their masks alone,
 * which is ten times as fast as count(). */
static status read_masks(arena *scope, const follow_job *job, const sql_table *table,
                         const char *parts, clickhouse_result *row, error *err) {
    clickhouse_query count = {
        .sql = sql_format(scope, "SELECT count(), countIf(_row_exists) FROM $t$s", table, parts),
        .repeatable = true};
    TRY_ALLOC(count.sql && pairs_add(scope, &count.settings, "apply_deleted_mask", "0"), err);
    return clickhouse_run(scope, &job->server, &count, row, err);
}

/* Only the parts with a mask are read, which hold `masked` rows, unless a merge has changed that.
 */
static status count_live_rows(arena *scope, const follow_job *job, const sql_table *table,
                              int64_t masked, table_seal *seal, error *err) {
    const char *parts = sql_format(scope,
                                   " WHERE _part IN (SELECT name FROM system.parts WHERE database "
                                   "= $q AND table = $q AND active AND has_lightweight_delete)",
                                   table->database, table->name);
    clickhouse_result row;
    TRY_ALLOC(parts, err);
    TRY(read_masks(scope, job, table, parts, &row, err));
    seal->rows = seal->stored_rows - masked + number_at(&row, 1);
    if (number_at(&row, 0) == masked)
        return OK;
    TRY(read_masks(scope, job, table, "", &row, err));
    seal->rows = number_at(&row, 1);
    return OK;
}

status mirror_inspect(arena *scope, const follow_job *job, const sql_table *table,
                      const table_seal *known, mirror_facts *out, error *err) {
    /* The hash leaves out the table's name, which a swap changes. */
    static const char name_pattern[] = "^CREATE TABLE ((`(\\\\.|[^`\\\\])*`|\\w+)\\.?){2}";
    clickhouse_result row;
    TRY(clickhouse_select(
        scope, &job->server,
        sql_format(scope,
                   "SELECT ((SELECT (toString(any(uuid)), count(), toInt64(any(cityHash64("
                   "replaceRegexpOne(create_table_query, $q, ''))))) FROM system.tables WHERE "
                   "database = $q AND name = $q) AS own).1, own.2, own.3, sum(rows), "
                   "max(greatest(max_block_number, toInt64(data_version))), count(), "
                   "sumIf(rows, has_lightweight_delete) FROM system.parts WHERE database = $q AND "
                   "table = $q AND active AND rows > 0",
                   name_pattern, table->database, table->name, table->database, table->name),
        7, &row, err));
    *out = (mirror_facts){.uuid = number_at(&row, 1) ? clickhouse_cell(&row, 0, 0) : NULL,
                          .seal = {.rows = number_at(&row, 3),
                                   .stored_rows = number_at(&row, 3),
                                   .last_block = number_at(&row, 4),
                                   .definition = number_at(&row, 2)},
                          .parts = number_at(&row, 5),
                          .has_dead_rows = number_at(&row, 6)};
    if (!out->has_dead_rows)
        return OK;
    if (known && known->stored_rows == out->seal.stored_rows &&
        known->last_block == out->seal.last_block) {
        out->seal.rows = known->rows;
        return OK;
    }
    return count_live_rows(scope, job, table, number_at(&row, 6), &out->seal, err);
}
