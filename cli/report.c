/* A definition is shown in the spelling that create and alter take, with Iceberg's types. */
#include "report.h"

#include "iceberg/layout_text.h"
#include "manage/properties.h"

static void write_type(buf *out, const schema_field *field) {
    const data_type *type = &field->type;
    buf_text(out, field->required ? "" : "Nullable(");
    buf_text(out, type->kind == TYPE_STRUCT ? "Tuple("
                  : type->kind == TYPE_LIST ? "Array("
                  : type->kind == TYPE_MAP  ? "Map("
                                            : type_name(type).text);
    for (size_t i = 0; i < type->field_count; i++) {
        buf_text(out, i ? ", " : "");
        if (type->kind == TYPE_STRUCT) {
            column_name_write(out, type->fields[i].name);
            buf_char(out, ' ');
        }
        write_type(out, &type->fields[i]);
    }
    buf_text(out, type_is_nested(type) ? ")" : "");
    buf_text(out, field->required ? "" : ")");
}

bool report_definition(arena *scope, const table_definition *table, json *out) {
    const data_type *columns = &table->schema.columns;
    buf list = buf_make(scope, 256 * MIB);
    for (size_t i = 0; i < columns->field_count; i++) {
        buf_text(&list, i ? ", " : "");
        column_name_write(&list, columns->fields[i].name);
        buf_char(&list, ' ');
        write_type(&list, &columns->fields[i]);
    }
    json *properties = json_new(scope, JSON_OBJECT);
    bool built = list.failure == OK;
    for (size_t i = 0; built && i < table->properties.count; i++) {
        const pair *each = &table->properties.items[i];
        built = json_set(properties, each->key, json_new_text(scope, property_shown(each)));
    }
    const char *spec = partition_spec_text(scope, &table->spec, columns);
    const char *order = sort_order_text(scope, &table->order, columns);
    return built && json_set(out, "format_version", json_new_int(scope, table->format_version)) &&
           json_set(out, "columns", json_new_text(scope, buf_contents(&list).data)) &&
           json_set(out, "partition_by", json_new_text(scope, spec)) &&
           json_set(out, "sort_by", json_new_text(scope, order)) &&
           json_set(out, "properties", properties);
}

bool report_move(arena *scope, const ref_move *move, json *out) {
    return json_set(out, "previous_snapshot_id", number_or_null(scope, move->before_id)) &&
           json_set(out, "snapshot_id", number_or_null(scope, move->after_id));
}

status print_change(const invocation *call, const change_report *report, json *out, error *err) {
    arena *scope = call->scope;
    const struct {
        const char *key;
        const buf *text;
    } lines[] = {{"change", &report->what}, {"undo", &report->undo}, {"warning", &report->warning}};
    bool dry_run = pairs_bool(&call->options, "dry-run", false);
    TRY_ALLOC(out && json_set(out, "dry_run", json_new_bool(scope, dry_run)) &&
                  json_set(out, "changed", json_new_bool(scope, report->what.size && !dry_run)),
              err);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        TRY(buf_check(lines[i].text, "the report", err));
        if (lines[i].text->size)
            TRY_ALLOC(json_set(out, lines[i].key, json_new_text(scope, lines[i].text->data)), err);
    }
    return print_object(call, out, err);
}

status option_if_head(invocation *call, int64_t *snapshot_id, error *err) {
    *snapshot_id = ABSENT;
    TRY(option_number(call, "if-head", INT64_MIN, snapshot_id, err));
    if (*snapshot_id == ABSENT && pairs_get(&call->options, "if-head"))
        return USAGE_ERROR(call, err, "--if-head needs a snapshot id");
    return OK;
}

status options_of_definition(invocation *call, pairs *properties, int32_t *version, error *err) {
    int64_t number = 0;
    TRY(option_number(call, "format-version", 2, &number, err));
    if (number > 3)
        return USAGE_ERROR(call, err, "--format-version is 2 or 3");
    *version = (int32_t)number;
    for (size_t i = 0; i < call->options.count; i++)
        if (text_equal(call->options.items[i].key, "set"))
            TRY(property_assign(call->scope, call->options.items[i].value, properties, err));
    return OK;
}
