#include "base/cache.h"
#include "base/parallel.h"
#include "sockets.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    THREADS = 8
};

static cache *store;
static atomic_int arrived, loads, failures;
static bool should_fail;

static status load(void *context, arena *contents, const void **value, error *err) {
    (void)context;
    loads++;
    while (arrived < THREADS)
        usleep(1000);
    usleep(500000); /* for the last to get from counting itself to waiting */
    *value = text_copy(contents, "loaded");
    return should_fail ? FAIL(err, ERR_DENIED, "no entry") : OK;
}

static status get(void *context, size_t index, arena *scope, error *err) {
    (void)context, (void)index;
    const void *value = NULL;
    arrived++;
    if (cache_load(store, slice_of("k"), load, NULL, deadline_in(60000), scope, &value, err) == OK)
        return text_equal(value, "loaded") ? OK : FAIL(err, ERR_MALFORMED, "another value");
    failures += text_equal(err->message, "no entry");
    return OK;
}

Test(shared_miss, one_load_serves_all_even_if_it_is_too_large_to_keep) {
    store = cache_new(&test_scope, 1);
    ASSERT_OK(parallel_for(&test_scope, THREADS, THREADS, get, NULL, &test_error));
    cr_assert(loads == 1 && failures == 0);
}

Test(shared_miss, an_error_is_shared_and_not_kept) {
    store = cache_new(&test_scope, MIB);
    should_fail = true;
    ASSERT_OK(parallel_for(&test_scope, THREADS, THREADS, get, NULL, &test_error));
    cr_assert(loads == 1 && failures == THREADS);
    should_fail = false;
    ASSERT_OK(get(NULL, 0, &test_scope, &test_error));
    ASSERT_OK(get(NULL, 0, &test_scope, &test_error));
    cr_assert(loads == 2 && failures == THREADS);
}
