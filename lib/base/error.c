/* Formats error messages. Every one is cut to a fixed size and made a single line of valid UTF-8.
 */
#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Messages quote outside text, which may hold line breaks, escapes or broken UTF-8. */
static void make_one_line(char *message) {
    size_t size = strlen(message);
    for (size_t at = 0; at < size;) {
        size_t width = utf8_width(message + at, size - at);
        if (width == 0)
            message[at] = '?';
        else if ((unsigned char)message[at] < ' ' || message[at] == 0x7f)
            message[at] = ' ';
        at += width ? width : 1;
    }
}

void error_set(error *err, status code, const char *format, ...) {
    char message[ERROR_MESSAGE_SIZE]; /* an argument may be err->message itself */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_one_line(message);
    memcpy(err->message, message, strlen(message) + 1);
    err->code = code;
}

void error_prefix(error *err, const char *format, ...) {
    char context[ERROR_MESSAGE_SIZE / 3];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_set(err, err->code, "%s: %s", context, err->message);
}

void error_advise(error *err, const char *format, ...) {
    char remedy[ERROR_MESSAGE_SIZE / 3];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(remedy, sizeof remedy, format, arguments);
    va_end(arguments);
    int room = (int)(ERROR_MESSAGE_SIZE - strlen(remedy) - sizeof "; ");
    error_set(err, err->code, "%.*s; %s", room, err->message, remedy);
}
