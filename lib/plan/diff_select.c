/* Positions are compared as one compressed bitmap per file, so only those that differ are ever held
 * as a set. Keys are read from the new equality delete files alone, so the cost of an upsert does
 * not grow with the deletes before it. */
#include "plan/diff_select.h"

#include "clickhouse/file_reader.h"
#include "clickhouse/path_lookup.h"
#include "clickhouse/statement.h"
#include "plan/file_deletes.h"
#include "plan/scan.h"
#include "table/gateway_client.h"
#include "table/gateway_pin.h"

#define PARTITION_COLUMN "_iceberg_partition"

static void write_file_numbers(buf *out, const table_file *files, size_t count) {
    for (size_t i = 0; i < count; i++)
        sql_append(out, "$s$i", i ? "," : "", file_number(&files[i]));
}

void diff_write_files(buf *out, const table_file *files, size_t count) {
    buf_text(out, FILE_NUMBER_COLUMN " IN (");
    write_file_numbers(out, files, count);
    buf_char(out, ')');
}

/* The first side is `own`, or else the rows of `stored`. */
static status write_positions(buf *out, snapshot_rows *own, const sql_table *stored,
                              snapshot_rows *other, const table_file *files, size_t count,
                              error *err) {
    buf_text(out, "SELECT * FROM (SELECT " FILE_NUMBER_COLUMN
                  ", toInt64(arrayJoin(bitmapToArray(bitmapAndnot(groupBitmapStateIf(place, own), "
                  "groupBitmapStateIf(place, NOT own))))) AS " POSITION_COLUMN " FROM (");
    for (int side = 0; side < 2; side++) {
        /* accurateCast fails on a row that has no position. */
        sql_append(out,
                   "$sSELECT " FILE_NUMBER_COLUMN ", accurateCast(" POSITION_COLUMN
                   ", 'UInt64') AS place, $s AS own FROM (SELECT " FILE_NUMBER_COLUMN
                   ", " POSITION_COLUMN " FROM ",
                   side ? " UNION ALL " : "", side ? "false" : "true");
        if (side == 0 && !own) {
            sql_append(out, "$t WHERE (", stored);
            diff_write_files(out, files, count);
        } else {
            buf_char(out, '(');
            TRY(snapshot_rows_select(out, side ? other : own, files, count, true, err));
        }
        buf_text(out, "))");
    }
    buf_text(out, ") GROUP BY " FILE_NUMBER_COLUMN WHOLE_SETS ")");
    return buf_check(out, "the SELECT", err);
}

status diff_select_positions(buf *out, const sql_table *stored, snapshot_rows *other,
                             const table_file *files, size_t count, error *err) {
    return write_positions(out, NULL, stored, other, files, count, err);
}

status diff_select_rows(buf *out, snapshot_rows *own, snapshot_rows *other, const table_file *files,
                        size_t count, error *err) {
    buf_text(out, "SELECT * FROM (SELECT * FROM (");
    TRY(snapshot_rows_select(out, own, files, count, true, err));
    buf_text(out, ") WHERE " DIFF_POSITION " IN (");
    TRY(write_positions(out, own, NULL, other, files, count, err));
    buf_text(out, ")" WHOLE_SETS ")");
    return buf_check(out, "the SELECT", err);
}

static bool spans_partitions(const key_deletes *group) {
    for (size_t i = 1; i < group->delete_partitions.count; i++)
        if (group->delete_partitions.items[i] != group->delete_partitions.items[0])
            return true;
    return false;
}

/* A required key is left plain, so that an index on it can be used. */
static void write_key_columns(buf *out, const key_deletes *group) {
    for (size_t i = 0; i < group->key.field_count; i++) {
        const schema_field *key = &group->key.fields[i];
        buf_text(out, i ? ", " : "");
        if (key->required)
            sql_append(out, "$n", key->name);
        else
            write_nullable_key(out, key);
    }
}

void diff_write_key(buf *out, const key_deletes *group) {
    buf_char(out, '(');
    write_key_columns(out, group);
    if (spans_partitions(group)) {
        buf_text(out, ", transform(" FILE_NUMBER_COLUMN ", CAST([");
        write_file_numbers(out, group->files.items, group->files.count);
        for (size_t i = 0; i < group->files.count; i++)
            sql_append(out, "$s$i", i ? "," : "], 'Array(Int64)'), CAST([",
                       group->file_partitions.items[i]);
        buf_text(out, "], 'Array(Int64)'), toInt64(-1))");
    }
    buf_char(out, ')');
}

/* ClickHouse has no storage key, so it reads the files as plain objects of the snapshot's pin. The
 * gateway gives their columns today's names. */
static status write_gateway_files(buf *out, const snapshot_rows *at, const file_list *list,
                                  error *err) {
    SCRATCH(work);
    gateway_config gateway;
    pin made;
    resolved_table view = *at->table;
    view.snapshot = at->at;
    if (list->count > FILE_READER_MOST_FILES)
        return FAIL(err, ERR_LIMIT, "it has more than %d new delete files", FILE_READER_MOST_FILES);
    TRY(gateway_config_of(at->client, &gateway, err));
    TRY(pin_make(&work, gateway.secret_key, &view, ABSENT, &made, err));
    object_store store = {.endpoint = text_format(&work, "http://%s", gateway.listen)};
    location *places = NEW_ARRAY(&work, location, list->count);
    const location **files = NEW_ARRAY(&work, const location *, list->count);
    path_value *partitions = NEW_ARRAY(&work, path_value, list->count);
    TRY_ALLOC(store.endpoint && places && files && partitions, err);
    for (size_t i = 0; i < list->count; i++) {
        const char *key = pin_key_of_path(&work, &made, list->files[i].file->path);
        places[i] = (location){.store = STORE_S3, .bucket = made.bucket.text, .path = key};
        files[i] = &places[i];
        partitions[i] = (path_value){key, sql_format(&work, "$i", list->tags->values[i])};
        TRY_ALLOC(key && partitions[i].value, err);
    }
    buf_text(out, "SELECT *, ");
    TRY(path_lookup_write(out, partitions, list->count, 1,
                          &(schema_field){.required = true, .type.kind = TYPE_LONG}, err));
    buf_text(out, " AS " PARTITION_COLUMN " FROM ");
    engine_access access = {.store = &store, .collection = GATEWAY_COLLECTION};
    file_reader_write(out,
                      &(file_reader){&access, files, list->count, FILE_PARQUET, list->columns});
    return OK;
}

status diff_select_keys(buf *out, const snapshot_diff *diff, const key_deletes *group, size_t first,
                        size_t count, error *err) {
    const snapshot_rows *at = diff->after;
    file_tag partition = {PARTITION_COLUMN, group->delete_partitions.items + first, NULL};
    /* Read as optional, a NULL cannot turn into a required column's default and delete that. */
    SCRATCH(work);
    data_type stored = group->key;
    TRY_ALLOC(stored.fields = NEW_ARRAY(&work, schema_field, stored.field_count), err);
    for (size_t i = 0; i < stored.field_count; i++) {
        stored.fields[i] = group->key.fields[i];
        stored.fields[i].required = false;
    }
    file_list list = {group->deletes.items + first, count, &stored, &partition, 1};
    manifest_source source = manifest_source_of(at->client, at->table);
    buf_text(out, "SELECT ");
    write_key_columns(out, group);
    buf_text(out, spans_partitions(group) ? ", " PARTITION_COLUMN " FROM (" : " FROM (");
    TRY(buf_check(out, "the SELECT", err));
    TRY(configured_plan(at->client, at->table->catalog) == PLAN_GATEWAY
            ? write_gateway_files(out, at, &list, err)
            : file_list_select(out, &source, at->table, &list, err));
    buf_char(out, ')');
    return buf_check(out, "the SELECT", err);
}
