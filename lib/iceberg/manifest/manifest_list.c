/* Reads and writes manifest lists, which have one row for each manifest of a snapshot. The reader
 * goes by field id, and skips what it does not know. In v3, the writer gives a range of row ids to
 * each data manifest that has none. */
#include "iceberg/manifest/manifest_fields.h"

#include <inttypes.h>

typedef struct {
    manifest_decoder decoder;
    const avro_type *record;
    manifest_file *rows;
    arena *work;
    VECTOR(partition_summary) summaries;
} list_reader;

static void read_summary(manifest_decoder *decoder, const avro_type *type, partition_summary *out) {
    avro_cursor *in = decoder->in;
    *out = (partition_summary){.contains_null = true, .contains_nan = ABSENT};
    type = avro_enter(in, type, AVRO_RECORD);
    for (size_t i = 0; type && i < type->count; i++) {
        const avro_type *member = type->fields[i].type;
        switch (type->fields[i].id) {
        case ID_LIST_CONTAINS_NULL:
            out->contains_null = avro_integer(in, member, true);
            break;
        case ID_LIST_CONTAINS_NAN:
            out->contains_nan = (int8_t)avro_integer(in, member, ABSENT);
            break;
        case ID_LIST_LOWER_BOUND:
            out->lower = manifest_keep_bytes(decoder, member);
            break;
        case ID_LIST_UPPER_BOUND:
            out->upper = manifest_keep_bytes(decoder, member);
            break;
        default:
            avro_skip(in, member);
        }
    }
}

static void read_summaries(list_reader *reader, const avro_type *type, manifest_file *row) {
    manifest_decoder *decoder = &reader->decoder;
    type = avro_enter(decoder->in, type, AVRO_ARRAY);
    if (!type)
        return;
    reader->summaries.count = 0;
    for (int64_t left = 0; avro_next_item(decoder->in, &left);) {
        partition_summary *summary = VECTOR_PUSH(reader->work, &reader->summaries), dropped;
        decoder->out_of_memory |= !summary;
        read_summary(decoder, type->fields[0].type, summary ? summary : &dropped);
        if (reader->summaries.count > MANIFEST_MOST_COLUMNS)
            avro_fail(decoder->in, "there are too many partition fields");
    }
    row->partition_count = reader->summaries.count;
    row->partitions = manifest_keep(decoder, reader->summaries.items,
                                    row->partition_count * sizeof *row->partitions);
}

static int64_t *row_number(manifest_file *row, int32_t id) {
    switch (id) {
    case ID_LIST_LENGTH:
        return &row->length;
    case ID_LIST_SEQUENCE_NUMBER:
        return &row->sequence_number;
    case ID_LIST_MIN_SEQUENCE_NUMBER:
        return &row->min_sequence_number;
    case ID_LIST_ADDED_SNAPSHOT_ID:
        return &row->added_snapshot_id;
    case ID_LIST_ADDED_FILES:
        return &row->added_files;
    case ID_LIST_EXISTING_FILES:
        return &row->existing_files;
    case ID_LIST_DELETED_FILES:
        return &row->deleted_files;
    case ID_LIST_ADDED_ROWS:
        return &row->added_rows;
    case ID_LIST_EXISTING_ROWS:
        return &row->existing_rows;
    case ID_LIST_DELETED_ROWS:
        return &row->deleted_rows;
    case ID_LIST_FIRST_ROW_ID:
        return &row->first_row_id;
    default:
        return NULL;
    }
}

static status read_row(void *context, size_t index, avro_cursor *in, error *err) {
    list_reader *reader = context;
    reader->decoder.in = in;
    manifest_file *row = &reader->rows[index];
    *row = manifest_file_make();
    row->sequence_number = row->min_sequence_number = 0;
    int64_t content = MANIFEST_DATA, spec_id = ABSENT;
    for (size_t i = 0; i < reader->record->count; i++) {
        const avro_field *field = &reader->record->fields[i];
        int64_t *number = row_number(row, field->id);
        if (number)
            *number = avro_integer(in, field->type, *number);
        else if (field->id == ID_LIST_PATH)
            row->path = manifest_keep_text(&reader->decoder, field->type);
        else if (field->id == ID_LIST_SPEC_ID)
            spec_id = avro_integer(in, field->type, ABSENT);
        else if (field->id == ID_LIST_CONTENT)
            content = avro_integer(in, field->type, MANIFEST_DATA);
        else if (field->id == ID_LIST_PARTITIONS)
            read_summaries(reader, field->type, row);
        else if (field->id == ID_LIST_KEY_METADATA)
            row->key_metadata = manifest_keep_bytes(&reader->decoder, field->type);
        else
            avro_skip(in, field->type);
    }
    TRY(manifest_decoder_check(&reader->decoder, err));
    if (!row->path || spec_id < 0 || spec_id > INT32_MAX)
        return FAIL(err, ERR_MALFORMED, "it lacks a manifest's path or partition spec id");
    if (content != MANIFEST_DATA && content != MANIFEST_DELETES)
        return FAIL(err, ERR_UNSUPPORTED, "the manifest content %" PRId64 " is unknown", content);
    row->spec_id = (int32_t)spec_id;
    row->content = (manifest_content)content;
    return OK;
}

status manifest_list_parse(arena *scope, slice contents, manifest_list *out, error *err) {
    SCRATCH(work);
    avro_file file;
    TRY(avro_file_open(&work, contents, MANIFEST_MOST_ENTRIES, &file, err));
    manifest_record_name_ids(file.record, RECORD_LIST_ROW);
    if (!manifest_record_field(file.record, ID_LIST_PATH))
        return FAIL(err, ERR_MALFORMED, "it is not a manifest list");
    const avro_type *partitions = manifest_record_field(file.record, ID_LIST_PARTITIONS);
    if (partitions && partitions->kind == AVRO_ARRAY)
        manifest_record_name_ids(avro_present(partitions->fields[0].type), RECORD_SUMMARY);

    list_reader reader = {.decoder = {.scope = scope, .size_before = scope->size},
                          .record = file.record,
                          .work = &work};
    TRY_ALLOC(reader.rows = arena_alloc(scope, file.record_count * sizeof *reader.rows), err);
    TRY(avro_file_read(&file, MANIFEST_MOST_BYTES, MANIFEST_MOST_PLAIN_BYTES, read_row, &reader,
                       err));
    *out = (manifest_list){reader.rows, file.record_count};
    return OK;
}

typedef struct {
    const manifest_list_header *header;
    const manifest_list *list;
    int64_t next_row_id;
} list_writer;

static void put_summaries(buf *out, const manifest_file *row) {
    if (!avro_put_present(out, row->partitions))
        return;
    if (row->partition_count)
        avro_put_long(out, (int64_t)row->partition_count);
    for (size_t i = 0; i < row->partition_count; i++) {
        const partition_summary *summary = &row->partitions[i];
        buf_char(out, summary->contains_null ? 1 : 0);
        if (avro_put_present(out, summary->contains_nan != ABSENT))
            buf_char(out, summary->contains_nan ? 1 : 0);
        manifest_put_bytes(out, summary->lower);
        manifest_put_bytes(out, summary->upper);
    }
    avro_put_long(out, 0);
}

static status put_first_row_id(list_writer *writer, const manifest_file *row, buf *out,
                               error *err) {
    if (row->content != MANIFEST_DATA || row->first_row_id != ABSENT) {
        manifest_put_number(out, row->content == MANIFEST_DATA ? row->first_row_id : ABSENT);
        return OK;
    }
    int64_t *next = &writer->next_row_id;
    manifest_put_number(out, *next);
    if (__builtin_add_overflow(*next, row->added_rows, next) ||
        __builtin_add_overflow(*next, row->existing_rows, next))
        return FAIL(err, ERR_LIMIT, "the table's row ids are used up");
    return OK;
}

static int64_t or_else(int64_t number, int64_t fallback) {
    return number == ABSENT ? fallback : number;
}

static status put_row(void *context, size_t index, buf *out, error *err) {
    list_writer *writer = context;
    const manifest_list_header *header = writer->header;
    const manifest_file *row = &writer->list->files[index];
    const int64_t counts[] = {row->added_files, row->existing_files, row->deleted_files,
                              row->added_rows,  row->existing_rows,  row->deleted_rows};
    bool complete = row->path && row->length >= 0 && row->spec_id >= 0;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        complete = complete && counts[i] >= 0;
    if (!complete)
        return FAIL(err, ERR_INVALID, "the path, length or counts of manifest %s are unknown",
                    row->path ? row->path : "");

    avro_put_bytes(out, slice_of(row->path));
    avro_put_long(out, row->length);
    avro_put_long(out, row->spec_id);
    avro_put_long(out, row->content);
    avro_put_long(out, or_else(row->sequence_number, header->sequence_number));
    avro_put_long(out, or_else(row->min_sequence_number, header->sequence_number));
    avro_put_long(out, or_else(row->added_snapshot_id, header->snapshot_id));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        avro_put_long(out, counts[i]);
    put_summaries(out, row);
    manifest_put_bytes(out, row->key_metadata);
    return header->format_version >= 3 ? put_first_row_id(writer, row, out, err) : OK;
}

static bool add_number(arena *scope, pairs *keys, const char *key, int64_t number) {
    return pairs_add(scope, keys, key,
                     number == ABSENT ? "null" : text_format(scope, "%" PRId64, number));
}

status manifest_list_write(arena *scope, const manifest_list_header *header,
                           const manifest_list *list, slice *contents, int64_t *added_rows,
                           error *err) {
    bool lineage = header->format_version == 3;
    if (header->format_version != 2 && !lineage)
        return FAIL(err, ERR_UNSUPPORTED, "cannot write a manifest list of format v%d",
                    header->format_version);
    if (lineage && header->first_row_id < 0)
        return FAIL(err, ERR_INVALID, "a v3 manifest list needs the table's next row id");
    SCRATCH(work);
    pairs keys = {0};
    TRY_ALLOC(add_number(&work, &keys, "snapshot-id", header->snapshot_id) &&
                  add_number(&work, &keys, "parent-snapshot-id", header->parent_id) &&
                  add_number(&work, &keys, "sequence-number", header->sequence_number) &&
                  add_number(&work, &keys, "format-version", header->format_version) &&
                  (!lineage || add_number(&work, &keys, "first-row-id", header->first_row_id)),
              err);
    buf record = buf_make(&work, AVRO_MOST_SCHEMA_BYTES);
    manifest_record_schema(&record, RECORD_LIST_ROW, header->format_version, "");
    TRY(buf_check(&record, "the Avro schema", err));

    list_writer writer = {header, list, header->first_row_id};
    buf out = buf_make(scope, MANIFEST_MOST_BYTES);
    TRY(avro_file_write(&out, buf_contents(&record), &keys, list->count, put_row, &writer, err));
    *contents = buf_contents(&out);
    *added_rows = lineage ? writer.next_row_id - header->first_row_id : ABSENT;
    return OK;
}
