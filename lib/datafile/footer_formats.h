/* What footer.c expects from the reader of each file format, and the helpers that it offers them.
 * Code outside the footer readers includes footer.h instead. */
#ifndef ICEFENCE_DATAFILE_FOOTER_FORMATS_H
#define ICEFENCE_DATAFILE_FOOTER_FORMATS_H

#include "datafile/footer.h"

/* These give ERR_NOT_FOUND, with no message, if `tail` does not end like their format. */
status parquet_footer_size(slice tail, uint64_t *size, error *err);
status orc_footer_size(slice tail, uint64_t *size, error *err);

/* `tail` has exactly that size, and `out->file_size` is set. Results may borrow from `tail` and
 * `work` only in bounds. */
status parquet_footer_parse(arena *scope, arena *work, slice tail, footer *out, error *err);
status orc_footer_parse(arena *scope, arena *work, slice tail, footer *out, error *err);

#define FOOTER_DAMAGED(err, what) FAIL(err, ERR_MALFORMED, "the footer is damaged: " what)
#define FOOTER_ENCRYPTED(err)                                                                      \
    FAIL(err, ERR_UNSUPPORTED, "the file is encrypted; write it without encryption")

/* A column of which only the name is known. */
status file_column_init(arena *scope, slice name, file_column *out, error *err);

static inline scalar stored_integer(int128 number) {
    return (scalar){.kind = TYPE_DECIMAL, .decimal = number};
}

static inline scalar stored_real(double number) {
    return (scalar){.kind = TYPE_DOUBLE, .real = number};
}

static inline scalar stored_bytes(slice bytes) {
    return (scalar){.kind = TYPE_BINARY, .bytes = bytes};
}

/* Whether a writer's pair of bounds is usable. Zeros are widened, as writers ignore their sign. */
bool stored_bounds_settle(scalar *lower, scalar *upper);

#endif
