/* Reads and writes the JSON of a sort order. Reads never need one, so it is parsed only on demand.
 */
#include "iceberg/sort_order.h"

#include <strings.h>

static status parse_field(const json *node, sort_field *field, error *err) {
    const char *function = NULL, *direction = NULL, *nulls = NULL;
    TRY(json_get_text(node, "transform", JSON_REQUIRED, &function, err));
    TRY(json_get_text(node, "direction", JSON_REQUIRED, &direction, err));
    TRY(json_get_text(node, "null-order", JSON_REQUIRED, &nulls, err));
    *field = (sort_field){ABSENT, transform_parse(function), strcasecmp(direction, "desc") == 0,
                          strcasecmp(nulls, "nulls-first") == 0};
    TRY(json_get_int32(node, "source-id", JSON_OPTIONAL, &field->source_id, err));
    if (field->source_id == ABSENT) /* a transform of several columns */
        field->transform.kind = TRANSFORM_UNKNOWN;
    return OK;
}

status sort_order_parse(arena *scope, const json *node, sort_order *out, error *err) {
    *out = (sort_order){0};
    json *fields = NULL;
    TRY(json_get_int32(node, "order-id", JSON_REQUIRED, &out->id, err));
    TRY(json_get_array(node, "fields", JSON_OPTIONAL, &fields, err));
    TRY_ALLOC(out->fields = NEW_ARRAY(scope, sort_field, json_count(fields)), err);
    JSON_EACH (item, fields)
        TRY_IN(parse_field(item, &out->fields[out->field_count++], err), err, "sort order %d",
               out->id);
    return OK;
}

status sort_order_of(arena *scope, const table_metadata *table, sort_order *out, error *err) {
    *out = (sort_order){0};
    int32_t id = 0;
    TRY(json_get_int32(table->source, "default-sort-order-id", JSON_OPTIONAL, &id, err));
    JSON_EACH (node, json_get(table->source, "sort-orders")) {
        const json *its_id = json_get(node, "order-id");
        if (json_is(its_id, JSON_INTEGER) && its_id->integer == id)
            return sort_order_parse(scope, node, out, err);
    }
    return id == 0 ? OK : FAIL(err, ERR_MALFORMED, "the default sort order %d is missing", id);
}

json *sort_order_to_json(arena *scope, const sort_order *order) {
    json *out = json_new(scope, JSON_OBJECT), *fields = json_new(scope, JSON_ARRAY);
    bool built = json_set(out, "order-id", json_new_int(scope, order->id)) &&
                 json_set(out, "fields", fields);
    for (size_t i = 0; built && i < order->field_count; i++) {
        const sort_field *field = &order->fields[i];
        const char *nulls = field->nulls_first ? "nulls-first" : "nulls-last";
        json *node = json_new(scope, JSON_OBJECT);
        built =
            json_set(node, "transform", json_new_text(scope, field->transform.text)) &&
            json_set(node, "source-id", json_new_int(scope, field->source_id)) &&
            json_set(node, "direction", json_new_text(scope, field->descending ? "desc" : "asc")) &&
            json_set(node, "null-order", json_new_text(scope, nulls)) && json_push(fields, node);
    }
    return built ? out : NULL;
}

bool sort_order_equal(const sort_order *a, const sort_order *b) {
    bool equal = a->field_count == b->field_count;
    for (size_t i = 0; equal && i < a->field_count; i++) {
        const sort_field *x = &a->fields[i], *y = &b->fields[i];
        equal = x->source_id == y->source_id && x->transform.kind == y->transform.kind &&
                x->transform.width == y->transform.width && x->descending == y->descending &&
                x->nulls_first == y->nulls_first;
    }
    return equal;
}
