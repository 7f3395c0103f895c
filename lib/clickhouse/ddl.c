/* Writes the SQL that `icefence ddl` prints. Views carry settings and guards of their own, since
 * they later run under a profile that we do not control. */
#include "clickhouse/ddl.h"

#include "clickhouse/types.h"

/* A profile's values for these would cut a result short, or make it stale, without an error. */
#define WHOLE_RESULT                                                                               \
    "    use_query_cache = 0, skip_unavailable_shards = 0,\n"                                      \
    "    read_overflow_mode = 'throw', read_overflow_mode_leaf = 'throw',\n"                       \
    "    timeout_overflow_mode = 'throw', result_overflow_mode = 'throw'"

/* Newer servers refuse these two in a view's SETTINGS, and older ones hide their values. */
#define LIMIT_GUARD                                                                                \
    "AND NOT throwIf(\n"                                                                           \
    "    (SELECT count() FROM system.settings WHERE name IN ('limit', 'offset') AND changed) > "   \
    "0,\n"                                                                                         \
    "    'the profile of this view sets limit or offset, which would lose rows')\n"

/* A refresh then inserts one block, so its rows and its cursor arrive together or not at all. */
#define ONE_BLOCK                                                                                  \
    "SETTINGS max_insert_threads = 1, min_insert_block_size_rows = 1000000000000,\n"               \
    "    min_insert_block_size_bytes = 1000000000000000, aggregate_functions_null_for_empty = "    \
    "0,\n" WHOLE_RESULT

static void write_table(buf *out, const data_type *columns, const sql_table *rows) {
    sql_append(out, "CREATE TABLE $t\n(\n", rows);
    for (size_t i = 0; i < columns->field_count; i++) {
        sql_append(out, "    $n ", columns->fields[i].name);
        clickhouse_type(out, &columns->fields[i]);
        buf_text(out, ",\n");
    }
    buf_text(out, "    _iceberg_snapshot_id Int64,\n"
                  "    _iceberg_sequence_number Int64,\n"
                  "    _iceberg_marker Bool,\n"
                  "    PROJECTION cursor (SELECT argMax(_iceberg_snapshot_id, "
                  "_iceberg_sequence_number))\n"
                  ")\nENGINE = MergeTree ORDER BY tuple();\n\n");
}

/* The INSERT would silently wrap the values of a column that has been widened. */
static void write_type_guard(buf *out, const char *word, const data_type *columns) {
    if (columns->field_count == 0)
        return;
    sql_append(out, "$s NOT throwIf(", word);
    for (size_t i = 0; i < columns->field_count; i++) {
        const schema_field *field = &columns->fields[i];
        /* Only ClickHouse knows how it spells a type with parameters, but asking it takes time. */
        bool plain = field->type.kind < TYPE_DECIMAL || field->type.kind == TYPE_STRING;
        sql_append(out, "$s\n    toTypeName($n) != $s", i ? " OR" : "", field->name,
                   plain ? "" : "toTypeName(defaultValueOfTypeName(");
        clickhouse_type_literal(out, field);
        buf_text(out, plain ? "" : "))");
    }
    buf_text(out,
             ",\n    'a column changed its type; alter the target and create the view again')\n");
}

void ddl_incremental_view(buf *out, const char *reference, const data_type *columns,
                          const sql_table *view) {
    SCRATCH(scope);
    sql_table rows = {view->database, text_format(&scope, "%s_rows", view->name)};
    sql_table feed = {view->database, text_format(&scope, "%s_feed", view->name)};
    sql_append(out, "CREATE DATABASE IF NOT EXISTS $n;\n\n", view->database);
    write_table(out, columns, &rows);
    sql_append(out, "CREATE MATERIALIZED VIEW $t\nREFRESH EVERY 1 MINUTE APPEND TO $t\nAS SELECT ",
               &feed, &rows);
    clickhouse_names(out, columns);
    sql_append(out,
               ", _iceberg_snapshot_id, _iceberg_sequence_number, _iceberg_marker\n"
               "FROM eval(iceberg_changes_with($q,\n"
               "    (SELECT argMax(_iceberg_snapshot_id, _iceberg_sequence_number) FROM $t),\n"
               "    'max-bytes=268435456, marker'))\n",
               reference, &rows);
    write_type_guard(out, "WHERE", columns);
    buf_text(out, LIMIT_GUARD ONE_BLOCK ";\n\n");
    sql_append(out, "CREATE VIEW $t\nAS SELECT ", view);
    clickhouse_names(out, columns);
    sql_append(out, " FROM $t WHERE NOT _iceberg_marker;", &rows);
}

/* Aggregates. */

static bool is_real(const schema_field *field) {
    return field->type.kind == TYPE_FLOAT || field->type.kind == TYPE_DOUBLE;
}

status aggregates_of(arena *scope, const schema *table, const char *keys, const char *sums,
                     aggregates *out, error *err) {
    out->schema_id = table->id;
    TRY(clickhouse_choose_columns(scope, &table->columns, keys, &out->keys, err));
    TRY(clickhouse_choose_columns(scope, &table->columns, sums, &out->sums, err));
    /* GROUP BY tells 0.0 from -0.0, and a table's merges do not. */
    for (size_t i = 0; i < out->keys.field_count; i++)
        if (is_real(&out->keys.fields[i]) || type_is_nested(&out->keys.fields[i].type))
            return FAIL(err, ERR_INVALID,
                        "cannot group by '%s', which is a %s; choose another column",
                        out->keys.fields[i].name, type_name(&out->keys.fields[i].type).text);
    for (size_t i = 0; i < out->sums.field_count; i++) {
        const schema_field *field = &out->sums.fields[i];
        if (field->type.kind < TYPE_INT || field->type.kind > TYPE_DECIMAL)
            return FAIL(err, ERR_INVALID, "cannot sum '%s', which is a %s; choose a number",
                        field->name, type_name(&field->type).text);
    }
    return OK;
}

/* Floats are summed as decimals, so that taking a row away undoes adding it exactly. */
static const char *sum_type(arena *scope, const schema_field *field) {
    if (field->type.kind == TYPE_DECIMAL)
        return text_format(scope, "Decimal(%d, %d)", field->type.precision > 18 ? 76 : 38,
                           field->type.scale);
    return is_real(field) ? "Decimal(76, 30)" : "Int64";
}

static void write_keys(buf *out, const data_type *keys, const char *pattern) {
    for (size_t i = 0; i < keys->field_count; i++)
        sql_append(out, pattern, keys->fields[i].name);
}

static void write_sums_table(buf *out, const aggregates *wanted, const sql_table *sums) {
    SCRATCH(scope);
    sql_append(out, "CREATE TABLE $t\n(\n    _iceberg_marker Bool,\n", sums);
    for (size_t i = 0; i < wanted->keys.field_count; i++) {
        sql_append(out, "    $n ", wanted->keys.fields[i].name);
        clickhouse_type(out, &wanted->keys.fields[i]);
        buf_text(out, ",\n");
    }
    buf_text(out, "    _count Int64,\n");
    for (size_t i = 0; i < wanted->sums.field_count; i++) {
        const schema_field *field = &wanted->sums.fields[i];
        sql_append(out, "    $n $s,\n    $n Int64,\n", text_format(&scope, "_sum_%s", field->name),
                   sum_type(&scope, field), text_format(&scope, "_count_%s", field->name));
    }
    buf_text(out, "    _iceberg_cursor Int64 COMMENT 'each step adds its distance, so the sum is "
                  "the snapshot'\n)\nENGINE = SummingMergeTree ORDER BY (_iceberg_marker");
    write_keys(out, &wanted->keys, ", $n");
    buf_text(out, ")\nSETTINGS allow_nullable_key = 1, non_replicated_deduplication_window = 0,\n"
                  "    fsync_after_insert = 1, fsync_part_directory = 1;\n\n");
}

static void write_sums_feed(buf *out, const char *reference, const aggregates *wanted,
                            const sql_table *feed, const sql_table *sums) {
    SCRATCH(scope);
    const char *cursor =
        sql_format(&scope, "(SELECT sum(_iceberg_cursor) FROM $t WHERE _iceberg_marker)", sums);
    sql_append(out,
               "CREATE MATERIALIZED VIEW $t\nREFRESH EVERY 1 MINUTE APPEND TO $t\n"
               "AS SELECT _iceberg_marker, ",
               feed, sums);
    write_keys(out, &wanted->keys, "$n, ");
    buf_text(out, "sum(_iceberg_sign) AS _count,\n");
    for (size_t i = 0; i < wanted->sums.field_count; i++) {
        const char *name = wanted->sums.fields[i].name;
        sql_append(out,
                   "    sum(CAST(ifNull($n, 0), $q) * _iceberg_sign) AS $n,\n"
                   "    sumIf(_iceberg_sign, $n IS NOT NULL) AS $n,\n",
                   name, sum_type(&scope, &wanted->sums.fields[i]),
                   text_format(&scope, "_sum_%s", name), name,
                   text_format(&scope, "_count_%s", name));
    }
    sql_append(
        out,
        "    sumIf(_iceberg_snapshot_id - $s,\n        _iceberg_marker) AS _iceberg_cursor\n"
        "FROM eval(iceberg_changes_with($q,\n    $s,\n    'with-deletes, marker, schema=$i'))\n"
        "WHERE 1\n" LIMIT_GUARD,
        cursor, reference, cursor, (int64_t)wanted->schema_id);
    write_type_guard(out, "AND", &wanted->keys);
    write_type_guard(out, "AND", &wanted->sums);
    buf_text(out, "GROUP BY _iceberg_marker");
    write_keys(out, &wanted->keys, ", $n");
    buf_text(out, "\n" ONE_BLOCK ", group_by_overflow_mode = 'throw';\n\n");
}

void ddl_aggregate_view(buf *out, const char *reference, const aggregates *wanted,
                        const sql_table *view) {
    SCRATCH(scope);
    sql_table sums = {view->database, text_format(&scope, "%s_sums", view->name)};
    sql_table feed = {view->database, text_format(&scope, "%s_feed", view->name)};
    sql_append(out, "CREATE DATABASE IF NOT EXISTS $n;\n\n", view->database);
    write_sums_table(out, wanted, &sums);
    write_sums_feed(out, reference, wanted, &feed, &sums);
    sql_append(out, "CREATE VIEW $t\nAS SELECT ", view);
    write_keys(out, &wanted->keys, "$n, ");
    buf_text(out, "sum(_count) AS count");
    for (size_t i = 0; i < wanted->sums.field_count; i++) {
        const schema_field *field = &wanted->sums.fields[i];
        const char *count = text_format(&scope, "_count_%s", field->name);
        sql_append(out, ",\n    if(sum($n) = 0, NULL, $s(sum($n))) AS $n, sum($n) AS $n", count,
                   is_real(field) ? "toFloat64" : "", text_format(&scope, "_sum_%s", field->name),
                   text_format(&scope, "sum_%s", field->name), count, count ? count + 1 : NULL);
    }
    sql_append(out, "\nFROM $t WHERE NOT _iceberg_marker", &sums);
    if (wanted->keys.field_count > 0) {
        buf_text(out, "\nGROUP BY ");
        clickhouse_names(out, &wanted->keys);
        buf_text(out, " HAVING count != 0");
    }
    buf_char(out, ';');
}

void ddl_export_select(buf *out, const data_type *columns, const sql_table *source) {
    buf_text(out, "SELECT");
    for (size_t i = 0; i < columns->field_count; i++) {
        const schema_field *field = &columns->fields[i];
        sql_append(out, "$s\n    accurateCast($n, ", i ? "," : "", field->name);
        clickhouse_type_literal(out, field);
        sql_append(out, ") AS $n", field->name);
    }
    /* Spark hashes a decimal otherwise than ClickHouse's Bloom filters do, and so skips its rows.
     */
    sql_append(out,
               "\nFROM $t\nSETTINGS output_format_parquet_write_bloom_filter = 0, "
               "cast_keep_nullable = 0,\n"
               "    limit = 0, offset = 0,\n" WHOLE_RESULT,
               source);
}

void ddl_database(buf *out, const char *name, const char *catalog_name, const char *address,
                  const char *access_key, const char *secret_key) {
    SCRATCH(scope);
    sql_append(out,
               "SET allow_experimental_database_iceberg = 1;\n"
               "CREATE DATABASE $n\nENGINE = DataLakeCatalog($q, $q, $q)\n"
               "SETTINGS catalog_type = 'rest', warehouse = $q, vended_credentials = 0,\n"
               "    storage_endpoint = $q,\n    auth_header = $q;",
               name, text_format(&scope, "http://%s/v1", address), access_key, secret_key,
               catalog_name, text_format(&scope, "http://%s", address),
               text_format(&scope, "Authorization: Bearer %s", secret_key));
}
