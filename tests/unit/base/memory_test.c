#include "base/cache.h"
#include "base/map.h"
#include "base/parallel.h"
#include "support.h"

#include <stdatomic.h>

static buf trace;

static void note(void *text) {
    buf_text(&trace, text);
}

Test(arena, cleanups_run_newest_first_also_after_adoption) {
    trace = buf_make(&test_scope, KIB);
    arena outer = {0}, inner = {0};
    cr_assert(arena_defer(&outer, note, "a") && arena_defer(&inner, note, "b") &&
              arena_defer(&inner, note, "c"));
    arena_adopt(&outer, &inner);
    arena_free(&inner);
    cr_assert_eq(trace.size, 0);
    arena_free(&outer);
    cr_assert_str_eq(trace.data, "cba");
}

Test(arena, impossible_sizes_fail) {
    cr_assert_null(arena_alloc(&test_scope, SIZE_MAX - 8));
    cr_assert_null(arena_zeroed(&test_scope, SIZE_MAX / 2, 4));
}

Test(buf, holds_exactly_its_limit_and_remembers_a_failure) {
    buf out = buf_make(&test_scope, 5000);
    for (int i = 0; i < 1000; i++)
        buf_format(&out, "%05d", i);
    ASSERT_OK(buf_check(&out, "the text", &test_error));
    cr_assert_str_eq(out.data + 4990, "0099800999");
    buf_char(&out, 'x');
    buf_text(&out, "");
    ASSERT_FAILS(buf_check(&out, "the text", &test_error), ERR_LIMIT, "limit of 5000 bytes");
}

Test(buf, writes_extreme_integers) {
    buf out = buf_make(&test_scope, KIB);
    buf_int(&out, INT64_MIN);
    buf_int(&out, 0);
    buf_int(&out, INT64_MAX);
    cr_assert_str_eq(out.data, "-922337203685477580809223372036854775807");
}

Test(map, finds_every_key_and_keeps_insertion_order) {
    map table = {0};
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < 5000; i++)
            cr_assert(map_insert(&test_scope, &table, slice_of(text_format(&test_scope, "%d", i))));
    cr_assert_eq(table.entries.count, 5000);
    cr_assert_eq(map_find(&table, slice_of("4321")), &table.entries.items[4321]);
    cr_assert_null(map_find(&table, slice_of("5000")));
}

static const char *put(cache *store, const char *key, size_t size, arena *holder) {
    arena contents = {0};
    char *value = arena_alloc(&contents, size);
    memcpy(value, key, strlen(key) + 1);
    cr_assert(cache_put(store, slice_of(key), &contents, value, holder));
    return value;
}

Test(cache, evicts_the_least_recently_used_but_not_from_under_a_holder) {
    SCRATCH(owner);
    SCRATCH(holder);
    cache *store = cache_new(&owner, 300 * KIB);
    put(store, "a", 100 * KIB, &holder);
    const char *held = put(store, "b", 100 * KIB, &holder);
    cr_assert_not_null(cache_get(store, slice_of("a"), &holder));
    put(store, "c", 100 * KIB, &holder);
    cr_assert_null(cache_get(store, slice_of("b"), &holder));
    cr_assert_str_eq(held, "b");
    cr_assert_str_eq(put(store, "huge", MIB, &holder), "huge");
    cr_assert_null(cache_get(store, slice_of("huge"), &holder));
    cr_assert_str_eq(cache_get(store, slice_of("a"), &holder), "a");
}

static status count_or_fail(void *context, size_t index, arena *scope, error *err) {
    atomic_fetch_add((atomic_size_t *)context, index);
    TRY_ALLOC(arena_alloc(scope, 10), err);
    return index >= 100 ? FAIL(err, ERR_INVALID, "task %zu", index) : OK;
}

Test(parallel, runs_every_task_and_reports_the_first_failure) {
    atomic_size_t sum = 0;
    ASSERT_OK(parallel_for(&test_scope, 100, 8, count_or_fail, &sum, &test_error));
    cr_assert_eq(sum, 4950);
    ASSERT_FAILS(parallel_for(&test_scope, 200, 8, count_or_fail, &sum, &test_error), ERR_INVALID,
                 "task 100");
}

Test(error, stays_one_line_and_keeps_its_remedy) {
    error_set(&test_error, ERR_IO, "a\nb\x1b\xff é %2000d", 1);
    error_prefix(&test_error, "table");
    error_advise(&test_error, "do this");
    cr_assert(text_starts_with(test_error.message, "table: a b ? é"));
    cr_assert(text_ends_with(test_error.message, "; do this"));
}
