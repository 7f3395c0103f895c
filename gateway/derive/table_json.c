/* The metadata file and the REST reply describe the same table, and differ in its location and in
 * its snapshots. What ClickHouse does not use is constant, so the bytes depend on the pin alone. */
#include "gateway/derive/table_json.h"

#include "json/writer.h"

#include <inttypes.h>
#include <stdio.h>

const char *table_json_key(arena *scope, const pin *of, const shown_table *table) {
    return text_format(scope, "%s/metadata/1-%s%s.metadata.json", of->folder, of->bucket.text,
                       table->rendition.text);
}

/* Writes all members but those about snapshots. */
static status put_table(arena *scope, json_writer *to, const shown_table *table,
                        const char *location_text, error *err) {
    /* ClickHouse keys its caches by the uuid, so it changes with the meaning of a column's name. */
    const char *id = table->rendition.text;
    const char *uuid =
        text_format(scope, "%.8s-%.4s-%.4s-%.4s-%.12s", id, id + 8, id + 12, id + 16, id + 20);
    json *columns = schema_to_json(scope, &table->columns);
    TRY_ALLOC(uuid && columns, err);
    json_put_int(to, "format-version", table->format_version);
    json_put_text(to, "table-uuid", uuid);
    json_put_text(to, "location", location_text);
    json_put_int(to, "last-updated-ms", 0);
    json_put_int(to, "last-column-id", INT32_MAX);
    json_put_int(to, "default-spec-id", 0);
    json_put_raw(to, "partition-specs", slice_of("[{\"spec-id\":0,\"fields\":[]}]"));
    json_put_int(to, "last-partition-id", FIRST_PARTITION_FIELD_ID - 1);
    json_put_int(to, "default-sort-order-id", 0);
    json_put_raw(to, "sort-orders", slice_of("[{\"order-id\":0,\"fields\":[]}]"));
    json_put_raw(to, "properties", slice_of("{}"));
    if (table->format_version >= 3)
        json_put_int(to, "next-row-id", 0);
    json_put_int(to, "current-schema-id", table->columns.id);
    json_begin_array(to, "schemas");
    json_put_node(to, NULL, columns);
    json_end_array(to);
    return OK;
}

static void put_total(json_writer *to, const char *key, int64_t total) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, total);
    json_put_text(to, key, digits);
}

static void put_snapshot(json_writer *to, int64_t id, const shown_snapshot *shown) {
    json_begin_object(to, NULL);
    json_put_int(to, "snapshot-id", id);
    json_put_int(to, "sequence-number", shown->source->sequence_number);
    json_put_int(to, "timestamp-ms", shown->source->timestamp_ms);
    json_put_int(to, "schema-id", 0);
    json_put_text(to, "manifest-list", shown->list_path);
    json_begin_object(to, "summary");
    json_put_text(to, "operation", "append");
    /* With these, count() opens no manifest. */
    if (shown->records != ABSENT) {
        put_total(to, "total-records", shown->records);
        put_total(to, "total-files-size", shown->bytes);
        put_total(to, "total-position-deletes", 0);
        put_total(to, "total-equality-deletes", 0);
        put_total(to, "total-delete-files", 0);
    }
    json_end_object(to);
    json_end_object(to);
}

status table_json_write(arena *scope, const pin *of, const shown_table *table,
                        const shown_snapshot *current, buf *out, error *err) {
    json_writer to = {.out = out};
    json_begin_object(&to, NULL);
    TRY(put_table(scope, &to, table, table->location, err));
    json_put_int(&to, "last-sequence-number", current ? current->source->sequence_number : 0);
    json_put_int(&to, "current-snapshot-id", of->snapshot_id);
    json_begin_array(&to, "snapshots");
    if (current && of->snapshot_id != STAND_IN_SNAPSHOT_ID)
        put_snapshot(&to, STAND_IN_SNAPSHOT_ID, current);
    if (current)
        put_snapshot(&to, of->snapshot_id, current);
    json_end_array(&to);
    json_end_object(&to);
    return buf_check(out, "the derived metadata", err);
}

status table_json_load_result(arena *scope, const pin *of, const shown_table *table, buf *out,
                              error *err) {
    const char *key = table_json_key(scope, of, table);
    const char *file = key ? text_format(scope, "s3://%s/%s", of->bucket.text, key) : NULL;
    const char *folder = text_format(scope, "s3://%s/%s/", of->bucket.text, of->folder);
    TRY_ALLOC(file && folder, err);
    json_writer to = {.out = out};
    json_begin_object(&to, NULL);
    json_put_text(&to, "metadata-location", file);
    json_put_raw(&to, "config", slice_of("{}"));
    json_begin_object(&to, "metadata");
    TRY(put_table(scope, &to, table, folder, err));
    json_end_object(&to);
    json_end_object(&to);
    return OK;
}
