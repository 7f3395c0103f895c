/* Each field of the partition spec becomes an optional Avro field. As the tuples are encoded, each
 * field's bounds, nulls and NaNs are noted, for the manifest's row in the manifest list. */
#include "iceberg/manifest/manifest_partition.h"

#include "base/map.h"
#include "iceberg/manifest/avro.h"
#include "iceberg/transform.h"
#include "json/writer.h"

#include <ctype.h>
#include <stdio.h>

typedef struct {
    const partition_field *field;
    data_type type;
    bool has_null;
    bool has_nan;
    scalar lower;
    scalar upper;
} tuple_column;

struct tuple_writer {
    tuple_column *columns;
    size_t count;
};

#define LOGICAL(base, name) "{\"type\":\"" base "\",\"logicalType\":\"" name "\"}"
#define TIMESTAMP(unit, utc)                                                                       \
    "{\"type\":\"long\",\"logicalType\":\"timestamp-" unit "\",\"adjust-to-utc\":" utc "}"

/* The types that are not a fixed. A column of the type `unknown` is always null. */
static const char *const avro_types[TYPE_MAP + 1] = {
    [TYPE_BOOLEAN] = "\"boolean\"",
    [TYPE_INT] = "\"int\"",
    [TYPE_LONG] = "\"long\"",
    [TYPE_FLOAT] = "\"float\"",
    [TYPE_DOUBLE] = "\"double\"",
    [TYPE_DATE] = LOGICAL("int", "date"),
    [TYPE_TIME] = LOGICAL("long", "time-micros"),
    [TYPE_TIMESTAMP] = TIMESTAMP("micros", "false"),
    [TYPE_TIMESTAMPTZ] = TIMESTAMP("micros", "true"),
    [TYPE_TIMESTAMP_NS] = TIMESTAMP("nanos", "false"),
    [TYPE_TIMESTAMPTZ_NS] = TIMESTAMP("nanos", "true"),
    [TYPE_STRING] = "\"string\"",
    [TYPE_BINARY] = "\"bytes\"",
    [TYPE_UNKNOWN] = "\"int\"",
};

static size_t fixed_size(const data_type *type) {
    if (type->kind == TYPE_DECIMAL)
        return decimal_width(type->precision);
    return type->kind == TYPE_UUID ? 16 : (size_t)type->length;
}

static void put_type(json_writer *to, const data_type *type, size_t position) {
    if (avro_types[type->kind]) {
        json_put_raw(to, NULL, slice_of(avro_types[type->kind]));
        return;
    }
    char name[32];
    snprintf(name, sizeof name, "fixed_%zu", position);
    json_begin_object(to, NULL);
    json_put_text(to, "type", "fixed");
    json_put_text(to, "name", name);
    json_put_int(to, "size", (int64_t)fixed_size(type));
    if (type->kind == TYPE_UUID)
        json_put_text(to, "logicalType", "uuid");
    if (type->kind == TYPE_DECIMAL) {
        json_put_text(to, "logicalType", "decimal");
        json_put_int(to, "precision", type->precision);
        json_put_int(to, "scale", type->scale);
    }
    json_end_object(to);
}

static void put_field(json_writer *to, const tuple_column *column, const char *name,
                      size_t position) {
    json_begin_object(to, NULL);
    json_put_text(to, "name", name);
    json_begin_array(to, "type");
    json_put_text(to, NULL, "null");
    put_type(to, &column->type, position);
    json_end_array(to);
    json_put_node(to, "default", NULL);
    json_put_int(to, "field-id", column->field->field_id);
    if (!text_equal(name, column->field->name))
        json_put_text(to, "iceberg-field-name", column->field->name);
    json_end_object(to);
}

/* A legal Avro name that no earlier field has. */
static status avro_name(arena *scope, const char *name, map *taken, const char **out, error *err) {
    buf legal = buf_make(scope, AVRO_MOST_SCHEMA_BYTES);
    if (!*name || isdigit((uint8_t)*name))
        buf_char(&legal, '_');
    for (const char *at = name; *at; at++) {
        if (isascii(*at) && (isalnum((uint8_t)*at) || *at == '_'))
            buf_char(&legal, *at);
        else
            buf_format(&legal, "_x%X", (uint8_t)*at);
    }
    while (legal.failure == OK && map_find(taken, buf_contents(&legal)))
        buf_char(&legal, '_');
    TRY(buf_finish(&legal, "a partition field's name", out, err));
    TRY_ALLOC(map_insert(scope, taken, buf_contents(&legal)), err);
    return OK;
}

status tuple_writer_new(arena *scope, const manifest_layout *layout, tuple_writer **writer,
                        const char **schema_text, error *err) {
    size_t count = layout->spec->field_count;
    tuple_column *columns = NEW_ARRAY(scope, tuple_column, count);
    TRY_ALLOC(columns && (*writer = NEW(scope, tuple_writer)), err);
    **writer = (tuple_writer){columns, count};

    map taken = {0};
    buf out = buf_make(scope, AVRO_MOST_SCHEMA_BYTES);
    json_writer to = {.out = &out};
    json_begin_object(&to, NULL);
    json_put_text(&to, "type", "record");
    json_put_text(&to, "name", "r102");
    json_begin_array(&to, "fields");
    for (size_t i = 0; i < count; i++) {
        const partition_field *field = columns[i].field = &layout->spec->fields[i];
        columns[i].lower.is_null = columns[i].upper.is_null = true;
        const char *name = NULL;
        TRY(partition_field_type(field, layout->columns, &columns[i].type, err));
        TRY(avro_name(scope, field->name, &taken, &name, err));
        put_field(&to, &columns[i], name, i);
    }
    json_end_array(&to);
    json_end_object(&to);
    return buf_finish(&out, "the partition schema", schema_text, err);
}

static bool put_value(buf *out, const data_type *type, const scalar *value) {
    scalar_room room;
    slice bytes = scalar_bytes(value, &room);
    scalar_form form = scalar_form_of(type->kind);
    if (form == HOLDS_REAL || type->kind == TYPE_BOOLEAN) {
        buf_slice(out, bytes);
    } else if (form == HOLDS_INTEGER) {
        avro_put_long(out, value->integer);
    } else if (avro_types[type->kind]) {
        avro_put_bytes(out, bytes);
    } else {
        size_t size = fixed_size(type);
        if (form == HOLDS_DECIMAL ? bytes.size > size : bytes.size != size)
            return false;
        for (; size > bytes.size; size--)
            buf_char(out, (char)(value->decimal < 0 ? -1 : 0));
        buf_slice(out, bytes);
    }
    return true;
}

static void observe(tuple_column *column, const scalar *value) {
    column->has_null |= value->is_null;
    column->has_nan |= scalar_is_nan(value);
    if (value->is_null || scalar_is_nan(value))
        return;
    if (column->lower.is_null || scalar_compare(value, &column->lower) < 0)
        column->lower = *value;
    if (scalar_compare(value, &column->upper) > 0)
        column->upper = *value;
}

static status put_column(tuple_column *column, const data_file *file, buf *out, error *err) {
    scalar value = {.is_null = true};
    if (column->field->transform.kind != TRANSFORM_VOID) {
        const partition_value *given = data_file_partition(file, column->field->field_id);
        if (!given)
            return FAIL(err, ERR_INVALID, "there is no value");
        TRY(scalar_decode(&column->type, given->value, &value, err));
    }
    if (avro_put_present(out, !value.is_null) && !put_value(out, &column->type, &value))
        return FAIL(err, ERR_INVALID, "the value does not fit the type %s",
                    type_name(&column->type).text);
    observe(column, &value);
    return OK;
}

status tuple_writer_put(tuple_writer *writer, const data_file *file, buf *out, error *err) {
    for (size_t i = 0; i < writer->count; i++)
        TRY_IN(put_column(&writer->columns[i], file, out, err), err, "%s: partition field %s",
               file->path, writer->columns[i].field->name);
    return OK;
}

static bool copy_bound(arena *scope, const scalar *value, slice *bound) {
    scalar_room room;
    *bound = scalar_bytes(value, &room);
    return !bound->data || (bound->data = slice_copy(scope, *bound));
}

status tuple_writer_summarise(arena *scope, const tuple_writer *writer, manifest_file *row,
                              error *err) {
    partition_summary *summaries = NEW_ARRAY(scope, partition_summary, writer->count);
    TRY_ALLOC(summaries, err);
    for (size_t i = 0; i < writer->count; i++) {
        const tuple_column *column = &writer->columns[i];
        summaries[i].contains_null = column->has_null;
        summaries[i].contains_nan = column->has_nan ? 1 : 0;
        TRY_ALLOC(copy_bound(scope, &column->lower, &summaries[i].lower) &&
                      copy_bound(scope, &column->upper, &summaries[i].upper),
                  err);
    }
    row->partitions = summaries;
    row->partition_count = writer->count;
    return OK;
}
