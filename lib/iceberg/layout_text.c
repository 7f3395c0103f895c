/* Both lists are made of terms, each a transform of one column. A partition field that the table
 * has had before gets its old id and name again, as the specification asks. */
#include "iceberg/layout_text.h"

#include "iceberg/filter_tokens.h"
#include "iceberg/transform.h"

static status read_source(token_reader *in, const data_type *parent, const schema_field **source) {
    do {
        TRY(token_field(in, parent, source));
        parent = &(*source)->type;
    } while (parent->kind == TYPE_STRUCT && token_accept(in, "."));
    return OK;
}

/* Spark puts the width before the column, and Trino after it. Spark also says "days". */
static status read_call(token_reader *in, const data_type *columns, const schema_field **source,
                        transform *function) {
    const char *written = in->next->text.data;
    char *name = text_lower(in->scope, in->next->text);
    TRY_ALLOC(name, in->err);
    if (text_ends_with(name, "s"))
        name[strlen(name) - 1] = '\0';
    bool takes_width = text_equal(name, "bucket") || text_equal(name, "truncate");
    if (!takes_width && transform_parse(name).kind == TRANSFORM_UNKNOWN)
        return FAIL(in->err, ERR_INVALID,
                    "Iceberg has no transform '%.40s'; use year, month, day, hour, bucket, "
                    "truncate, or a column alone",
                    written);
    in->next += 2;
    int32_t width = 0;
    if (takes_width && in->next->kind == TOKEN_NUMBER) {
        TRY(token_number(in, 1, INT32_MAX, &width));
        TRY(token_expect(in, ","));
    }
    TRY(read_source(in, columns, source));
    if (takes_width && width == 0) {
        if (!token_accept(in, ","))
            return FAIL(in->err, ERR_INVALID, "%s needs a number, as in %s(16, id)", name, name);
        TRY(token_number(in, 1, INT32_MAX, &width));
    }
    TRY_ALLOC(name = takes_width ? text_format(in->scope, "%s[%d]", name, width) : name, in->err);
    *function = transform_parse(name);
    return token_expect(in, ")");
}

static status read_term(token_reader *in, const data_type *columns, size_t count,
                        int32_t *source_id, transform *function) {
    if (count == DEFINITION_MOST_TERMS)
        return FAIL(in->err, ERR_LIMIT, "it has more than %d terms", DEFINITION_MOST_TERMS);
    const schema_field *source = NULL;
    *function = transform_parse("identity");
    bool is_call = in->next->kind == TOKEN_WORD && token_is(in->next + 1, "(");
    TRY(is_call ? read_call(in, columns, &source, function) : read_source(in, columns, &source));
    if (type_is_nested(&source->type) || !transform_accepts(function, source->type.kind))
        return FAIL(in->err, ERR_INVALID, "%s does not apply to column '%s', which is a %s",
                    function->text, source->name, type_name(&source->type).text);
    *source_id = source->id;
    return OK;
}

int32_t last_partition_id(const table_metadata *table) {
    int32_t last = FIRST_PARTITION_FIELD_ID - 1;
    error ignored;
    if (table)
        (void)json_get_int32(table->source, "last-partition-id", JSON_OPTIONAL, &last, &ignored);
    return last;
}

static bool is_time_unit(const partition_field *field) {
    return field->transform.kind >= TRANSFORM_YEAR && field->transform.kind <= TRANSFORM_HOUR;
}

static status refuse_repeat(const partition_spec *so_far, const partition_field *next, error *err) {
    for (size_t i = 0; i < so_far->field_count; i++) {
        const partition_field *earlier = &so_far->fields[i];
        if (partition_field_same(earlier, next) ||
            (earlier->source_id == next->source_id && is_time_unit(earlier) && is_time_unit(next)))
            return FAIL(err, ERR_INVALID, "%s repeats the field '%s'; keep one of the two",
                        next->transform.text, earlier->name);
    }
    return OK;
}

static const partition_field *find_earlier(const table_metadata *table,
                                           const partition_field *field) {
    for (size_t i = table ? table->spec_count : 0; i-- > 0;)
        for (size_t k = 0; k < table->specs[i].field_count; k++)
            if (partition_field_same(&table->specs[i].fields[k], field))
                return &table->specs[i].fields[k];
    return NULL;
}

static bool has_name(const partition_spec *spec, const char *name) {
    for (size_t i = 0; i < spec->field_count; i++)
        if (text_equal(spec->fields[i].name, name))
            return true;
    return false;
}

/* The name is the one that Spark would give, unless a column or another field has it. */
static status name_field(arena *scope, const data_type *columns, const table_metadata *table,
                         const partition_spec *so_far, partition_field *field, error *err) {
    static const char *const suffixes[TRANSFORM_UNKNOWN] = {"",       "_bucket", "_trunc", "_year",
                                                            "_month", "_day",    "_hour",  "_null"};
    buf name = buf_make(scope, MIB);
    type_write_path(&name, columns, field->source_id, false);
    buf_text(&name, suffixes[field->transform.kind]);
    if (field->transform.width)
        buf_format(&name, "_%d", field->transform.width);
    const char *text = buf_contents(&name).data;
    const schema_field *namesake = type_child_by_name(columns, text);
    bool taken = (namesake && namesake->id != field->source_id) || has_name(so_far, text);
    for (size_t i = 0; table && i < table->spec_count; i++)
        taken |= has_name(&table->specs[i], text);
    if (taken)
        buf_format(&name, "_%d", field->field_id);
    return buf_finish(&name, "a partition field's name", &field->name, err);
}

static status read_spec(token_reader *in, const data_type *columns, const table_metadata *table,
                        partition_spec *out) {
    int32_t last_id = last_partition_id(table);
    if (last_id > INT32_MAX - DEFINITION_MOST_TERMS)
        return FAIL(in->err, ERR_LIMIT, "the table has used up its partition field ids");
    TRY_ALLOC(out->fields = NEW_ARRAY(in->scope, partition_field, DEFINITION_MOST_TERMS), in->err);
    for (bool more = in->next->kind != TOKEN_END; more; more = token_next_item(in)) {
        partition_field field = {0};
        TRY(read_term(in, columns, out->field_count, &field.source_id, &field.transform));
        TRY(refuse_repeat(out, &field, in->err));
        const partition_field *earlier = find_earlier(table, &field);
        field.field_id = earlier ? earlier->field_id : ++last_id;
        field.name = earlier ? earlier->name : NULL;
        if (!earlier)
            TRY(name_field(in->scope, columns, table, out, &field, in->err));
        out->fields[out->field_count++] = field;
    }
    return token_end_list(in);
}

status partition_spec_from_text(arena *scope, const char *text, const data_type *columns,
                                const table_metadata *table, partition_spec *out, error *err) {
    token_reader in;
    *out = (partition_spec){0};
    TRY_IN(token_reader_open(scope, slice_of(text ? text : ""), &in, err), err, "the partitioning");
    TRY_IN(read_spec(&in, columns, table, out), err, "the partitioning");
    const partition_spec *known = NULL;
    for (size_t i = 0; table && i < table->spec_count; i++) {
        const partition_spec *each = &table->specs[i];
        if (partition_spec_same(each, out) && known != table->default_spec)
            known = each;
        if (each->id >= out->id && each->id < INT32_MAX)
            out->id = each->id + 1;
    }
    *out = known ? *known : *out;
    return OK;
}

static status read_order(token_reader *in, const data_type *columns, sort_order *out) {
    TRY_ALLOC(out->fields = NEW_ARRAY(in->scope, sort_field, DEFINITION_MOST_TERMS), in->err);
    for (bool more = in->next->kind != TOKEN_END; more; more = token_next_item(in)) {
        sort_field field = {0};
        TRY(read_term(in, columns, out->field_count, &field.source_id, &field.transform));
        field.descending = !token_accept(in, "ASC") && token_accept(in, "DESC");
        field.nulls_first = !field.descending;
        if (token_accept(in, "NULLS") && !(field.nulls_first = token_accept(in, "FIRST")) &&
            !token_accept(in, "LAST"))
            return token_expected(in, "FIRST or LAST");
        out->fields[out->field_count++] = field;
    }
    return token_end_list(in);
}

status sort_order_from_text(arena *scope, const char *text, const data_type *columns,
                            const table_metadata *table, sort_order *out, error *err) {
    token_reader in;
    *out = (sort_order){0};
    TRY_IN(token_reader_open(scope, slice_of(text ? text : ""), &in, err), err, "the sort order");
    TRY_IN(read_order(&in, columns, out), err, "the sort order");
    if (out->field_count == 0)
        return OK;
    out->id = 1;
    JSON_EACH (node, table ? json_get(table->source, "sort-orders") : NULL) {
        sort_order known;
        TRY(sort_order_parse(scope, node, &known, err));
        if (sort_order_equal(&known, out)) {
            *out = known;
            break;
        }
        if (known.id >= out->id && known.id < INT32_MAX)
            out->id = known.id + 1;
    }
    return OK;
}

static void write_term(buf *out, const data_type *columns, int32_t source_id,
                       const transform *function) {
    bool is_call = function->kind != TRANSFORM_IDENTITY;
    buf_text(out, out->size ? ", " : "");
    if (is_call)
        buf_format(out, "%.*s(", (int)strcspn(function->text, "["), function->text);
    if (function->width)
        buf_format(out, "%d, ", function->width);
    if (!type_write_path(out, columns, source_id, true))
        buf_format(out, "dropped column %d", source_id);
    buf_text(out, is_call ? ")" : "");
}

const char *partition_spec_text(arena *scope, const partition_spec *spec,
                                const data_type *columns) {
    buf out = buf_make(scope, 64 * MIB);
    for (size_t i = 0; i < spec->field_count; i++)
        write_term(&out, columns, spec->fields[i].source_id, &spec->fields[i].transform);
    return out.failure == OK ? buf_contents(&out).data : NULL;
}

const char *sort_order_text(arena *scope, const sort_order *order, const data_type *columns) {
    buf out = buf_make(scope, 64 * MIB);
    for (size_t i = 0; i < order->field_count; i++) {
        const sort_field *field = &order->fields[i];
        write_term(&out, columns, field->source_id, &field->transform);
        buf_text(&out, field->descending ? " DESC" : "");
        if (field->nulls_first == field->descending)
            buf_text(&out, field->nulls_first ? " NULLS FIRST" : " NULLS LAST");
    }
    return out.failure == OK ? buf_contents(&out).data : NULL;
}
