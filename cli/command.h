/* A command of the icefence program: its help, its options and the function that runs it. To add
 * one, define `const command cmd_NAME` in cli/cmd_NAME.c, and name it in COMMANDS and a section
 * of the overview (main.c), and in the source list. */
#ifndef ICEFENCE_CLI_COMMAND_H
#define ICEFENCE_CLI_COMMAND_H

#include "base/options.h"
#include "table/client.h"
#include "json/json.h"

typedef struct {
    arena *scope;
    client *client; /* NULL if the command is `without_config` */
    text_list operands;
    pairs options; /* a flag's value is "true" */
    bool json;
    bool misused; /* set by USAGE_ERROR */
} invocation;

typedef struct {
    const char *name;
    const char *operands; /* as in "TABLE FILE..." */
    size_t fewest_operands;
    size_t most_operands;
    const char *summary;           /* one line */
    const char *details;           /* for --help: lines of at most 80 characters, or NULL */
    const command_option *options; /* or NULL; the common ones are in arguments.c */
    bool without_config;
    /* A failure is printed for it. The exit status is 3 for ERR_UNKNOWN, and otherwise 1. */
    status (*run)(invocation *call, error *err);
} command;

/* Fails with exit status 2. */
#define USAGE_ERROR(call, err, ...) ((call)->misused = true, FAIL(err, ERR_INVALID, __VA_ARGS__))

/* Reads a numeric option into `*number`, which keeps its value if the option was not given. */
status option_number(invocation *call, const char *name, int64_t least, int64_t *number,
                     error *err);

/* These print to standard output and flush it. A NULL node is taken for a failed allocation. */
status print_line(const char *text, error *err);
status print_json(const json *node, error *err);

/* Prints an object as JSON under --json, and otherwise as aligned "name  value" lines. */
status print_object(const invocation *call, const json *object, error *err);

/* Prints an array of objects that have the same members as JSON under --json, and otherwise as
 * aligned columns under a heading. */
status print_rows(const invocation *call, const json *rows, error *err);

/* JSON's null for ABSENT; NULL when memory runs out. */
json *number_or_null(arena *scope, int64_t number);

#endif
