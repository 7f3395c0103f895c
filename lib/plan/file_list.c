/* The one place, with file_columns.c, that decides whether a plain file list reads a table
 * correctly.
 *
 * A list matches columns by name and knows nothing of field ids, partitions or defaults. So
 * nothing is assumed of a file's columns: its footer says which name holds which field. Files that
 * agree share a call, and the calls are joined by UNION ALL. A column that a file lacks is, by
 * Iceberg's rules, its identity partition value, else the initial default, else null. */
#include "plan/file_list.h"

#include "base/map.h"
#include "clickhouse/expression.h"
#include "clickhouse/faults.h"
#include "clickhouse/file_reader.h"
#include "clickhouse/path_lookup.h"
#include "clickhouse/sql.h"
#include "clickhouse/types.h"
#include "iceberg/value_text.h"
#include "plan/attach.h"
#include "plan/file_columns.h"
#include "plan/file_layout.h"

#include <inttypes.h>

/* With fewer files, opening them all costs less than the lookup that would skip some. */
enum {
    FEWEST_FILES_TO_SKIP = 32
};

/* A column whose value the metadata gives for some or all files. */
typedef struct {
    path_value *values; /* one per file, with a NULL value where it gives none; or NULL */
    size_t depth;       /* if not 0, every file has a value, and its path tells which */
} known_column;

typedef struct {
    file_format format;
    data_type stored;
    bool hides_path; /* one of its columns has the name of a virtual column */
} bound_layout;

typedef struct {
    const bound_layout *layout;
    VECTOR(size_t) members;
} reader_call;

typedef struct {
    arena *scope;
    const resolved_table *table;
    const file_list *list;
    engine_access access;
    data_type columns; /* of the result; the first `table_width` are the table's */
    size_t table_width;
    bool uses_virtual_columns;
    known_column *known; /* one per column */
    VECTOR(reader_call *) calls;
    error *err;
} planner;

static status constant_of(const planner *in, const data_type *type, const scalar *value,
                          const char **text) {
    SCRATCH(work);
    buf out = buf_make(&work, SQL_MOST_BYTES);
    TRY(clickhouse_value(&out, type, value, in->err));
    TRY(buf_check(&out, "a constant", in->err));
    TRY_ALLOC(*text = slice_copy(in->scope, buf_contents(&out)), in->err);
    return OK;
}

/* `*text` stays NULL if the metadata gives no value, or none that can be written. */
static status value_in_file(const planner *in, size_t column, size_t index, const char **text) {
    const table_file *file = &in->list->files[index];
    const schema_field *field = &in->columns.fields[column];
    scalar value = {.kind = TYPE_LONG};
    if (column >= in->table_width) {
        value.integer = in->list->tags[column - in->table_width].values[index];
        return constant_of(in, &field->type, &value, text);
    }
    const partition_value *found = data_file_identity(file->file, file->spec, field->id);
    if (!found || scalar_decode(&field->type, found->value, &value, in->err) != OK ||
        (value.is_null && field->required))
        return OK;
    status result = constant_of(in, &field->type, &value, text);
    return result == ERR_MEMORY ? result : OK;
}

static status learn_column(planner *in, size_t column) {
    const file_list *list = in->list;
    known_column *known = &in->known[column];
    size_t with_value = 0;
    for (size_t i = 0; i < list->count; i++) {
        const char *text = NULL;
        TRY(value_in_file(in, column, i, &text));
        if (!text)
            continue;
        if (!known->values)
            TRY_ALLOC(known->values = NEW_ARRAY(in->scope, path_value, list->count), in->err);
        known->values[i] = (path_value){list->files[i].where.path, text};
        with_value++;
    }
    return with_value == list->count
               ? path_lookup_depth(known->values, list->count, &known->depth, in->err)
               : OK;
}

static status bind_layout(const planner *in, const file_layout *layout, bound_layout **out) {
    bound_layout *bound = NEW(in->scope, bound_layout);
    TRY_ALLOC(*out = bound, in->err);
    bound->format = layout->sample.format;
    TRY(file_columns_bind(in->scope, in->table->metadata, in->list->columns, &layout->sample,
                          &bound->stored, in->err));
    bound->hides_path = type_child_by_name(&bound->stored, "_path") ||
                        type_child_by_name(&bound->stored, "_row_number");
    if (bound->hides_path && in->uses_virtual_columns)
        return FAIL(in->err, ERR_UNSUPPORTED, "a column hides ClickHouse's _path or _row_number");
    return OK;
}

static const schema_field *stored_field(const planner *in, const bound_layout *layout,
                                        size_t column) {
    return column < in->table_width
               ? type_child_by_id(&layout->stored, in->columns.fields[column].id)
               : NULL;
}

/* ORC stores the last second before 1970 as the first after it, so a partition value goes first. */
static bool may_be_misstored(const planner *in, const bound_layout *layout, size_t column) {
    type_kind kind = in->columns.fields[column].type.kind;
    return layout->format == FILE_ORC && (kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMPTZ);
}

/* Files can share a call if they have one layout, and agree on each value that neither the file
 * nor its path can give. */
static status write_call_key(const planner *in, const bound_layout *layout, size_t index,
                             buf *key) {
    const table_file *file = &in->list->files[index];
    buf_format(key, "%p %s", (const void *)layout, file->where.bucket);
    for (size_t i = 0; i < in->columns.field_count; i++) {
        const known_column *known = &in->known[i];
        const char *value = known->values ? known->values[index].value : NULL;
        bool is_partitioned = i < in->table_width &&
                              data_file_identity(file->file, file->spec, in->columns.fields[i].id);
        bool is_read = stored_field(in, layout, i) && !(value && may_be_misstored(in, layout, i));
        if ((!value && !is_partitioned) || is_read)
            continue;
        if (!value)
            return FAIL(in->err, ERR_UNSUPPORTED,
                        "it lacks the column '%s', whose partition value cannot be written in SQL",
                        in->columns.fields[i].name);
        if (!known->depth || layout->hides_path)
            buf_format(key, " %zu:%zu:%s", i, strlen(value), value);
    }
    if (!file->spec && layout->stored.field_count < in->table_width)
        return FAIL(in->err, ERR_UNSUPPORTED, "it lacks a column, and its partition spec is gone");
    return buf_check(key, "the partition values", in->err);
}

static status join_call(planner *in, map *open_calls, const bound_layout *layout, size_t index) {
    SCRATCH(work);
    const table_file *files = in->list->files;
    buf key = buf_make(&work, SQL_MOST_BYTES);
    TRY(write_call_key(in, layout, index, &key));
    map_entry *entry = map_find(open_calls, buf_contents(&key));
    if (!entry) {
        const char *kept = slice_copy(in->scope, buf_contents(&key));
        TRY_ALLOC(kept && (entry = map_insert(in->scope, open_calls, slice_of(kept))), in->err);
    }
    reader_call *call = entry->value;
    if (!call || call->members.count == FILE_READER_MOST_FILES ||
        !file_reader_can_share(&files[call->members.items[0]].where, &files[index].where)) {
        reader_call **slot = VECTOR_PUSH(in->scope, &in->calls);
        TRY_ALLOC(slot && (call = *slot = NEW(in->scope, reader_call)), in->err);
        call->layout = layout;
        if (file_reader_can_share(&files[index].where, &files[index].where))
            entry->value = call;
    }
    size_t *member = VECTOR_PUSH(in->scope, &call->members);
    TRY_ALLOC(member, in->err);
    *member = index;
    return OK;
}

static status form_calls(planner *in, const manifest_source *source) {
    const file_list *list = in->list;
    const file_layout **layouts = NULL;
    map bound = {0}, open_calls = {0};
    TRY(file_layouts_load(in->scope, source, list->files, list->count, &layouts, in->err));
    for (size_t i = 0; i < list->count; i++) {
        const char *uri = list->files[i].where.uri;
        slice shape = {(const char *)layouts[i]->shape.bytes, sizeof layouts[i]->shape.bytes};
        map_entry *entry = map_insert(in->scope, &bound, shape);
        TRY_ALLOC(entry, in->err);
        bound_layout *layout = entry->value;
        if (!layout)
            TRY_IN(bind_layout(in, layouts[i], &layout), in->err, "%s", uri);
        entry->value = layout;
        TRY_IN(join_call(in, &open_calls, layout, i), in->err, "%s", uri);
        if (in->calls.count > FILE_LIST_MOST_CALLS)
            return FAIL(in->err, ERR_LIMIT, "the files would need more than %d reader calls",
                        FILE_LIST_MOST_CALLS);
    }
    return OK;
}

static status write_known(const planner *in, const reader_call *call, size_t column, buf *out) {
    SCRATCH(work);
    const known_column *known = &in->known[column];
    path_value *values = NEW_ARRAY(&work, path_value, call->members.count);
    TRY_ALLOC(values, in->err);
    for (size_t i = 0; i < call->members.count; i++)
        values[i] = known->values[call->members.items[i]];
    return path_lookup_write(out, values, call->members.count, known->depth,
                             &in->columns.fields[column], in->err);
}

static status write_default(const planner *in, const schema_field *field, buf *out) {
    if (!field->initial_default || field->initial_default->type == JSON_NULL) {
        clickhouse_convert(out, "", NULL, field);
        return field->required ? FAIL(in->err, ERR_UNSUPPORTED,
                                      "a file lacks the required column '%s'", field->name)
                               : OK;
    }
    scalar value;
    path_value constant = {0};
    status parsed =
        scalar_from_json(in->scope, &field->type, field->initial_default, &value, in->err);
    if (parsed == ERR_INVALID)
        parsed = in->err->code = ERR_UNSUPPORTED;
    TRY_IN(parsed, in->err, "the default of column '%s'", field->name);
    TRY(constant_of(in, &field->type, &value, &constant.value));
    return path_lookup_write(out, &constant, 1, 0, field, in->err);
}

static const char *expression_of(const planner *in, size_t column) {
    return column < in->table_width ? NULL : in->list->tags[column - in->table_width].expression;
}

static bool must_hide_filter(const planner *in, const reader_call *call,
                             const schema_field *field) {
    for (size_t i = 0; i < call->members.count; i++)
        if (nans_may_be_skipped(field, in->list->files[call->members.items[i]].file))
            return true;
    return false;
}

static status write_column(const planner *in, const reader_call *call, size_t column, buf *out) {
    const schema_field *field = &in->columns.fields[column];
    const schema_field *stored = stored_field(in, call->layout, column);
    const known_column *known = &in->known[column];
    if (expression_of(in, column)) {
        buf_text(out, expression_of(in, column));
        return OK;
    }
    /* Taken from the path, a partition column lets the query's own filter skip files. */
    bool skips_files =
        known->depth > 0 && !call->layout->hides_path && in->list->count >= FEWEST_FILES_TO_SKIP;
    if (known->values && known->values[call->members.items[0]].value &&
        (!stored || skips_files || may_be_misstored(in, call->layout, column)))
        return write_known(in, call, column, out);
    if (!stored)
        return write_default(in, field, out);
    SCRATCH(work);
    buf name = buf_make(&work, out->limit);
    bool hidden = must_hide_filter(in, call, field);
    buf_text(&name, hidden ? "identity(" : "");
    sql_name(&name, stored->name);
    buf_text(&name, hidden ? ")" : "");
    TRY(buf_check(&name, "the SELECT", in->err));
    clickhouse_convert(out, name.data, stored, field);
    return OK;
}

/* Writes the SELECT of one reader call. Its columns get stand-in names, since an alias would hide a
 * stored column of the same name; the enclosing SELECT gives the real ones. */
static status write_call(const planner *in, const reader_call *call, buf *out) {
    for (size_t i = 0; i < in->columns.field_count; i++) {
        buf_text(out, i ? ", " : "(SELECT ");
        TRY(write_column(in, call, i, out));
        buf_format(out, " AS " ALIAS_PREFIX "%zu", i);
    }
    const location **files = NEW_ARRAY(in->scope, const location *, call->members.count);
    TRY_ALLOC(files, in->err);
    for (size_t i = 0; i < call->members.count; i++)
        files[i] = &in->list->files[call->members.items[i]].where;
    buf_text(out, " FROM ");
    file_reader_write(out, &(file_reader){&in->access, files, call->members.count,
                                          call->layout->format, &call->layout->stored});
    buf_char(out, ')');
    return buf_check(out, "the SELECT", in->err);
}

static status write_select(const planner *in, buf *out) {
    for (size_t i = 0; i < in->columns.field_count; i++) {
        buf_format(out, "%s" ALIAS_PREFIX "%zu AS ", i ? ", " : "SELECT ", i);
        sql_name(out, in->columns.fields[i].name);
    }
    /* ClickHouse 26.7 takes this setting only from the SELECT around the call's, and would read a
     * column from a folder named key=value. */
    bool like_hive = false;
    for (size_t i = 0; i < in->list->count; i++)
        like_hive |= strchr(in->list->files[i].where.path, '=') != NULL;
    buf_text(out, like_hive ? " FROM (SELECT *" : "");
    buf_text(out, in->calls.count > 1 ? " FROM (" : " FROM ");
    for (size_t i = 0; i < in->calls.count; i++) {
        buf_text(out, i ? " UNION ALL " : "");
        TRY(write_call(in, in->calls.items[i], out));
    }
    buf_text(out, in->calls.count > 1 ? ")" : "");
    buf_text(out, like_hive ? " SETTINGS use_hive_partitioning = 0)" : "");
    return OK;
}

/* On Azure a collection opens one account, and nothing says which but the table's location. */
static status check_account(const planner *in, const location *file) {
    const location *folder = &in->table->reply->table_folder;
    if (location_same_bucket(folder, file))
        return OK;
    TRY(storage_check_direct(folder, in->err));
    return storage_check_direct(file, in->err);
}

/* What can be refused before any footer is read. */
static status check_list(const planner *in, size_t room) {
    const file_list *list = in->list;
    for (size_t i = 0; i < in->table_width; i++)
        if (text_starts_with(in->columns.fields[i].name, ALIAS_PREFIX))
            return FAIL(in->err, ERR_UNSUPPORTED, "the name of column '%s' is reserved",
                        in->columns.fields[i].name);
    size_t least_bytes = 0;
    for (size_t i = 0; i < list->count; i += FILE_READER_MOST_FILES) {
        size_t count =
            list->count - i < FILE_READER_MOST_FILES ? list->count - i : FILE_READER_MOST_FILES;
        const location **files = NEW_ARRAY(in->scope, const location *, count);
        TRY_ALLOC(files, in->err);
        for (size_t k = 0; k < count; k++) {
            files[k] = &list->files[i + k].where;
            TRY(file_reader_check(files[k], in->err));
            TRY(check_account(in, files[k]));
        }
        if ((least_bytes += file_reader_names_size(files, count)) > room)
            return FAIL(in->err, ERR_LIMIT, "the names of %zu files do not fit in one query",
                        list->count);
    }
    return OK;
}

static status list_columns(planner *in) {
    const file_list *list = in->list;
    in->columns.field_count = in->table_width + list->tag_count;
    TRY_ALLOC(in->columns.fields = NEW_ARRAY(in->scope, schema_field, in->columns.field_count),
              in->err);
    for (size_t i = 0; i < in->table_width; i++)
        in->columns.fields[i] = list->columns->fields[i];
    for (size_t i = 0; i < list->tag_count; i++) {
        const char *name = list->tags[i].name;
        if (type_child_by_name(list->columns, name))
            return FAIL(in->err, ERR_UNSUPPORTED, "the name of column '%s' is reserved", name);
        in->columns.fields[in->table_width + i] =
            (schema_field){.id = ABSENT, .name = name, .required = true, .type.kind = TYPE_LONG};
        in->uses_virtual_columns |= list->tags[i].expression != NULL;
    }
    return OK;
}

status file_list_select(buf *out, const manifest_source *source, const resolved_table *table,
                        const file_list *list, error *err) {
    SCRATCH(scope);
    planner in = {.scope = &scope,
                  .table = table,
                  .list = list,
                  .table_width = list->columns->field_count,
                  .err = err};
    TRY(list_columns(&in));
    TRY(check_list(&in, out->limit - out->size));
    TRY(engine_access_of(table, &in.access, err));
    TRY_ALLOC(in.known = NEW_ARRAY(&scope, known_column, in.columns.field_count), err);
    for (size_t i = 0; i < in.columns.field_count; i++)
        if (!expression_of(&in, i))
            TRY(learn_column(&in, i));
    TRY(form_calls(&in, source));
    TRY(write_select(&in, out));
    return buf_check(out, "the SELECT", err);
}
