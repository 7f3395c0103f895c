#include "gateway/derive/table_json.h"

#include <inttypes.h>

const char *table_json_key(arena *scope, const pin *of, const shown_table *table) {
    return text_format(scope, "%s/metadata/1-%s%s.metadata.json", of->folder, of->bucket.text,
                       table->rendition.text);
}

/* Writes all but the snapshots and the closing brace. */
static status write_table(arena *scope, const shown_table *table, const char *location_text,
                          buf *out, error *err) {
    json *columns = schema_to_json(scope, &table->columns);
    TRY_ALLOC(columns, err);
    /* ClickHouse keys its caches by the uuid, so it changes with the meaning of a column's name. */
    const char *id = table->rendition.text;
    buf_format(out,
               "{\"format-version\":%d,\"table-uuid\":\"%.8s-%.4s-%.4s-%.4s-%.12s\","
               "\"last-updated-ms\":0,\"last-column-id\":%d,"
               "\"default-spec-id\":0,\"partition-specs\":[{\"spec-id\":0,\"fields\":[]}],"
               "\"last-partition-id\":999,\"default-sort-order-id\":0,"
               "\"sort-orders\":[{\"order-id\":0,\"fields\":[]}],\"properties\":{},%s"
               "\"current-schema-id\":0,\"schemas\":[",
               table->format_version, id, id + 8, id + 12, id + 16, id + 20, INT32_MAX,
               table->format_version >= 3 ? "\"next-row-id\":0," : "");
    json_write(out, columns);
    buf_text(out, "],\"location\":");
    json_write_string(out, slice_of(location_text));
    return OK;
}

static void write_snapshot(buf *out, int64_t id, const shown_snapshot *shown) {
    buf_format(out,
               "{\"snapshot-id\":%" PRId64 ",\"sequence-number\":%" PRId64
               ",\"timestamp-ms\":%" PRId64 ",\"schema-id\":0,"
               "\"summary\":{\"operation\":\"append\"",
               id, shown->source->sequence_number, shown->source->timestamp_ms);
    /* With these, count() opens no manifest. */
    if (shown->records != ABSENT)
        buf_format(out,
                   ",\"total-records\":\"%" PRId64 "\",\"total-files-size\":\"%" PRId64 "\","
                   "\"total-position-deletes\":\"0\",\"total-equality-deletes\":\"0\","
                   "\"total-delete-files\":\"0\"",
                   shown->records, shown->bytes);
    buf_text(out, "},\"manifest-list\":");
    json_write_string(out, slice_of(shown->list_path));
    buf_char(out, '}');
}

status table_json_write(arena *scope, const pin *of, const shown_table *table,
                        const shown_snapshot *current, buf *out, error *err) {
    TRY(write_table(scope, table, table->location, out, err));
    buf_format(out,
               ",\"last-sequence-number\":%" PRId64 ",\"current-snapshot-id\":%" PRId64
               ",\"snapshots\":[",
               current ? current->source->sequence_number : 0, of->snapshot_id);
    if (current && of->snapshot_id != STAND_IN_SNAPSHOT_ID) {
        write_snapshot(out, STAND_IN_SNAPSHOT_ID, current);
        buf_char(out, ',');
    }
    if (current)
        write_snapshot(out, of->snapshot_id, current);
    buf_text(out, "]}");
    return buf_check(out, "the derived metadata", err);
}

status table_json_load_result(arena *scope, const pin *of, const shown_table *table, buf *out,
                              error *err) {
    const char *key = table_json_key(scope, of, table);
    const char *location_text = text_format(scope, "s3://%s/%s/", of->bucket.text, of->folder);
    TRY_ALLOC(key && location_text, err);
    buf_format(out,
               "{\"metadata-location\":\"s3://%s/%s\",\"config\":{},\"metadata\":", of->bucket.text,
               key);
    TRY(write_table(scope, table, location_text, out, err));
    buf_text(out, "}}");
    return OK;
}
