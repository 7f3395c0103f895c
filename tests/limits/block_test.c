/* Limits on the blocks that ClickHouse sends. */
#include "sides.h"
#include "udf/block.h"

static buf start_block(size_t rows) {
    buf out = buf_make(&test_scope, 2 * (size_t)BLOCK_MOST_BYTES);
    buf_format(&out, "%zu\n", rows);
    return out;
}

static void put_string(buf *out, size_t number, size_t size) {
    size_t rest = size;
    for (; rest >= 0x80; rest >>= 7)
        buf_char(out, (char)(rest | 0x80));
    buf_char(out, (char)rest);
    SCRATCH(work);
    char *text = arena_zeroed(&work, size, 1);
    memcpy(text, &number, sizeof number);
    buf_append(out, text, size);
}

static status read_block(const buf *input, size_t rows) {
    ASSERT_OK(buf_check(input, "the input", &test_error));
    FILE *in = fmemopen(input->data, input->size, "r");
    block got;
    status result = block_read(&test_scope, in, "s", &got, &test_error);
    fclose(in);
    cr_assert(result != OK || got.rows.count == rows);
    return result;
}

static status equal_rows(size_t count) {
    buf input = start_block(count);
    buf_slice(&input, padded("", '\0', count));
    return read_block(&input, count);
}

static status different_rows(size_t count) {
    buf input = start_block(count);
    for (size_t i = 0; i < count; i++)
        put_string(&input, i, sizeof i);
    return read_block(&input, count);
}

static status argument_bytes(size_t size) {
    buf input = start_block(1);
    put_string(&input, 0, size);
    return read_block(&input, 1);
}

/* An argument counts as 9 bytes more than its text. */
static status block_bytes(size_t size) {
    buf input = start_block(size / MIB);
    for (size_t i = 0; i < size / MIB; i++)
        put_string(&input, i, MIB - 9 + (i == 0 ? size % MIB : 0));
    return read_block(&input, size / MIB);
}

Test(quick, block_rows) {
    ASSERT_LIMIT(equal_rows, BLOCK_MOST_ROWS, ERR_LIMIT, "max_block_size");
    ASSERT_LIMIT(different_rows, BLOCK_MOST_DISTINCT_ROWS, ERR_LIMIT, "different rows");
}

Test(quick, block_bytes) {
    ASSERT_LIMIT(argument_bytes, ARGUMENT_MOST_BYTES, ERR_LIMIT, "an argument");
    ASSERT_LIMIT(block_bytes, BLOCK_MOST_BYTES, ERR_LIMIT, "bytes of them");
}
