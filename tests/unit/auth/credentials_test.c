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
    cr_assert_eq(fetches, 2);
    cr_assert_str_eq(credentials_cached(&test_scope, &source)->token, "1");
    ASSERT_FAILS(get_on_many_threads(100, NULL), ERR_UNAVAILABLE, "a test: it is down");
}

Test(credentials, a_failed_renewal_backs_off, .init = set_up) {
    ASSERT_OK(get_on_many_threads(0, NULL));
    failing = true;
    for (now_us = 90000000; now_us < 100000000; now_us += 1000)
        ASSERT_OK(get(NULL, 0, &test_scope, &test_error));
    cr_assert(fetches > 2 && fetches < 20, "%d fetches", fetches);
}

/* A store that takes one token, or none at all if that is NULL. */
static const char *wanted_token;
static int sends;

static status store(void *context, const credentials *keys, http_response *response, error *err) {
    (void)context, (void)err;
    sends++;
    *response = (http_response){.code = text_equal(keys->token, wanted_token) ? 200 : 403};
    return OK;
}

static int send_to_store(void) {
    http_response response;
    ASSERT_OK(credentials_send(&source, deadline_in(1000), store, NULL, &response, &test_error));
    return response.code;
}

Test(credentials, a_refusal_brings_new_ones_but_a_lack_of_rights_no_flood, .init = set_up) {
    wanted_token = "2";
    cr_assert_eq(send_to_store(), 200);
    wanted_token = "never";
    for (int i = 0; i < 10; i++)
        cr_assert_eq(send_to_store(), 403);
    cr_assert_eq(fetches, 3);
    now_us += 6000000;
    wanted_token = "4";
    cr_assert_eq(send_to_store(), 200);
}

Test(credentials, a_public_store_stays_readable_after_one_refusal, .init = set_up) {
    credential_cache_start_unsigned(source.cache);
    cr_assert_eq(send_to_store(), 200);
    cr_assert(fetches == 0 && sends == 1);
    wanted_token = "never";
    cr_assert_eq(send_to_store(), 403);
    wanted_token = NULL;
    cr_assert_eq(send_to_store(), 200);
}
