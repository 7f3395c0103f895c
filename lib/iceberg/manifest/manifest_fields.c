/* Tables give the id, name and type of each field that the specification defines. Writers make
 * their Avro schema from them, and readers use them to find fields by name in a file that has no
 * ids. */
#include "iceberg/manifest/manifest_fields.h"

#include "json/writer.h"

typedef struct {
    int32_t id;
    const char *name;
    const char *type; /* NULL for a nested record */
    enum {
        REQUIRED,
        OPTIONAL,
        OPTIONAL_FROM_V3
    } use;
} field_layout;

#define INT "\"int\""
#define LONG "\"long\""
#define BOOLEAN "\"boolean\""
#define BYTES "\"bytes\""
#define STRING "\"string\""
#define LIST(type, id) "{\"type\":\"array\",\"items\":" type ",\"element-id\":" #id "}"
#define MAP(key, value, type)                                                                      \
    "{\"type\":\"array\",\"logicalType\":\"map\",\"items\":{\"type\":\"record\",\"name\":\"k" #key \
    "_v" #value "\",\"fields\":[{\"name\":\"key\",\"type\":\"int\",\"field-id\":" #key             \
    "},{\"name\":\"value\",\"type\":" type ",\"field-id\":" #value "}]}}"

static const field_layout entry_fields[] = {
    {ID_STATUS, "status", INT, REQUIRED},
    {ID_SNAPSHOT_ID, "snapshot_id", LONG, OPTIONAL},
    {ID_SEQUENCE_NUMBER, "sequence_number", LONG, OPTIONAL},
    {ID_FILE_SEQUENCE_NUMBER, "file_sequence_number", LONG, OPTIONAL},
    {ID_DATA_FILE, "data_file", NULL, REQUIRED},
};

static const field_layout file_fields[] = {
    {ID_CONTENT, "content", INT, REQUIRED},
    {ID_FILE_PATH, "file_path", STRING, REQUIRED},
    {ID_FILE_FORMAT, "file_format", STRING, REQUIRED},
    {ID_PARTITION, "partition", NULL, REQUIRED},
    {ID_RECORD_COUNT, "record_count", LONG, REQUIRED},
    {ID_FILE_SIZE, "file_size_in_bytes", LONG, REQUIRED},
    {ID_COLUMN_SIZES, "column_sizes", MAP(117, 118, LONG), OPTIONAL},
    {ID_VALUE_COUNTS, "value_counts", MAP(119, 120, LONG), OPTIONAL},
    {ID_NULL_COUNTS, "null_value_counts", MAP(121, 122, LONG), OPTIONAL},
    {ID_NAN_COUNTS, "nan_value_counts", MAP(138, 139, LONG), OPTIONAL},
    {ID_LOWER_BOUNDS, "lower_bounds", MAP(126, 127, BYTES), OPTIONAL},
    {ID_UPPER_BOUNDS, "upper_bounds", MAP(129, 130, BYTES), OPTIONAL},
    {ID_KEY_METADATA, "key_metadata", BYTES, OPTIONAL},
    {ID_SPLIT_OFFSETS, "split_offsets", LIST(LONG, 133), OPTIONAL},
    {ID_EQUALITY_IDS, "equality_ids", LIST(INT, 136), OPTIONAL},
    {ID_SORT_ORDER_ID, "sort_order_id", INT, OPTIONAL},
    {ID_FIRST_ROW_ID, "first_row_id", LONG, OPTIONAL_FROM_V3},
    {ID_REFERENCED_DATA_FILE, "referenced_data_file", STRING, OPTIONAL},
    {ID_CONTENT_OFFSET, "content_offset", LONG, OPTIONAL_FROM_V3},
    {ID_CONTENT_SIZE, "content_size_in_bytes", LONG, OPTIONAL_FROM_V3},
};

static const field_layout row_fields[] = {
    {ID_LIST_PATH, "manifest_path", STRING, REQUIRED},
    {ID_LIST_LENGTH, "manifest_length", LONG, REQUIRED},
    {ID_LIST_SPEC_ID, "partition_spec_id", INT, REQUIRED},
    {ID_LIST_CONTENT, "content", INT, REQUIRED},
    {ID_LIST_SEQUENCE_NUMBER, "sequence_number", LONG, REQUIRED},
    {ID_LIST_MIN_SEQUENCE_NUMBER, "min_sequence_number", LONG, REQUIRED},
    {ID_LIST_ADDED_SNAPSHOT_ID, "added_snapshot_id", LONG, REQUIRED},
    {ID_LIST_ADDED_FILES, "added_files_count", INT, REQUIRED},
    {ID_LIST_EXISTING_FILES, "existing_files_count", INT, REQUIRED},
    {ID_LIST_DELETED_FILES, "deleted_files_count", INT, REQUIRED},
    {ID_LIST_ADDED_ROWS, "added_rows_count", LONG, REQUIRED},
    {ID_LIST_EXISTING_ROWS, "existing_rows_count", LONG, REQUIRED},
    {ID_LIST_DELETED_ROWS, "deleted_rows_count", LONG, REQUIRED},
    {ID_LIST_PARTITIONS, "partitions", NULL, OPTIONAL},
    {ID_LIST_KEY_METADATA, "key_metadata", BYTES, OPTIONAL},
    {ID_LIST_FIRST_ROW_ID, "first_row_id", LONG, OPTIONAL_FROM_V3},
};

static const field_layout summary_fields[] = {
    {ID_LIST_CONTAINS_NULL, "contains_null", BOOLEAN, REQUIRED},
    {ID_LIST_CONTAINS_NAN, "contains_nan", BOOLEAN, OPTIONAL},
    {ID_LIST_LOWER_BOUND, "lower_bound", BYTES, OPTIONAL},
    {ID_LIST_UPPER_BOUND, "upper_bound", BYTES, OPTIONAL},
};

static const struct {
    const char *name;
    const field_layout *fields;
    size_t count;
} records[] = {
    [RECORD_ENTRY] = {"manifest_entry", entry_fields, COUNT_OF(entry_fields)},
    [RECORD_DATA_FILE] = {"r2", file_fields, COUNT_OF(file_fields)},
    [RECORD_LIST_ROW] = {"manifest_file", row_fields, COUNT_OF(row_fields)},
    [RECORD_SUMMARY] = {"r508", summary_fields, COUNT_OF(summary_fields)},
};

static void put_record(json_writer *to, const char *key, manifest_record record,
                       int32_t format_version, const char *partition_type);

static void put_field_type(json_writer *to, const char *key, const field_layout *field,
                           int32_t format_version, const char *partition_type) {
    if (field->id == ID_DATA_FILE) {
        put_record(to, key, RECORD_DATA_FILE, format_version, partition_type);
    } else if (field->id == ID_LIST_PARTITIONS) {
        json_begin_object(to, key);
        json_put_text(to, "type", "array");
        json_put_int(to, "element-id", 508);
        put_record(to, "items", RECORD_SUMMARY, format_version, partition_type);
        json_end_object(to);
    } else {
        json_put_raw(to, key, slice_of(field->type ? field->type : partition_type));
    }
}

static void put_record(json_writer *to, const char *key, manifest_record record,
                       int32_t format_version, const char *partition_type) {
    json_begin_object(to, key);
    json_put_text(to, "type", "record");
    json_put_text(to, "name", records[record].name);
    json_begin_array(to, "fields");
    for (size_t i = 0; i < records[record].count; i++) {
        const field_layout *field = &records[record].fields[i];
        if (field->use == OPTIONAL_FROM_V3 && format_version < 3)
            continue;
        json_begin_object(to, NULL);
        json_put_text(to, "name", field->name);
        if (field->use == REQUIRED) {
            put_field_type(to, "type", field, format_version, partition_type);
        } else {
            json_begin_array(to, "type");
            json_put_text(to, NULL, "null");
            put_field_type(to, NULL, field, format_version, partition_type);
            json_end_array(to);
            json_put_node(to, "default", NULL);
        }
        json_put_int(to, "field-id", field->id);
        json_end_object(to);
    }
    json_end_array(to);
    json_end_object(to);
}

void manifest_record_schema(buf *out, manifest_record record, int32_t format_version,
                            const char *partition_type) {
    put_record(&(json_writer){.out = out}, NULL, record, format_version, partition_type);
}

void manifest_record_name_ids(avro_type *type, manifest_record record) {
    for (size_t i = 0; type->kind == AVRO_RECORD && i < type->count; i++) {
        avro_field *field = &type->fields[i];
        for (size_t k = 0; field->id == AVRO_NO_ID && k < records[record].count; k++)
            if (text_equal(field->name, records[record].fields[k].name))
                field->id = records[record].fields[k].id;
    }
}

avro_type *manifest_record_field(const avro_type *type, int32_t id) {
    for (size_t i = 0; type && type->kind == AVRO_RECORD && i < type->count; i++)
        if (type->fields[i].id == id)
            return avro_present(type->fields[i].type);
    return NULL;
}

static bool over_limit(const manifest_decoder *decoder) {
    return decoder->scope->size - decoder->size_before > MANIFEST_MOST_PLAIN_BYTES;
}

void *manifest_keep(manifest_decoder *decoder, const void *data, size_t size) {
    void *copy = over_limit(decoder) ? NULL : arena_alloc(decoder->scope, size);
    decoder->out_of_memory |= !copy;
    return copy && size ? memcpy(copy, data, size) : copy;
}

slice manifest_keep_bytes(manifest_decoder *decoder, const avro_type *type) {
    slice bytes = avro_bytes(decoder->in, type);
    if (bytes.data)
        bytes.data = manifest_keep(decoder, bytes.data, bytes.size);
    return bytes;
}

char *manifest_keep_text(manifest_decoder *decoder, const avro_type *type) {
    slice text = avro_bytes(decoder->in, type);
    if (!text.data)
        return NULL;
    if (memchr(text.data, '\0', text.size))
        avro_fail(decoder->in, "a text holds a NUL byte");
    char *copy = slice_copy(decoder->scope, text);
    decoder->out_of_memory |= !copy;
    return copy;
}

status manifest_decoder_check(const manifest_decoder *decoder, error *err) {
    if (over_limit(decoder))
        return FAIL(err, ERR_LIMIT, "the decoded file is over the size limit of %d bytes",
                    MANIFEST_MOST_PLAIN_BYTES);
    TRY_ALLOC(!decoder->out_of_memory, err);
    return OK;
}

void manifest_put_number(buf *out, int64_t number) {
    if (avro_put_present(out, number != ABSENT))
        avro_put_long(out, number);
}

void manifest_put_bytes(buf *out, slice bytes) {
    if (avro_put_present(out, bytes.data))
        avro_put_bytes(out, bytes);
}
