/* Each partition field becomes two columns, neither of them Nullable: whether its value is NULL,
 * and the value. For each partition ClickHouse also gives the least and the greatest value of the
 * source column, and our own transform of both must be that value. For a transform that keeps the
 * order this proves every row. For a bucket it is a sample, two values of each. */
#include "export/partitions.h"

#include "clickhouse/statement.h"
#include "iceberg/transform.h"

#define IS_NULL "_icefence_n$i"
#define KEY "_icefence_k$i"

enum {
    CELL_IS_NULL,
    CELL_KEY,
    CELL_LEAST,
    CELL_GREATEST,
    CELLS_PER_KEY
};

static const size_t longest_sql = 16 * MIB;

static status find_reals(arena *scope, const data_type *columns, const data_type *parent,
                         partitioning *out, error *err) {
    for (size_t i = 0; parent->kind == TYPE_STRUCT && i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        TRY(find_reals(scope, columns, &field->type, out, err));
        if (scalar_form_of(field->type.kind) != HOLDS_REAL)
            continue;
        row_value *real = VECTOR_PUSH(scope, &out->reals);
        TRY_ALLOC(real, err);
        TRY(row_sql_find(scope, columns, field->id, real, err));
    }
    return OK;
}

status partitioning_of(arena *scope, const data_type *columns, const partition_spec *spec,
                       partitioning *out, error *err) {
    *out = (partitioning){.spec = spec};
    buf list = buf_make(scope, longest_sql), names = buf_make(scope, longest_sql);
    for (size_t i = 0; i < spec->field_count; i++) {
        const partition_field *field = &spec->fields[i];
        row_value source;
        data_type result;
        TRY(row_sql_find(scope, columns, field->source_id, &source, err));
        if (!source.field || field->transform.kind == TRANSFORM_VOID)
            continue;
        TRY_IN(transform_result_type(&field->transform, &source.field->type, &result, err), err,
               "partition field '%s'", field->name);
        partition_key *key = VECTOR_PUSH(scope, &out->keys);
        TRY_ALLOC(key, err);
        *key = (partition_key){i, source, result.kind};
        scalar_form form = scalar_form_of(result.kind);
        int64_t number = (int64_t)i;
        sql_append(&list,
                   "toUInt8(isNull($s)) AS " IS_NULL ", CAST(ifNull($s, $s), $q) AS " KEY ", ",
                   source.sql, number, row_sql_transform(scope, &source, &field->transform),
                   form == HOLDS_BYTES ? "''" : "0",
                   form == HOLDS_BYTES     ? "String"
                   : form == HOLDS_DECIMAL ? "Int128"
                                           : "Int64",
                   number);
        sql_append(&names, "$s" IS_NULL ", " KEY, names.size ? ", " : "", number, number);
    }
    TRY(buf_finish(&list, "the partition keys", &out->key_columns, err));
    TRY(buf_finish(&names, "the partition keys", &out->key_names, err));
    return find_reals(scope, columns, columns, out, err);
}

const char *partitions_query(arena *scope, const partitioning *how, const char *from,
                             const char *more) {
    static const transform identity = {.kind = TRANSFORM_IDENTITY};
    buf out = buf_make(scope, SIZE_MAX / 4);
    buf_text(&out, "SELECT ");
    for (size_t i = 0; i < how->keys.count; i++) {
        const partition_key *key = &how->keys.items[i];
        type_kind kind = key->source.field->type.kind;
        const char *source = row_sql_transform(scope, &key->source, &identity);
        int64_t number = (int64_t)key->position;
        sql_append(&out, IS_NULL ", $s, $s, $s, ", number,
                   row_sql_to_text(scope, key->result, sql_format(scope, KEY, number)),
                   row_sql_to_text(scope, kind, sql_format(scope, "min($s)", source)),
                   row_sql_to_text(scope, kind, sql_format(scope, "max($s)", source)));
    }
    for (size_t i = 0; i < how->reals.count; i++)
        sql_append(&out, "countIf(ifNull(isNaN($s), 0)), ", how->reals.items[i].sql);
    sql_append(&out, "count()$s FROM $s", more, from);
    if (how->keys.count)
        sql_append(&out, " GROUP BY $s ORDER BY $s LIMIT $i", how->key_names, how->key_names,
                   (int64_t)WRITE_MOST_PARTITIONS + 1);
    return out.failure == OK ? buf_contents(&out).data : NULL;
}

size_t partitions_cell_count(const partitioning *how) {
    return how->keys.count * CELLS_PER_KEY + how->reals.count + 1;
}

static status read_key(arena *scope, const partition_field *field, const partition_key *key,
                       const char *const *cells, slice *encoded, error *err) {
    bool is_null = !text_equal(cells[CELL_IS_NULL], "0");
    scalar theirs, source, ours;
    TRY(row_value_parse(scope, key->result, is_null ? NULL : cells[CELL_KEY], &theirs, err));
    for (int cell = CELL_LEAST; cell <= CELL_GREATEST; cell++) {
        TRY(row_value_parse(scope, key->source.field->type.kind, cells[cell], &source, err));
        TRY(transform_apply(&field->transform, &source, &ours, err));
        if (scalar_compare(&ours, &theirs) != 0)
            return FAIL(err, ERR_UNSUPPORTED,
                        "this ClickHouse computes %s otherwise than Iceberg does; use another "
                        "version of it, or another transform",
                        field->transform.text);
    }
    return scalar_encode(scope, &ours, encoded, err);
}

status partition_parse(arena *scope, const partitioning *how, const char *const *cells,
                       counted_partition *out, error *err) {
    size_t count = how->spec->field_count;
    partition_value *values = NEW_ARRAY(scope, partition_value, count + 1);
    TRY_ALLOC(values, err);
    *out = (counted_partition){.facts = {.partition = values, .partition_count = count}};
    for (size_t i = 0; i < count; i++)
        values[i].field_id = how->spec->fields[i].field_id;
    buf condition = buf_make(scope, longest_sql);
    buf_char(&condition, '1');
    for (size_t i = 0; i < how->keys.count; i++, cells += CELLS_PER_KEY) {
        const partition_key *key = &how->keys.items[i];
        const partition_field *field = &how->spec->fields[key->position];
        slice *value = &values[key->position].value;
        TRY_IN(read_key(scope, field, key, cells, value, err), err, "partition field '%s'",
               field->name);
        sql_append(&condition, " AND " IS_NULL " = $i AND " KEY " = ", (int64_t)key->position,
                   (int64_t)!value->data, (int64_t)key->position);
        row_sql_literal(&condition, key->result, cells[CELL_KEY]);
    }
    for (size_t i = 0; i < how->reals.count; i++) {
        if (!text_equal(*cells++, "0"))
            continue;
        int32_t *id = VECTOR_PUSH(scope, &out->facts.without_nan);
        TRY_ALLOC(id, err);
        *id = how->reals.items[i].field->id;
    }
    if (!slice_to_int64(slice_of(*cells), &out->rows))
        return FAIL(err, ERR_MALFORMED, "ClickHouse did not answer with a count of rows");
    return buf_finish(&condition, "a partition's value", &out->condition, err);
}
