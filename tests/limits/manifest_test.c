/* Limits on Avro files, manifests and manifest lists. */
#include "iceberg/manifest/avro.h"
#include "iceberg/manifest/manifest.h"
#include "sides.h"

#define LIST_SCHEMA                                                                                \
    "{\"type\":\"record\",\"name\":\"r\",\"fields\":["                                             \
    "{\"name\":\"manifest_path\",\"field-id\":500,\"type\":\"string\"},"                           \
    "{\"name\":\"partition_spec_id\",\"field-id\":502,\"type\":\"int\"},"                          \
    "{\"name\":\"partitions\",\"field-id\":507,\"type\":{\"type\":\"array\",\"items\":"            \
    "{\"type\":\"record\",\"name\":\"s\",\"fields\":["                                             \
    "{\"name\":\"contains_null\",\"field-id\":509,\"type\":\"boolean\"}]}}},"                      \
    "{\"name\":\"padding\",\"type\":\"bytes\"}]}"

/* A manifest list whose rows are all alike, except that the first may be a little larger. */
typedef struct {
    size_t rows;
    size_t summaries;
    size_t row_bytes; /* if not 0, about 1 MiB or more */
    size_t first_extra;
    pairs header;
    slice schema_text;
    slice zeroes;
} list_shape;

static size_t length_bytes(size_t length) {
    size_t size = 1;
    for (length *= 2; length >= 0x80; length >>= 7)
        size++;
    return size;
}

static status put_row(void *context, size_t index, buf *out, error *err) {
    const list_shape *shape = context;
    size_t start = out->size, padding = 0;
    avro_put_bytes(out, slice_of("m"));
    avro_put_long(out, 0);
    if (shape->summaries)
        avro_put_bytes(out, (slice){shape->zeroes.data, shape->summaries});
    avro_put_long(out, 0);
    if (shape->row_bytes) {
        size_t room = shape->row_bytes + (index ? 0 : shape->first_extra) - (out->size - start);
        padding = room - length_bytes(room);
    }
    avro_put_bytes(out, (slice){shape->zeroes.data, padding});
    return buf_check(out, "the row", err);
}

static status parse_list(list_shape shape) {
    shape.zeroes = padded("", '\0', shape.row_bytes + shape.summaries + 1);
    buf file = buf_make(&test_scope, SIZE_MAX / 2);
    slice schema_text = shape.schema_text.size ? shape.schema_text : slice_of(LIST_SCHEMA);
    ASSERT_OK(avro_file_write(&file, schema_text, &shape.header, shape.rows, put_row, &shape,
                              &test_error));
    manifest_list list;
    TRY(manifest_list_parse(&test_scope, buf_contents(&file), &list, &test_error));
    cr_assert(list.count == shape.rows && list.files[0].partition_count == shape.summaries);
    return OK;
}

static status schema_bytes(size_t size) {
    return parse_list((list_shape){.rows = 1, .schema_text = padded(LIST_SCHEMA, ' ', size)});
}

/* Two keys are Avro's own. */
static status header_keys(size_t count) {
    list_shape shape = {.rows = 1};
    for (size_t i = 2; i < count; i++)
        cr_assert(pairs_add(&test_scope, &shape.header, TEXT("k%zu", i), "v"));
    return parse_list(shape);
}

static status schema_depth(size_t depth) {
    avro_type *type = NULL;
    const char *text =
        TEXT("%s\"int\"%s", times("{\"type\":\"array\",\"items\":", depth), times("}", depth));
    return avro_schema_parse(&test_scope, slice_of(text), &type, &test_error);
}

/* Opens a file with one block that claims `count` records in `size` stored bytes. */
static status open_claiming(size_t count, size_t size) {
    buf file = buf_make(&test_scope, MIB);
    char sync[16];
    ASSERT_OK(
        avro_file_write(&file, slice_of(LIST_SCHEMA), &(pairs){0}, 0, NULL, NULL, &test_error));
    memcpy(sync, file.data + file.size - sizeof sync, sizeof sync);
    avro_put_long(&file, (int64_t)count);
    avro_put_bytes(&file, padded("", '\0', size));
    buf_append(&file, sync, sizeof sync);
    return avro_file_open(&test_scope, buf_contents(&file), MANIFEST_MOST_ENTRIES, &(avro_file){0},
                          &test_error);
}

static status records_per_byte(size_t count) {
    return open_claiming(count, 1);
}

Test(quick, avro) {
    ASSERT_LIMIT(schema_bytes, AVRO_MOST_SCHEMA_BYTES, ERR_LIMIT, "size limit");
    ASSERT_LIMIT(header_keys, AVRO_MOST_HEADER_KEYS, ERR_LIMIT, "over 1000 keys");
    ASSERT_LIMIT(schema_depth, AVRO_MOST_DEPTH, ERR_LIMIT, "deeper");
    ASSERT_LIMIT(records_per_byte, 1000, ERR_MALFORMED, "damaged");
}

static status list_rows(size_t count) {
    return parse_list((list_shape){.rows = count});
}

static status block_bytes(size_t size) {
    return parse_list((list_shape){.rows = 1, .row_bytes = size});
}

static status plain_bytes(size_t size) {
    return parse_list(
        (list_shape){.rows = size / MIB, .row_bytes = MIB, .first_extra = size % MIB});
}

static status summaries(size_t count) {
    return parse_list((list_shape){.rows = 1, .summaries = count});
}

Test(heavy, manifest_rows) {
    ASSERT_LIMIT(list_rows, MANIFEST_MOST_ENTRIES, ERR_LIMIT, "over 4000000 records");
}

Test(heavy, manifest_block) {
    ASSERT_LIMIT(block_bytes, MANIFEST_MOST_BYTES, ERR_LIMIT, "expands past");
}

Test(heavy, manifest_decompressed) {
    cap_memory(128);
    ASSERT_LIMIT(plain_bytes, MANIFEST_MOST_PLAIN_BYTES, ERR_LIMIT, "expands past");
}

/* A summary is one byte until it is decoded. The arena's own overhead counts, hence the margin. */
Test(heavy, manifest_decoded) {
    cap_memory(1200);
    size_t most = MANIFEST_MOST_PLAIN_BYTES / (MANIFEST_MOST_COLUMNS * sizeof(partition_summary));
    list_shape shape = {.rows = most - 1, .summaries = MANIFEST_MOST_COLUMNS};
    ASSERT_OK(parse_list(shape));
    for (size_t factor = 1; factor <= 4; factor += 3) {
        arena_free(&test_scope);
        shape.rows = factor * most + 1;
        ASSERT_FAILS(parse_list(shape), ERR_LIMIT, "the decoded file");
    }
}

static status round_trip(data_file file) {
    partition_spec spec;
    ASSERT_OK(partition_spec_parse(&test_scope, test_json("{'spec-id':0,'fields':[]}"), &spec,
                                   &test_error));
    schema columns;
    ASSERT_OK(schema_parse(&test_scope, test_json("{'type':'struct','fields':[]}"), &columns,
                           &test_error));
    manifest_layout layout = {2, MANIFEST_DATA, &columns, &spec};
    file.path = "s3://b/f";
    file.format = "PARQUET";
    file.record_count = file.size = 1;
    manifest_entry entry = manifest_entry_added(&file);
    manifest_file row;
    slice contents;
    ASSERT_OK(manifest_write(&test_scope, &layout, &entry, 1, &contents, &row, &test_error));
    row.sequence_number = row.added_snapshot_id = 1;
    return manifest_parse(&test_scope, contents, &row, MANIFEST_WHOLE, &(manifest){0}, &test_error);
}

/* Low ids have a table of their own, and are not counted. */
static status columns_with_stats(size_t count) {
    column_stats *columns = NEW_ARRAY(&test_scope, column_stats, count);
    for (size_t i = 0; i < count; i++) {
        columns[i] = column_stats_make((int32_t)(1000000 + i));
        columns[i].size = 1;
    }
    data_file file = data_file_make();
    file.columns = columns;
    file.column_count = count;
    return round_trip(file);
}

static status split_offsets(size_t count) {
    data_file file = data_file_make();
    file.split_offsets = NEW_ARRAY(&test_scope, int64_t, count);
    file.split_count = count;
    return round_trip(file);
}

Test(quick, manifest_entry) {
    ASSERT_LIMIT(summaries, MANIFEST_MOST_COLUMNS, ERR_MALFORMED, "too many partition fields");
    ASSERT_LIMIT(columns_with_stats, MANIFEST_MOST_COLUMNS, ERR_MALFORMED, "too many columns");
    ASSERT_LIMIT(split_offsets, MANIFEST_MOST_ENTRIES, ERR_MALFORMED, "too long");
}
