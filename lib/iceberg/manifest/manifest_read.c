/* Reads a manifest's entries. It follows the file's own Avro schema by field id, so it takes any
 * writer's layout. A file stores statistics as one map for each kind; here they are regrouped by
 * column. What an entry inherits from the manifest list is filled in. */
#include "iceberg/manifest/manifest_fields.h"

#include "base/map.h"
#include "iceberg/value.h"

#include <ctype.h>
#include <inttypes.h>

/* A column's place among the statistics of the entry being read. */
typedef struct {
    int32_t field_id;
    size_t entry_number; /* from 1; `position` is stale unless this is the current one */
    size_t position;
} column_slot;

enum {
    DIRECT_SLOTS = 256
};

typedef struct {
    manifest_decoder decoder;
    const avro_type *record;
    const manifest_file *row;
    manifest_detail detail;
    const field_ids *only; /* the columns whose statistics are kept; NULL for all */
    manifest_entry *entries;
    size_t entry_number;
    bool is_loose;
    int64_t next_row_id;
    const char *last_format;

    arena *work;
    VECTOR(column_stats) columns;
    VECTOR(int64_t) numbers;
    column_slot direct_slots[DIRECT_SLOTS]; /* for the low field ids that most tables have */
    map other_slots;
} entry_reader;

static column_slot *slot_of(entry_reader *reader, int32_t field_id) {
    if (field_id >= 0 && field_id < DIRECT_SLOTS)
        return &reader->direct_slots[field_id];
    map_entry *found =
        map_find(&reader->other_slots, (slice){(const char *)&field_id, sizeof field_id});
    if (found)
        return found->value;
    column_slot *slot = NEW(reader->work, column_slot);
    if (!slot)
        return NULL;
    slot->field_id = field_id;
    found = map_insert(reader->work, &reader->other_slots,
                       (slice){(const char *)&slot->field_id, sizeof field_id});
    return found ? found->value = slot : NULL;
}

static column_stats *column_of(entry_reader *reader, int32_t field_id) {
    column_slot *slot = slot_of(reader, field_id);
    if (slot && slot->entry_number == reader->entry_number)
        return &reader->columns.items[slot->position];
    if (reader->other_slots.entries.count > MANIFEST_MOST_COLUMNS)
        avro_fail(reader->decoder.in, "there are statistics for too many columns");
    column_stats *column = slot ? VECTOR_PUSH(reader->work, &reader->columns) : NULL;
    if (!column)
        return NULL;
    *column = column_stats_make(field_id);
    slot->entry_number = reader->entry_number;
    slot->position = reader->columns.count - 1;
    return column;
}

static void read_statistic(manifest_decoder *decoder, int32_t id, const avro_type *type,
                           column_stats *column) {
    if (id == ID_LOWER_BOUNDS)
        column->lower = manifest_keep_bytes(decoder, type);
    else if (id == ID_UPPER_BOUNDS)
        column->upper = manifest_keep_bytes(decoder, type);
    else if (id == ID_COLUMN_SIZES)
        column->size = avro_integer(decoder->in, type, ABSENT);
    else if (id == ID_VALUE_COUNTS)
        column->value_count = avro_integer(decoder->in, type, ABSENT);
    else if (id == ID_NULL_COUNTS)
        column->null_count = avro_integer(decoder->in, type, ABSENT);
    else
        column->nan_count = avro_integer(decoder->in, type, ABSENT);
}

static bool is_wanted(const entry_reader *reader, int32_t field_id) {
    for (size_t i = 0; reader->only && i < reader->only->count; i++)
        if (reader->only->items[i] == field_id)
            return true;
    return !reader->only;
}

static void read_statistics(entry_reader *reader, const avro_field *field) {
    avro_cursor *in = reader->decoder.in;
    const avro_type *array = avro_enter(in, field->type, AVRO_ARRAY);
    for (int64_t left = 0; array && avro_next_item(in, &left);) {
        const avro_type *item = array->fields[0].type;
        if (item->kind != AVRO_RECORD || item->count != 2) {
            avro_fail(in, "statistics are not pairs of a key and a value");
            return;
        }
        int32_t field_id = (int32_t)avro_integer(in, item->fields[0].type, ABSENT);
        if (!is_wanted(reader, field_id)) {
            avro_skip(in, item->fields[1].type);
            continue;
        }
        column_stats *column = column_of(reader, field_id), dropped;
        reader->decoder.out_of_memory |= !column;
        read_statistic(&reader->decoder, field->id, item->fields[1].type,
                       column ? column : &dropped);
    }
}

static const int64_t *read_numbers(entry_reader *reader, const avro_type *type, size_t *count) {
    avro_cursor *in = reader->decoder.in;
    type = avro_enter(in, type, AVRO_ARRAY);
    reader->numbers.count = 0;
    for (int64_t left = 0; type && avro_next_item(in, &left);) {
        int64_t *number = VECTOR_PUSH(reader->work, &reader->numbers), dropped = 0;
        reader->decoder.out_of_memory |= !number;
        *(number ? number : &dropped) = avro_integer(in, type->fields[0].type, ABSENT);
        if (reader->numbers.count > MANIFEST_MOST_ENTRIES)
            avro_fail(in, "a list of numbers is too long");
    }
    *count = reader->numbers.count;
    return *count ? manifest_keep(&reader->decoder, reader->numbers.items, *count * sizeof(int64_t))
                  : NULL;
}

/* Avro's own uuid is text. Anything else is passed on, for scalar_decode to refuse. */
static slice uuid_from_text(slice text, scalar_room *room) {
    size_t digits = 0;
    for (size_t i = 0; text.size == 36 && i < text.size && digits < 32; i++) {
        int digit = tolower((uint8_t)text.data[i]);
        if (!isxdigit(digit))
            continue;
        char *byte = &room->bytes[digits / 2];
        *byte = (char)((digits++ % 2 ? *byte * 16 : 0) + digit - (digit > '9' ? 'a' - 10 : '0'));
    }
    return digits == 32 ? (slice){room->bytes, 16} : text;
}

/* The value in the encoding of bounds, which needs no table schema. */
static slice read_partition_value(avro_cursor *in, const avro_type *type, scalar_room *room) {
    type = avro_branch(in, type);
    switch (type->kind) {
    case AVRO_BOOLEAN:
        return avro_take(in, 1);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return avro_take(in, type->kind == AVRO_FLOAT ? 4 : 8);
    case AVRO_INT:
    case AVRO_LONG: {
        scalar number = {.kind = type->kind == AVRO_INT ? TYPE_INT : TYPE_LONG,
                         .integer = avro_long(in)};
        if (type->logical && text_ends_with(type->logical, "-millis")) {
            number.kind = TYPE_LONG;
            if (__builtin_mul_overflow(number.integer, 1000, &number.integer))
                avro_fail(in, "a time is out of range");
        }
        return scalar_bytes(&number, room);
    }
    case AVRO_STRING:
        return text_equal(type->logical, "uuid") ? uuid_from_text(avro_bytes(in, type), room)
                                                 : avro_bytes(in, type);
    default:
        return avro_bytes(in, type);
    }
}

static void read_partition(manifest_decoder *decoder, const avro_type *type, data_file *file) {
    type = avro_enter(decoder->in, type, AVRO_RECORD);
    if (!type || type->count == 0)
        return;
    partition_value *values = NEW_ARRAY(decoder->scope, partition_value, type->count);
    decoder->out_of_memory |= !values;
    for (size_t i = 0; i < type->count; i++) {
        scalar_room room;
        slice value = read_partition_value(decoder->in, type->fields[i].type, &room);
        if (value.data)
            value.data = manifest_keep(decoder, value.data, value.size);
        if (values)
            values[i] = (partition_value){type->fields[i].id, value};
    }
    file->partition = values;
    file->partition_count = type->count;
}

/* Entries mostly have the same format, and then share its text. */
static const char *read_format(entry_reader *reader, const avro_type *type) {
    slice name = avro_bytes(reader->decoder.in, type);
    if (reader->last_format && slice_equal(name, slice_of(reader->last_format)))
        return reader->last_format;
    char *upper = slice_copy(reader->decoder.scope, name);
    reader->decoder.out_of_memory |= !upper;
    for (size_t i = 0; upper && i < name.size; i++)
        upper[i] = (char)toupper((uint8_t)upper[i]);
    return reader->last_format = upper;
}

static unsigned read_choice(avro_cursor *in, const avro_type *type, int64_t if_null) {
    int64_t choice = avro_integer(in, type, if_null);
    if (choice < 0 || choice > 2)
        avro_fail(in, "its status or content is unknown");
    return in->fault ? 0 : (unsigned)choice;
}

static void read_file_field(entry_reader *reader, const avro_field *field, data_file *file) {
    manifest_decoder *decoder = &reader->decoder;
    avro_cursor *in = decoder->in;
    const avro_type *type = field->type;
    switch (field->id) {
    case ID_CONTENT:
        file->content = read_choice(in, type, CONTENT_DATA);
        return;
    case ID_FILE_PATH:
        file->path = manifest_keep_text(decoder, type);
        return;
    case ID_FILE_FORMAT:
        file->format = read_format(reader, type);
        return;
    case ID_PARTITION:
        read_partition(decoder, type, file);
        return;
    case ID_RECORD_COUNT:
        file->record_count = avro_integer(in, type, ABSENT);
        return;
    case ID_FILE_SIZE:
        file->size = avro_integer(in, type, ABSENT);
        return;
    case ID_KEY_METADATA:
        file->key_metadata = manifest_keep_bytes(decoder, type);
        return;
    case ID_EQUALITY_IDS:
        file->equality_ids = read_numbers(reader, type, &file->equality_count);
        return;
    case ID_SORT_ORDER_ID:
        file->sort_order_id = (int32_t)avro_integer(in, type, ABSENT);
        return;
    case ID_FIRST_ROW_ID:
        file->first_row_id = avro_integer(in, type, ABSENT);
        return;
    case ID_REFERENCED_DATA_FILE:
        file->referenced_data_file = manifest_keep_text(decoder, type);
        return;
    case ID_CONTENT_OFFSET:
        file->content_offset = avro_integer(in, type, ABSENT);
        return;
    case ID_CONTENT_SIZE:
        file->content_size = avro_integer(in, type, ABSENT);
        return;
    case ID_SPLIT_OFFSETS:
        if (reader->detail == MANIFEST_NO_STATS)
            break;
        file->split_offsets = read_numbers(reader, type, &file->split_count);
        return;
    case ID_COLUMN_SIZES:
    case ID_VALUE_COUNTS:
    case ID_NULL_COUNTS:
    case ID_NAN_COUNTS:
    case ID_LOWER_BOUNDS:
    case ID_UPPER_BOUNDS:
        if (reader->detail == MANIFEST_NO_STATS)
            break;
        read_statistics(reader, field);
        return;
    default:
        break;
    }
    avro_skip(in, type);
}

static void read_file(entry_reader *reader, const avro_type *type, data_file *file) {
    type = avro_enter(reader->decoder.in, type, AVRO_RECORD);
    reader->columns.count = 0;
    for (size_t i = 0; type && i < type->count; i++)
        read_file_field(reader, &type->fields[i], file);
    file->column_count = reader->columns.count;
    if (file->column_count)
        file->columns = manifest_keep(&reader->decoder, reader->columns.items,
                                      file->column_count * sizeof *file->columns);
}

static status inherit(entry_reader *reader, manifest_entry *entry, error *err) {
    const manifest_file *row = reader->row;
    reader->is_loose |= entry->snapshot_id == ABSENT && entry->status == ENTRY_EXISTING;
    if (entry->snapshot_id == ABSENT)
        entry->snapshot_id = row->added_snapshot_id;
    bool inherits = entry->status == ENTRY_ADDED || row->sequence_number == 0;
    if (inherits && entry->sequence_number == ABSENT)
        entry->sequence_number = row->sequence_number;
    if (inherits && entry->file_sequence_number == ABSENT)
        entry->file_sequence_number = row->sequence_number;

    data_file *file = &entry->file;
    if (reader->next_row_id == ABSENT || file->first_row_id != ABSENT ||
        entry->status == ENTRY_DELETED || file->content != CONTENT_DATA)
        return OK;
    file->first_row_id = reader->next_row_id;
    if (__builtin_add_overflow(file->first_row_id, file->record_count, &reader->next_row_id))
        return FAIL(err, ERR_MALFORMED, "its row ids are out of range");
    return OK;
}

static status read_entry(void *context, size_t index, avro_cursor *in, error *err) {
    entry_reader *reader = context;
    reader->decoder.in = in;
    reader->entry_number = index + 1;
    manifest_entry *entry = &reader->entries[index];
    data_file blank = data_file_make();
    blank.record_count = ABSENT;
    *entry = manifest_entry_added(&blank);
    for (size_t i = 0; i < reader->record->count; i++) {
        const avro_field *field = &reader->record->fields[i];
        if (field->id == ID_STATUS)
            entry->status = read_choice(in, field->type, ABSENT);
        else if (field->id == ID_SNAPSHOT_ID)
            entry->snapshot_id = avro_integer(in, field->type, ABSENT);
        else if (field->id == ID_SEQUENCE_NUMBER)
            entry->sequence_number = avro_integer(in, field->type, ABSENT);
        else if (field->id == ID_FILE_SEQUENCE_NUMBER)
            entry->file_sequence_number = avro_integer(in, field->type, ABSENT);
        else if (field->id == ID_DATA_FILE)
            read_file(reader, field->type, &entry->file);
        else
            avro_skip(in, field->type);
    }
    TRY(manifest_decoder_check(&reader->decoder, err));
    if (!entry->file.path || !entry->file.format || entry->file.record_count < 0)
        return FAIL(err, ERR_MALFORMED, "it lacks a file's path, format or record count");
    return inherit(reader, entry, err);
}

/* Some writers leave out the tuple's field ids, or number them by position whatever the spec says.
 * The tuple is in the order of the spec, so the header's copy of the spec puts that right. */
static status mend_partition_ids(arena *work, const avro_file *file, avro_type *tuple, error *err) {
    const char *text = pairs_get(&file->header, "partition-spec");
    if (!tuple || tuple->kind != AVRO_RECORD || tuple->count == 0 || !text)
        return OK;
    json *node = NULL;
    partition_spec spec;
    TRY_IN(json_parse(work, slice_of(text), &node, err), err, "its partition spec");
    TRY_IN(partition_spec_parse(work, node, &spec, err), err, "its partition spec");
    bool agree = true;
    for (size_t i = 0; i < spec.field_count; i++)
        agree = agree && manifest_record_field(tuple, spec.fields[i].field_id);
    for (size_t i = 0; !agree && spec.field_count == tuple->count && i < tuple->count; i++)
        tuple->fields[i].id = spec.fields[i].field_id;
    return OK;
}

static status prepare_schema(arena *work, const avro_file *file, error *err) {
    manifest_record_name_ids(file->record, RECORD_ENTRY);
    avro_type *file_type = manifest_record_field(file->record, ID_DATA_FILE);
    if (!file_type || !manifest_record_field(file->record, ID_STATUS))
        return FAIL(err, ERR_MALFORMED, "it is not a manifest");
    int64_t version = pairs_int(&file->header, "format-version", 1);
    if (version > 3)
        return FAIL(err, ERR_UNSUPPORTED, "format v%" PRId64 " is not supported", version);
    manifest_record_name_ids(file_type, RECORD_DATA_FILE);
    return mend_partition_ids(work, file, manifest_record_field(file_type, ID_PARTITION), err);
}

/* A file cut between two blocks is still valid Avro. Writers get the length or the counts of a row
 * wrong, so it takes both to condemn a manifest. */
static status check_complete(const manifest_file *row, size_t size, size_t count, error *err) {
    bool counted = row->added_files >= 0 && row->existing_files >= 0 && row->deleted_files >= 0;
    int128 expected = (int128)row->added_files + row->existing_files + row->deleted_files;
    if ((int64_t)size < row->length && (!counted || (int128)count < expected))
        return FAIL(err, ERR_MALFORMED, "it is cut off after %zu of %" PRId64 " bytes", size,
                    row->length);
    return OK;
}

/* Java and PyIceberg leave out the header's schema-id, and give it only inside the schema. */
static status read_schema_id(arena *work, const avro_file *file, manifest *out, error *err) {
    const char *text = pairs_get(&file->header, "schema");
    json *columns = NULL;
    int32_t inner = ABSENT;
    status result = text ? json_parse(work, slice_of(text), &columns, err) : OK;
    if (result == OK)
        result = json_get_int32(columns, "schema-id", JSON_OPTIONAL, &inner, err);
    out->schema_id = (int32_t)pairs_int(&file->header, "schema-id", inner);
    out->is_loose |= inner == ABSENT;
    return result == ERR_MEMORY ? result : OK;
}

status manifest_parse(arena *scope, slice contents, const manifest_file *row,
                      manifest_detail detail, manifest *out, error *err) {
    return manifest_parse_for(scope, contents, row, detail, NULL, out, err);
}

status manifest_parse_for(arena *scope, slice contents, const manifest_file *row,
                          manifest_detail detail, const field_ids *columns, manifest *out,
                          error *err) {
    SCRATCH(work);
    avro_file file;
    TRY(avro_file_open(&work, contents, MANIFEST_MOST_ENTRIES, &file, err));
    TRY(prepare_schema(&work, &file, err));
    TRY(check_complete(row, contents.size, file.record_count, err));

    entry_reader reader = {.decoder = {.scope = scope, .size_before = scope->size},
                           .record = file.record,
                           .row = row,
                           .detail = detail,
                           .only = row->content == MANIFEST_DATA ? columns : NULL,
                           .next_row_id = row->first_row_id,
                           .work = &work};
    TRY_ALLOC(reader.entries = arena_alloc(scope, file.record_count * sizeof *reader.entries), err);
    TRY(avro_file_read(&file, MANIFEST_MOST_BYTES, MANIFEST_MOST_PLAIN_BYTES, read_entry, &reader,
                       err));
    const char *spec_text = pairs_text(&file.header, "partition-spec", "");
    int32_t stated_spec_id = (int32_t)pairs_int(&file.header, "partition-spec-id", 0);
    *out = (manifest){.spec_id = row->spec_id == ABSENT ? stated_spec_id : row->spec_id,
                      .length = (int64_t)contents.size,
                      .is_loose = reader.is_loose || !text_starts_with(spec_text, "["),
                      .entries = reader.entries,
                      .count = file.record_count};
    return read_schema_id(&work, &file, out, err);
}
