/* Walks the table's schema and the file's columns together, and matches them by field id, or by the
 * name mapping if the file has no ids. The result is the schema as this file names and types it. A
 * file that cannot be read rightly by name is ERR_UNSUPPORTED. */
#include "plan/file_columns.h"

#include "base/map.h"
#include "datafile/type_fit.h"
#include "iceberg/name_mapping.h"

enum {
    INT96_BYTES = 12
};

typedef struct {
    arena *scope;
    const table_metadata *table;
    bool by_id; /* otherwise by the table's name mapping */
    error *err;
} binder;

static bool is_partition_source(const table_metadata *table, int32_t id) {
    for (const partition_spec *spec = table->specs; spec != table->specs + table->spec_count;
         spec++)
        for (size_t i = 0; i < spec->field_count; i++)
            if (spec->fields[i].source_id == id &&
                spec->fields[i].transform.kind == TRANSFORM_IDENTITY)
                return true;
    return false;
}

/* A nested field that the file lacks is read as null. That is wrong if it is required, has a
 * default, or takes its value from the partition. */
static status check_missing(const binder *in, const schema_field *field, bool must_be_optional) {
    if ((must_be_optional && field->required) || field->initial_default ||
        is_partition_source(in->table, field->id))
        return FAIL(in->err, ERR_UNSUPPORTED, "it lacks the field '%s', which is not just null",
                    field->name);
    for (size_t i = 0; i < field->type.field_count; i++)
        TRY(check_missing(in, &field->type.fields[i], false));
    return OK;
}

/* Whether a name fails to single out one column. ClickHouse reads a.b as the field b of a, if there
 * is a column a. */
static bool is_ambiguous(const map *names, const char *name) {
    const map_entry *own = map_find(names, slice_of(name));
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        if (map_find(names, (slice){name, (size_t)(dot - name)}))
            return true;
    return !*name || !own->value || text_starts_with(name, ALIAS_PREFIX);
}

/* `ids` maps each id's bytes to its column, and `names` each name; a repeated one maps to NULL. */
static status index_children(const binder *in, arena *work, const file_column *parent,
                             const name_mapping *mapping, map *ids, map *names) {
    int64_t *keys = NEW_ARRAY(work, int64_t, parent->child_count);
    TRY_ALLOC(keys, in->err);
    for (size_t i = 0; i < parent->child_count; i++) {
        file_column *child = &parent->children[i];
        keys[i] = in->by_id ? child->id : name_mapping_id(name_mapping_find(mapping, child->name));
        map *tables[] = {ids, names};
        slice key[] = {{(const char *)&keys[i], sizeof keys[i]}, slice_of(child->name)};
        for (size_t k = 0; k < COUNT_OF(tables); k++) {
            bool repeated = map_find(tables[k], key[k]);
            map_entry *entry = map_insert(work, tables[k], key[k]);
            TRY_ALLOC(entry, in->err);
            entry->value = repeated ? NULL : child;
        }
        if (in->by_id && child->id == ABSENT)
            return FAIL(in->err, ERR_UNSUPPORTED, "its column '%s' has no field id, unlike others",
                        child->name);
    }
    return OK;
}

static status bind_type(const binder *in, const file_column *stored, const name_mapping *mapping,
                        data_type *type);

static status bind_struct(const binder *in, const file_column *parent, const name_mapping *mapping,
                          bool is_top, data_type *type) {
    SCRATCH(work);
    map ids = {0}, names = {0};
    TRY(index_children(in, &work, parent, mapping, &ids, &names));
    const data_type wanted = *type;
    TRY_ALLOC(type->fields = NEW_ARRAY(in->scope, schema_field, wanted.field_count), in->err);
    type->field_count = 0;
    for (size_t i = 0; i < wanted.field_count; i++) {
        int64_t id = wanted.fields[i].id;
        const map_entry *found = map_find(&ids, (slice){(const char *)&id, sizeof id});
        if (!found && (!is_top || type_is_nested(&wanted.fields[i].type)))
            TRY(check_missing(in, &wanted.fields[i], true));
        if (!found)
            continue;
        const file_column *stored = found->value;
        if (!stored || is_ambiguous(&names, stored->name))
            return FAIL(in->err, ERR_UNSUPPORTED, "no name singles out its column for '%s'",
                        wanted.fields[i].name);
        schema_field *field = &type->fields[type->field_count++];
        *field = wanted.fields[i];
        field->name = stored->name;
        TRY_IN(bind_type(in, stored,
                         name_mapping_children(name_mapping_find(mapping, stored->name)),
                         &field->type),
               in->err, "column '%s'", stored->name);
    }
    return type->field_count > 0 ? OK
                                 : FAIL(in->err, ERR_UNSUPPORTED, "it has none of today's fields");
}

static status bind_collection(const binder *in, const file_column *stored,
                              const name_mapping *mapping, data_type *type) {
    const schema_field *wanted = type->fields;
    TRY_ALLOC(type->fields = NEW_ARRAY(in->scope, schema_field, type->field_count), in->err);
    for (size_t i = 0; i < type->field_count; i++) {
        const mapped_field *entry = name_mapping_find(mapping, wanted[i].name);
        if (stored->child_count != type->field_count ||
            (in->by_id && stored->children[i].id != ABSENT &&
             stored->children[i].id != wanted[i].id))
            return FAIL(in->err, ERR_UNSUPPORTED, "its %s is another field", wanted[i].name);
        type->fields[i] = wanted[i];
        TRY(bind_type(in, &stored->children[i], name_mapping_children(entry),
                      &type->fields[i].type));
    }
    return OK;
}

/* `type` begins as the table's. ClickHouse widens numbers itself while it reads. */
static status bind_type(const binder *in, const file_column *stored, const name_mapping *mapping,
                        data_type *type) {
    if (stored->type == STORED_DATE &&
        (type->kind == TYPE_TIMESTAMP || type->kind == TYPE_TIMESTAMP_NS))
        type->kind = TYPE_DATE;
    /* A list gives whole seconds, and so does the pinned reader of 26.7, but not that of 26.11. */
    if (type->kind == TYPE_TIME)
        return FAIL(in->err, ERR_UNSUPPORTED,
                    "ClickHouse's readers disagree on the unit of a time");
    /* These are read as bytes, which clickhouse_convert decodes. */
    bool is_instant = type->kind == TYPE_TIMESTAMP || type->kind == TYPE_TIMESTAMPTZ;
    if (stored->type == STORED_INT96 && is_instant) {
        *type = (data_type){.kind = TYPE_FIXED, .length = INT96_BYTES};
        return OK;
    }
    if (stored->type == STORED_BINARY && (type->kind == TYPE_FIXED || type->kind == TYPE_UUID))
        type->kind = TYPE_BINARY;
    type_fit fit;
    if (type_fit_check(stored, type, &fit, in->err) != OK)
        return FAIL(in->err, ERR_UNSUPPORTED, "it is %s in the file, but %s in the table",
                    stored_type_name(stored).text, type_name(type).text);
    if (type->kind == TYPE_STRUCT)
        return bind_struct(in, stored, mapping, false, type);
    return type_is_nested(type) ? bind_collection(in, stored, mapping, type) : OK;
}

status file_columns_bind(arena *scope, const table_metadata *table, const data_type *columns,
                         const footer *file, data_type *out, error *err) {
    binder in = {scope, table, file_column_has_ids(&file->root), err};
    name_mapping *mapping = NULL;
    if (!in.by_id) {
        const char *text = pairs_get(&table->properties, NAME_MAPPING_PROPERTY);
        status parsed = text ? name_mapping_parse(scope, text, &mapping, err) : ERR_NOT_FOUND;
        TRY_ALLOC(parsed != ERR_MEMORY, err);
        if (parsed != OK)
            return FAIL(err, ERR_UNSUPPORTED,
                        "it has no field ids, and the table has no valid name mapping");
    }
    *out = *columns;
    return bind_struct(&in, &file->root, mapping, true, out);
}
