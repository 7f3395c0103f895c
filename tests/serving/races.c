/* Many clients at once against the listener and the byte cache, for ThreadSanitizer, under which
 * Criterion does not start. The caches are far smaller than the file, there are more clients than
 * connections, and some clients leave in mid-reply. Every byte that arrives is checked.
 *
 * Usage: serving-races FOLDER, in which it leaves files. */
#include "base/cache.h"
#include "base/file.h"
#include "base/parallel.h"
#include "gateway/cache/byte_cache.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_BYTES = 12 * 1024 * 1024,
    RANGE_BYTES = 1024 * 1024,
    REQUESTS = 300,
    CLIENTS = 12
};

static char contents[FILE_BYTES];
static storage store;
static cached_file file = {.store = &store, .size = FILE_BYTES, .origin = "table"};
static byte_cache *bytes;
static cache *offsets;
static socket_address server;
static atomic_int whole_replies;

static status parse_offset(void *text, arena *scope, const void **value, error *err) {
    int64_t *offset = NEW(scope, int64_t);
    TRY_ALLOC(*value = offset, err);
    *offset = strtoll(text, NULL, 10);
    return OK;
}

static void handle(void *context, arena *scope, const httpd_request *request, httpd_reply *reply) {
    (void)context;
    error err;
    const void *offset = NULL;
    buf metrics = buf_make(scope, MIB);
    byte_cache_write_metrics(&metrics, bytes);
    if (cache_load(offsets, slice_of(request->query), parse_offset, (void *)request->query,
                   store.due, scope, &offset, &err) == OK &&
        byte_cache_reply(bytes, scope, &file, *(const int64_t *)offset, RANGE_BYTES, (slice){0},
                         reply, &err) == OK)
        reply->code = 200;
}

static status ask(void *context, size_t index, arena *unused, error *err) {
    (void)context, (void)unused;
    SCRATCH(scope);
    size_t offset = index / 3 * 700001 % (FILE_BYTES - RANGE_BYTES);
    size_t most = index % 4 == 0 ? KIB : 2 * (size_t)RANGE_BYTES, size = 0;
    char *got = arena_alloc(&scope, most);
    TRY_ALLOC(got, err);
    int link = socket(AF_INET, SOCK_STREAM, 0);
    TRY(connect(link, &server.any, sizeof server.v4) == 0 ? OK : FAIL(err, ERR_IO, "no listener"));
    dprintf(link, "GET /?%zu HTTP/1.0\r\n\r\n", offset);
    for (ssize_t more; size < most && (more = recv(link, got + size, most - size, 0)) > 0;)
        size += (size_t)more;
    close(link);

    const char *blank_line = memmem(got, size, "\r\n\r\n", 4);
    if (!blank_line)
        return sleep_before(store.due, 20) ? OK : FAIL(err, ERR_TIMEOUT, "too slow"); /* no room */
    slice body = {blank_line + 4, size - (size_t)(blank_line + 4 - got)};
    whole_replies += body.size == RANGE_BYTES;
    return slice_equal(body, (slice){contents + offset, body.size})
               ? OK
               : FAIL(err, ERR_MALFORMED, "wrong bytes from offset %zu", offset);
}

static status run(arena *scope, const char *folder, error *err) {
    for (uint32_t word = 0; word < FILE_BYTES / sizeof word; word++)
        memcpy(contents + word * sizeof word, &word, sizeof word);
    store = storage_from_properties(NULL);
    store.due = deadline_in(300000);
    TRY(location_parse(scope, folder, VECTOR_PUSH(scope, &store.allowed), err));
    TRY(location_parse(scope, text_format(scope, "%s/data", folder), &file.where, err));
    TRY(file_replace(file.where.path, (slice){contents, FILE_BYTES}, err));

    byte_cache_settings caching = {.memory_bytes = 6 * MIB,
                                   .folder = text_format(scope, "%s/cache", folder),
                                   .disk_bytes = 8 * MIB,
                                   .disk_idle_ms = 2000,
                                   .fetch_timeout_ms = 60000};
    TRY(byte_cache_open(scope, &caching, &bytes, err));
    TRY_ALLOC(offsets = cache_new(scope, 16 * KIB), err);
    httpd_settings listening = {.handle = handle, .most_connections = CLIENTS - 1};
    httpd *listener = NULL;
    httpd_address_parse("127.0.0.1:0", false, &listening.address);
    httpd_prepare_process();
    TRY(httpd_start(scope, &listening, &listener, err));
    server = listening.address.socket;
    server.v4.sin_port = htons(httpd_port(listener));

    TRY(parallel_for(scope, REQUESTS, CLIENTS, ask, NULL, err));
    return whole_replies >= CLIENTS ? OK : FAIL(err, ERR_LIMIT, "hardly any reply was whole");
}

int main(int count, char **words) {
    SCRATCH(scope);
    error err = {.message = "usage: serving-races FOLDER"};
    if (count == 2 && run(&scope, words[1], &err) == OK) {
        printf("%d whole replies\n", whole_replies);
        return 0;
    }
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
