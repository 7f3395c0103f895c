/* Writes the SQL that `icefence ddl` prints. Views carry settings and guards of their own, since
 * they later run under a profile that we do not control. */
#include "clickhouse/ddl.h"

#include "clickhouse/types.h"

/* A profile's values for these would cut a result short, or make it stale, without an error. */
#define WHOLE_RESULT                                                                               \
    "    use_query_cache = 0, skip_unavailable_shards = 0,\n"                                      \
    "    read_overflow_mode = 'throw', read_overflow_mode_leaf = 'throw',\n"                       \
    "    timeout_overflow_mode = 'throw', result_overflow_mode = 'throw'"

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
static void write_type_guard(buf *out, const data_type *columns) {
    buf_text(out, "WHERE NOT throwIf(");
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
    write_type_guard(out, columns);
    /* Newer servers refuse these two in a view's SETTINGS, and older ones hide their values. */
    buf_text(out, "AND NOT throwIf(\n"
                  "    (SELECT count() FROM system.settings WHERE name IN ('limit', 'offset') AND "
                  "changed) > 0,\n"
                  "    'the profile of this view sets limit or offset, which would lose rows')\n");
    buf_text(out, "SETTINGS max_insert_threads = 1, min_insert_block_size_rows = 1000000000000,\n"
                  "    min_insert_block_size_bytes = 1000000000000000, "
                  "aggregate_functions_null_for_empty = 0,\n" WHOLE_RESULT ";\n\n");
    sql_append(out, "CREATE VIEW $t\nAS SELECT ", view);
    clickhouse_names(out, columns);
    sql_append(out, " FROM $t WHERE NOT _iceberg_marker;", &rows);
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
