#include "history.h"

#include "iceberg/manifest/manifest.h"

static json *reply, *head;

slice orders_file(void) {
    return parquet_file(parquet_column("'1':2,'9':1", "[{}]"));
}

static void publish(json *snapshots) {
    buf text = buf_make(&test_scope, MIB);
    json_set(json_get(reply, "metadata"), "snapshots", snapshots);
    json_write(&text, reply);
    peers_serve("orders", buf_contents(&text));
}

static manifest_file serve_manifest(const table_metadata *table, size_t number, size_t size) {
    data_file data = data_file_make();
    data.path = TEXT("s3://b/t/data/%zu.parquet", number);
    data.format = "PARQUET";
    data.record_count = 10;
    data.size = (int64_t)size;
    manifest_entry entry = manifest_entry_added(&data);
    manifest_layout layout = {2, MANIFEST_DATA, table->current_schema, table->default_spec};
    manifest_file row;
    slice contents;
    ASSERT_OK(manifest_write(&test_scope, &layout, &entry, 1, &contents, &row, &test_error));
    row.path = TEXT("s3://b/t/metadata/manifest-%zu.avro", number);
    row.added_snapshot_id = row.sequence_number = row.min_sequence_number = (int64_t)number;
    peers_serve(strrchr(row.path, '/') + 1, contents);
    peers_serve(strrchr(data.path, '/') + 1, orders_file());
    return row;
}

void history_start(const char *operation, const size_t *sizes, size_t count) {
    table_metadata table;
    reply = test_json(orders_reply(count, ""));
    ASSERT_OK(metadata_parse(&test_scope, json_get(reply, "metadata"), &table, &test_error));
    manifest_file *rows = NEW_ARRAY(&test_scope, manifest_file, count);
    json *snapshots = json_new(&test_scope, JSON_ARRAY);
    for (size_t n = 1; n <= count; n++) {
        rows[n - 1] = serve_manifest(&table, n, sizes[n - 1]);
        size_t first = text_equal(operation, "append") ? 0 : n - 1;
        manifest_list_header header = {2, (int64_t)n, ABSENT, (int64_t)n, ABSENT};
        slice list;
        ASSERT_OK(manifest_list_write(&test_scope, &header,
                                      &(manifest_list){rows + first, n - first}, &list,
                                      &(int64_t){0}, &test_error));
        peers_serve(TEXT("list-%zu.avro", n), list);
        head = test_json(TEXT("{'snapshot-id':%zu,'sequence-number':%zu,'timestamp-ms':1,"
                              "'summary':{'operation':'%s'},"
                              "'manifest-list':'s3://b/t/metadata/list-%zu.avro'}",
                              n, n, operation, n));
        if (n > 1)
            json_set(head, "parent-snapshot-id", json_new_int(&test_scope, (int64_t)n - 1));
        json_push(snapshots, head);
    }
    publish(snapshots);
}

void history_expire(void) {
    publish(test_json(TEXT("[%s]", test_json_text(head))));
}

void history_set_properties(json *properties) {
    json *metadata = json_get(reply, "metadata");
    json_set(metadata, "properties", test_json(test_json_text(properties)));
    publish(test_json(test_json_text(json_get(metadata, "snapshots"))));
}
