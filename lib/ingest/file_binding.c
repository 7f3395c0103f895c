/* Readers find a column in different ways: by field id if the file has ids, and otherwise through
 * the name mapping; ClickHouse takes the column's current name instead, and does so in every ORC
 * file. A file is accepted only if all of these ways lead to the same field. */
#include "ingest/file_binder.h"

#include "ingest/file_partition.h"

#include <inttypes.h>
#include <strings.h>

static status refuse_unknown_name(const target *parent, const char *name, error *err) {
    int64_t id = name_mapping_id(name_mapping_find(parent->children_mapping, name));
    const target *renamed = target_by_id(parent, id, 0);
    if (renamed)
        return FAIL(err, ERR_INVALID,
                    "it is now called '%s', and ClickHouse would read the old name as NULL; write "
                    "it under the new name",
                    renamed->field->name);
    const char *nearest = NULL;
    size_t distance = 0;
    const data_type *type = &parent->field->type;
    for (size_t i = 0; i < type->field_count; i++)
        if (text_is_nearer(name, type->fields[i].name, &distance))
            nearest = type->fields[i].name;
    if (nearest)
        return FAIL(err, ERR_INVALID, "the table has no such column; did you mean '%s'?", nearest);
    return FAIL(err, ERR_INVALID,
                "the table has no such column; add it to the table, or leave it out of the file");
}

static bool ever_had_name(const table_metadata *table, const file_column *column) {
    for (size_t i = 0; i < table->schema_count; i++) {
        const schema_field *field = type_find_id(&table->schemas[i].columns, column->id);
        if (field && text_equal(field->name, column->name))
            return true;
    }
    return false;
}

static status find_by_id(const file_binder *binder, const target *parent, const file_column *column,
                         size_t position, target **found, error *err) {
    if (column->id == ABSENT)
        return FAIL(err, ERR_INVALID,
                    "it has no field id, though other columns do; write ids for all or for none");
    bool in_struct = parent->field->type.kind == TYPE_STRUCT;
    target *child = *found = target_by_id(parent, column->id, position);
    if (!child || (!in_struct && child != &parent->children[position]))
        return FAIL(err, ERR_INVALID,
                    "the table has no field id %d in that place; write the table's ids, or none",
                    column->id);
    if (!in_struct || text_equal(column->name, child->field->name))
        return OK;
    if (binder->file->format == FILE_ORC)
        return FAIL(err, ERR_INVALID,
                    "its field id is that of '%s', and ClickHouse would read it as NULL; write it "
                    "under that name",
                    child->field->name);
    if (target_by_name(parent, column->name) && !ever_had_name(binder->table, column))
        return FAIL(err, ERR_INVALID,
                    "its field id %d is that of '%s' in this table; write the table's ids, or none",
                    column->id, child->field->name);
    return OK;
}

static status find_by_name(const target *parent, const file_column *column, size_t position,
                           target **found, error *err) {
    *found = parent->field->type.kind == TYPE_STRUCT ? target_by_name(parent, column->name)
                                                     : &parent->children[position];
    if (!*found)
        return refuse_unknown_name(parent, column->name, err);
    if (!(*found)->name_is_mapped)
        return FAIL(err, ERR_INVALID,
                    "the table property " NAME_MAPPING_PROPERTY " gives that name to another field "
                    "than %d, and older files may rely on it; correct the property, or write ids",
                    (*found)->field->id);
    return OK;
}

/* `column`, if any, leads the warning; an error gets its context from the callers. */
static status weigh_hazard(file_binder *binder, fit_grade grade, const char *column,
                           const char *hazard, error *err) {
    if (grade > binder->worst_grade) {
        error_set(err, ERR_INVALID, "%s", hazard);
        if (grade == FIT_CLICKHOUSE)
            error_advise(err, "or, if only ClickHouse reads this table, set its property %s",
                         READERS_PROPERTY " to clickhouse");
        return ERR_INVALID;
    }
    if (!binder->warning && binder->worst_grade == FIT_WITH_WARNING)
        TRY_ALLOC(binder->warning =
                      *column ? text_format(binder->scope, "column '%s': %s", column, hazard)
                              : hazard,
                  err);
    return OK;
}

static status check_column(file_binder *binder, const target *child, const file_column *column,
                           error *err) {
    if (child->column)
        return FAIL(err, ERR_INVALID, "the file has it twice");
    const data_type *type = &child->field->type;
    type_fit fit;
    TRY(type_fit_check(column, type, &fit, err));
    bool orc_timestamp = column->type == STORED_ORC_LOCAL || column->type == STORED_ORC_INSTANT;
    if (!fit.hazard && orc_timestamp && binder->table->format_version >= 3)
        fit = (type_fit){FIT_WITH_WARNING, "PyIceberg cannot read an ORC timestamp in a v3 table "
                                           "with its default settings; write Parquet"};
    if (fit.hazard)
        TRY_IN(weigh_hazard(binder, fit.grade, child->path, fit.hazard, err), err,
               "it is %s in the file, and %s in the table", stored_type_name(column).text,
               type_name(type).text);
    if (column->type == STORED_STRUCT && column->child_count == 0)
        return FAIL(err, ERR_INVALID, "it is a struct without fields; leave it out of the file");
    if (!child->field->required || column->own_nulls == 0 || binder->file->row_count == 0)
        return OK;
    if (column->own_nulls == ABSENT)
        return FAIL(err, ERR_INVALID,
                    "the table requires it, and the footer cannot prove that it has no nulls; "
                    "write it as not nullable");
    return FAIL(err, ERR_INVALID, "the table requires it, but it has %" PRId64 " null%s",
                column->own_nulls, column->own_nulls == 1 ? "" : "s");
}

/* Readers fill in a missing column with its initial default or with null, and not all alike. */
static status check_missing(const target *parent, error *err) {
    for (size_t i = 0; i < parent->field->type.field_count; i++) {
        const target *child = &parent->children[i];
        const schema_field *field = child->field;
        if (!child->column && (field->required || field->initial_default || field->write_default))
            return FAIL(err, ERR_INVALID, "column '%s': the file lacks it, but the table %s",
                        child->path, field->required ? "requires it" : "gives it a default");
    }
    return OK;
}

/* Writers call a list's element `item`, `array` and more. Most readers go by position there, but
 * DuckDB reads NULLs unless the name mapping has the file's name too. */
static status map_element_name(file_binder *binder, const target *list, const file_column *element,
                               error *err) {
    if (binder->by_id || !*element->name ||
        name_mapping_find(list->children_mapping, element->name))
        return OK;
    mapped_field *entry = name_mapping_find(list->children_mapping, list->children->field->name);
    TRY_ALLOC(name_mapping_add_name(binder->scope, list->children_mapping, entry, element->name),
              err);
    binder->mapping_changed = true;
    return OK;
}

static status bind_children(file_binder *binder, const target *parent, const file_column *group,
                            error *err) {
    bool in_struct = group->type == STORED_STRUCT;
    for (size_t i = 0; i < group->child_count; i++) {
        const file_column *column = &group->children[i];
        target *child = NULL;
        TRY_IN(binder->by_id ? find_by_id(binder, parent, column, i, &child, err)
                             : find_by_name(parent, column, i, &child, err),
               err, "column '%s%s%s'", parent->path ? parent->path : "", parent->path ? "." : "",
               in_struct ? column->name : parent->children[i].field->name);
        TRY_IN(check_column(binder, child, column, err), err, "column '%s'", child->path);
        child->column = column;
        if (group->type == STORED_LIST)
            TRY(map_element_name(binder, parent, column, err));
        if (stored_is_nested(column->type))
            TRY(bind_children(binder, child, column, err));
    }
    return check_missing(parent, err);
}

static bool has_ids(const file_column *group) {
    for (size_t i = 0; i < group->child_count; i++)
        if (group->children[i].id != ABSENT || has_ids(&group->children[i]))
            return true;
    return false;
}

static status check_whole_file(file_binder *binder, error *err) {
    const footer *file = binder->file;
    if (file->rare_codec)
        TRY_IN(weigh_hazard(binder, FIT_CLICKHOUSE, "",
                            "Iceberg's Java library, and so Spark, needs a plug-in for that; use "
                            "zstd, snappy, gzip or lz4",
                            err),
               err, "the file is compressed with %s", file->rare_codec);
    if (file->arrow_type)
        TRY_IN(weigh_hazard(binder, FIT_CLICKHOUSE, "",
                            "PyIceberg cannot read that; cast it, or write with store_schema=False",
                            err),
               err, "in the file's Arrow schema, %s", file->arrow_type);
    if (!binder->by_id && binder->mapping_error.code != OK) {
        *err = binder->mapping_error;
        return err->code;
    }
    return OK;
}

static status add_metrics(const file_binder *binder, data_file *out, error *err) {
    column_stats *columns = NEW_ARRAY(binder->scope, column_stats, binder->primitive_count);
    TRY_ALLOC(out->columns = columns, err);
    for (size_t i = 0; i < binder->targets.count; i++) {
        const target *leaf = binder->targets.items[i];
        if (leaf->column && leaf->metrics.counts)
            TRY(metrics_mode_apply(binder->scope, &leaf->metrics, leaf->field, leaf->column,
                                   out->record_count, &columns[out->column_count++], err));
    }
    return OK;
}

static status add_partition(const file_binder *binder, data_file *out, error *err) {
    const partition_spec *spec = binder->table->default_spec;
    partition_value *values = NEW_ARRAY(binder->scope, partition_value, spec->field_count);
    TRY_ALLOC(out->partition = values, err);
    out->partition_count = spec->field_count;
    for (size_t i = 0; i < spec->field_count; i++) {
        const partition_field *field = &spec->fields[i];
        const target *source = binder->sources[i];
        values[i].field_id = field->field_id;
        if (!source || out->record_count == 0)
            continue;
        scalar value;
        TRY_IN(file_partition_value(&field->transform, source->field, source->path, source->column,
                                    out->record_count, &value, err),
               err, "partition field '%s' (%s)", field->name, field->transform.text);
        if (!value.is_null)
            TRY(scalar_encode(binder->scope, &value, &values[i].value, err));
    }
    return OK;
}

status file_binder_bind(file_binder *binder, const footer *file, data_file *out, error *err) {
    binder->file = file;
    binder->by_id = has_ids(&file->root);
    for (size_t i = 0; i < binder->targets.count; i++)
        binder->targets.items[i]->column = NULL;
    TRY(check_whole_file(binder, err));
    TRY(bind_children(binder, &binder->root, &file->root, err));
    binder->mapping_needed |= !binder->by_id;

    *out = data_file_make();
    out->format = file->format == FILE_PARQUET ? "PARQUET" : "ORC";
    out->record_count = file->row_count;
    out->size = file->file_size;
    out->split_offsets = file->split_offsets;
    out->split_count = file->split_count;
    TRY(add_metrics(binder, out, err));
    return add_partition(binder, out, err);
}

static bool folder_gives_value(const char *path, const char *column) {
    size_t size = strlen(column);
    for (const char *at = path; (at = strchr(at, '/'));) {
        at++;
        if (strncasecmp(at, column, size) == 0 && at[size] == '=' && strchr(at + size, '/') &&
            !text_starts_with(at + size, "=__HIVE_DEFAULT_PARTITION__/"))
            return true;
    }
    return false;
}

status file_binder_check_path(file_binder *binder, const char *path, bool stays, error *err) {
    if (binder->file->row_count == 0)
        return OK;
    for (size_t i = 0; i < binder->root_field.type.field_count; i++) {
        const target *child = &binder->root.children[i];
        if (!child->column && folder_gives_value(path, child->field->name))
            return FAIL(
                err, ERR_INVALID,
                "column '%s': only a folder's name has its value, so it would read as NULL; "
                "write it into the file (in ClickHouse, partition_columns_in_data_file = 1)",
                child->path);
    }
    if (!stays || !strpbrk(path, "#?"))
        return OK;
    return weigh_hazard(
        binder, FIT_WITH_WARNING, "",
        "PyIceberg cannot read a table with # or ? in a file's path; use another name", err);
}
