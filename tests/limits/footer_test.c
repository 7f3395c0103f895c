/* Limits on Parquet and ORC footers. tests/unit/footers has Parquet's columns and nesting. */
#include "base/codec.h"
#include "sides.h"

#define ONE_COLUMN "'2':[{'4':'root','5':1},{'4':'c','1':1}],'3':0"
#define ORC_TYPES "'4':[{'1':12,'2':[1],'3':['c']},{'1':3}]"

static status parse(slice file) {
    return footer_parse(&test_scope, file, (int64_t)file.size, &(footer){0}, &test_error);
}

static status stored_bytes(size_t size) {
    char tail[] = "........PAR1";
    for (size_t i = 0; i < 4; i++)
        tail[4 + i] = (char)((size - strlen("....PAR1")) >> 8 * i);
    return footer_size((slice){tail, sizeof tail - 1}, INT64_MAX, &(size_t){0}, &test_error);
}

static status row_groups(size_t count) {
    const char *group = "{'3':0,'1':[{'3':{'1':1,'5':0,'7':8,'9':4}}]}";
    return parse(parquet_file(
        TEXT("{" ONE_COLUMN ",'4':[%s%s]}", times(TEXT("%s,", group), count - 1), group)));
}

static status unknown_field_depth(size_t depth) {
    return parse(parquet_file(
        TEXT("{" ONE_COLUMN ",'4':[],'99':%s%s}", times("[", depth), times("]", depth))));
}

Test(quick, parquet) {
    ASSERT_LIMIT(stored_bytes, FOOTER_MOST_BYTES, ERR_LIMIT, "bytes of footer");
    ASSERT_LIMIT(row_groups, FOOTER_MOST_SPLITS, ERR_LIMIT, "row groups");
    ASSERT_LIMIT(unknown_field_depth, 32, ERR_MALFORMED, "does not parse");
}

static status stripes(size_t count) {
    return parse(
        orc_file(TEXT("{'3':[%s{'1':3}]," ORC_TYPES "}", times("{'1':3},", count - 1)), 9));
}

static status orc_columns(size_t count) {
    buf children = buf_make(&test_scope, MIB);
    for (size_t i = 1; i <= count; i++)
        buf_format(&children, "%s%zu", i > 1 ? "," : "", i);
    return parse(orc_file(TEXT("{'4':[{'1':12,'2':[%s],'3':[%s'c']}%s]}", children.data,
                               numbered("'c", "',", count - 1), times(",{'1':3}", count)),
                          9));
}

static status orc_depth(size_t depth) {
    buf structs = buf_make(&test_scope, MIB);
    for (size_t i = 1; i <= depth; i++)
        buf_format(&structs, "{'1':12,'2':[%zu],'3':['s']},", i);
    return parse(orc_file(TEXT("{'4':[%s{'1':3}]}", structs.data), 9));
}

Test(quick, orc) {
    ASSERT_LIMIT(stripes, FOOTER_MOST_SPLITS, ERR_LIMIT, "stripes");
    ASSERT_LIMIT(orc_columns, FOOTER_MOST_COLUMNS, ERR_LIMIT, "columns");
    ASSERT_LIMIT(orc_depth, FOOTER_MOST_DEPTH, ERR_LIMIT, "levels of nesting");
}

static void put_varint(buf *out, size_t number) {
    for (; number >= 0x80; number >>= 7)
        buf_char(out, (char)(number | 0x80));
    buf_char(out, (char)number);
}

/* ORC_TYPES, encoded. */
static buf start_footer(void) {
    buf start = buf_make(&test_scope, KIB);
    buf_text(&start, "\x22\x07\x08\x0c\x10\x01\x1a\x01"
                     "c\x22\x02\x08\x03");
    return start;
}

static status parse_in_one_deflated_chunk(slice plain) {
    buf packed = buf_make(&test_scope, SIZE_MAX / 2);
    ASSERT_OK(codec_deflate(plain, &packed, &test_error));
    buf file = buf_make(&test_scope, 16 * MIB);
    buf_text(&file, "ORC");
    for (size_t i = 0; i < 3; i++)
        buf_char(&file, (char)(packed.size * 2 >> 8 * i));
    buf_slice(&file, buf_contents(&packed));
    size_t end = file.size;
    buf_char(&file, 0x08);
    put_varint(&file, packed.size + 3);
    buf_text(&file, "\x10\x01\x82\xf4\x03\x03ORC");
    buf_char(&file, (char)(file.size - end));
    return parse(buf_contents(&file));
}

/* The footer is filled up by a field that readers do not know. */
static status orc_plain_bytes(size_t size) {
    buf start = start_footer();
    buf_char(&start, 0x7a);
    put_varint(&start, size - start.size - 4);
    return parse_in_one_deflated_chunk(padded(start.data, 'x', size));
}

Test(quick, orc_decompressed) {
    ASSERT_LIMIT(orc_plain_bytes, FOOTER_MOST_BYTES, ERR_LIMIT, "expands past");
}

/* Each byte of the packed list in stats.booleans.true_count becomes a number of eight bytes. */
static status orc_numbers(size_t decoded_size) {
    buf start = start_footer();
    size_t end = start.size + 15 + decoded_size / 8;
    for (const char *tag = "\x3a\x2a\x0a"; *tag; tag++) {
        buf_char(&start, *tag);
        put_varint(&start, end - start.size - 4);
    }
    return parse_in_one_deflated_chunk(padded(start.data, 'x', end));
}

Test(quick, orc_decoded) {
    ASSERT_OK(orc_numbers(128 * MIB - KIB));
    arena_free(&test_scope);
    ASSERT_FAILS(orc_numbers(128 * MIB), ERR_LIMIT, "134217728 bytes of decoded footer");
}

Test(quick, long_bounds) {
    const table_metadata *table = table_with("{'id':1,'name':'c','required':false,'type':'string'}",
                                             "", "'write.metadata.metrics.default':'full'");
    for (size_t size = 64 * KIB; size <= 64 * KIB + 1; size++) {
        const char *chunks = TEXT("[{'12':{'6':'%s','5':'b'}}]", times("a", size));
        const char *bounds = bounds_in(table, parquet_file(parquet_column("'1':6,'6':0", chunks)));
        cr_assert(text_equal(bounds, TEXT("%s..62", times("61", 64 * KIB))));
    }
}
