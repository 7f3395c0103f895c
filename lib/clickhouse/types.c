/* A table names the ClickHouse type of each primitive, and nested types are written recursively. A
 * conversion rebuilds a struct field by field, matched by id, and then casts the result. */
#include "clickhouse/types.h"

#include "clickhouse/sql.h"

/* A timestamp without a zone is given in UTC, since any other DateTime64 would be shown, compared
 * and cut into days in the session's zone. */
static const char *const plain_names[TYPE_STRUCT] = {
    [TYPE_BOOLEAN] = "Bool",
    [TYPE_INT] = "Int32",
    [TYPE_LONG] = "Int64",
    [TYPE_FLOAT] = "Float32",
    [TYPE_DOUBLE] = "Float64",
    [TYPE_DECIMAL] = "Decimal",
    [TYPE_DATE] = "Date32",
    [TYPE_TIME] = "Int64",
    [TYPE_TIMESTAMP] = "DateTime64(6, 'UTC')",
    [TYPE_TIMESTAMPTZ] = "DateTime64(6, 'UTC')",
    [TYPE_STRING] = "String",
    [TYPE_UUID] = "UUID",
    [TYPE_FIXED] = "FixedString",
    [TYPE_BINARY] = "String",
    [TYPE_TIMESTAMP_NS] = "DateTime64(9, 'UTC')",
    [TYPE_TIMESTAMPTZ_NS] = "DateTime64(9, 'UTC')",
    [TYPE_VARIANT] = "Dynamic",
};

status clickhouse_check_types(const data_type *columns, error *err) {
    for (size_t i = 0; i < columns->field_count; i++) {
        const schema_field *field = &columns->fields[i];
        if (!type_is_nested(&field->type) && !plain_names[field->type.kind])
            return FAIL(err, ERR_UNSUPPORTED,
                        "column '%s' has the type %s, which ClickHouse cannot read", field->name,
                        type_name(&field->type).text);
        TRY_IN(clickhouse_check_types(&field->type, err), err, "in column '%s'", field->name);
    }
    return OK;
}

/* A Tuple is never NULL, so the fields of an optional struct must be able to be. */
static schema_field child_of(const schema_field *parent, size_t index) {
    schema_field child = parent->type.fields[index];
    child.required &= parent->required || parent->type.kind != TYPE_STRUCT;
    return child;
}

static bool has_no_zone(type_kind kind) {
    return kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMP_NS;
}

static void write_type(buf *out, const schema_field *field, bool as_reader) {
    const data_type *type = &field->type;
    if (type_is_nested(type)) {
        buf_text(out, type->kind == TYPE_STRUCT ? "Tuple("
                      : type->kind == TYPE_LIST ? "Array("
                                                : "Map(");
        for (size_t i = 0; i < type->field_count; i++) {
            schema_field child = as_reader ? type->fields[i] : child_of(field, i);
            buf_text(out, i ? ", " : "");
            if (type->kind == TYPE_STRUCT) {
                sql_name(out, child.name);
                buf_char(out, ' ');
            }
            write_type(out, &child, as_reader);
        }
        buf_char(out, ')');
        return;
    }
    bool nullable = !field->required && type->kind != TYPE_VARIANT;
    buf_text(out, nullable ? "Nullable(" : "");
    if (as_reader && has_no_zone(type->kind))
        buf_text(out, type->kind == TYPE_TIMESTAMP ? "DateTime64(6)" : "DateTime64(9)");
    else
        buf_text(out, plain_names[type->kind] ? plain_names[type->kind] : "Nothing");
    if (type->kind == TYPE_DECIMAL)
        buf_format(out, "(%d, %d)", type->precision, type->scale);
    else if (type->kind == TYPE_FIXED)
        buf_format(out, "(%d)", type->length);
    buf_text(out, nullable ? ")" : "");
}

void clickhouse_type(buf *out, const schema_field *field) {
    write_type(out, field, false);
}

void clickhouse_reader_type(buf *out, const schema_field *field) {
    write_type(out, field, true);
}

bool clickhouse_reader_type_differs(const schema_field *field) {
    for (size_t i = 0; i < field->type.field_count; i++) {
        schema_field child = child_of(field, i);
        if ((child.required != field->type.fields[i].required && !type_is_nested(&child.type)) ||
            clickhouse_reader_type_differs(&child))
            return true;
    }
    return has_no_zone(field->type.kind);
}

void clickhouse_type_literal(buf *out, const schema_field *field) {
    SCRATCH(scope);
    buf type = buf_make(&scope, out->limit);
    clickhouse_type(&type, field);
    sql_string_from(out, &type);
}

void clickhouse_columns(buf *out, const data_type *columns) {
    for (size_t i = 0; i < columns->field_count; i++) {
        buf_text(out, i ? ", " : "");
        sql_name(out, columns->fields[i].name);
        buf_char(out, ' ');
        clickhouse_type(out, &columns->fields[i]);
    }
}

static void write_missing(buf *out, const schema_field *field) {
    buf_text(out, "defaultValueOfTypeName(");
    clickhouse_type_literal(out, field);
    buf_char(out, ')');
}

void clickhouse_names(buf *out, const data_type *columns) {
    for (size_t i = 0; i < columns->field_count; i++) {
        buf_text(out, i ? ", " : "");
        sql_name(out, columns->fields[i].name);
    }
}

status clickhouse_choose_columns(arena *scope, const data_type *all, const char *names,
                                 data_type *out, error *err) {
    text_list list = {0};
    *out = (data_type){.kind = TYPE_STRUCT};
    TRY_ALLOC(text_split(scope, names, ',', &list) &&
                  (out->fields = NEW_ARRAY(scope, schema_field, list.count)),
              err);
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.items[i];
        size_t size = strlen(name);
        if (size > 2 && name[0] == '`' && name[size - 1] == '`')
            TRY_ALLOC(name = slice_copy(scope, (slice){name + 1, size - 2}), err);
        const schema_field *field = type_child_by_name(all, name);
        if (!field)
            return FAIL(err, ERR_INVALID, "the table has no column '%.200s'", name);
        if (!type_child_by_id(out, field->id))
            out->fields[out->field_count++] = *field;
    }
    return OK;
}

void clickhouse_empty_select(buf *out, const data_type *columns) {
    buf_text(out, "SELECT ");
    for (size_t i = 0; i < columns->field_count; i++) {
        buf_text(out, i ? ", " : "");
        write_missing(out, &columns->fields[i]);
        buf_text(out, " AS ");
        sql_name(out, columns->fields[i].name);
    }
    buf_text(out, " FROM numbers(0)");
}

static void convert_struct(buf *out, const char *expression, const schema_field *from,
                           const schema_field *to) {
    SCRATCH(scope);
    buf_text(out, "tuple(");
    for (size_t i = 0; i < to->type.field_count; i++) {
        const schema_field *old = type_child_by_id(&from->type, to->type.fields[i].id);
        size_t at = old ? (size_t)(old - from->type.fields) : 0;
        schema_field source = child_of(from, at), target = child_of(to, i);
        const char *element = text_format(&scope, "tupleElement(%s, %zu)", expression, at + 1);
        if (!element) {
            out->failure = ERR_MEMORY;
            return;
        }
        buf_text(out, i ? ", " : "");
        clickhouse_convert(out, element, old ? &source : NULL, &target);
    }
    buf_char(out, ')');
}

/* An inner lambda may shadow these parameters, since its body uses only its own. */
static void convert_collection(buf *out, const char *expression, const data_type *from,
                               const data_type *to) {
    bool is_map = to->kind == TYPE_MAP;
    buf_text(out, is_map ? "mapApply((k, v) -> (" : "arrayMap(v -> (");
    for (size_t i = 0; i < to->field_count; i++) {
        buf_text(out, i ? ", " : "");
        clickhouse_convert(out, is_map && i == 0 ? "k" : "v", &from->fields[i], &to->fields[i]);
    }
    buf_format(out, "), %s)", expression);
}

void clickhouse_convert(buf *out, const char *expression, const schema_field *from,
                        const schema_field *to) {
    if (!from) {
        write_missing(out, to);
        return;
    }
    if (from->required == to->required && type_equal(&from->type, &to->type)) {
        buf_text(out, expression);
        return;
    }
    buf_text(out, "CAST(");
    bool same_kind = from->type.kind == to->type.kind;
    if (same_kind && to->type.kind == TYPE_STRUCT)
        convert_struct(out, expression, from, to);
    else if (same_kind && type_is_nested(&to->type))
        convert_collection(out, expression, &from->type, &to->type);
    else if (!same_kind && from->type.kind == TYPE_DATE) /* midnight, whatever the server's zone */
        buf_format(out, "toDateTime64(%s, 6, 'UTC')", expression);
    else if (!same_kind && from->type.kind == TYPE_FIXED) /* INT96: nanoseconds, then Julian day */
        buf_format(
            out,
            "fromUnixTimestamp64Micro((toInt64(reinterpretAsInt32(substring(%s, 9, 4))) - "
            "2440588) * 86400000000 + intDiv(reinterpretAsInt64(substring(%s, 1, 8)), 1000))",
            expression, expression);
    else if (!same_kind && to->type.kind == TYPE_UUID)
        buf_format(out, "UUIDNumToString(toFixedString(%s, 16))", expression);
    else
        buf_text(out, expression);
    buf_text(out, ", ");
    clickhouse_type_literal(out, to);
    buf_char(out, ')');
}
