/* Writes trace lines. Each goes out in one write to a file opened for appending, so the lines of
 * threads and processes do not mix. This calls the system directly, not through `os`, so that
 * tracing cannot change the course of a simulated run. */
#include "base/trace.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

atomic_bool trace_enabled;

static struct {
    pthread_mutex_t mutex;
    bool to_stderr;
    int file;
} outputs = {PTHREAD_MUTEX_INITIALIZER, false, -1};

/* A trace that cannot be written must not fail the work that it describes. */
static void write_line(int file, const char *line, size_t size) {
    while (write(file, line, size) < 0 && errno == EINTR) {
    }
}

void trace_write(const char *topic, const char *format, ...) {
    char line[ERROR_MESSAGE_SIZE + 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    error text; /* which keeps outside text to one line of UTF-8 */
    error_set(&text, OK, "%s: %s", topic, line);
    size_t size = (size_t)snprintf(line, sizeof line, "%s [%d] %s\n",
                                   time_to_iso(os_native.wall_ms()).text, getpid(), text.message);
    pthread_mutex_lock(&outputs.mutex);
    if (outputs.to_stderr)
        write_line(STDERR_FILENO, line, size);
    if (outputs.file >= 0)
        write_line(outputs.file, line, size);
    pthread_mutex_unlock(&outputs.mutex);
}

void trace_to_stderr(void) {
    pthread_mutex_lock(&outputs.mutex);
    outputs.to_stderr = true;
    trace_enabled = true;
    pthread_mutex_unlock(&outputs.mutex);
}

status trace_to_file(const char *path, error *err) {
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int file = path ? open(path, flags, 0640) : -1;
    if (path && file < 0)
        return file_check(-errno, "open the trace file", path, err);
    pthread_mutex_lock(&outputs.mutex);
    if (outputs.file >= 0)
        close(outputs.file);
    outputs.file = file;
    trace_enabled = outputs.to_stderr || file >= 0;
    pthread_mutex_unlock(&outputs.mutex);
    return OK;
}
