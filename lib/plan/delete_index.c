/* A delete file is filed under the one data file that it names, or else under its partition.
 * Equality deletes of an unpartitioned spec apply everywhere, and are filed under an empty key. */
#include "plan/delete_index.h"

#include "iceberg/transform.h"

typedef VECTOR(size_t) places;

static const slice everywhere = {"", 0};

/* A value is decoded first, since one from before its column was widened has fewer bytes. */
static void write_partition_value(buf *key, const table_metadata *table,
                                  const partition_field *field, slice stored) {
    data_type type;
    scalar value;
    scalar_room room;
    error ignored;
    if (partition_field_type(field, table->current_schema, &type, &ignored) == OK &&
        scalar_decode(&type, stored, &value, &ignored) == OK)
        stored = scalar_bytes(&value, &room);
    buf_format(key, " %d %zu:", stored.data != NULL, stored.size);
    if (stored.data)
        buf_slice(key, stored);
}

status partition_key(arena *scope, const table_metadata *table, const table_file *file, slice *key,
                     error *err) {
    if (!file->spec)
        return FAIL(err, ERR_UNSUPPORTED, "%s has no known partition spec", file->file->path);
    SCRATCH(work);
    buf text = buf_make(&work, MIB);
    buf_int(&text, file->spec->id);
    for (size_t i = 0; i < file->spec->field_count; i++) {
        const partition_field *field = &file->spec->fields[i];
        const partition_value *found = data_file_partition(file->file, field->field_id);
        write_partition_value(&text, table, field, found ? found->value : (slice){0});
    }
    TRY(buf_check(&text, "the partition values", err));
    *key = (slice){slice_copy(scope, buf_contents(&text)), text.size};
    TRY_ALLOC(key->data, err);
    return OK;
}

bool position_deletes_may_name(const data_file *deletes, const char *path) {
    if (deletes->referenced_data_file)
        return text_equal(deletes->referenced_data_file, path);
    const column_stats *paths = data_file_column(deletes, DELETED_PATH_FIELD_ID);
    if (!paths || !paths->lower.data || !paths->upper.data)
        return true;
    scalar lower = {.kind = TYPE_STRING, .bytes = paths->lower},
           upper = {.kind = TYPE_STRING, .bytes = paths->upper},
           value = {.kind = TYPE_STRING, .bytes = slice_of(path)};
    return scalar_compare(&lower, &value) <= 0 && scalar_compare(&value, &upper) <= 0;
}

static bool is_below(const data_type *type, slice upper, slice lower) {
    scalar high, low;
    error ignored;
    return upper.data && lower.data && scalar_decode(type, upper, &high, &ignored) == OK &&
           scalar_decode(type, lower, &low, &ignored) == OK && scalar_compare(&high, &low) < 0;
}

/* Bounds leave out NULLs and NaNs, and writers disagree on the order of UUIDs. */
static bool keys_are_apart(const schema_field *key, const column_stats *a, const column_stats *b) {
    if (!key || !a || !b || scalar_form_of(key->type.kind) == HOLDS_REAL ||
        key->type.kind == TYPE_UUID || (a->null_count != 0 && b->null_count != 0))
        return false;
    return is_below(&key->type, a->upper, b->lower) || is_below(&key->type, b->upper, a->lower);
}

bool equality_deletes_may_match(const table_metadata *table, const data_file *deletes,
                                const data_file *data) {
    for (size_t i = 0; i < deletes->equality_count; i++) {
        int32_t id = (int32_t)deletes->equality_ids[i];
        if (keys_are_apart(type_child_by_id(&table->current_schema->columns, id),
                           data_file_column(deletes, id), data_file_column(data, id)))
            return false;
    }
    return true;
}

status delete_index_build(arena *scope, const table_metadata *table, const table_files *deletes,
                          delete_index *out, error *err) {
    *out = (delete_index){.table = table, .deletes = *deletes};
    for (size_t i = 0; i < deletes->count; i++) {
        const table_file *each = &deletes->items[i];
        bool is_equality = each->file->content == CONTENT_EQUALITY_DELETES;
        bool names_one = !is_equality && each->file->referenced_data_file;
        slice key = names_one ? slice_of(each->file->referenced_data_file) : everywhere;
        if (!names_one && !(is_equality && partition_spec_is_empty(each->spec)))
            TRY(partition_key(scope, table, each, &key, err));
        map_entry *entry = map_insert(scope, names_one ? &out->by_path : &out->by_partition, key);
        TRY_ALLOC(entry && (entry->value || (entry->value = NEW(scope, places))), err);
        size_t *place = VECTOR_PUSH(scope, (places *)entry->value);
        TRY_ALLOC(place, err);
        *place = i;
    }
    return OK;
}

static bool may_apply(const table_file *deletes, const table_file *data) {
    int64_t sequence = deletes->entry->sequence_number;
    if (deletes->file->content == CONTENT_EQUALITY_DELETES)
        return sequence == ABSENT || sequence > data->entry->sequence_number;
    return (sequence == ABSENT || sequence >= data->entry->sequence_number) &&
           position_deletes_may_name(deletes->file, data->file->path);
}

status delete_index_find(const delete_index *index, const table_file *data, bool *marks,
                         size_t *count, error *err) {
    SCRATCH(work);
    slice key = everywhere;
    if (index->by_partition.entries.count > 0)
        TRY(partition_key(&work, index->table, data, &key, err));
    const map_entry *lists[] = {map_find(&index->by_path, slice_of(data->file->path)),
                                map_find(&index->by_partition, key),
                                map_find(&index->by_partition, everywhere)};
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const places *list = lists[i] ? lists[i]->value : &(places){0};
        for (size_t k = 0; k < list->count; k++) {
            if (!may_apply(&index->deletes.items[list->items[k]], data))
                continue;
            found++;
            if (marks)
                marks[list->items[k]] = true;
        }
    }
    if (count)
        *count = found;
    return OK;
}
