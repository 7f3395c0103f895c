/* No edit may take a name that the same command has freed. A command that has landed is therefore
 * refused or does nothing when it is run again; otherwise a repeated swap would swap back, and a
 * repeated drop-and-add would lose the new column's values. */
#include "manage/columns.h"

#include "clickhouse/column_list.h"

typedef struct {
    token_reader text;
    const data_type *before;
    data_type *root;
    /* Where the path that was read last leads. */
    data_type *parent;
    const data_type *old_parent; /* the same in `before`, or NULL */
} editor;

/* Reads a path up to its last name. */
static status read_parent(editor *in) {
    in->parent = in->root;
    in->old_parent = in->before;
    while (in->text.next->kind != TOKEN_END && token_is(in->text.next + 1, ".")) {
        const schema_field *field = NULL;
        TRY(token_field(&in->text, in->parent, &field));
        if (!type_is_nested(&field->type))
            return FAIL(in->text.err, ERR_INVALID,
                        "column '%s' has no fields; put a name with a dot in backticks",
                        field->name);
        if (in->parent->kind == TYPE_MAP && field == in->parent->fields)
            return FAIL(in->text.err, ERR_INVALID, "a map's key cannot change");
        const schema_field *old = type_find_id(in->before, field->id);
        in->parent = &in->parent->fields[field - in->parent->fields].type;
        in->old_parent = old ? &old->type : NULL;
        in->text.next++;
    }
    return OK;
}

static status read_field(editor *in, schema_field **out) {
    const schema_field *field = NULL;
    TRY(read_parent(in));
    TRY(token_field(&in->text, in->parent, &field));
    *out = &in->parent->fields[field - in->parent->fields];
    return OK;
}

static status require_struct(const editor *in) {
    if (in->parent->kind != TYPE_STRUCT)
        return FAIL(in->text.err, ERR_INVALID,
                    "the parts of a %s cannot be added, renamed or dropped",
                    type_name(in->parent).text);
    return OK;
}

static status read_new_name(editor *in, const char **name) {
    TRY(require_struct(in));
    TRY(token_name(&in->text, "a name", name));
    if (type_child_by_name(in->parent, *name))
        return FAIL(in->text.err, ERR_EXISTS, "there is already a column '%.200s'", *name);
    if (in->old_parent && type_child_by_name(in->old_parent, *name))
        return FAIL(in->text.err, ERR_INVALID,
                    "this command frees the name '%.200s'; reuse it in a second command", *name);
    return OK;
}

static status add(editor *in) {
    schema_field field = {0};
    bool not_null = false;
    error *err = in->text.err;
    TRY(read_parent(in));
    TRY(read_new_name(in, &field.name));
    TRY_IN(clickhouse_column_read(&in->text, &field, &not_null), err, "column '%.200s'",
           field.name);
    if (not_null)
        return FAIL(
            err, ERR_INVALID,
            "column '%.200s' cannot be NOT NULL, since the rows so far have no value for it",
            field.name);
    field.required = false;
    clickhouse_loosen_structs(&field);
    data_type *parent = in->parent;
    schema_field *fields = NEW_ARRAY(in->text.scope, schema_field, parent->field_count + 1);
    TRY_ALLOC(fields, err);
    memcpy(fields, parent->fields, parent->field_count * sizeof *fields);
    fields[parent->field_count++] = field;
    parent->fields = fields;
    return OK;
}

static status rename_field(editor *in) {
    schema_field *field = NULL;
    const char *name = NULL;
    TRY(read_field(in, &field));
    TRY(token_accept(&in->text, "=") ? OK : token_expect(&in->text, "TO"));
    TRY(read_new_name(in, &name));
    field->name = name;
    return OK;
}

static status drop(editor *in) {
    schema_field *field = NULL;
    TRY(read_field(in, &field));
    TRY(require_struct(in));
    const schema_field *end = in->parent->fields + --in->parent->field_count;
    memmove(field, field + 1, (size_t)(end - field) * sizeof *field);
    return OK;
}

static bool is_promotion(const data_type *from, const data_type *to) {
    if (from->kind == TYPE_DECIMAL && to->kind == TYPE_DECIMAL)
        return from->scale == to->scale && from->precision <= to->precision;
    return type_equal(from, to) || (from->kind == TYPE_INT && to->kind == TYPE_LONG) ||
           (from->kind == TYPE_FLOAT && to->kind == TYPE_DOUBLE);
}

static status check_widening(const editor *in, const schema_field *from, const schema_field *to,
                             bool not_null) {
    error *err = in->text.err;
    if (in->parent->kind == TYPE_MAP && from == in->parent->fields)
        return FAIL(err, ERR_INVALID, "a map's key cannot change");
    if (type_is_nested(&from->type))
        return FAIL(err, ERR_INVALID, "it is a %s; name a part of it, such as %s.%s",
                    type_name(&from->type).text, from->name,
                    from->type.field_count ? from->type.fields[from->type.field_count - 1].name
                                           : "x");
    if (!is_promotion(&from->type, &to->type))
        return FAIL(err, ERR_INVALID,
                    "Iceberg cannot change %s to %s, only int to long, float to double, and a "
                    "decimal to more digits of the same scale; add a new column instead",
                    type_name(&from->type).text, type_name(&to->type).text);
    if (not_null && !from->required)
        return FAIL(err, ERR_INVALID, "it may hold NULLs, so it cannot become NOT NULL");
    if (in->parent != in->root && from->type.precision != to->type.precision)
        return FAIL(err, ERR_UNSUPPORTED,
                    "ClickHouse cannot read a nested decimal that was widened; add a new field "
                    "instead");
    return OK;
}

static status widen(editor *in) {
    schema_field *field = NULL, wider = {0};
    bool not_null = false;
    error *err = in->text.err;
    TRY(read_field(in, &field));
    TRY_IN(clickhouse_column_read(&in->text, &wider, &not_null), err, "column '%s'", field->name);
    TRY_IN(check_widening(in, field, &wider, not_null), err, "column '%s'", field->name);
    field->type = wider.type;
    field->required &= wider.required;
    field->doc = wider.doc ? wider.doc : field->doc;
    return OK;
}

status columns_edit(arena *scope, const data_type *before, column_edit edit, const char *text,
                    data_type *columns, error *err) {
    static status (*const edits[])(editor *) = {[COLUMNS_ADD] = add,
                                                [COLUMNS_RENAME] = rename_field,
                                                [COLUMNS_DROP] = drop,
                                                [COLUMNS_WIDEN] = widen};
    editor in = {.before = before, .root = columns};
    TRY(token_reader_open(scope, slice_of(text), &in.text, err));
    do
        TRY(edits[edit](&in));
    while (token_next_item(&in.text));
    return token_end_list(&in.text);
}
