#include "base/file.h"
#include "base/os.h"
#include "datafile/fixtures.h"

#include <stdlib.h>

static slice good_parquet(void) {
    return parquet_file(parquet_column(
        "'1':6,'3':1,'6':0", "[{'12':{'3':1,'6':'a','5':'b'},'16':{'3':[1,9]}},{'12':{'3':10}}]"));
}

static slice good_orc(void) {
    return orc_column("'1':7,'7':{'1':'iceberg.id','2':'1'}", "'4':{'1':'a','2':'b'}", "", 9);
}

Test(footer_damage, is_named) {
    const char *root = "'2':[{'4':'root','5':1},{'4':'c','1':1}]";
    const struct {
        slice file;
        status code;
        const char *message;
    } cases[] = {
        {slice_of(""), ERR_MALFORMED, "is empty"},
        {slice_of("id,total\n1,2\n"), ERR_MALFORMED, "in another format"},
        {slice_of("PARE........PARE"), ERR_UNSUPPORTED, "encrypted"},
        {slice_of("PAR1....\x01\x01\x01\x01PAR1"), ERR_MALFORMED, "truncated"},
        {{good_parquet().data + 1, good_parquet().size - 1}, ERR_MALFORMED, "start with PAR1"},
        {parquet_file(TEXT("{%s,'3':0,'4':[],'8':{}}", root)), ERR_UNSUPPORTED, "encrypted"},
        {parquet_file(TEXT("{%s,'3':1,'4':[]}", root)), ERR_MALFORMED, "do not add up"},
        {parquet_file(TEXT("{%s,'3':1,'4':[{'3':1,'1':[]}]}", root)), ERR_MALFORMED, "a row group"},
        {parquet_file(TEXT("{%s,'3':1,'4':[{'3':1,'1':[{'1':'part-0'}]}]}", root)), ERR_UNSUPPORTED,
         "other files"},
        {parquet_file(parquet_column("'1':1", "[{'7':97}]")), ERR_MALFORMED, "'c' lies outside"},
        {parquet_file(parquet_column("'1':1", "[{'1':2}]")), ERR_MALFORMED, "a column chunk"},
        {parquet_file(parquet_column("'1':1", "[{'4':99}]")), ERR_UNSUPPORTED, "codec"},
        {parquet_file(parquet_column("'1':1,'4':'#6100'", "[]")), ERR_MALFORMED, "not text"},
        {parquet_file("{'2':[{'4':'root','5':2},{'4':'c','1':1}],'3':0,'4':[]}"), ERR_MALFORMED,
         "cut short"},
        {parquet_file("{'2':[{'4':'root'}],'3':0,'4':[]}"), ERR_UNSUPPORTED, "no named columns"},
        {orc_column("'1':3", "'10':0", ",'10':{}", 9), ERR_UNSUPPORTED, "encrypted"},
        {orc_column("'1':3", "'10':0", ",'3':{'1':3,'3':98}", 9), ERR_MALFORMED, "lies outside"},
        {orc_column("'1':3", "'10':0", ",'6':11", 9), ERR_MALFORMED, "do not add up"},
        {orc_file("{'4':[{'1':12,'2':0,'3':'c'},{}]}", 9), ERR_MALFORMED, "form a tree"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        inspected_file file;
        ASSERT_FAILS(inspect_slice(cases[i].file, &file), cases[i].code, cases[i].message);
    }
}

static const char *repeated(const char *text, size_t count) {
    buf out = buf_make(&test_scope, 16 * MIB);
    while (count-- > 0)
        buf_text(&out, text);
    return out.data;
}

static slice nested(size_t depth) {
    return parquet_file(
        TEXT("{'2':[%s{'4':'c','1':1}],'3':0,'4':[]}", repeated("{'4':'s','5':1},", depth)));
}

static slice wide(size_t columns) {
    return parquet_file(TEXT("{'2':[{'4':'root','5':%zu}%s],'3':0,'4':[]}", columns,
                             repeated(",{'4':'c','1':1}", columns)));
}

Test(footer_damage, limits_hold) {
    inspected_file file;
    ASSERT_OK(inspect_slice(nested(FOOTER_MOST_DEPTH), &file));
    ASSERT_FAILS(inspect_slice(nested(FOOTER_MOST_DEPTH + 1), &file), ERR_LIMIT, "32 levels");
    ASSERT_OK(inspect_slice(wide(FOOTER_MOST_COLUMNS), &file));
    ASSERT_FAILS(inspect_slice(wide(FOOTER_MOST_COLUMNS + 1), &file), ERR_LIMIT, "10000 columns");
    slice groups = parquet_file(TEXT("{'2':[{'4':'root','5':1},{'4':'c','1':1}],'3':0,'4':[%s{}]}",
                                     repeated("{},", FOOTER_MOST_SPLITS)));
    ASSERT_FAILS(inspect_slice(groups, &file), ERR_LIMIT, "100000 row groups");
    slice deep = parquet_file(TEXT("{'99':%s%s}", repeated("[", 100), repeated("]", 100)));
    ASSERT_FAILS(inspect_slice(deep, &file), ERR_MALFORMED, "does not parse");
    slice empty_messages = orc_file(TEXT("{'7':[%s{}]}", repeated("{},", 2000 * 1000)), 9);
    ASSERT_FAILS(inspect_slice(empty_messages, &file), ERR_LIMIT, "decoded footer");

    size_t size = 0;
    ASSERT_FAILS(footer_size(slice_of("PAR1\x01\x01\x01\x04PAR1"), INT64_MAX, &size, &test_error),
                 ERR_LIMIT, "bytes of footer");
}

/* The copy has no slack, so that ASan sees any read past its end. */
static status bind_copy(slice file, size_t size, size_t at, int change) {
    char *copy = malloc(size);
    memcpy(copy, file.data, size);
    copy[at] = (char)(copy[at] ^ change);
    bound_files bound;
    test_error = (error){0};
    status result = bind_slice(table_of("string"), (slice){copy, size}, &bound);
    free(copy);
    cr_assert(result == OK || strstr(test_error.message, "file:///in/part: "), "%d", result);
    arena_free(&test_scope);
    return result;
}

Test(footer_damage, no_cut_or_flipped_bit_crashes) {
    for (int is_orc = 0; is_orc < 2; is_orc++) {
        SCRATCH(kept);
        slice file = is_orc ? good_orc() : good_parquet();
        file.data = slice_copy(&kept, file);
        ASSERT_OK(bind_copy(file, file.size, 0, 0));
        for (size_t at = 0; at < file.size; at++) {
            cr_assert(at == 0 || bind_copy(file, at, 0, 0) != OK, "cut to %zu bytes", at);
            for (int bit = 0; bit < 8; bit++)
                bind_copy(file, file.size, at, 1 << bit);
        }
    }
}

static size_t allocations_left;

static void *failing_reallocate(void *memory, size_t size) {
    return allocations_left-- == 0 ? NULL : os_native.reallocate(memory, size);
}

static status read_infer_and_bind(const storage *store, const location *where,
                                  const table_metadata *table) {
    SCRATCH(scope);
    inspected_file files[2];
    schema columns;
    int32_t last = 0;
    bound_files bound;
    TRY(inspect_files(&scope, store, where, 2, NULL, files, &test_error));
    TRY(inspect_infer_schema(&scope, files, 2, 2, &columns, &last, &test_error));
    return inspect_bind(&scope, table, files, 2, &bound, &test_error);
}

Test(footer_damage, every_allocation_may_fail) {
    const char *folder = test_folder();
    storage store = {0};
    location where[2];
    ASSERT_OK(location_parse_list(&test_scope, folder, &store.allowed, &test_error));
    /* The first footer is too long for one read. */
    const char *long_bound = repeated("b", 100 * KIB);
    slice files[] = {parquet_file(parquet_column("'1':6,'6':0",
                                                 TEXT("[{'12':{'6':'a','5':'%s'}}]", long_bound))),
                     good_orc()};
    for (size_t i = 0; i < 2; i++) {
        ASSERT_OK(location_parse(&test_scope, TEXT("%s/%zu", folder, i), &where[i], &test_error));
        ASSERT_OK(file_create(where[i].path, files[i], &test_error));
    }
    table_metadata *table = table_of("string");
    os_interface failing = os_native;
    failing.reallocate = failing_reallocate;
    os = &failing;
    size_t failures = 0;
    status result = ERR_MEMORY;
    for (; result == ERR_MEMORY; failures++) {
        allocations_left = failures;
        result = read_infer_and_bind(&store, where, table);
    }
    os = &os_native;
    ASSERT_OK(result);
    cr_expect_gt(failures, 5);
}
