#include "base/file.h"
#include "sockets.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    LARGE = 16 * 1024 * 1024
};

static arena serving;
static int port, digits_file;
static atomic_int handled, under_way;
static atomic_bool is_released;

static void finish(void) {
    is_released = true;
    arena_free(&serving);
}

TestSuite(httpd, .fini = finish);

static status read_six_then_fail(void *context, char *buffer, size_t room, size_t *size,
                                 error *err) {
    (void)room;
    int *sent = context;
    if (*sent == 6)
        return FAIL(err, ERR_UNAVAILABLE, "the store went away");
    *buffer = (char)('a' + (*sent)++);
    *size = 1;
    return OK;
}

static void count_end(void *unused) {
    (void)unused;
    under_way--;
}

static void handle(void *context, arena *scope, const httpd_request *request, httpd_reply *reply) {
    (void)context;
    under_way++;
    handled++;
    arena_defer(scope, count_end, NULL);
    reply->code = request->body_too_large ? 413 : 200;
    if (text_equal(request->path, "/file")) {
        *reply = (httpd_reply){.code = 200, .file = &digits_file, .offset = 2, .size = 5};
    } else if (text_equal(request->path, "/stream")) {
        slice_to_int64(slice_of(request->query), &reply->size);
        reply->read = read_six_then_fail;
        reply->read_context = NEW(scope, int);
    } else if (text_equal(request->path, "/size")) {
        reply->size = 1234;
    } else if (text_equal(request->path, "/large")) {
        httpd_add_part(scope, reply, (slice){arena_zeroed(scope, LARGE, 1), LARGE});
    } else {
        while (text_equal(request->path, "/wait") && !is_released)
            usleep(1000);
        httpd_add_part(scope, reply, slice_of("path="));
        httpd_add_part(scope, reply, slice_of(request->path));
    }
}

static void start(httpd_settings settings) {
    settings.handle = handle;
    port = start_listener(&serving, settings);
}

static const char *request(const char *line) {
    return TEXT("%s HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n", line);
}

static const char *ask(const char *line) {
    return read_to_end(connect_and_send(port, request(line))).data;
}

static void assert_reply(const char *reply, int size, const char *body) {
    cr_assert(text_starts_with(reply, "HTTP/1.1 200"), "%s", reply);
    cr_assert(strstr(reply, TEXT("Content-Length: %d\r\n", size)), "%s", reply);
    cr_assert_str_eq(strstr(reply, "\r\n\r\n") + 4, body);
}

static bool has_ended(int link) {
    return poll(&(struct pollfd){.fd = link, .events = POLLRDHUP}, 1, 0) > 0;
}

Test(httpd, sends_each_kind_of_body_and_none_for_head) {
    const char *path = TEXT("%s/digits", test_folder());
    ASSERT_OK(file_create(path, slice_of("0123456789"), &test_error));
    ASSERT_OK(file_open(&test_scope, path, OPEN_READ, &digits_file, &test_error));
    start((httpd_settings){0});
    assert_reply(ask("GET /a%2Fb"), 11, "path=/a%2Fb");
    assert_reply(ask("GET /file"), 5, "23456");
    assert_reply(ask("GET /file"), 5, "23456");
    assert_reply(ask("GET /stream?6"), 6, "abcdef");
    assert_reply(ask("HEAD /a"), 7, "");
    assert_reply(ask("HEAD /file"), 5, "");
    assert_reply(ask("HEAD /stream?6"), 6, "");
    assert_reply(ask("HEAD /size"), 1234, "");
}

Test(httpd, a_failed_stream_cuts_a_kept_alive_connection) {
    start((httpd_settings){0});
    int link = connect_and_send(port, "GET /stream?10 HTTP/1.1\r\nHost: h\r\n\r\n");
    assert_reply(read_to_end(link).data, 10, "abcdef");
}

Test(httpd, refuses_oversized_headers_and_unwanted_bodies) {
    start((httpd_settings){0});
    const char *large = TEXT("GET / HTTP/1.1\r\nHost: h\r\nX: %0*d\r\n\r\n", 33 * 1024, 0);
    cr_assert(!strstr(read_to_end(connect_and_send(port, large)).data, " 200 "));
    cr_assert_eq(handled, 0);
    const char *put = "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9999999999\r\n\r\n";
    cr_assert(text_starts_with(read_to_end(connect_and_send(port, put)).data, "HTTP/1.1 413"));
}

Test(httpd, cuts_headers_that_trickle) {
    start((httpd_settings){.header_timeout_ms = 100});
    int link = connect_and_send(port, "GET / HTTP/1.1\r\nX: ");
    for (int sent = 0; !has_ended(link); sent++) {
        cr_assert_lt(sent, 3000);
        send(link, "x", 1, MSG_NOSIGNAL);
        usleep(10000);
    }
    cr_assert_eq(handled, 0);
}

Test(httpd, idle_connections_give_way_and_busy_ones_do_not) {
    start((httpd_settings){.most_connections = 2});
    int busy = connect_and_send(port, request("GET /wait"));
    AWAIT(handled == 1);
    int idle = connect_and_send(port, "");
    int also_busy = connect_and_send(port, request("GET /wait"));
    AWAIT(handled == 2 && has_ended(idle));
    cr_assert_eq(read_to_end(connect_and_send(port, "")).size, 0);
    is_released = true;
    assert_reply(read_to_end(busy).data, 10, "path=/wait");
    assert_reply(read_to_end(also_busy).data, 10, "path=/wait");
}

Test(httpd, slow_readers_hold_no_more_than_the_limit) {
    start((httpd_settings){.most_held_bytes = 2 * (size_t)LARGE});
    int links[4];
    for (int i = 0; i < 4; i++) {
        links[i] = connect_and_send(port, request("GET /large"));
        AWAIT(recv(links[i], &(char){0}, 1, MSG_PEEK) == 1);
    }
    AWAIT(under_way == 2);
    for (int i = 0; i < 4; i++)
        cr_assert_eq(read_to_end(links[i]).size > LARGE, i >= 2);
}

Test(httpd, rests_while_descriptors_are_out) {
    start((httpd_settings){0});
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    int link = socket(AF_INET, SOCK_STREAM, 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)link + 1, before.rlim_max});
    connect_socket(link, port);
    send_text(link, request("GET /"));
    clock_t used = clock();
    usleep(1000000);
    used = clock() - used;
    int handled_meanwhile = handled;
    setrlimit(RLIMIT_NOFILE, &before);
    cr_assert_eq(handled_meanwhile, 0);
    cr_assert_lt(used, CLOCKS_PER_SEC / 10);
    assert_reply(read_to_end(link).data, 6, "path=/");
}
