#include "offline.h"

#include "base/os.h"
#include "net/http.h"

#include <errno.h>

static slice only_file, script;
static int64_t now_us;

slice take_until(slice *rest, char separator) {
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    slice taken = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = end ? (slice){end + 1, rest->size - taken.size - 1} : slice_of("");
    return taken;
}

static int64_t wall_ms(void) {
    return now_us / 1000;
}

static int64_t monotonic_us(void) {
    return now_us;
}

static void sleep_us(int64_t duration) {
    now_us += duration;
}

static int open_file(const char *path, open_mode mode) {
    (void)path;
    return mode == OPEN_READ ? 0 : -EROFS;
}

static void close_file(int file) {
    (void)file;
}

static int64_t read_file(int file, void *data, size_t size, int64_t offset) {
    (void)file;
    if ((size_t)offset >= only_file.size)
        return 0;
    size_t left = only_file.size - (size_t)offset, given = size < left ? size : left;
    memcpy(data, only_file.data + offset, given);
    return (int64_t)given;
}

static int stat_file(const char *path, file_info *info) {
    (void)path;
    *info = (file_info){.size = (int64_t)only_file.size};
    return 0;
}

static int list_folder(const char *path, folder_visitor visit, void *context) {
    (void)path;
    visit(context, "slot-0", &(file_info){.size = (int64_t)only_file.size});
    return 0;
}

static status play(arena *scope, const http_request *request, http_response *response, error *err) {
    int64_t code = script.size ? 200 : 404;
    slice text = take_until(&script, '\f');
    if (text.size >= 4 && *text.data == '!' && slice_to_int64((slice){text.data + 1, 3}, &code))
        text = (slice){text.data + 4, text.size - 4};
    buf body = buf_make(scope, request->reply_limit);
    buf_slice(&body, text);
    *response = (http_response){.code = (int)code, .body = buf_contents(&body), .sent = true};
    return buf_check(&body, "the reply", err);
}

void go_offline(slice file, slice replies) {
    /* The calls that change files are left out, so that making one is a crash. */
    static os_interface offline = {.wall_ms = wall_ms,
                                   .monotonic_us = monotonic_us,
                                   .sleep_us = sleep_us,
                                   .open = open_file,
                                   .close = close_file,
                                   .read = read_file,
                                   .stat = stat_file,
                                   .list = list_folder,
                                   .http = play};
    offline.reallocate = os_native.reallocate;
    offline.release = os_native.release;
    offline.random = os_native.random;
    os = &offline;
    only_file = file;
    script = replies;
    now_us = 1000 * (int64_t)1000;
}
