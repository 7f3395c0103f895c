/* Reads standard input into one buffer and hands out the whole lines in it. It waits in short
 * polls, so that it notices a signal while no input comes. */
#include "lines.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define BOM "\xef\xbb\xbf"

enum {
    READ_SIZE = 64 * 1024,
    SIGNAL_CHECK_MS = 200
};

static volatile sig_atomic_t signalled;

static void on_signal(int number) {
    signalled = number;
}

line_reader lines_open(arena *scope) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return (line_reader){.pending = buf_make(scope, LINE_MOST_BYTES + READ_SIZE)};
}

static status read_more(line_reader *reader, bool wait, bool *got_some, error *err) {
    buf *pending = &reader->pending;
    if (reader->taken > 0) {
        memmove(pending->data, pending->data + reader->taken, pending->size - reader->taken);
        buf_truncate(pending, pending->size - reader->taken);
        reader->taken = 0;
    }
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    *got_some = poll(&input, 1, wait ? SIGNAL_CHECK_MS : 0) > 0;
    if (!*got_some)
        return OK;
    char *end = buf_reserve(pending, READ_SIZE);
    TRY(buf_check(pending, "a line", err));
    ssize_t size = read(STDIN_FILENO, end, READ_SIZE);
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        return FAIL(err, ERR_IO, "cannot read the input: %s", strerror(errno));
    buf_advance(pending, size > 0 ? (size_t)size : 0);
    reader->ended = size == 0;
    return OK;
}

status lines_next(line_reader *reader, bool wait, slice *line, error *err) {
    *line = (slice){0};
    while (!signalled) {
        slice all = buf_contents(&reader->pending);
        slice rest = {all.data + reader->taken, all.size - reader->taken};
        const char *end = memchr(rest.data, '\n', rest.size);
        slice next = {rest.data, end ? (size_t)(end - rest.data) : rest.size};
        if (next.size > LINE_MOST_BYTES)
            return FAIL(err, ERR_LIMIT, "line %" PRId64 " is over the limit of %d bytes",
                        reader->number + 1, LINE_MOST_BYTES);
        if (end || (reader->ended && next.size > 0)) {
            reader->taken += next.size + (end != NULL);
            if (reader->number++ == 0 && text_starts_with(next.data, BOM))
                next = (slice){next.data + strlen(BOM), next.size - strlen(BOM)};
            if (slice_trim(next).size == 0)
                continue;
            *line = (slice){next.data, next.size - (next.data[next.size - 1] == '\r')};
            return OK;
        }
        bool got_some = false;
        if (!reader->ended)
            TRY(read_more(reader, wait, &got_some, err));
        if (!got_some && (reader->ended || !wait))
            return OK;
    }
    reader->ended = reader->interrupted = true;
    return OK;
}
