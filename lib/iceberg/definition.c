/* The rules are those that Iceberg's Java library applies when it loads a table or plans a scan. */
#include "iceberg/definition.h"

#include "base/map.h"

#include <ctype.h>

/* Iceberg reserves the ids above this. */
static const int32_t last_free_id = INT32_MAX - 200;

status definition_of(arena *scope, const table_metadata *table, table_definition *out, error *err) {
    *out = (table_definition){.format_version = table->format_version,
                              .schema = *table->current_schema,
                              .last_column_id = table->last_column_id,
                              .spec = *table->default_spec};
    TRY_ALLOC(pairs_merge(scope, &out->properties, &table->properties), err);
    return sort_order_of(scope, table, &out->order, err);
}

static status check_type(const schema_field *field, int32_t format_version, error *err) {
    type_kind kind = field->type.kind;
    if (format_version < 3 && kind >= TYPE_TIMESTAMP_NS && kind <= TYPE_GEOGRAPHY)
        return FAIL(err, ERR_INVALID, "the type %s needs --format-version 3",
                    type_name(&field->type).text);
    if (kind == TYPE_STRUCT && field->type.field_count == 0)
        return FAIL(err, ERR_INVALID, "a struct needs at least one field");
    return OK;
}

/* Engines index all fields by their dotted path, and Spark does so in lower case. */
static status check_fields(arena *work, const data_type *parent, const char *prefix,
                           int32_t format_version, map *paths, error *err) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        char *path = text_format(work, "%s%s%s", prefix, *prefix ? "." : "", field->name);
        const char *key = path ? text_lower(work, slice_of(path)) : NULL;
        map_entry *entry = key ? map_insert(work, paths, slice_of(key)) : NULL;
        TRY_ALLOC(entry, err);
        if (text_equal(entry->value, path))
            return FAIL(err, ERR_INVALID, "two columns would be called '%.200s'", path);
        if (entry->value)
            return FAIL(err, ERR_INVALID,
                        "Spark cannot tell the columns '%.200s' and '%.200s' apart; rename one",
                        (const char *)entry->value, path);
        entry->value = path;
        TRY_IN(check_type(field, format_version, err), err, "column '%.200s'", path);
        TRY(check_fields(work, &field->type, path, format_version, paths, err));
    }
    return OK;
}

status definition_check_columns(const data_type *columns, int32_t format_version, error *err) {
    SCRATCH(work);
    map paths = {0};
    if (columns->field_count == 0)
        return FAIL(err, ERR_INVALID, "a table needs at least one column");
    return check_fields(&work, columns, "", format_version, &paths, err);
}

/* A struct's own fields come before their children, as in other Iceberg writers. */
status type_assign_ids(const data_type *parent, int32_t *last, error *err) {
    for (size_t i = 0; i < parent->field_count && *last <= last_free_id; i++)
        if (parent->fields[i].id == ABSENT)
            parent->fields[i].id = ++*last;
    if (*last > last_free_id)
        return FAIL(err, ERR_INVALID, "field id %d is reserved", *last);
    for (size_t i = 0; i < parent->field_count; i++)
        TRY(type_assign_ids(&parent->fields[i].type, last, err));
    return OK;
}

void column_name_write(buf *out, const char *name) {
    bool plain = *name && !isdigit((unsigned char)*name);
    for (const char *at = name; *at; at++)
        plain &= isalnum((unsigned char)*at) || *at == '_';
    buf_text(out, plain ? "" : "`");
    for (const char *at = name; *at; at++) {
        buf_text(out, *at == '`' || *at == '\\' ? "\\" : "");
        buf_char(out, *at);
    }
    buf_text(out, plain ? "" : "`");
}

bool type_write_path(buf *out, const data_type *parent, int32_t id, bool quoted) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        if (field->id != id && !type_find_id(&field->type, id))
            continue;
        (quoted ? column_name_write : buf_text)(out, field->name);
        buf_text(out, field->id == id ? "" : ".");
        return field->id == id || type_write_path(out, &field->type, id, quoted);
    }
    return false;
}

bool partition_field_same(const partition_field *a, const partition_field *b) {
    return a->source_id == b->source_id && a->transform.kind == b->transform.kind &&
           a->transform.width == b->transform.width;
}

bool partition_spec_same(const partition_spec *a, const partition_spec *b) {
    bool same = a->field_count == b->field_count;
    for (size_t i = 0; same && i < a->field_count; i++)
        same = partition_field_same(&a->fields[i], &b->fields[i]);
    return same;
}

json *partition_spec_to_json(arena *scope, const partition_spec *spec) {
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "spec-id", json_new_int(scope, spec->id)) &&
                 json_set(out, "fields", partition_fields_to_json(scope, spec));
    return built ? out : NULL;
}
