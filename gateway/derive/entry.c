/* A layout is worked out once for each group. Then each entry gives two things: the entry that
 * ClickHouse is shown, and what the S3 routes must remember to serve its file. */
#include "gateway/derive/entry.h"

#include "clickhouse/faults.h"
#include "gateway/derive/bounds.h"
#include "gateway/derive/footer.h"
#include "gateway/derive/object_key.h"
#include "gateway/derive/table_json.h"
#include "iceberg/transform.h"
#include "iceberg/value_text.h"

#include <inttypes.h>

enum {
    SCOPE_FIELD_ID = 2147483000 /* above any table's ids, and below the reserved ones */
};

static bool is_plain_bucket(const shown_table *shown, const partition_field *field) {
    const schema_field *source = type_child_by_id(&shown->columns.columns, field->source_id);
    return field->transform.kind == TRANSFORM_BUCKET && source &&
           (source->type.kind == TYPE_INT || source->type.kind == TYPE_LONG ||
            source->type.kind == TYPE_STRING);
}

status entry_layout_make(arena *scope, const table_metadata *table, const shown_table *shown,
                         int32_t spec_id, scope_mode scopes, entry_layout *out, error *err) {
    const partition_spec *spec = metadata_spec(table, spec_id);
    if (!spec)
        return FAIL(err, ERR_MALFORMED, "a manifest has the unknown partition spec %d", spec_id);
    *out = (entry_layout){table, shown, spec, scopes != SCOPES_NONE, {0}, shown->columns};
    partition_spec *own = &out->shown_spec;
    TRY_ALLOC(own->fields = NEW_ARRAY(scope, partition_field, spec->field_count + 1), err);
    for (size_t i = 0; i < spec->field_count && scopes != SCOPES_SPREAD; i++) {
        if (!is_plain_bucket(shown, &spec->fields[i]))
            continue;
        partition_field *field = &own->fields[own->field_count++];
        *field = spec->fields[i];
        TRY_ALLOC(field->name = text_format(scope, "bucket_%zu", i), err);
    }
    if (!out->has_scope)
        return OK;
    own->fields[own->field_count++] =
        (partition_field){SCOPE_FIELD_ID, SCOPE_FIELD_ID, "scope", transform_parse("identity")};
    data_type *columns = &out->header_schema.columns;
    schema_field *fields = NEW_ARRAY(scope, schema_field, columns->field_count + 1);
    TRY_ALLOC(fields, err);
    memcpy(fields, columns->fields, columns->field_count * sizeof *fields);
    fields[columns->field_count++] =
        (schema_field){.id = SCOPE_FIELD_ID, .name = "_icefence_scope", .type.kind = TYPE_STRING};
    columns->fields = fields;
    out->header_schema.id = 1;
    return OK;
}

/* The type in the newest schema that has the source, which decodes what any older one wrote. */
static bool widest_type(const table_metadata *table, const partition_field *field, data_type *out) {
    error ignored;
    for (size_t i = table->schema_count; i-- > 0;)
        if (type_find_id(&table->schemas[i].columns, field->source_id))
            return partition_field_type(field, &table->schemas[i], out, &ignored) == OK;
    return false;
}

/* A value reads the same before and after its column was widened. */
static void write_scope_value(buf *out, const table_metadata *table, const partition_field *field,
                              slice bytes) {
    error ignored;
    data_type type;
    scalar value;
    if (!widest_type(table, field, &type) || scalar_decode(&type, bytes, &value, &ignored) != OK)
        value = (scalar){.kind = TYPE_BINARY};
    switch (scalar_form_of(value.kind)) {
    case HOLDS_INTEGER:
        buf_int(out, value.integer);
        break;
    case HOLDS_REAL:
        buf_format(out, scalar_is_nan(&value) ? "nan" : "%a", value.real);
        break;
    case HOLDS_DECIMAL:
        buf_hex(out, &value.decimal, sizeof value.decimal);
        break;
    default:
        buf_hex(out, bytes.data, bytes.size);
    }
}

status entry_scope(arena *scope, const entry_layout *layout, const data_file *file,
                   const char **out, error *err) {
    *out = "";
    if (!layout->has_scope || partition_spec_is_empty(layout->spec))
        return OK;
    buf text = buf_make(scope, MIB);
    buf_int(&text, layout->spec->id);
    for (size_t i = 0; i < layout->spec->field_count; i++) {
        const partition_field *field = &layout->spec->fields[i];
        const partition_value *given = data_file_partition(file, field->field_id);
        if (field->transform.kind == TRANSFORM_VOID)
            continue;
        if (!given)
            return FAIL(err, ERR_MALFORMED,
                        "its manifest lacks its value of the partition field %s", field->name);
        buf_char(&text, given->value.data ? '=' : '!');
        if (given->value.data)
            write_scope_value(&text, layout->table, field, given->value);
    }
    return buf_finish(&text, "a partition's values", out, err);
}

status entry_show(arena *scope, const entry_layout *layout, const manifest_entry *entry,
                  const served_file *served, const char *scope_text, manifest_entry *out,
                  error *err) {
    int64_t sequence = entry->sequence_number == ABSENT ? 0 : entry->sequence_number;
    *out = (manifest_entry){ENTRY_EXISTING, STAND_IN_SNAPSHOT_ID, sequence, sequence, entry->file};
    data_file *file = &out->file;
    file->path = served->shown_path;
    file->size = served->shown_size;
    file->sort_order_id = ABSENT;
    file->split_count = file->column_count = 0;
    if (file->content != CONTENT_EQUALITY_DELETES)
        file->equality_count = 0;
    /* The reader drops every row whose key is NULL, unless the key is a tuple. */
    if (file->equality_count == 1) {
        int64_t *twice = NEW_ARRAY(scope, int64_t, 2);
        TRY_ALLOC(twice, err);
        twice[0] = twice[1] = file->equality_ids[0];
        file->equality_ids = twice;
        file->equality_count = 2;
    }

    const partition_spec *spec = &layout->shown_spec;
    partition_value *values = NEW_ARRAY(scope, partition_value, spec->field_count);
    TRY_ALLOC(file->partition = values, err);
    file->partition_count = spec->field_count;
    for (size_t i = 0; i < spec->field_count; i++) {
        int32_t id = spec->fields[i].field_id;
        const partition_value *given = data_file_partition(&entry->file, id);
        if (id != SCOPE_FIELD_ID && !given)
            return FAIL(err, ERR_MALFORMED, "its manifest lacks its bucket");
        values[i] = given ? *given : (partition_value){id, slice_of(scope_text)};
    }

    if (file->content == CONTENT_DATA) {
        data_file stated = entry->file;
        stated.column_count = layout->shown->has_stale_statistics ? 0 : stated.column_count;
        return bounds_show(scope, &layout->shown->columns, layout->spec, &stated, file, err);
    }
    /* These bounds spare the reader the position deletes of other files. */
    const column_stats *paths = data_file_column(&entry->file, DELETED_PATH_FIELD_ID);
    if (paths && paths->lower.data && paths->upper.data) {
        file->columns = paths;
        file->column_count = 1;
    }
    return OK;
}

static bool may_hold_nan(const data_type *type, const data_file *file) {
    for (size_t i = 0; i < type->field_count; i++) {
        const schema_field *field = &type->fields[i];
        const column_stats *stats = scalar_form_of(field->type.kind) == HOLDS_REAL
                                        ? data_file_column(file, field->id)
                                        : &(column_stats){0};
        if (!stats || stats->nan_count != 0 || may_hold_nan(&field->type, file))
            return true;
    }
    return false;
}

static status take_default(arena *scope, const schema_field *field, implied_value *out,
                           error *err) {
    SCRATCH(work);
    scalar value;
    scalar_room room;
    status parsed = scalar_from_json(&work, &field->type, field->initial_default, &value, err);
    TRY_ALLOC(parsed != ERR_MEMORY, err);
    out->is_unknown = parsed != OK;
    out->value = parsed == OK ? scalar_bytes(&value, &room) : (slice){0};
    TRY_ALLOC(!out->value.data || (out->value.data = slice_copy(scope, out->value)), err);
    return OK;
}

static bool is_end_of_1969(const data_type *type, slice value) {
    scalar time;
    error ignored;
    return type->kind == TYPE_TIMESTAMPTZ && value.data &&
           scalar_decode(type, value, &time, &ignored) == OK && time.integer < 0 &&
           time.integer > -1000000;
}

static status add_implied(arena *scope, const entry_layout *layout, const data_type *parent,
                          const data_file *file, served_file *out, error *err) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        TRY(add_implied(scope, layout, &field->type, file, out, err));
        const partition_value *given = data_file_identity(file, layout->spec, field->id);
        if (!given && !field->initial_default)
            continue;
        if (given && out->footer == FOOTER_OF_ORC && is_end_of_1969(&field->type, given->value))
            return fault_refuse(FAULT_ORC_1969, "its partition", err);
        const column_stats *stats = data_file_column(file, field->id);
        if (stats && stats->size > 0)
            continue; /* the file has the column */
        implied_value *implied = VECTOR_PUSH(scope, &out->implied);
        TRY_ALLOC(implied, err);
        implied->field_id = field->id;
        if (given && given->value.data) {
            TRY_ALLOC(implied->value.data = slice_copy(scope, given->value), err);
            implied->value.size = given->value.size;
        } else if (!given) {
            TRY(take_default(scope, field, implied, err));
        }
    }
    return OK;
}

status entry_serve(arena *scope, const entry_layout *layout, const manifest_entry *entry,
                   served_file *out, error *err) {
    const data_file *file = &entry->file;
    const data_type *columns = &layout->shown->columns.columns;
    *out = (served_file){.path = text_copy(scope, file->path),
                         .added_by = entry->snapshot_id,
                         .size = file->size,
                         .is_delete = file->content != CONTENT_DATA,
                         .may_hold_nan = may_hold_nan(columns, file)};
    TRY_ALLOC(out->path, err);
    if (file->size <= 0 || file->size > INT64_MAX / 2)
        return FAIL(err, ERR_MALFORMED, "its manifest gives it a size of %" PRId64, file->size);
    if (file->content != CONTENT_POSITION_DELETES && text_equal(file->format, "PARQUET"))
        out->footer = FOOTER_OF_PARQUET;
    if (file->content != CONTENT_POSITION_DELETES && text_equal(file->format, "ORC"))
        out->footer = FOOTER_OF_ORC;
    if (!out->is_delete)
        TRY(add_implied(scope, layout, columns, file, out, err));
    out->shown_size = out->size + footer_room(columns, out, file->split_count);

    SCRATCH(work);
    buf parts = buf_make(&work, 16 * MIB);
    buf_format(&parts, "%s %" PRId64 " %" PRId64 " %d %d %d", layout->shown->rendition.text,
               out->size, out->shown_size, out->footer, out->may_hold_nan, out->is_delete);
    for (size_t i = 0; i < out->implied.count; i++) {
        const implied_value *implied = &out->implied.items[i];
        buf_format(&parts, " %d%c", implied->field_id, implied->value.data ? '=' : '!');
        buf_hex(&parts, implied->value.data, implied->value.size);
    }
    buf_format(&parts, " %" PRId64 " /%s", out->added_by, out->path);
    return fingerprint_of_buf(&parts, &out->etag, err);
}
