/* The list of all SQL functions, for the worker and for the gateway, which runs some for it. */
#include "function.h"

/* Each is a list of SQL functions, defined in the file of its name. */
#define FUNCTION_LISTS(X)                                                                          \
    X(fn_attach)                                                                                   \
    X(fn_changes)                                                                                  \
    X(fn_head)                                                                                     \
    X(fn_history)                                                                                  \
    X(fn_inspect)                                                                                  \
    X(fn_register)                                                                                 \
    X(fn_scan)                                                                                     \
    X(fn_url)

#define DECLARE(name) extern const sql_function name[];
FUNCTION_LISTS(DECLARE)

#define ENTRY(name) name,
static const sql_function *const function_lists[] = {FUNCTION_LISTS(ENTRY)};

const sql_function *sql_function_at(size_t position) {
    for (size_t i = 0; i < COUNT_OF(function_lists); i++)
        for (const sql_function *function = function_lists[i]; function->name; function++)
            if (position-- == 0)
                return function;
    return NULL;
}

const sql_function *sql_function_named(const char *name) {
    const sql_function *function = NULL;
    for (size_t i = 0; (function = sql_function_at(i)) && !text_equal(function->name, name); i++) {
    }
    return function;
}
