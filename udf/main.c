/* The executable_pool worker: one process serves one SQL function, block after block. ClickHouse
 * fails a query on any output to stderr, so only a failure writes there, and then exits. */
#include "api/open.h"
#include "base/options.h"
#include "base/os.h"
#include "base/parallel.h"
#include "base/trace.h"
#include "block.h"

#include <signal.h>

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

static const size_t largest_answer = 256 * MIB;

typedef struct {
    const sql_function *function;
    const char *config_path;
    file_stamp config_seen;
    arena client_scope;
    client *client;
    block *current;
    int64_t began_us;
} worker;

/* A pooled worker may live for months, and must not outlast a change to sql.tables or a secret. */
static status refresh_client(worker *self, error *err) {
    if (self->client && !file_has_changed(&self->config_seen) &&
        !config_secrets_changed(&self->client->settings))
        return OK;
    arena_free(&self->client_scope);
    self->config_seen = file_stamp_of(self->config_path);
    TRY(client_open(&self->client_scope, self->config_path, &self->client, err));
    return trace_to_file(pairs_get(self->client->general, "trace-file"), err);
}

static status evaluate_row(void *context, size_t index, arena *answers, error *err) {
    const worker *self = context;
    distinct_row *row = &self->current->distinct.items[index];
    SCRATCH(scope);
    sql_call call = {.scope = &scope,
                     .client = self->client,
                     .lookup = {.for_sql = true, .began_us = self->began_us}};
    memcpy(call.arguments, row->arguments, sizeof call.arguments);
    buf answer = buf_make(answers, largest_answer);
    TRY(self->function->evaluate(&call, &answer, err));
    row->answer = buf_contents(&answer);
    return buf_check(&answer, "the answer", err);
}

static status serve(worker *self, error *err) {
    for (;;) {
        SCRATCH(scope);
        block rows;
        TRY(block_read(&scope, stdin, self->function->parameters, &rows, err));
        if (rows.at_end)
            return OK;
        self->current = &rows;
        self->began_us = os->monotonic_us();
        TRY(refresh_client(self, err));
        TRACE("worker", "%s: a block of %zu distinct calls", self->function->name,
              rows.distinct.count);
        TRY(parallel_for(&scope, rows.distinct.count,
                         self->function->in_order ? 1 : PARALLEL_MOST_THREADS, evaluate_row, self,
                         err));
        TRY(block_write(&rows, stdout, err));
    }
}

/* Prints every function's name to `listing`, if given. */
static const sql_function *find_function(const char *name, FILE *listing) {
    for (size_t i = 0; i < COUNT_OF(function_lists); i++) {
        for (const sql_function *function = function_lists[i]; function->name; function++) {
            if (text_equal(function->name, name))
                return function;
            if (listing)
                fprintf(listing, "  %s\n", function->name);
        }
    }
    return NULL;
}

int main(int count, char **words) {
    worker self = {0};
    static const command_option options[] = {
        {.name = "config", .argument = "FILE"}, {.name = "help"}, {.name = "version"}, {0}};
    SCRATCH(scope);
    pairs given = {0};
    text_list names = {0};
    error err = {0};
    bool valid = count > 0 && options_parse(&scope, options, NULL, (size_t)count - 1, words + 1,
                                            &given, &names, &err) == OK;
    if (valid && pairs_get(&given, "version"))
        return puts("icefence-udf " ICEFENCE_VERSION) == EOF;
    bool wants_help = valid && pairs_get(&given, "help");
    if (valid && !wants_help && names.count == 1)
        self.function = find_function(names.items[0], NULL);
    if (!self.function) {
        FILE *out = wants_help ? stdout : stderr;
        fprintf(out, "Usage: icefence-udf FUNCTION [--config FILE]\n\n"
                     "ClickHouse runs this as declared in icefence_function.xml.\n\nFunctions:\n");
        find_function(NULL, out);
        return out == stdout ? 0 : 2;
    }
    signal(SIGPIPE, SIG_IGN);
    self.config_path = config_path(pairs_get(&given, "config"));
    status result = serve(&self, &err);
    if (result != OK) {
        TRACE("worker", "%s failed: %s", self.function->name, err.message);
        fprintf(stderr, "icefence: %s\n", err.message);
    }
    arena_free(&self.client_scope);
    return result != OK;
}
