/* Enforces the part of W7 (Validated) that no checksum can: a rewrite changes no row that it keeps.
 *
 * clickhouse/faults.h says which values ClickHouse has no way to show. For a schema that allows
 * them, every file's footer must prove that it has none. Manifests will not do, since they count
 * only the nulls of leaves. */
#include "upkeep/fidelity.h"

#include "base/parallel.h"
#include "clickhouse/faults.h"
#include "clickhouse/types.h"
#include "iceberg/name_mapping.h"
#include "ingest/file_binding.h"
#include "table/footer_fetch.h"

typedef struct {
    const resolved_table *table;
    const table_file *files;
    const name_mapping *mapping;
    bool accepts_null_loss;
} footer_check;

/* `level` is the name mapping's for a file without field ids. */
static const file_column *stored_field(const file_column *parent, bool by_id,
                                       const name_mapping *level, int32_t id) {
    for (size_t i = 0; i < parent->child_count; i++) {
        const file_column *child = &parent->children[i];
        if ((by_id ? child->id : name_mapping_id(name_mapping_find(level, child->name))) == id)
            return child;
    }
    return NULL;
}

/* A struct that cannot be empty, since a value would have to be made up for a required field. */
static bool needs_values(const data_type *type) {
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->field_count; i++) {
        const schema_field *field = &type->fields[i];
        if (type_is_nested(&field->type) ? needs_values(&field->type) : field->required)
            return true;
    }
    return false;
}

static bool has_struct_that_needs_values(const data_type *parent) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        if ((!field->required && needs_values(&field->type)) ||
            has_struct_that_needs_values(&field->type))
            return true;
    }
    return false;
}

/* The first nested field below `parent` that may be NULL in this file, and must not be. One that
 * the file lacks is NULL in every row. */
static const schema_field *first_unproven(const footer_check *check, const data_type *parent,
                                          const file_column *stored, bool by_id,
                                          const name_mapping *level) {
    bool is_struct = parent->kind == TYPE_STRUCT;
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        if (!type_is_nested(&field->type))
            continue;
        const file_column *column = is_struct ? stored_field(stored, by_id, level, field->id)
                                    : i < stored->child_count ? &stored->children[i]
                                                              : NULL;
        bool may_be_null = !column || (!field->required && column->own_nulls != 0);
        if (may_be_null && (!check->accepts_null_loss || needs_values(&field->type)))
            return field;
        if (!column)
            continue;
        const mapped_field *entry =
            name_mapping_find(level, is_struct ? column->name : field->name);
        const schema_field *below =
            first_unproven(check, &field->type, column, by_id, name_mapping_children(entry));
        if (below)
            return below;
    }
    return NULL;
}

static status check_footer(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const footer_check *check = context;
    const location *where = &check->files[index].where;
    SCRATCH(work);
    footer file;
    TRY(footer_fetch(&work, &check->table->store, where, &file, err));
    const schema_field *field = first_unproven(check, &check->table->schema->columns, &file.root,
                                               file_column_has_ids(&file.root), check->mapping);
    if (!field)
        return OK;
    type_gap gap = field->type.kind == TYPE_STRUCT ? GAP_NULL_STRUCT : GAP_NULL_COLLECTION;
    error_set(err, ERR_UNSUPPORTED, "[%s] '%s' may be NULL in %s, and in ClickHouse %s",
              gap_name(gap), field->name, where->uri, gap_effect(gap));
    error_advise(err, "rewrite it with another engine, or %sallow that change by accept-null-loss",
                 needs_values(&field->type) ? "make its required fields optional and " : "");
    return ERR_UNSUPPORTED;
}

static const schema_field *find_variant(const data_type *parent) {
    const schema_field *found = NULL;
    for (size_t i = 0; i < parent->field_count && !found; i++) {
        const schema_field *field = &parent->fields[i];
        found = field->type.kind == TYPE_VARIANT ? field : find_variant(&field->type);
    }
    return found;
}

status check_fidelity(const resolved_table *table, const table_files *files, bool accepts_null_loss,
                      error *err) {
    const data_type *columns = &table->schema->columns;
    TRY(clickhouse_check_types(columns, err));
    const schema_field *altered = gap_find(GAP_TIME, columns);
    altered = altered ? altered : find_variant(columns);
    if (altered)
        return FAIL(err, ERR_UNSUPPORTED,
                    "'%s' is a %s, which ClickHouse would alter; use another engine", altered->name,
                    type_name(&altered->type).text);
    bool needs_proof = accepts_null_loss ? has_struct_that_needs_values(columns)
                                         : gap_find(GAP_NULL_COLLECTION, columns) ||
                                               gap_find(GAP_NULL_STRUCT, columns);
    if (!needs_proof || files->count == 0)
        return OK;
    SCRATCH(work);
    name_mapping *mapping = NULL;
    TRY_IN(name_mapping_parse(&work, pairs_get(&table->metadata->properties, NAME_MAPPING_PROPERTY),
                              &mapping, err),
           err, "its name mapping");
    footer_check check = {table, files->items, mapping, accepts_null_loss};
    return parallel_for(&work, files->count,
                        footer_fetch_threads(&files->items[0].where, files->count), check_footer,
                        &check, err);
}
