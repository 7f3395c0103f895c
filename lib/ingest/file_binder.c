/* Prepares a table for checking many files against it. It indexes the schema's fields by name, and
 * reads the name mapping, the metrics modes and the partition spec once, so that file_binding.c
 * only has to look things up. */
#include "ingest/file_binder.h"

#include "iceberg/transform.h"

#include <strings.h>

target *target_by_name(const target *parent, const char *name) {
    const map_entry *entry = map_find(&parent->children_by_name, slice_of(name));
    return entry ? entry->value : NULL;
}

target *target_by_id(const target *parent, int64_t id, size_t hint) {
    size_t count = parent->field->type.field_count;
    for (size_t i = 0; i < count; i++)
        if (parent->children[(hint + i) % count].field->id == id)
            return &parent->children[(hint + i) % count];
    return NULL;
}

static status plan_children(file_binder *binder, target *parent, bool repeated, error *err) {
    const data_type *type = &parent->field->type;
    repeated |= type->kind != TYPE_STRUCT;
    TRY_ALLOC(parent->children = NEW_ARRAY(binder->scope, target, type->field_count), err);
    for (size_t i = 0; i < type->field_count; i++) {
        target *child = &parent->children[i];
        const schema_field *field = child->field = &type->fields[i];
        child->path = parent->path ? text_format(binder->scope, "%s.%s", parent->path, field->name)
                                   : field->name;
        map_entry *named =
            map_insert(binder->scope, &parent->children_by_name, slice_of(field->name));
        target **listed = VECTOR_PUSH(binder->scope, &binder->targets);
        TRY_ALLOC(child->path && named && listed, err);
        named->value = *listed = child;

        const mapped_field *entry = name_mapping_find(parent->children_mapping, field->name);
        child->name_is_mapped = name_mapping_id(entry) == field->id;
        child->children_mapping = name_mapping_children(entry);
        /* Inside a list or map, statistics count something other than rows, and get none. */
        if (type_is_nested(&field->type))
            TRY(plan_children(binder, child, repeated, err));
        else if (!repeated)
            TRY(metrics_mode_find(&binder->table->properties, child->path,
                                  binder->primitive_count++, &child->metrics, err));
    }
    return OK;
}

static const target *find_in_structs(const target *parent, int32_t id) {
    const data_type *type = &parent->field->type;
    if (type->kind != TYPE_STRUCT || !parent->children)
        return NULL;
    const target *found = target_by_id(parent, id, 0);
    for (size_t i = 0; !found && i < type->field_count; i++)
        found = find_in_structs(&parent->children[i], id);
    return found;
}

static status plan_partitions(file_binder *binder, error *err) {
    const partition_spec *spec = binder->table->default_spec;
    TRY_ALLOC(binder->sources = NEW_ARRAY(binder->scope, const target *, spec->field_count), err);
    for (size_t i = 0; i < spec->field_count; i++) {
        const partition_field *field = &spec->fields[i];
        if (field->transform.kind == TRANSFORM_VOID)
            continue;
        const target *source = binder->sources[i] =
            find_in_structs(&binder->root, field->source_id);
        if (!source || !transform_accepts(&field->transform, source->field->type.kind))
            return FAIL(err, ERR_UNSUPPORTED,
                        "cannot compute the table's partition field '%s' (%s)", field->name,
                        field->transform.text);
    }
    return OK;
}

static status read_worst_grade(const pairs *properties, fit_grade *grade, error *err) {
    static const char *const names[] = {
        [FIT_EVERYWHERE] = "all", [FIT_WITH_WARNING] = "default", [FIT_CLICKHOUSE] = "clickhouse"};
    const char *value = pairs_text(properties, READERS_PROPERTY, "default");
    slice name = slice_trim(slice_of(value));
    for (*grade = 0; *grade < COUNT_OF(names); ++*grade)
        if (name.size == strlen(names[*grade]) && !strncasecmp(name.data, names[*grade], name.size))
            return OK;
    return FAIL(err, ERR_INVALID,
                "the table property " READERS_PROPERTY " is '%s'; use all, default or clickhouse",
                value);
}

static status plan_mapping(file_binder *binder, error *err) {
    const char *text = pairs_get(&binder->table->properties, NAME_MAPPING_PROPERTY);
    status result = name_mapping_parse(binder->scope, text, &binder->mapping, err);
    if (result == ERR_MALFORMED) {
        error_prefix(err, "the table property " NAME_MAPPING_PROPERTY " is damaged");
        binder->mapping_error = *err;
        return OK;
    }
    TRY(result);
    binder->root.children_mapping = binder->mapping;
    return name_mapping_extend(binder->scope, binder->mapping, &binder->root_field.type,
                               &binder->mapping_changed, err);
}

status file_binder_open(arena *scope, const table_metadata *table, file_binder **out, error *err) {
    file_binder *binder = *out = NEW(scope, file_binder);
    TRY_ALLOC(binder, err);
    binder->scope = scope;
    binder->table = table;
    binder->root_field.type = table->current_schema->columns;
    binder->root.field = &binder->root_field;
    TRY(read_worst_grade(&table->properties, &binder->worst_grade, err));
    TRY(plan_mapping(binder, err));
    TRY(plan_children(binder, &binder->root, false, err));
    return plan_partitions(binder, err);
}

status file_binder_mapping(const file_binder *binder, const char **mapping, error *err) {
    *mapping = NULL;
    if (!binder->mapping_needed || !binder->mapping_changed)
        return OK;
    buf text = buf_make(binder->scope, 16 * MIB);
    json_write(&text, binder->mapping->source);
    return buf_finish(&text, "the name mapping", mapping, err);
}

const char *file_binder_warning(const file_binder *binder) {
    return binder->warning;
}
