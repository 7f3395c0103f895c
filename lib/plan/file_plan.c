/* Adds the _iceberg_* columns that the caller asked for, and has the SELECT written by
 * file_deletes.c if delete files apply, and otherwise by file_list.c. */
#include "plan/file_plan.h"

#include "clickhouse/types.h"
#include "plan/file_deletes.h"

static const schema_field added_columns[] = {
    {.id = ABSENT, .name = "_iceberg_snapshot_id", .required = true, .type.kind = TYPE_LONG},
    {.id = ABSENT, .name = "_iceberg_sequence_number", .required = true, .type.kind = TYPE_LONG},
    {.id = ABSENT, .name = "_iceberg_file", .required = true, .type.kind = TYPE_STRING},
    {.id = ABSENT, .name = "_iceberg_row", .required = true, .type.kind = TYPE_LONG},
};

status file_plan_columns(arena *scope, const resolved_table *table, const file_plan *plan,
                         data_type *out, error *err) {
    const data_type *own = &table->schema->columns;
    size_t added = plan->row_ids ? 4 : plan->labelled ? 2 : 0;
    *out = (data_type){.kind = TYPE_STRUCT, .field_count = own->field_count + added};
    TRY_ALLOC(out->fields = NEW_ARRAY(scope, schema_field, out->field_count), err);
    for (size_t i = 0; i < out->field_count; i++) {
        out->fields[i] =
            i < own->field_count ? own->fields[i] : added_columns[i - own->field_count];
        if (i >= own->field_count && type_child_by_name(own, out->fields[i].name))
            return FAIL(err, ERR_UNSUPPORTED, "it has a column named %s of its own; rename it",
                        out->fields[i].name);
    }
    return OK;
}

status file_plan_select(buf *out, const manifest_source *source, const resolved_table *table,
                        const file_plan *plan, error *err) {
    SCRATCH(scope);
    const data_type *own = &table->schema->columns;
    data_type result;
    if (own->field_count == 0)
        return FAIL(err, ERR_UNSUPPORTED, "it has no columns, which ClickHouse cannot read");
    TRY(clickhouse_check_types(own, err));
    TRY(file_plan_columns(&scope, table, plan, &result, err));
    if (plan->count == 0) {
        clickhouse_empty_select(out, &result);
        return buf_check(out, "the SELECT", err);
    }
    if (plan->deletes.count > 0 && !plan->is_repair)
        return FAIL(err, ERR_UNSUPPORTED, "delete files apply to its data files");

    int64_t *ids = NEW_ARRAY(&scope, int64_t, plan->count);
    int64_t *sequence_numbers = NEW_ARRAY(&scope, int64_t, plan->count);
    TRY_ALLOC(ids && sequence_numbers, err);
    for (size_t i = 0; i < plan->count; i++) {
        ids[i] = plan->files[i].label->id;
        sequence_numbers[i] = plan->files[i].label->sequence_number;
        if (plan->row_ids && text_equal(plan->files[i].file->format, "ORC"))
            return FAIL(err, ERR_UNSUPPORTED, "ClickHouse does not number the rows of ORC files");
    }
    const file_tag tags[] = {{added_columns[0].name, ids, NULL},
                             {added_columns[1].name, sequence_numbers, NULL},
                             {added_columns[2].name, NULL, SQL_FILE_ID},
                             {added_columns[3].name, NULL, SQL_ROW_ID}};
    file_list list = {plan->files, plan->count, own, tags, result.field_count - own->field_count};
    return plan->deletes.count > 0
               ? file_deletes_select(out, source, table, &list, &plan->deletes, err)
               : file_list_select(out, source, table, &list, err);
}
