/* The icefence program. It finds the command that the arguments name, opens the config for it, and
 * turns its result into one line on standard error and an exit status. */
#include "api/open.h"
#include "arguments.h"
#include "base/trace.h"

#include <signal.h>
#include <stdio.h>

/* In the order of --help. Each is defined in the file of its name. */
#define COMMANDS(HEADING, X)                                                                       \
    HEADING("Set up and run a host")                                                               \
    X(cmd_setup)                                                                                   \
    X(cmd_serve)                                                                                   \
    X(cmd_follow)                                                                                  \
    X(cmd_status)                                                                                  \
    X(cmd_doctor)                                                                                  \
    X(cmd_fence)                                                                                   \
    HEADING("Read from ClickHouse")                                                                \
    X(cmd_head)                                                                                    \
    X(cmd_attach)                                                                                  \
    X(cmd_changes)                                                                                 \
    X(cmd_ddl)                                                                                     \
    HEADING("Look into tables")                                                                    \
    X(cmd_tables)                                                                                  \
    X(cmd_history)                                                                                 \
    X(cmd_files)                                                                                   \
    X(cmd_partitions)                                                                              \
    HEADING("Write rows")                                                                          \
    X(cmd_register)                                                                                \
    X(cmd_ingest)                                                                                  \
    X(cmd_export)                                                                                  \
    X(cmd_delete)                                                                                  \
    X(cmd_recover)                                                                                 \
    HEADING("Manage tables and branches")                                                          \
    X(cmd_create)                                                                                  \
    X(cmd_alter)                                                                                   \
    X(cmd_ref)                                                                                     \
    X(cmd_publish)                                                                                 \
    X(cmd_rollback)                                                                                \
    HEADING("Keep tables healthy")                                                                 \
    X(cmd_compact)                                                                                 \
    X(cmd_expire)                                                                                  \
    X(cmd_gc)                                                                                      \
    X(cmd_leftovers)

#define NO_HEADING(title)
#define DECLARE(name) extern const command name;
COMMANDS(NO_HEADING, DECLARE)

#define ENTRY(name) &(name),
static const command *const commands[] = {COMMANDS(NO_HEADING, ENTRY)};

enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_OUTCOME_UNKNOWN = 3
};

#define PRINT_HEADING(title) fprintf(out, "\n%s:\n", title);
#define PRINT_ENTRY(listed) fprintf(out, "  %-12s%s\n", (listed).name, (listed).summary);

static void print_overview(FILE *out) {
    fprintf(out, "Usage: icefence COMMAND [OPTION...]\n\n"
                 "Verified Iceberg reads and exactly-once commits for ClickHouse.\n");
    COMMANDS(PRINT_HEADING, PRINT_ENTRY)
    fprintf(out, "\nA TABLE is [catalog:]namespace.table[@branch | @tag | @snapshot-id | @time].\n"
                 "'icefence COMMAND --help' describes a command; --version prints the version.\n"
                 "Exit status: 0 done, 1 failed, 2 usage, 3 commit outcome still unknown.\n");
}

/* Removes the command's name from `words`, where common options may come before it. */
static const char *take_command_name(char **words) {
    while (*words && (*words)[0] == '-')
        words += text_equal(*words, "--config") && words[1] ? 2 : 1;
    const char *name = *words;
    for (; *words; words++)
        words[0] = words[1];
    return name;
}

static status find_command(const char *name, const command **found, error *err) {
    const char *nearest = NULL;
    size_t nearness = 0;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(commands[i]->name, name)) {
            *found = commands[i];
            return OK;
        }
        if (text_is_nearer(name, commands[i]->name, &nearness))
            nearest = commands[i]->name;
    }
    error_set(err, ERR_INVALID, "unknown command '%s'", name);
    if (nearest)
        error_advise(err, "did you mean '%s'?", nearest);
    return ERR_INVALID;
}

static int run_without_command(const char *option) {
    if (text_equal(option, "--version")) {
        puts("icefence " ICEFENCE_VERSION);
        return EXIT_DONE;
    }
    bool asked = text_equal(option, "--help") || text_equal(option, "-h");
    print_overview(asked ? stdout : stderr);
    return asked ? EXIT_DONE : EXIT_USAGE;
}

static status run(const char *name, char **words, invocation *call, error *err) {
    const command *chosen = NULL;
    call->misused = true;
    TRY(find_command(name, &chosen, err));
    TRY(parse_arguments(chosen, words, call, err));
    call->misused = false;
    if (pairs_get(&call->options, "help")) {
        print_command_help(chosen);
        return OK;
    }
    if (pairs_get(&call->options, "verbose"))
        trace_to_stderr();
    if (!chosen->without_config)
        TRY(client_open(call->scope, pairs_get(&call->options, "config"), &call->client, err));
    return chosen->run(call, err);
}

int main(int count, char **words) {
    if (count < 1)
        return EXIT_USAGE;
    signal(SIGPIPE, SIG_IGN); /* a closed pipe must not end a commit halfway */
    const char *name = take_command_name(words + 1);
    char help[] = "--help";
    if (text_equal(name, "help") && words[1] && words[1][0] != '-') {
        name = words[1];
        words[1] = help;
    }
    if (!name || text_equal(name, "help"))
        return run_without_command(name ? "--help" : words[1]);

    SCRATCH(scope);
    invocation call = {.scope = &scope};
    error err = {0};
    status result = run(name, words + 1, &call, &err);
    if (result == OK)
        return EXIT_DONE;
    fprintf(stderr, "icefence: %s%s\n", err.message, call.misused ? " (see --help)" : "");
    return call.misused ? EXIT_USAGE : result == ERR_UNKNOWN ? EXIT_OUTCOME_UNKNOWN : EXIT_FAILED;
}
