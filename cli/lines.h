/* Lines from standard input, taken as they come. */
#ifndef ICEFENCE_CLI_LINES_H
#define ICEFENCE_CLI_LINES_H

#include "base/buf.h"

enum {
    LINE_MOST_BYTES = 1024 * 1024
};

typedef struct {
    buf pending;
    size_t taken;
    int64_t number; /* of the line given last */
    bool ended;     /* nothing more will be read */
    bool interrupted;
} line_reader;

/* From now on a first SIGINT or SIGTERM ends the input, not the process. */
line_reader lines_open(arena *scope);

/* The next line that is not blank, without a BOM or line end, valid until the next call. Its `data`
 * is NULL at the end of the input or, unless `wait` is set, if none has arrived yet. */
status lines_next(line_reader *reader, bool wait, slice *line, error *err);

#endif
