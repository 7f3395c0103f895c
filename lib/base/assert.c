/* Prints an assertion that failed, and aborts. */
#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>

void assertion_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "icefence: %s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}
