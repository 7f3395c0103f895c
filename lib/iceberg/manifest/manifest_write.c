/* Writes a manifest, and makes its row for the manifest list. Avro records carry no field names, so
 * values must be written in the order of the tables in manifest_fields.c. */
#include "iceberg/manifest/manifest_fields.h"
#include "iceberg/manifest/manifest_partition.h"

typedef struct {
    const manifest_layout *layout;
    const manifest_entry *entries;
    tuple_writer *tuples;
} entry_writer;

static int64_t count_at(const column_stats *column, size_t offset) {
    return *(const int64_t *)((const char *)column + offset);
}

static slice bound_at(const column_stats *column, size_t offset) {
    return *(const slice *)((const char *)column + offset);
}

static bool has_statistic(const column_stats *column, size_t offset, bool is_bound) {
    return is_bound ? bound_at(column, offset).data != NULL : count_at(column, offset) != ABSENT;
}

/* One of the six maps: the member of column_stats at `offset`, for the columns that have it. */
static void put_statistics(buf *out, const data_file *file, size_t offset, bool is_bound) {
    int64_t present = 0;
    for (size_t i = 0; i < file->column_count; i++)
        present += has_statistic(&file->columns[i], offset, is_bound);
    if (!avro_put_present(out, present > 0))
        return;
    avro_put_long(out, present);
    for (size_t i = 0; i < file->column_count; i++) {
        const column_stats *column = &file->columns[i];
        if (!has_statistic(column, offset, is_bound))
            continue;
        avro_put_long(out, column->field_id);
        if (is_bound)
            avro_put_bytes(out, bound_at(column, offset));
        else
            avro_put_long(out, count_at(column, offset));
    }
    avro_put_long(out, 0);
}

static void put_numbers(buf *out, const int64_t *numbers, size_t count) {
    if (!avro_put_present(out, count > 0))
        return;
    avro_put_long(out, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        avro_put_long(out, numbers[i]);
    avro_put_long(out, 0);
}

static status put_file(const entry_writer *writer, const data_file *file, buf *out, error *err) {
    avro_put_long(out, file->content);
    avro_put_bytes(out, slice_of(file->path));
    avro_put_bytes(out, slice_of(file->format));
    TRY(tuple_writer_put(writer->tuples, file, out, err));
    avro_put_long(out, file->record_count);
    avro_put_long(out, file->size);
    put_statistics(out, file, offsetof(column_stats, size), false);
    put_statistics(out, file, offsetof(column_stats, value_count), false);
    put_statistics(out, file, offsetof(column_stats, null_count), false);
    put_statistics(out, file, offsetof(column_stats, nan_count), false);
    put_statistics(out, file, offsetof(column_stats, lower), true);
    put_statistics(out, file, offsetof(column_stats, upper), true);
    manifest_put_bytes(out, file->key_metadata);
    put_numbers(out, file->split_offsets, file->split_count);
    put_numbers(out, file->equality_ids, file->equality_count);
    manifest_put_number(out, file->sort_order_id);
    bool v3 = writer->layout->format_version >= 3;
    if (v3)
        manifest_put_number(out, file->first_row_id);
    manifest_put_bytes(out, slice_of(file->referenced_data_file));
    if (v3) {
        manifest_put_number(out, file->content_offset);
        manifest_put_number(out, file->content_size);
    }
    return OK;
}

static status check_entry(const manifest_layout *layout, const manifest_entry *entry, error *err) {
    const data_file *file = &entry->file;
    if (!file->path || !file->format || file->record_count < 0)
        return FAIL(err, ERR_INVALID, "a manifest entry lacks its path, format or record count");
    if ((file->content == CONTENT_DATA) != (layout->content == MANIFEST_DATA))
        return FAIL(err, ERR_INVALID, "%s: data and delete files cannot share a manifest",
                    file->path);
    if (entry->status != ENTRY_ADDED && entry->sequence_number == ABSENT)
        return FAIL(err, ERR_INVALID, "%s: only an added file can inherit its sequence number",
                    file->path);
    if (layout->format_version < 3 && file->content_offset != ABSENT)
        return FAIL(err, ERR_INVALID, "%s: a deletion vector needs format v3", file->path);
    return OK;
}

static status put_entry(void *context, size_t index, buf *out, error *err) {
    const entry_writer *writer = context;
    const manifest_entry *entry = &writer->entries[index];
    TRY(check_entry(writer->layout, entry, err));
    avro_put_long(out, entry->status);
    manifest_put_number(out, entry->snapshot_id);
    manifest_put_number(out, entry->sequence_number);
    manifest_put_number(out, entry->file_sequence_number);
    return put_file(writer, &entry->file, out, err);
}

static const char *json_as_text(arena *scope, const json *node) {
    if (!node)
        return NULL;
    buf out = buf_make(scope, MANIFEST_MOST_BYTES);
    json_write(&out, node);
    return out.failure == OK ? out.data : NULL;
}

static bool make_header(arena *work, const manifest_layout *layout, pairs *keys) {
    return pairs_add(work, keys, "schema",
                     json_as_text(work, schema_to_json(work, layout->columns))) &&
           pairs_add(work, keys, "schema-id", text_format(work, "%d", layout->columns->id)) &&
           pairs_add(work, keys, "partition-spec",
                     json_as_text(work, partition_fields_to_json(work, layout->spec))) &&
           pairs_add(work, keys, "partition-spec-id", text_format(work, "%d", layout->spec->id)) &&
           pairs_add(work, keys, "format-version", layout->format_version == 2 ? "2" : "3") &&
           pairs_add(work, keys, "content", layout->content == MANIFEST_DATA ? "data" : "deletes");
}

/* An entry that inherits has the newest number of all, so only the others count. */
static int64_t lowest_live_sequence_number(const manifest_entry *entries, size_t count) {
    int64_t lowest = ABSENT;
    for (size_t i = 0; i < count; i++) {
        int64_t number = entries[i].sequence_number;
        if (entries[i].status != ENTRY_DELETED && number != ABSENT &&
            (lowest == ABSENT || number < lowest))
            lowest = number;
    }
    return lowest;
}

status manifest_write(arena *scope, const manifest_layout *layout, const manifest_entry *entries,
                      size_t count, slice *contents, manifest_file *row, error *err) {
    if (layout->format_version != 2 && layout->format_version != 3)
        return FAIL(err, ERR_UNSUPPORTED, "cannot write a manifest of format v%d",
                    layout->format_version);
    if (count > MANIFEST_MOST_ENTRIES)
        return FAIL(err, ERR_LIMIT, "a manifest holds at most %d files", MANIFEST_MOST_ENTRIES);
    SCRATCH(work);
    entry_writer writer = {.layout = layout, .entries = entries};
    const char *partition_type = NULL;
    TRY(tuple_writer_new(&work, layout, &writer.tuples, &partition_type, err));
    buf record = buf_make(&work, AVRO_MOST_SCHEMA_BYTES);
    manifest_record_schema(&record, RECORD_ENTRY, layout->format_version, partition_type);
    TRY(buf_check(&record, "the Avro schema", err));
    pairs keys = {0};
    TRY_ALLOC(make_header(&work, layout, &keys), err);

    buf out = buf_make(scope, MANIFEST_MOST_BYTES);
    TRY(avro_file_write(&out, buf_contents(&record), &keys, count, put_entry, &writer, err));
    *contents = buf_contents(&out);

    *row = manifest_file_make();
    row->length = (int64_t)out.size;
    row->spec_id = layout->spec->id;
    row->content = layout->content;
    row->min_sequence_number = lowest_live_sequence_number(entries, count);
    manifest_file_count(row, entries, count);
    return tuple_writer_summarise(scope, writer.tuples, row, err);
}
