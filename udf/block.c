/* Reads a block's rows, and keeps each different row once, so that it is evaluated once. The
 * answers are then written in the order of the original rows. */
#include "block.h"

#include "base/map.h"

#include <endian.h>
#include <errno.h>

static status cut_off(error *err) {
    return FAIL(err, ERR_MALFORMED,
                "the input ends inside a row; the function's XML must declare RowBinary and the "
                "argument types that icefence ships");
}

static status read_row_count(FILE *in, size_t *count, bool *at_end, error *err) {
    int c = getc_unlocked(in);
    *at_end = c == EOF;
    size_t digits = 0;
    for (*count = 0; c >= '0' && c <= '9' && *count <= BLOCK_MOST_ROWS; c = getc_unlocked(in)) {
        *count = *count * 10 + (size_t)(c - '0');
        digits++;
    }
    if (*count > BLOCK_MOST_ROWS)
        return FAIL(err, ERR_LIMIT, "a block has over %d rows; lower max_block_size",
                    BLOCK_MOST_ROWS);
    if (!*at_end && (digits == 0 || c != '\n'))
        return FAIL(err, ERR_MALFORMED,
                    "the input has no chunk header; set send_chunk_header in the function's XML");
    return OK;
}

static status read_size(FILE *in, uint64_t *size, error *err) {
    *size = 0;
    for (int shift = 0, c = 0x80; c & 0x80; shift += 7) {
        if ((c = getc_unlocked(in)) == EOF)
            return cut_off(err);
        *size |= (uint64_t)(c & 0x7f) << shift;
        if (*size > ARGUMENT_MOST_BYTES || shift > 28)
            return FAIL(err, ERR_LIMIT, "an argument is over the limit of %d bytes",
                        ARGUMENT_MOST_BYTES);
    }
    return OK;
}

/* Rewrites a row as, per argument, 8 bytes (the number, or the size), then any text and a NUL. */
static status read_row(FILE *in, const char *parameters, buf *row, error *err) {
    buf_truncate(row, 0);
    for (; *parameters; parameters++) {
        uint64_t size = sizeof(int64_t);
        if (*parameters == 's') {
            TRY(read_size(in, &size, err));
            buf_append(row, &size, sizeof size);
        }
        char *end = buf_reserve(row, size);
        TRY(buf_check(row, "a row", err));
        if (fread_unlocked(end, 1, size, in) != size)
            return cut_off(err);
        buf_advance(row, size);
        buf_char(row, '\0');
    }
    return buf_check(row, "a row", err);
}

static void split_row(const char *at, const char *parameters, sql_argument *argument) {
    for (; *parameters; parameters++, argument++) {
        uint64_t word = 0;
        memcpy(&word, at, sizeof word);
        if (*parameters == 's')
            argument->text = (slice){at + sizeof word, word};
        else
            argument->number = (int64_t)le64toh(word);
        at += sizeof word + argument->text.size + 1;
    }
}

status block_read(arena *scope, FILE *in, const char *parameters, block *out, error *err) {
    *out = (block){0};
    size_t count = 0, bytes = 0;
    TRY(read_row_count(in, &count, &out->at_end, err));
    map seen = {0};
    buf row = buf_make(scope, BLOCK_MOST_BYTES);
    while (out->rows.count < count) {
        TRY(read_row(in, parameters, &row, err));
        const map_entry *entry = map_find(&seen, buf_contents(&row));
        if (!entry) {
            if ((bytes += row.size) > BLOCK_MOST_BYTES ||
                out->distinct.count == BLOCK_MOST_DISTINCT_ROWS)
                return FAIL(err, ERR_LIMIT,
                            "a block has over %d different rows, or over %d bytes of them",
                            BLOCK_MOST_DISTINCT_ROWS, BLOCK_MOST_BYTES);
            const char *copy = slice_copy(scope, buf_contents(&row));
            distinct_row *added = VECTOR_PUSH(scope, &out->distinct);
            TRY_ALLOC(copy && added && (entry = map_insert(scope, &seen, (slice){copy, row.size})),
                      err);
            split_row(copy, parameters, added->arguments);
        }
        uint32_t *position = VECTOR_PUSH(scope, &out->rows);
        TRY_ALLOC(position, err);
        *position = (uint32_t)(entry - seen.entries.items);
    }
    return OK;
}

status block_write(const block *answered, FILE *out, error *err) {
    for (size_t i = 0; i < answered->rows.count; i++) {
        slice answer = answered->distinct.items[answered->rows.items[i]].answer;
        fwrite_unlocked(answer.data, 1, answer.size, out);
    }
    if (fflush(out) != 0 || ferror(out))
        return FAIL(err, ERR_IO, "cannot write the answer: %s", strerror(errno));
    return OK;
}
