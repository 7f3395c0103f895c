/* Tells Parquet from ORC by the file's last bytes, and hands the footer to parquet_footer.c or
 * orc_footer.c. The checks and helpers that both formats need are here too. */
#include "datafile/footer_formats.h"

#include <inttypes.h>

status footer_check_limit(uint64_t count, size_t most, const char *what, error *err) {
    if (count > most)
        return FAIL(err, ERR_LIMIT, "the file has more than the limit of %zu %s", most, what);
    return OK;
}

status file_column_init(arena *scope, slice name, file_column *out, error *err) {
    if (name.size > 0 && (memchr(name.data, '\0', name.size) || !utf8_valid(name)))
        return FOOTER_DAMAGED(err, "a column's name is not text");
    *out = (file_column){.id = ABSENT,
                         .own_nulls = ABSENT,
                         .null_count = ABSENT,
                         .nan_count = ABSENT,
                         .size = ABSENT,
                         .lower.is_null = true,
                         .upper.is_null = true};
    TRY_ALLOC(out->name = slice_copy(scope, name), err);
    return OK;
}

bool stored_bounds_settle(scalar *lower, scalar *upper) {
    if (lower->is_null || upper->is_null || scalar_is_nan(lower) || scalar_is_nan(upper))
        return false;
    if (lower->kind == TYPE_DOUBLE) {
        lower->real = lower->real == 0 ? -0.0 : lower->real;
        upper->real = upper->real == 0 ? 0.0 : upper->real;
    }
    return scalar_compare(lower, upper) <= 0;
}

static status measure(slice tail, int64_t file_size, file_format *format, size_t *size,
                      error *err) {
    if (file_size == 0)
        return FAIL(err, ERR_MALFORMED, "the file is empty, so it is not Parquet or ORC");
    uint64_t claimed = 0;
    *format = FILE_PARQUET;
    status result = parquet_footer_size(tail, &claimed, err);
    if (result == ERR_NOT_FOUND) {
        *format = FILE_ORC;
        result = orc_footer_size(tail, &claimed, err);
    }
    if (result == ERR_NOT_FOUND)
        return FAIL(err, ERR_MALFORMED,
                    "the file does not end in a Parquet or ORC footer: it is truncated, still "
                    "being written, or in another format");
    TRY(result);
    if (claimed >= (uint64_t)file_size)
        return FAIL(err, ERR_MALFORMED,
                    "the file is truncated or damaged: it has %" PRId64
                    " bytes, and its footer claims %" PRIu64,
                    file_size, claimed);
    TRY(footer_check_limit(claimed, FOOTER_MOST_BYTES, "bytes of footer", err));
    *size = (size_t)claimed;
    return OK;
}

status footer_size(slice tail, int64_t file_size, size_t *size, error *err) {
    file_format format = FILE_PARQUET;
    return measure(tail, file_size, &format, size, err);
}

static bool keep_bound(arena *scope, scalar *bound) {
    if (bound->is_null || bound->kind != TYPE_BINARY)
        return true;
    bound->bytes.data = slice_copy(scope, bound->bytes);
    return bound->bytes.data != NULL;
}

static bool keep_bounds(arena *scope, file_column *column) {
    bool kept = keep_bound(scope, &column->lower) && keep_bound(scope, &column->upper);
    for (size_t i = 0; kept && i < column->child_count; i++)
        kept = keep_bounds(scope, &column->children[i]);
    return kept;
}

/* Readers need offsets that ascend, and plan without them otherwise. */
static void drop_unordered_splits(footer *file) {
    for (size_t i = 1; i < file->split_count; i++)
        if (file->split_offsets[i] <= file->split_offsets[i - 1])
            file->split_count = 0;
}

status footer_parse(arena *scope, slice tail, int64_t file_size, footer *out, error *err) {
    *out = (footer){.file_size = file_size};
    size_t size = 0;
    TRY(measure(tail, file_size, &out->format, &size, err));
    if (size > tail.size)
        return FAIL(err, ERR_MALFORMED, "the file changed while it was being read");
    const char *magic = out->format == FILE_PARQUET ? "PAR1" : "ORC";
    if (tail.size == (uint64_t)file_size && memcmp(tail.data, magic, strlen(magic)) != 0)
        return FAIL(err, ERR_MALFORMED, "the file is damaged: it does not start with %s", magic);

    SCRATCH(work);
    slice end = {tail.data + tail.size - size, size};
    TRY(out->format == FILE_PARQUET ? parquet_footer_parse(scope, &work, end, out, err)
                                    : orc_footer_parse(scope, &work, end, out, err));
    if (out->root.type != STORED_STRUCT || out->root.child_count == 0)
        return FAIL(err, ERR_UNSUPPORTED, "the file has no named columns");
    TRY_ALLOC(keep_bounds(scope, &out->root), err);
    drop_unordered_splits(out);
    return OK;
}
