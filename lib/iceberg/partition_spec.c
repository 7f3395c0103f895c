/* Reads and writes the JSON of a partition spec. A transform that we do not know is kept as
 * TRANSFORM_UNKNOWN, so that its table can still be read. */
#include "iceberg/partition_spec.h"

#include <strings.h>

transform transform_parse(const char *text) {
    static const char *const names[] = {"identity", "bucket", "truncate", "year",
                                        "month",    "day",    "hour",     "void"};
    size_t size = strcspn(text, "[");
    slice rest = slice_of(text + size);
    int64_t width = 0;
    bool has_width = rest.size > 2 && rest.data[rest.size - 1] == ']' &&
                     slice_to_int64((slice){rest.data + 1, rest.size - 2}, &width) && width > 0 &&
                     width <= INT32_MAX;
    for (transform_kind kind = 0; kind < TRANSFORM_UNKNOWN; kind++) {
        bool takes_width = kind == TRANSFORM_BUCKET || kind == TRANSFORM_TRUNCATE;
        if (strlen(names[kind]) == size && strncasecmp(text, names[kind], size) == 0 &&
            (takes_width ? has_width : rest.size == 0))
            return (transform){kind, (int32_t)width, text};
    }
    return (transform){TRANSFORM_UNKNOWN, 0, text};
}

static status parse_field(const json *node, partition_field *field, error *err) {
    const char *text = NULL;
    TRY(json_get_text(node, "name", JSON_REQUIRED, &field->name, err));
    TRY(json_get_text(node, "transform", JSON_REQUIRED, &text, err));
    TRY(json_get_int32(node, "field-id", JSON_OPTIONAL, &field->field_id, err));
    field->transform = transform_parse(text);

    const json *sources = json_get(node, "source-ids");
    const json *first = json_first(sources);
    if (!json_is(first, JSON_INTEGER) || first->integer < 0 || first->integer > INT32_MAX)
        return json_get_int32(node, "source-id", JSON_REQUIRED, &field->source_id, err);
    field->source_id = (int32_t)first->integer;
    if (json_count(sources) > 1)
        field->transform.kind = TRANSFORM_UNKNOWN;
    return OK;
}

status partition_spec_parse(arena *scope, const json *node, partition_spec *out, error *err) {
    *out = (partition_spec){0};
    json *member = NULL;
    if (!json_is(node, JSON_ARRAY)) {
        TRY(json_get_int32(node, "spec-id", JSON_OPTIONAL, &out->id, err));
        TRY(json_get_array(node, "fields", JSON_REQUIRED, &member, err));
    }
    const json *fields = member ? member : node;
    TRY_ALLOC(out->fields = NEW_ARRAY(scope, partition_field, json_count(fields)), err);
    JSON_EACH (item, fields) {
        partition_field *field = &out->fields[out->field_count];
        field->field_id = FIRST_PARTITION_FIELD_ID + (int32_t)out->field_count++;
        TRY_IN(parse_field(item, field, err), err, "partition field %zu", out->field_count);
    }
    return OK;
}

json *partition_fields_to_json(arena *scope, const partition_spec *spec) {
    json *fields = json_new(scope, JSON_ARRAY);
    for (size_t i = 0; fields && i < spec->field_count; i++) {
        const partition_field *field = &spec->fields[i];
        json *node = json_new(scope, JSON_OBJECT);
        if (!(json_set(node, "name", json_new_text(scope, field->name)) &&
              json_set(node, "transform", json_new_text(scope, field->transform.text)) &&
              json_set(node, "source-id", json_new_int(scope, field->source_id)) &&
              json_set(node, "field-id", json_new_int(scope, field->field_id)) &&
              json_push(fields, node)))
            return NULL;
    }
    return fields;
}

bool partition_spec_is_empty(const partition_spec *spec) {
    for (size_t i = 0; spec && i < spec->field_count; i++)
        if (spec->fields[i].transform.kind != TRANSFORM_VOID)
            return false;
    return spec != NULL;
}
