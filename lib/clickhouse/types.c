#include "clickhouse/types.h"

#include "clickhouse/sql.h"

static const char *const plain_names[TYPE_STRUCT] = {
    [TYPE_BOOLEAN] = "Bool",
    [TYPE_INT] = "Int32",
    [TYPE_LONG] = "Int64",
    [TYPE_FLOAT] = "Float32",
    [TYPE_DOUBLE] = "Float64",
    [TYPE_DECIMAL] = "Decimal",
    [TYPE_DATE] = "Date32",
    [TYPE_TIME] = "Int64",
    [TYPE_TIMESTAMP] = "DateTime64(6)",
    [TYPE_TIMESTAMPTZ] = "DateTime64(6, 'UTC')",
    [TYPE_STRING] = "String",
    [TYPE_UUID] = "UUID",
    [TYPE_FIXED] = "FixedString",
    [TYPE_BINARY] = "String",
    [TYPE_TIMESTAMP_NS] = "DateTime64(9)",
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

static void write_nested(buf *out, const data_type *type) {
    if (type->kind == TYPE_STRUCT) {
        buf_text(out, "Tuple(");
        clickhouse_columns(out, type);
    } else {
        buf_text(out, type->kind == TYPE_LIST ? "Array(" : "Map(");
        for (size_t i = 0; i < type->field_count; i++) {
            buf_text(out, i ? ", " : "");
            clickhouse_type(out, &type->fields[i]);
        }
    }
    buf_char(out, ')');
}

void clickhouse_type(buf *out, const schema_field *field) {
    const data_type *type = &field->type;
    if (type_is_nested(type)) {
        write_nested(out, type);
        return;
    }
    bool nullable = !field->required && type->kind != TYPE_VARIANT;
    buf_text(out, nullable ? "Nullable(" : "");
    buf_text(out, plain_names[type->kind] ? plain_names[type->kind] : "Nothing");
    if (type->kind == TYPE_DECIMAL)
        buf_format(out, "(%d, %d)", type->precision, type->scale);
    else if (type->kind == TYPE_FIXED)
        buf_format(out, "(%d)", type->length);
    buf_text(out, nullable ? ")" : "");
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

static void convert_struct(buf *out, const char *expression, const data_type *from,
                           const data_type *to) {
    SCRATCH(scope);
    buf_text(out, "tuple(");
    for (size_t i = 0; i < to->field_count; i++) {
        const schema_field *old = type_child_by_id(from, to->fields[i].id);
        const char *element =
            old ? text_format(&scope, "tupleElement(%s, %td)", expression, old - from->fields + 1)
                : "";
        if (!element) {
            out->failure = ERR_MEMORY;
            return;
        }
        buf_text(out, i ? ", " : "");
        clickhouse_convert(out, element, old, &to->fields[i]);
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
        convert_struct(out, expression, &from->type, &to->type);
    else if (same_kind && type_is_nested(&to->type))
        convert_collection(out, expression, &from->type, &to->type);
    else if (!same_kind && from->type.kind == TYPE_DATE) /* midnight, whatever the server's zone */
        buf_format(out, "toDateTime64(%s, 6, 'UTC')", expression);
    else
        buf_text(out, expression);
    buf_text(out, ", ");
    clickhouse_type_literal(out, to);
    buf_char(out, ')');
}
