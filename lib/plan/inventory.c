/* Decodes each live file's partition, sorts the files by it, and sums up each run of equal ones.
 * Values are compared decoded, since a widened column has them in two sizes. */
#include "plan/inventory.h"

#include "base/clock.h"
#include "iceberg/transform.h"
#include "iceberg/value_text.h"
#include "plan/prune.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const manifest_entry *entry;
    const partition_spec *spec;
    const data_type *types; /* of the spec's fields */
    scalar *values;
} placed_file;

typedef VECTOR(placed_file) placed_files;

const char *file_content_name(file_content content) {
    return content == CONTENT_DATA               ? "data"
           : content == CONTENT_POSITION_DELETES ? "position_deletes"
                                                 : "equality_deletes";
}

/* The source may have been dropped. A value whose type cannot be told is shown as its bytes. */
static data_type type_of_values(const table_metadata *table, const partition_field *field) {
    error ignored;
    data_type type;
    bool found = partition_field_type(field, table->current_schema, &type, &ignored) == OK;
    for (size_t i = table->schema_count; !found && i-- > 0;)
        found = partition_field_type(field, &table->schemas[i], &type, &ignored) == OK;
    return found ? type : (data_type){.kind = TYPE_BINARY};
}

static status place_file(arena *scope, placed_file *file, error *err) {
    TRY_ALLOC(file->values = NEW_ARRAY(scope, scalar, file->spec->field_count), err);
    for (size_t i = 0; i < file->spec->field_count; i++) {
        const data_file *stored = &file->entry->file;
        const partition_value *value = data_file_partition(stored, file->spec->fields[i].field_id);
        file->values[i] = (scalar){.kind = file->types[i].kind, .is_null = true};
        if (value && value->value.data)
            TRY_IN(scalar_decode(&file->types[i], value->value, &file->values[i], err), err,
                   "the partition of %s", stored->path);
    }
    return OK;
}

static status place_manifest(arena *scope, const table_metadata *table, const manifest *in,
                             const filter *where, placed_files *out, error *err) {
    const partition_spec *spec = metadata_spec(table, in->spec_id);
    if (!spec)
        return FAIL(err, ERR_MALFORMED, "the partition spec %d is missing", in->spec_id);
    data_type *types = NEW_ARRAY(scope, data_type, spec->field_count);
    TRY_ALLOC(types, err);
    for (size_t i = 0; i < spec->field_count; i++)
        types[i] = type_of_values(table, &spec->fields[i]);
    for (const manifest_entry *entry = in->entries; entry != in->entries + in->count; entry++) {
        if (entry->status == ENTRY_DELETED || !file_may_match(where, spec, &entry->file))
            continue;
        placed_file *file = VECTOR_PUSH(scope, out);
        TRY_ALLOC(file, err);
        *file = (placed_file){entry, spec, types, NULL};
        TRY(place_file(scope, file, err));
    }
    return OK;
}

static status load_files(arena *scope, const client *from, const resolved_table *table,
                         const filter *where, placed_files *out, error *err) {
    manifest_source source = manifest_source_of(from, table);
    manifest_list all;
    const manifest *loaded = NULL;
    TRY(manifest_list_load(scope, &source, table->snapshot, &all, err));
    manifest_file *rows = NEW_ARRAY(scope, manifest_file, all.count);
    size_t count = 0;
    TRY_ALLOC(rows, err);
    for (const manifest_file *row = all.files; row != all.files + all.count; row++)
        if (manifest_may_match(where, metadata_spec(table->metadata, row->spec_id), row))
            rows[count++] = *row;
    TRY(manifests_load(scope, &source, &(manifest_list){rows, count},
                       where ? MANIFEST_WHOLE : MANIFEST_NO_STATS, &loaded, err));
    for (size_t i = 0; i < count; i++)
        TRY(place_manifest(scope, table->metadata, &loaded[i], where, out, err));
    return OK;
}

static int compare_partitions(const placed_file *a, const placed_file *b) {
    int order = (a->spec->id > b->spec->id) - (a->spec->id < b->spec->id);
    for (size_t i = 0; order == 0 && i < a->spec->field_count; i++)
        order = scalar_compare(&a->values[i], &b->values[i]);
    return order;
}

static int compare_files(const void *left, const void *right) {
    const manifest_entry *a = ((const placed_file *)left)->entry;
    const manifest_entry *b = ((const placed_file *)right)->entry;
    int order = compare_partitions(left, right);
    if (order == 0)
        order =
            (a->sequence_number > b->sequence_number) - (a->sequence_number < b->sequence_number);
    return order ? order : strcmp(a->file.path, b->file.path);
}

/* Years, months and hours are stored as counts since 1970, and shown as in Iceberg's paths. */
static void write_value(buf *out, transform_kind unit, const data_type *type, const scalar *value) {
    int64_t count = value->integer;
    if (type->kind != TYPE_INT || unit < TRANSFORM_YEAR || unit > TRANSFORM_HOUR) {
        scalar_to_text(out, type, value);
    } else if (unit == TRANSFORM_YEAR) {
        buf_format(out, "%04" PRId64, 1970 + count);
    } else if (unit == TRANSFORM_MONTH) {
        int64_t month = (count % 12 + 12) % 12;
        buf_format(out, "%04" PRId64 "-%02" PRId64, 1970 + (count - month) / 12, month + 1);
    } else {
        time_text iso = time_to_iso(count * 3600 * 1000);
        int date_size = (int)strcspn(iso.text, "T");
        buf_format(out, "%.*s-%.2s", date_size, iso.text, iso.text + date_size + 1);
    }
}

static status begin_partition(arena *scope, const placed_file *file, listed_partition *out,
                              error *err) {
    out->spec_id = file->spec->id;
    for (size_t i = 0; i < file->spec->field_count; i++) {
        const partition_field *field = &file->spec->fields[i];
        pair *named = VECTOR_PUSH(scope, &out->values);
        TRY_ALLOC(named, err);
        named->key = field->name;
        if (file->values[i].is_null)
            continue;
        SCRATCH(work);
        buf text = buf_make(&work, 2 * (size_t)MANIFEST_MOST_BYTES);
        write_value(&text, field->transform.kind, &file->types[i], &file->values[i]);
        TRY(buf_check(&text, "a partition value", err));
        TRY_ALLOC(named->value = slice_copy(scope, buf_contents(&text)), err);
    }
    return OK;
}

static status count_file(listed_partition *partition, const data_file *file, error *err) {
    bool is_data = file->content == CONTENT_DATA;
    int64_t *records = is_data ? &partition->records : &partition->delete_records;
    partition->file_count++;
    ++*(is_data ? &partition->data_files : &partition->delete_files);
    if (__builtin_add_overflow(*records, file->record_count, records) ||
        __builtin_add_overflow(partition->bytes, is_data ? file->size : 0, &partition->bytes))
        return FAIL(err, ERR_MALFORMED, "%s states an impossible size", file->path);
    return OK;
}

static status load(arena *scope, const client *from, const resolved_table *table, slice filter_text,
                   inventory *out, error *err) {
    const filter *where = NULL;
    placed_files files = {0};
    TRY(filter_parse(scope, filter_text, table->schema, &where, err));
    if (table->snapshot)
        TRY(load_files(scope, from, table, where, &files, err));
    if (files.count == 0)
        return OK;
    qsort(files.items, files.count, sizeof *files.items, compare_files);
    const manifest_entry **entries = NEW_ARRAY(scope, const manifest_entry *, files.count);
    TRY_ALLOC(entries, err);
    listed_partition *partition = NULL;
    for (size_t i = 0; i < files.count; i++) {
        const placed_file *file = &files.items[i];
        if (i == 0 || compare_partitions(file - 1, file) != 0) {
            TRY_ALLOC(partition = VECTOR_PUSH(scope, out), err);
            partition->files = entries + i;
            TRY(begin_partition(scope, file, partition, err));
        }
        entries[i] = file->entry;
        TRY(count_file(partition, &file->entry->file, err));
    }
    return OK;
}

status inventory_load(arena *scope, const client *from, const resolved_table *table,
                      slice filter_text, inventory *out, error *err) {
    *out = (inventory){0};
    TRY_IN(load(scope, from, table, filter_text, out, err), err, "%s", table->name);
    return OK;
}
