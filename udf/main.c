/* The executable_pool worker: one process serves one SQL function, block after block. ClickHouse
 * fails a query on any output to stderr, so only a failure writes there, and then exits. */
#include "api/open.h"
#include "base/options.h"
#include "base/os.h"
#include "base/trace.h"
#include "evaluate.h"

#include <signal.h>

enum {
    GATEWAY_PATIENCE_MS = 250 /* a paused gateway costs a block no more than this */
};

typedef struct {
    const sql_function *function;
    const char *config_path;
    file_stamp config_seen;
    arena client_scope;
    client *client;
    bool has_gateway;
    call_terms terms;
} worker;

/* A pooled worker may live for months, and must not outlast a change to sql.tables or a secret. */
static status refresh_client(worker *self, error *err) {
    if (self->client && !file_has_changed(&self->config_seen) &&
        !config_secrets_changed(&self->client->settings))
        return OK;
    arena_free(&self->client_scope);
    self->config_seen = file_stamp_of(self->config_path);
    TRY(client_open_for_sql(&self->client_scope, self->config_path, &self->client, err));
    self->has_gateway = call_terms_of(self->client, &self->terms, err) == OK;
    return trace_to_file(pairs_get(self->client->general, "trace-file"), err);
}

static status serve(worker *self, error *err) {
    for (;;) {
        SCRATCH(scope);
        block rows;
        TRY(block_read(&scope, stdin, self->function->parameters, &rows, err));
        if (rows.at_end)
            return OK;
        evaluation how = {.function = self->function, .began_us = os->monotonic_us()};
        TRY(refresh_client(self, err));
        TRACE("worker", "%s: a block of %zu distinct calls", self->function->name,
              rows.distinct.count);
        how.client = self->client;
        if (self->function->is_shared && self->has_gateway &&
            gateway_takes_calls(&self->terms, GATEWAY_PATIENCE_MS))
            how.shared = &self->terms;
        TRY(evaluate_block(&scope, &how, &rows, err));
        TRY(block_write(&rows, stdout, err));
    }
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
        self.function = sql_function_named(names.items[0]);
    if (!self.function) {
        FILE *out = wants_help ? stdout : stderr;
        fprintf(out, "Usage: icefence-udf FUNCTION [--config FILE]\n\n"
                     "ClickHouse runs this as declared in icefence_function.xml.\n\nFunctions:\n");
        for (size_t i = 0; sql_function_at(i); i++)
            fprintf(out, "  %s\n", sql_function_at(i)->name);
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
