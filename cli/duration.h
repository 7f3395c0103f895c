/* Options that take a length of time. */
#ifndef ICEFENCE_CLI_DURATION_H
#define ICEFENCE_CLI_DURATION_H

#include "command.h"

/* Reads a value such as 500ms, 30s, 10m, 12h or 7d into `*ms`, which keeps its value if the option
 * was not given. Only 0 needs no unit. */
status option_duration(invocation *call, const char *name, int64_t *ms, error *err);

#endif
