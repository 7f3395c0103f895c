#include "sides.h"

#include <sys/resource.h>

#ifdef ICEFENCE_SANITIZED
static const bool capped = false;
#else
static const bool capped = true;
#endif

static void cap(int resource, rlim_t most) {
    cr_assert(!capped || setrlimit(resource, &(struct rlimit){most, most}) == 0);
}

void cap_memory(size_t mebibytes) {
    cap(RLIMIT_DATA, mebibytes * MIB);
}

static void cap_quick(void) {
    cap_memory(512);
    cap(RLIMIT_CPU, 10);
}

static void cap_heavy(void) {
    cap_memory(3072);
    cap(RLIMIT_CPU, 60);
}

TestSuite(quick, .init = cap_quick);
TestSuite(heavy, .init = cap_heavy);

Test(quick, the_cap_on_memory_holds) {
    if (!capped)
        cr_skip_test("sanitizers need more");
    cr_assert_not_null(arena_alloc(&test_scope, 256 * MIB));
    cr_assert_null(arena_alloc(&test_scope, 256 * MIB));
}

const char *times(const char *text, size_t count) {
    buf out = buf_make(&test_scope, strlen(text) * count);
    while (count-- > 0)
        buf_text(&out, text);
    ASSERT_OK(buf_check(&out, "the input", &test_error));
    return buf_contents(&out).data;
}

const char *numbered(const char *before, const char *after, size_t count) {
    buf out = buf_make(&test_scope, 64 * MIB);
    for (size_t i = 0; i < count; i++)
        buf_format(&out, "%s%zu%s", before, i, after);
    ASSERT_OK(buf_check(&out, "the input", &test_error));
    return buf_contents(&out).data;
}

slice padded(const char *start, char filler, size_t size) {
    buf out = buf_make(&test_scope, size);
    buf_text(&out, start);
    size_t rest = size - out.size;
    char *end = buf_reserve(&out, rest);
    cr_assert_not_null(end);
    memset(end, filler, rest);
    buf_advance(&out, rest);
    return buf_contents(&out);
}
