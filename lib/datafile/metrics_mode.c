/* Chooses the statistics that a manifest entry gets for a column. The table's metrics mode says how
 * much to keep, as in Iceberg's Java library. Bounds that are true but would mislead a reader are
 * left out. */
#include "datafile/metrics_mode.h"

#include <strings.h>

#define PREFIX "write.metadata.metrics."

enum {
    DEFAULT_WIDTH = 16,
    DEFAULT_COLUMNS = 100,
    /* Even under `full`: every reader loads these for every file. */
    MOST_BOUND_BYTES = 64 * 1024,
};

static bool is_word(slice text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

static void parse_mode(const char *value, metrics_mode *mode) {
    slice text = slice_trim(slice_of(value ? value : ""));
    size_t opening = strlen("truncate(");
    int64_t width = 0;
    if (is_word(text, "none") || is_word(text, "counts"))
        *mode = (metrics_mode){is_word(text, "counts"), 0};
    else if (is_word(text, "full"))
        *mode = (metrics_mode){true, SIZE_MAX};
    else if (text.size > opening && is_word((slice){text.data, opening}, "truncate(") &&
             text.data[text.size - 1] == ')' &&
             slice_to_int64((slice){text.data + opening, text.size - opening - 1}, &width) &&
             width > 0)
        *mode = (metrics_mode){true, (size_t)width};
}

status metrics_mode_find(const pairs *properties, const char *path, size_t position,
                         metrics_mode *mode, error *err) {
    SCRATCH(work);
    const char *key = text_format(&work, PREFIX "column.%s", path);
    TRY_ALLOC(key, err);
    int64_t most = pairs_int(properties, PREFIX "max-inferred-column-defaults", DEFAULT_COLUMNS);
    bool inferred = (int64_t)position < (most < 0 ? DEFAULT_COLUMNS : most);
    *mode = (metrics_mode){inferred, inferred ? DEFAULT_WIDTH : 0};
    parse_mode(pairs_get(properties, PREFIX "default"), mode);
    parse_mode(pairs_get(properties, key), mode);
    return OK;
}

static bool readers_agree_on_order(const scalar *lower, const scalar *upper) {
    /* Java compares UUIDs as signed numbers, and other readers as bytes. */
    if (lower->kind == TYPE_UUID)
        return slice_equal(lower->bytes, upper->bytes);
    return lower->kind != TYPE_STRING || (utf8_valid(lower->bytes) && utf8_valid(upper->bytes));
}

/* Bounds leave out nulls and NaNs. Iceberg's libraries take a missing count of either for 0, so a
 * DELETE whose condition covers the bounds would drop the whole file, and those rows with it. */
static bool counts_complete_bounds(const schema_field *field, const file_column *column) {
    return column->null_count != ABSENT &&
           (scalar_form_of(field->type.kind) != HOLDS_REAL || column->nan_count != ABSENT);
}

status metrics_mode_apply(arena *scope, const metrics_mode *mode, const schema_field *field,
                          const file_column *column, int64_t row_count, column_stats *out,
                          error *err) {
    *out = column_stats_make(field->id);
    out->size = column->size;
    out->value_count = row_count;
    out->null_count = column->null_count;
    if (scalar_form_of(field->type.kind) == HOLDS_REAL)
        out->nan_count = column->nan_count;

    scalar lower, upper, short_upper;
    if (mode->bound_width == 0 || !counts_complete_bounds(field, column) ||
        !type_fit_bounds(column, &field->type, &lower, &upper) ||
        !readers_agree_on_order(&lower, &upper))
        return OK;
    size_t width = mode->bound_width < MOST_BOUND_BYTES ? mode->bound_width : MOST_BOUND_BYTES;
    scalar short_lower = scalar_truncate_lower(&lower, width);
    TRY(scalar_truncate_upper(scope, &upper, width, &short_upper, err));
    TRY(scalar_encode(scope, &short_lower, &out->lower, err));
    return scalar_encode(scope, &short_upper, &out->upper, err);
}
