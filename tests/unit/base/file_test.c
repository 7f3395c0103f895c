#include "base/file.h"
#include "base/gzip.h"
#include "support.h"

static const char *in_folder(const char *name) {
    return text_format(&test_scope, "%s/%s", test_folder(), name);
}

Test(file, create_makes_folders_and_never_overwrites) {
    const char *path = in_folder("a/b/c");
    slice contents;
    ASSERT_OK(file_create(path, slice_of("first"), &test_error));
    ASSERT_FAILS(file_create(path, slice_of("second"), &test_error), ERR_EXISTS, "a/b/c");
    ASSERT_OK(file_read(&test_scope, path, 5, &contents, &test_error));
    cr_assert_str_eq(contents.data, "first");
    ASSERT_FAILS(file_read(&test_scope, path, 4, &contents, &test_error), ERR_LIMIT, "4 bytes");
    ASSERT_OK(file_replace(path, slice_of("third"), &test_error));
    ASSERT_OK(file_read_range(&test_scope, path, 2, 10, &contents, &test_error));
    cr_assert_str_eq(contents.data, "ird");
}

Test(file, a_lock_lasts_as_long_as_its_holder) {
    const char *path = in_folder("locks/x");
    arena first = {0};
    ASSERT_OK(file_lock(&first, path, true, deadline_in(0), &test_error));
    ASSERT_FAILS(file_lock(&test_scope, path, false, deadline_in(5), &test_error), ERR_TIMEOUT,
                 "holds the lock");
    arena_free(&first);
    ASSERT_OK(file_lock(&test_scope, path, false, deadline_in(0), &test_error));
    ASSERT_OK(file_lock(&test_scope, path, false, deadline_in(0), &test_error));
}

Test(gzip, round_trips_within_its_limit_only) {
    slice plain = {arena_zeroed(&test_scope, 1, MIB), MIB}, packed, unpacked;
    ASSERT_OK(gzip_wrap(&test_scope, plain, &packed, &test_error));
    ASSERT_OK(gzip_unwrap(&test_scope, packed, MIB, &unpacked, &test_error));
    cr_assert(slice_equal(plain, unpacked));
    ASSERT_FAILS(gzip_unwrap(&test_scope, packed, MIB - 1, &unpacked, &test_error), ERR_LIMIT,
                 "size limit");
    packed.size -= 3;
    ASSERT_FAILS(gzip_unwrap(&test_scope, packed, 2 * MIB, &unpacked, &test_error), ERR_MALFORMED,
                 "cut off");
}

Test(clock, reads_and_writes_times) {
    int64_t moment = 0;
    cr_assert(time_parse("2026-01-31T12:00:00.25Z", &moment));
    cr_assert_str_eq(time_to_iso(moment).text, "2026-01-31T12:00:00.250Z");
    cr_assert(time_parse("Sat, 31 Jan 2026 12:00:01 GMT", &moment));
    cr_assert_eq(moment, 1769860801000);
    cr_assert_not(time_parse("soon", &moment));
    cr_assert_str_eq(time_to_iso(-1).text, "1969-12-31T23:59:59.999Z");
}
