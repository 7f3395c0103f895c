/* Adds schemas, partition specs and sort orders, and checks them against each other. */
#include "server/edit/actions.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_KEY_FIELDS = 1000 /* in a partition spec or a sort order */
};

static int compare_field_ids(const void *a, const void *b) {
    int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

/* In one spelling and without an id. Sorts the identifiers of `parsed`. */
static json *canonical_schema(arena *scope, schema parsed) {
    parsed.id = 0;
    qsort(parsed.identifier_ids, parsed.identifier_count, sizeof(int32_t), compare_field_ids);
    return schema_to_json(scope, &parsed);
}

/* A registered view may have schemas that do not parse. No new one is the same as those. */
static void identify_schema(buf *out, const json *node) {
    schema parsed;
    error ignored;
    status result = schema_parse(out->scope, node, &parsed, &ignored);
    const json *canonical = result == OK ? canonical_schema(out->scope, parsed) : NULL;
    if (!canonical && result != ERR_MALFORMED)
        out->failure = ERR_MEMORY;
    identity_write(out, canonical);
}

status do_add_schema(metadata_edit *edit, const json *update, error *err) {
    json *node = NULL;
    indexed_schema index;
    TRY(json_get_object(update, "schema", JSON_REQUIRED, &node, err));
    TRY(schema_index(edit->scope, node, &index, err));
    TRY(schema_check_rules(&index, edit->is_view ? 3 : draft_int(edit, "format-version", 0), err));
    TRY(part_add(edit, LIST_SCHEMAS, canonical_schema(edit->scope, index.parsed), identify_schema,
                 err));
    return edit->is_view ? OK : draft_raise(edit, "last-column-id", index.highest_id, err);
}

static bool transform_suits(transform_kind kind, type_kind type) {
    bool is_instant = type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ ||
                      type == TYPE_TIMESTAMP_NS || type == TYPE_TIMESTAMPTZ_NS;
    bool can_be_cut = type == TYPE_INT || type == TYPE_LONG || type == TYPE_DECIMAL ||
                      type == TYPE_STRING || type == TYPE_BINARY;
    switch (kind) {
    case TRANSFORM_IDENTITY:
        return type <= TYPE_UNKNOWN;
    case TRANSFORM_BUCKET:
        return can_be_cut || is_instant || type == TYPE_DATE || type == TYPE_TIME ||
               type == TYPE_UUID || type == TYPE_FIXED;
    case TRANSFORM_TRUNCATE:
        return can_be_cut;
    case TRANSFORM_YEAR:
    case TRANSFORM_MONTH:
    case TRANSFORM_DAY:
        return is_instant || type == TYPE_DATE;
    case TRANSFORM_HOUR:
        return is_instant;
    default:
        return true;
    }
}

static status check_source(const indexed_schema *columns, int64_t id, transform how, error *err) {
    if (how.kind == TRANSFORM_VOID)
        return OK;
    const indexed_field *source = schema_index_find(columns, id);
    if (!source)
        return FAIL(err, ERR_INVALID, "Cannot find source column %" PRId64, id);
    if (source->in_collection || !transform_suits(how.kind, source->field->type.kind))
        return FAIL(err, ERR_INVALID, "%s cannot be applied to the %s column '%s'%s", how.text,
                    type_name(&source->field->type).text, source->field->name,
                    source->in_collection ? " inside a list or map" : "");
    return OK;
}

/* A field of a partition spec or a sort order. */
static status check_key_field(const indexed_schema *columns, const json *field, error *err) {
    const char *text = NULL;
    json *sources = NULL;
    int32_t source_id = 0;
    TRY(json_get_text(field, "transform", JSON_REQUIRED, &text, err));
    TRY(json_get_array(field, "source-ids", JSON_OPTIONAL, &sources, err));
    transform how = transform_parse(text);
    JSON_EACH (id, sources)
        TRY(check_source(columns, id->type == JSON_INTEGER ? id->integer : ABSENT, how, err));
    if (json_count(sources) > 0)
        return OK;
    TRY(json_get_int32(field, "source-id", JSON_REQUIRED, &source_id, err));
    return check_source(columns, source_id, how, err);
}

static status check_key_fields(const indexed_schema *columns, const json *part, error *err) {
    JSON_EACH (field, json_get(part, "fields"))
        TRY(check_key_field(columns, field, err));
    return OK;
}

/* The schema that specs and sort orders must fit. A new table may name its current schema last, as
 * DuckDB does; until then the schema added last stands in, and finish_layout checks the outcome.
 * Each schema is indexed once, however many updates need it. */
static status index_current_schema(metadata_edit *edit, const indexed_schema **columns,
                                   error *err) {
    keyed_slot *current = NULL;
    TRY(part_current_slot(edit, LIST_SCHEMAS, &current, err));
    if (!current) {
        keyed *schemas = NULL;
        TRY(draft_list(edit, LIST_SCHEMAS, &schemas, err));
        current = keyed_slot_of(schemas, keyed_id(&edit->parts[LIST_SCHEMAS].last_added));
    }
    if (!current)
        return FAIL(err, ERR_INVALID, "the table has no current schema");
    if (!current->note) {
        TRY_ALLOC(current->note = NEW(edit->scope, indexed_schema), err);
        TRY(schema_index(edit->scope, current->node, current->note, err));
        TRY(schema_index_names(edit->scope, current->note, err));
    }
    *columns = current->note;
    return OK;
}

/* A checked copy of the update's spec or order. */
static status take_keys(metadata_edit *edit, const json *update, const char *member,
                        const indexed_schema **columns, json **copy, error *err) {
    json *node = NULL, *fields = NULL;
    TRY(json_get_object(update, member, JSON_REQUIRED, &node, err));
    TRY(json_get_array(node, "fields", JSON_REQUIRED, &fields, err));
    if (json_count(fields) > MOST_KEY_FIELDS)
        return FAIL(err, ERR_LIMIT, "the %s has over %d fields", member, MOST_KEY_FIELDS);
    TRY(index_current_schema(edit, columns, err));
    TRY_IN(check_key_fields(*columns, node, err), err, "Invalid %s", member);
    TRY_ALLOC(*copy = json_clone(edit->scope, node), err);
    JSON_EACH (field, json_get(*copy, "fields")) {
        remove_null_members(field);
        transform how = transform_parse(json_text(json_get(field, "transform")));
        if (how.kind == TRANSFORM_UNKNOWN && json_count(json_get(field, "source-ids")) < 2)
            return FAIL(err, ERR_INVALID, "the transform '%s' is unknown", how.text);
    }
    return OK;
}

static void identify_derivation(buf *out, const json *field) {
    identity_write(out, json_get(field, "source-id"));
    identity_write(out, json_get(field, "source-ids"));
    identity_write(out, json_get(field, "transform"));
}

static void identify_spec(buf *out, const json *spec) {
    JSON_EACH (field, json_get(spec, "fields")) {
        identify_derivation(out, field);
        identity_write(out, json_get(field, "name"));
    }
}

static status note_partition_ids(metadata_edit *edit, const json *spec, error *err) {
    JSON_EACH (field, json_get(spec, "fields")) {
        map_entry *entry = NULL;
        TRY(identity_entry(edit->scope, &edit->partition_ids, identify_derivation, field, &entry,
                           err));
        entry->value = entry->value ? entry->value : json_get(field, "field-id");
    }
    return OK;
}

static status index_partition_ids(metadata_edit *edit, error *err) {
    keyed *specs = NULL;
    TRY(draft_list(edit, LIST_SPECS, &specs, err));
    for (const keyed_slot *slot = specs->first; slot; slot = slot->next)
        TRY(note_partition_ids(edit, slot->node, err));
    edit->partition_ids_indexed = true;
    return OK;
}

/* From v2 on a partition field keeps its id across specs. */
static status partition_id_for(metadata_edit *edit, const json *field, int64_t last, int64_t *id,
                               error *err) {
    map_entry *entry = NULL;
    TRY(identity_entry(edit->scope, &edit->partition_ids, identify_derivation, field, &entry, err));
    const json *known = entry->value;
    *id = !known ? last + 1 : known->type == JSON_INTEGER ? known->integer : ABSENT;
    return OK;
}

static status number_partition_fields(metadata_edit *edit, const json *spec, int64_t *last,
                                      error *err) {
    bool is_v1 = draft_int(edit, "format-version", 0) == 1;
    int64_t by_position = FIRST_PARTITION_FIELD_ID;
    JSON_EACH (field, json_get(spec, "fields")) {
        int64_t id = by_position;
        if (!is_v1 && !json_get(field, "field-id"))
            TRY(partition_id_for(edit, field, *last, &id, err));
        TRY(json_get_int64(field, "field-id", JSON_OPTIONAL, &id, err));
        if (id < 0 || id >= INT32_MAX || (is_v1 && id != by_position))
            return FAIL(err, ERR_INVALID, "the partition field id %" PRId64 " is out of %s", id,
                        is_v1 ? "sequence" : "range");
        TRY_ALLOC(json_set(field, "field-id", json_new_int(edit->scope, id)), err);
        *last = id > *last ? id : *last;
        by_position++;
    }
    return OK;
}

static status check_partition_names(const indexed_schema *columns, const partition_spec *spec,
                                    error *err) {
    SCRATCH(work);
    map names = {0}, ids = {0};
    for (size_t i = 0; i < spec->field_count; i++) {
        const partition_field *field = &spec->fields[i];
        const map_entry *column = map_find(&columns->by_name, slice_of(field->name));
        const schema_field *namesake = column ? column->value : NULL;
        if (!*field->name)
            return FAIL(err, ERR_INVALID, "a partition field has an empty name");
        if (namesake && namesake->id != field->source_id && field->transform.kind != TRANSFORM_VOID)
            return FAIL(err, ERR_INVALID, "the partition field '%s' is named after another column",
                        field->name);
        slice id = {(const char *)&field->field_id, sizeof field->field_id};
        TRY_ALLOC(map_insert(&work, &names, slice_of(field->name)) && map_insert(&work, &ids, id),
                  err);
        if (names.entries.count == i || ids.entries.count == i)
            return FAIL(err, ERR_INVALID, "the partition field '%s' repeats a name or an id",
                        field->name);
    }
    return OK;
}

status do_add_spec(metadata_edit *edit, const json *update, error *err) {
    json *spec = NULL;
    const indexed_schema *columns = NULL;
    partition_spec parsed;
    int64_t last = draft_int(edit, "last-partition-id", FIRST_PARTITION_FIELD_ID - 1);
    TRY(take_keys(edit, update, "spec", &columns, &spec, err));
    if (!edit->partition_ids_indexed)
        TRY(index_partition_ids(edit, err));
    TRY(number_partition_fields(edit, spec, &last, err));
    TRY(partition_spec_parse(edit->scope, spec, &parsed, err));
    TRY(check_partition_names(columns, &parsed, err));
    TRY(part_add(edit, LIST_SPECS, spec, identify_spec, err));
    TRY(note_partition_ids(edit, spec, err));
    return draft_raise(edit, "last-partition-id", last, err);
}

static void identify_order(buf *out, const json *order) {
    identity_write(out, json_get(order, "fields"));
}

static status check_choice(const json *field, const char *key, const char *one, const char *other,
                           error *err) {
    const char *text = json_text(json_get(field, key));
    return text_equal(text, one) || text_equal(text, other)
               ? OK
               : FAIL(err, ERR_MALFORMED, "'%s' is neither %s nor %s", key, one, other);
}

status do_add_sort_order(metadata_edit *edit, const json *update, error *err) {
    json *order = NULL;
    const indexed_schema *columns = NULL;
    TRY(take_keys(edit, update, "sort-order", &columns, &order, err));
    JSON_EACH (field, json_get(order, "fields")) {
        TRY(check_choice(field, "direction", "asc", "desc", err));
        TRY(check_choice(field, "null-order", "nulls-first", "nulls-last", err));
    }
    return part_add(edit, LIST_ORDERS, order, identify_order, err);
}

status finish_layout(metadata_edit *edit, error *err) {
    const json *spec = part_current(edit, LIST_SPECS), *order = part_current(edit, LIST_ORDERS);
    if (!part_current(edit, LIST_SCHEMAS) || !spec || !order)
        return FAIL(err, ERR_INVALID, "a table needs a schema, a partition spec and a sort order");
    if (!edit->layout_changed)
        return OK;
    const indexed_schema *columns = NULL;
    TRY(index_current_schema(edit, &columns, err));
    TRY_IN(check_key_fields(columns, spec, err), err, "the default spec does not fit the schema");
    TRY_IN(check_key_fields(columns, order, err), err, "the sort order does not fit the schema");
    return OK;
}
