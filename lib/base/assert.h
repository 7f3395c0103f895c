/* Assertions state what must hold at a step of a protocol, where only a bug could make it false.
 *
 * They are checked in every build that has the tests, and so in the simulation and the fuzzers.
 * Other builds compile a condition but never evaluate it, so it must have no side effect. Input,
 * replies and files are never checked this way: what is wrong with them is an error. */
#ifndef ICEFENCE_BASE_ASSERT_H
#define ICEFENCE_BASE_ASSERT_H

#include "build_options.h"

/* Prints the condition and its place on standard error, and aborts. */
_Noreturn void assertion_failed(const char *condition, const char *file, int line);

#define ASSERT(condition)                                                                          \
    (!ICEFENCE_ASSERTIONS || (condition) ? (void)0                                                 \
                                         : assertion_failed(#condition, __FILE__, __LINE__))

#endif
