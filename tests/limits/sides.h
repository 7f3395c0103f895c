/* Tries the limits of limits.md from both sides. The suites `quick` and `heavy` cap each
 * test's memory and CPU time, so a refusal that comes too late fails. */
#ifndef ICEFENCE_TESTS_LIMITS_SIDES_H
#define ICEFENCE_TESTS_LIMITS_SIDES_H

#include "datafile/fixtures.h"

/* `attempt(n)` feeds an input of size `n`. It must take `most`, and refuse one more. */
#define ASSERT_LIMIT(attempt, most, code, words)                                                   \
    do {                                                                                           \
        ASSERT_OK(attempt(most));                                                                  \
        arena_free(&test_scope);                                                                   \
        ASSERT_FAILS(attempt((size_t)(most) + 1), code, words);                                    \
        arena_free(&test_scope);                                                                   \
    } while (0)

/* Lowers the cap on this test's memory. Like the suites' caps, it is off under sanitizers. */
void cap_memory(size_t mebibytes);

const char *times(const char *text, size_t count);

/* `before` and `after` around each number below `count`. */
const char *numbered(const char *before, const char *after, size_t count);

/* `start`, then `filler` up to `size` bytes. */
slice padded(const char *start, char filler, size_t size);

#endif
