/* What every unit test needs: a scope, an error, and assertions that show the error's message. */
#ifndef ICEFENCE_TESTS_SUPPORT_H
#define ICEFENCE_TESTS_SUPPORT_H

#include "json/json.h"

#include <criterion/criterion.h>

/* Each test runs in a process of its own, so these need no clean-up. */
extern arena test_scope;
extern error test_error;

#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        status result_ = (call);                                                                   \
        cr_assert_eq(result_, OK, "%s failed: %s", #call, test_error.message);                     \
    } while (0)

#define ASSERT_FAILS(call, code, words)                                                            \
    do {                                                                                           \
        test_error = (error){0};                                                                   \
        status result_ = (call);                                                                   \
        cr_assert(result_ == (code) && strstr(test_error.message, words), "%s gave %d: %s", #call, \
                  result_, test_error.message);                                                    \
    } while (0)

/* Parses JSON written with ' for ". */
json *test_json(const char *text);

/* The node as JSON, with ' for ". */
const char *test_json_text(const json *node);

/* A new empty folder, removed when the test ends. */
const char *test_folder(void);

#endif
