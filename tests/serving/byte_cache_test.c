/* The store is a scripted S3 on loopback, whose one object can be held back, cut or replaced. */
#include "base/file.h"
#include "base/parallel.h"
#include "gateway/cache/block_index.h"
#include "gateway/cache/byte_cache.h"
#include "sockets.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCKS = 65,
    FILE_BYTES = (BLOCKS - 1) * BLOCK_BYTES + 1000
};

static arena store_scope, cache_scope;
static char contents[FILE_BYTES];
static _Atomic int64_t requests, served_bytes, fails_from = FILE_BYTES, clock_ahead_ms;
static atomic_bool is_held, disk_is_full;
static os_interface faulty;
static storage store;
static cached_file file;
static byte_cache_settings settings;
static byte_cache *bytes;

static status read_object(void *context, char *buffer, size_t room, size_t *size, error *err) {
    int64_t *position = context;
    if (*position + (int64_t)room > fails_from)
        return FAIL(err, ERR_IO, "cut");
    memcpy(buffer, contents + *position, *size = room);
    *position += (int64_t)room;
    served_bytes += (int64_t)room;
    return OK;
}

static void serve_object(void *context, arena *scope, const httpd_request *request,
                         httpd_reply *reply) {
    (void)context;
    requests++;
    while (is_held)
        usleep(1000);
    char *rest = NULL;
    int64_t *first = NEW(scope, int64_t);
    *first = strtoll(pairs_get_any_case(&request->headers, "Range") + strlen("bytes="), &rest, 10);
    int64_t last = strtoll(rest + 1, NULL, 10);
    if (*first >= fails_from) {
        reply->code = 403;
        return;
    }
    *reply = (httpd_reply){
        .code = 206, .read = read_object, .read_context = first, .size = last - *first + 1};
    pairs_add(scope, &reply->headers, "ETag", "\"1\"");
    pairs_add(scope, &reply->headers, "Content-Range",
              text_format(scope, "bytes %" PRId64 "-%" PRId64 "/%d", *first, last, FILE_BYTES));
}

static int64_t write_unless_full(int to, const void *data, size_t size, int64_t offset) {
    return disk_is_full && offset > 0 ? -ENOSPC : os_native.write(to, data, size, offset);
}

static int64_t wall_ahead(void) {
    return os_native.wall_ms() + clock_ahead_ms;
}

/* Closing writes out what is still to be saved. */
static void reopen(void) {
    arena_free(&cache_scope);
    ASSERT_OK(byte_cache_open(&cache_scope, &settings, &bytes, &test_error));
}

static void set_up(void) {
    for (uint32_t word = 0; word < FILE_BYTES / sizeof word; word++)
        memcpy(contents + word * sizeof word, &word, sizeof word);
    faulty = os_native;
    faulty.write = write_unless_full;
    faulty.wall_ms = wall_ahead;
    os = &faulty;
    int port = start_listener(&store_scope, (httpd_settings){.handle = serve_object});
    static pairs keys;
    pairs_add(&test_scope, &keys, "s3.endpoint", TEXT("http://127.0.0.1:%d", port));
    pairs_add(&test_scope, &keys, "s3.access-key-id", "key");
    pairs_add(&test_scope, &keys, "s3.secret-access-key", "secret");
    store = storage_from_properties(&keys);
    store.due = deadline_in(100000);
    file = (cached_file){.store = &store, .size = FILE_BYTES, .origin = "first"};
    ASSERT_OK(location_parse(&test_scope, "s3://bucket", VECTOR_PUSH(&test_scope, &store.allowed),
                             &test_error));
    ASSERT_OK(location_parse(&test_scope, "s3://bucket/data", &file.where, &test_error));
    settings = (byte_cache_settings){.memory_bytes = 64 * MIB,
                                     .folder = TEXT("%s/cache", test_folder()),
                                     .disk_bytes = 64 * MIB,
                                     .disk_idle_ms = 3600000,
                                     .fetch_timeout_ms = 60000};
    reopen();
}

static void tear_down(void) {
    is_held = false;
    arena_free(&cache_scope);
    arena_free(&store_scope);
}

TestSuite(byte_cache, .init = set_up, .fini = tear_down);

static int64_t metric(const char *name) {
    SCRATCH(scope);
    buf out = buf_make(&scope, MIB);
    byte_cache_write_metrics(&out, bytes);
    const char *label = text_format(&scope, "\nicefence_cache_%s ", name);
    return strtoll(strstr(out.data, label) + strlen(label), NULL, 10);
}

static size_t block_files(glob_t *found) {
    glob_t own = {0};
    glob(TEXT("%s/*.block", settings.folder), 0, NULL, found ? found : &own);
    size_t count = (found ? found : &own)->gl_pathc;
    globfree(&own);
    return count;
}

/* Takes the body as the listener would. ERR_CONFLICT means wrong bytes. */
static status check(int64_t offset, int64_t size, error *err) {
    SCRATCH(scope);
    httpd_reply reply = {0};
    TRY(byte_cache_reply(bytes, &scope, &file, offset, size, slice_of("end"), &reply, err));
    buf got = buf_make(&scope, FILE_BYTES + MIB);
    for (size_t i = 0; i < reply.parts.count; i++)
        buf_slice(&got, reply.parts.items[i]);
    for (size_t taken = 0; reply.read && (int64_t)got.size < reply.size; buf_advance(&got, taken))
        TRY(reply.read(reply.read_context, buf_reserve(&got, 50000), 50000, &taken, err));
    bool is_right = reply.size == size + 3 && (int64_t)got.size == reply.size &&
                    memcmp(got.data, contents + offset, size) == 0 &&
                    text_equal(got.data + size, "end");
    return is_right ? OK : FAIL(err, ERR_CONFLICT, "wrong bytes from %" PRId64, offset);
}

static status check_all(void *context, size_t index, arena *scope, error *err) {
    (void)context, (void)index, (void)scope;
    return check(0, FILE_BYTES, err);
}

Test(byte_cache, every_range_is_right_cold_and_warm) {
    const int64_t edges[] = {0, 1, 999, 1000, 1001, 1000 + BLOCK_BYTES, 3 * MIB};
    settings.folder = NULL;
    for (size_t from = 0; from < COUNT_OF(edges); from++) {
        for (size_t to = from; to < COUNT_OF(edges); to++) {
            reopen();
            ASSERT_OK(check(edges[from], edges[to] - edges[from], &test_error));
            int64_t cold_requests = requests;
            ASSERT_OK(check(edges[from], edges[to] - edges[from], &test_error));
            cr_assert_eq(requests, cold_requests);
        }
    }
    ASSERT_FAILS(check(FILE_BYTES, 1, &test_error), ERR_INVALID, "has no 1 bytes");
    ASSERT_FAILS(check(-1, 1, &test_error), ERR_INVALID, "has no 1 bytes");
}

Test(byte_cache, a_footer_takes_one_request) {
    slice got;
    for (size_t size = 8; size < 100000; size *= 100) {
        int64_t at = FILE_BYTES - (int64_t)size;
        ASSERT_OK(byte_cache_read(bytes, &test_scope, &file, at, size, &got, &test_error));
        cr_assert(slice_equal(got, (slice){contents + at, size}));
    }
    cr_assert_eq(requests, 1);
    arena_free(&cache_scope);
}

Test(byte_cache, fetches_ahead_and_gives_up_on_a_silent_store_in_time) {
    SCRATCH(scope);
    is_held = true;
    store.due = deadline_in(50);
    httpd_reply reply = {0};
    ASSERT_FAILS(
        byte_cache_reply(bytes, &scope, &file, 0, FILE_BYTES, (slice){0}, &reply, &test_error),
        ERR_TIMEOUT, "did not answer");
    AWAIT(requests == 4);
    is_held = false;
}

Test(byte_cache, concurrent_misses_share_one_fetch) {
    ASSERT_OK(parallel_for(&test_scope, 8, 8, check_all, NULL, &test_error));
    cr_assert_eq(served_bytes, FILE_BYTES);
}

static status check_or_leave(void *context, size_t index, arena *scope, error *err) {
    (void)context, (void)scope;
    int64_t offset = (int64_t)(index * 7919 * 1021 % (FILE_BYTES - 2 * MIB));
    SCRATCH(left_early);
    if (index % 3 == 0)
        return byte_cache_reply(bytes, &left_early, &file, offset, 2 * MIB, (slice){0},
                                &(httpd_reply){0}, err);
    TRY(check(offset, 2 * MIB, err));
    bool fits = metric("memory_bytes") <= (int64_t)settings.memory_bytes &&
                metric("disk_bytes") <= (int64_t)settings.disk_bytes;
    return fits ? OK : FAIL(err, ERR_LIMIT, "past a cap");
}

Test(byte_cache, small_caps_hold_under_many_readers) {
    settings.memory_bytes = 6 * MIB;
    settings.disk_bytes = 4 * MIB;
    reopen();
    ASSERT_OK(parallel_for(&test_scope, 90, 5, check_or_leave, NULL, &test_error));
    reopen();
    size_t files = block_files(NULL);
    cr_assert(files == 15 || files == 16); /* the first block is short */
}

Test(byte_cache, a_full_cache_replaces_only_blocks_that_have_gone_unread) {
    settings.disk_bytes = BLOCK_BYTES + KIB;
    reopen();
    const int64_t first = 1000, second = first + BLOCK_BYTES;
    const int64_t reads[] = {first, second, first, second, second};
    const int64_t requests_after[] = {1, 2, 2, 3, 3};
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        clock_ahead_ms = i == 3 ? 120000 : 0;
        ASSERT_OK(check(reads[i], 1, &test_error));
        cr_assert_eq(requests, requests_after[i]);
        reopen();
    }
}

Test(byte_cache, a_store_that_fails_in_mid_file_fails_the_read) {
    fails_from = 1000 + 20 * BLOCK_BYTES;
    ASSERT_FAILS(check(0, FILE_BYTES, &test_error), ERR_DENIED, "s3://bucket/data");
    fails_from = FILE_BYTES;
    ASSERT_OK(check(0, FILE_BYTES, &test_error));
}

Test(byte_cache, a_table_created_again_gets_its_own_bytes) {
    ASSERT_OK(check(0, 100, &test_error));
    reopen();
    contents[50] ^= 1;
    file.origin = "second";
    ASSERT_OK(check(0, 100, &test_error));
}

Test(byte_cache, the_disk_outlives_a_restart_and_damage_is_fetched_again) {
    ASSERT_OK(check(0, FILE_BYTES, &test_error));
    reopen();
    ASSERT_OK(check(0, FILE_BYTES, &test_error));
    cr_assert_eq(served_bytes, FILE_BYTES);

    reopen();
    glob_t found;
    cr_assert_eq(block_files(&found), BLOCKS);
    char **paths = found.gl_pathv;
    cr_assert_eq(os->write(os->open(paths[1], OPEN_UPDATE), "damage", 6, 5000), 6);
    cr_assert_eq(os->write(os->open(paths[2], OPEN_UPDATE), "\2", 1, 7), 1); /* the version */
    cr_assert_eq(truncate(paths[3], 100), 0);
    cr_assert_eq(rename(paths[4], paths[9]), 0);
    globfree(&found);
    ASSERT_OK(check(0, FILE_BYTES, &test_error));
    cr_assert_eq(metric("damaged_blocks_total"), 5);
    cr_assert_eq(served_bytes, FILE_BYTES + 5 * BLOCK_BYTES);
    reopen();
    ASSERT_OK(check(0, FILE_BYTES, &test_error));
    cr_assert_eq(served_bytes, FILE_BYTES + 5 * BLOCK_BYTES);
}

Test(byte_cache, a_full_disk_fails_no_read) {
    disk_is_full = true;
    ASSERT_OK(check(0, FILE_BYTES, &test_error));
    AWAIT(metric("failed_writes_total") == BLOCKS);
    cr_assert_eq(block_files(NULL), 0);
}

Test(byte_cache, unread_blocks_leave_the_disk_and_other_files_stay) {
    const char *other = TEXT("%s/notes.txt", settings.folder);
    ASSERT_OK(file_create(other, slice_of("mine"), &test_error));
    ASSERT_OK(check(0, FILE_BYTES, &test_error));
    reopen();
    clock_ahead_ms = settings.disk_idle_ms / 2;
    ASSERT_OK(check(0, 1, &test_error));
    cr_assert_eq(block_files(NULL), BLOCKS);
    clock_ahead_ms = settings.disk_idle_ms;
    AWAIT(block_files(NULL) == 1);
    clock_ahead_ms = 2 * settings.disk_idle_ms;
    AWAIT(block_files(NULL) == 0);
    cr_assert_eq(access(other, F_OK), 0);
}

Test(byte_cache, a_folder_has_one_owner) {
    SCRATCH(scope);
    byte_cache *second = NULL;
    ASSERT_FAILS(byte_cache_open(&scope, &settings, &second, &test_error), ERR_EXISTS,
                 "another gateway");
}
