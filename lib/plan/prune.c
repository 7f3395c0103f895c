/* Walks the filter, and tests each comparison against the statistics. NOT is carried down to the
 * comparisons, since "may match" cannot simply be negated. As in ClickHouse, a comparison with a
 * null is never true, with or without NOT; one with a NaN is false, and so true under NOT. */
#include "plan/prune.h"

#include "iceberg/transform.h"

/* What is known of the values of a column or a partition field. */
typedef struct {
    bool some_null; /* each of these three is true unless disproved */
    bool some_nan;
    bool some_value; /* neither null nor NaN */
    bool bounded;
    scalar lower;
    scalar upper;
} value_range;

/* Exactly one of `row` and `file` is set. */
typedef struct {
    const partition_spec *spec;
    const manifest_file *row;
    const data_file *file;
    bool null_matches; /* a comparison with a null counts as true, with or without NOT */
} subject;

static const transform identity = {.kind = TRANSFORM_IDENTITY};

static int compare(const scalar *a, const scalar *b) {
    if (scalar_form_of(a->kind) == HOLDS_REAL) /* in SQL, -0.0 equals 0.0 */
        return (a->real > b->real) - (a->real < b->real);
    return scalar_compare(a, b);
}

static void set_bounds(value_range *range, const data_type *type, slice lower, slice upper) {
    error ignored;
    range->bounded = lower.data && upper.data &&
                     scalar_decode(type, lower, &range->lower, &ignored) == OK &&
                     scalar_decode(type, upper, &range->upper, &ignored) == OK &&
                     !scalar_is_nan(&range->lower) && !scalar_is_nan(&range->upper) &&
                     compare(&range->lower, &range->upper) <= 0;
    /* Writers disagree on the order of UUIDs, so their bounds are used only if they are equal. */
    if (range->bounded && type->kind == TYPE_UUID)
        range->bounded = compare(&range->lower, &range->upper) == 0;
    range->some_nan &= scalar_form_of(type->kind) == HOLDS_REAL;
}

/* Java before 0.11 rounded times before 1970 up, so such a partition may be one too high. */
static void allow_for_old_rounding(value_range *range, const transform *function) {
    bool is_time = function->kind >= TRANSFORM_YEAR && function->kind <= TRANSFORM_HOUR;
    if (range->bounded && is_time && range->lower.integer <= 0)
        range->lower.integer--;
}

static bool may_equal(const value_range *range, const transform *function, const scalar *value) {
    error ignored;
    scalar mapped;
    return transform_apply(function, value, &mapped, &ignored) != OK ||
           (compare(&range->lower, &mapped) <= 0 && compare(&mapped, &range->upper) <= 0);
}

static bool may_be_listed(const filter *test, bool negated, const value_range *range,
                          const transform *function) {
    bool is_single = function->kind == TRANSFORM_IDENTITY && !compare(&range->lower, &range->upper);
    if (negated && !is_single)
        return true;
    for (size_t i = 0; i < test->values.count; i++)
        if (may_equal(range, function, &test->values.items[i]))
            return !negated;
    return negated;
}

static bool may_be_beyond(const filter *test, bool negated, const value_range *range,
                          const transform *function) {
    bool below = (test->kind == FILTER_LESS || test->kind == FILTER_LESS_OR_EQUAL) != negated;
    bool strict = (test->kind == FILTER_LESS || test->kind == FILTER_GREATER) != negated;
    scalar value = test->values.items[0], mapped;
    /* x < v becomes x <= v - 1 before the transform is applied. Otherwise "before midnight" would
     * match the partition of the day that begins then. */
    if (strict && scalar_form_of(value.kind) == HOLDS_INTEGER &&
        value.integer != (below ? INT64_MIN : INT64_MAX)) {
        value.integer += below ? -1 : 1;
        strict = false;
    }
    error ignored;
    if (!transform_preserves_order(function) ||
        transform_apply(function, &value, &mapped, &ignored) != OK)
        return true;
    int room = below ? compare(&mapped, &range->lower) : compare(&range->upper, &mapped);
    return room > 0 || (room == 0 && !(strict && function->kind == TRANSFORM_IDENTITY));
}

/* `range` describes the results of `function` on the tested column. */
static bool range_may_match(const filter *test, bool negated, const subject *of,
                            const value_range *range, const transform *function) {
    if (test->kind == FILTER_IS_NULL)
        return negated ? range->some_value || range->some_nan : range->some_null;
    if ((negated && range->some_nan) || (of->null_matches && range->some_null))
        return true;
    if (negated && test->values.count > 1 && range->some_null) /* true under transform_null_in */
        return true;
    if (!range->some_value || !range->bounded)
        return range->some_value;
    return test->kind == FILTER_IN ? may_be_listed(test, negated, range, function)
                                   : may_be_beyond(test, negated, range, function);
}

static bool partition_range(const subject *of, size_t index, const data_type *type,
                            value_range *range) {
    if (of->file) {
        const partition_value *found =
            data_file_partition(of->file, of->spec->fields[index].field_id);
        if (!found)
            return false;
        *range = (value_range){.some_null = !found->value.data, .some_value = found->value.data};
        set_bounds(range, type, found->value, found->value);
        range->some_nan = range->some_value && !range->bounded;
        return true;
    }
    if (!of->row || !of->row->partitions || of->row->partition_count != of->spec->field_count)
        return false;
    const partition_summary *summary = &of->row->partitions[index];
    *range = (value_range){.some_null = summary->contains_null,
                           .some_nan = summary->contains_nan != 0,
                           .some_value = true};
    set_bounds(range, type, summary->lower, summary->upper);
    return true;
}

static bool partition_may_match(const filter *test, bool negated, const subject *of) {
    const schema_field *column = filter_field(test);
    for (size_t i = 0; of->spec && i < of->spec->field_count; i++) {
        const transform *function = &of->spec->fields[i].transform;
        data_type type;
        value_range range;
        error ignored;
        if (of->spec->fields[i].source_id != column->id || function->kind == TRANSFORM_VOID ||
            transform_result_type(function, &column->type, &type, &ignored) != OK ||
            !partition_range(of, i, &type, &range))
            continue;
        allow_for_old_rounding(&range, function);
        if (!range_may_match(test, negated, of, &range, function))
            return false;
    }
    return true;
}

static bool column_may_match(const filter *test, bool negated, const subject *of) {
    const data_file *file = of->file;
    const schema_field *column = filter_field(test);
    const column_stats *stats = data_file_column(file, column->id);
    if (!stats || file->content != CONTENT_DATA)
        return true;
    /* Some writers do not count a nested field as null where its parent is, so 0 proves nothing. */
    value_range range = {.some_null = stats->null_count != 0 || test->path.count > 1,
                         .some_nan = stats->nan_count != 0,
                         .some_value = stats->null_count != file->record_count};
    set_bounds(&range, &column->type, stats->lower, stats->upper);
    return range_may_match(test, negated, of, &range, &identity);
}

static bool may_match(const filter *where, bool negated, const subject *of) {
    if (where->kind == FILTER_NOT)
        return may_match(where->operands.items[0], !negated, of);
    if (where->kind == FILTER_AND || where->kind == FILTER_OR) {
        bool needs_all = (where->kind == FILTER_AND) != negated;
        for (size_t i = 0; i < where->operands.count; i++)
            if (may_match(where->operands.items[i], negated, of) != needs_all)
                return !needs_all;
        return needs_all;
    }
    return partition_may_match(where, negated, of) &&
           (!of->file || column_may_match(where, negated, of));
}

bool manifest_may_match(const filter *where, const partition_spec *spec, const manifest_file *row) {
    return !where || may_match(where, false, &(subject){.spec = spec, .row = row});
}

bool file_may_match(const filter *where, const partition_spec *spec, const data_file *file) {
    return !where || may_match(where, false, &(subject){.spec = spec, .file = file});
}

/* It is so if the filter can be neither false nor null. */
bool file_must_match(const filter *where, const partition_spec *spec, const data_file *file) {
    return !may_match(where, true, &(subject){.spec = spec, .file = file, .null_matches = true});
}
