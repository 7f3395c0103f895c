/* When credentials are fetched again, with a provider that counts its calls and a clock that the
 * test moves. */
#include "support.h"

#include "auth/credentials.h"
#include "base/os.h"
#include "base/parallel.h"

#include <stdatomic.h>

static atomic_int fetches;
static bool failing;
static int64_t now_us;
static credential_source source;

static int64_t test_clock(void) {
    return now_us;
}

static status count_fetch(arena *scope, const credential_source *from, deadline due,
                          credentials *out, int64_t *lifetime_ms, error *err) {
    (void)from, (void)due;
    out->token = text_format(scope, "%d", ++fetches);
    *lifetime_ms = 100000;
    os->sleep_us(10000); /* lets other threads arrive meanwhile */
    return failing ? FAIL(err, ERR_UNAVAILABLE, "it is down") : OK;
}

static void set_up(void) {
    static const credential_provider counting = {"a test", NULL, count_fetch};
    static os_interface rigged;
    rigged = os_native;
    rigged.monotonic_us = test_clock;
    os = &rigged;
    source = (credential_source){.provider = &counting, .cache = credential_cache_new(&test_scope)};
}

static status get(void *rejected, size_t index, arena *scope, error *err) {
    (void)index;
    const credentials *got = NULL;
    return credentials_get(scope, &source, rejected, deadline_in(1000), &got, err);
}

static status get_on_many_threads(int64_t at_s, const credentials *rejected) {
    now_us = at_s * 1000000;
    return parallel_for(&test_scope, 16, 16, get, (void *)rejected, &test_error);
}

Test(credentials, threads_share_each_fetch, .init = set_up) {
    ASSERT_OK(get_on_many_threads(0, NULL));
    ASSERT_OK(get_on_many_threads(89, NULL));
    cr_assert_eq(fetches, 1);
    ASSERT_OK(get_on_many_threads(91, NULL));
    cr_assert_eq(fetches, 2);
    ASSERT_OK(get_on_many_threads(91, credentials_cached(&test_scope, &source)));
    cr_assert_eq(fetches, 3);
}

Test(credentials, the_old_ones_serve_until_they_expire, .init = set_up) {
    ASSERT_OK(get_on_many_threads(0, NULL));
    failing = true;
    ASSERT_OK(get_on_many_threads(99, NULL));
    cr_assert_gt(fetches, 1);
    cr_assert_str_eq(credentials_cached(&test_scope, &source)->token, "1");
    ASSERT_FAILS(get_on_many_threads(100, NULL), ERR_UNAVAILABLE, "login failed: it is down");
}
