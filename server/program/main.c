/* icefence-catalog: opens the store, serves until told to stop, and sweeps meanwhile. */
#include "base/file.h"
#include "server/call.h"
#include "server/program/http.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    LONGEST_SWEEP_PAUSE_S = 10
};

static void write_log(void *context, slice line) {
    fwrite(line.data, 1, line.size, context);
}

static bool is_postgres(const char *db) {
    return text_starts_with(db, "postgresql://") || text_starts_with(db, "postgres://");
}

static status open_store(arena *scope, const char *db, catalog_store **store, error *err) {
    if (is_postgres(db))
        return postgres_store_open(scope, db, store, err);
    if (strstr(db, "://"))
        return FAIL(err, ERR_CONFIG, "--db takes a file or a postgresql:// URI");
    return sqlite_store_open(scope, db, store, err);
}

static status make_warehouse(arena *scope, const location *warehouse, error *err) {
    if (warehouse->store != STORE_FILE)
        return OK;
    const char *inside = text_format(scope, "%s/.", warehouse->path);
    file_info info;
    TRY_ALLOC(inside, err);
    if (os->stat(inside, &info) == -ENOENT)
        TRY(file_make_parents(inside, err));
    return file_check(os->stat(inside, &info), "use the warehouse", warehouse->path, err);
}

static void sweep(server *catalog, bool after_restart) {
    error err;
    if (server_sweep(catalog, after_restart, &err) != OK)
        server_log(catalog, "sweep", err.message);
}

static void sweep_until_signal(server *catalog, const sigset_t *signals) {
    int64_t pause_s = catalog->settings.sweep_after_ms / 1000;
    struct timespec pause = {pause_s < LONGEST_SWEEP_PAUSE_S ? pause_s : LONGEST_SWEEP_PAUSE_S, 0};
    while (sigtimedwait(signals, NULL, &pause) < 0) {
        sweep(catalog, false);
#ifdef __GLIBC__
        malloc_trim(0);
#endif
    }
}

static void announce(arena *scope, server *catalog, const server_options *options, int port) {
    server_log(catalog, "listening",
               text_format(scope, "%s://%.*s:%d", options->tls_cert ? "https" : "http",
                           SLICE_ARGS(options->address.host), port));
    if (!options->address.is_loopback && !options->tls_cert)
        server_log(catalog, "warning",
                   "without --tls-cert, secrets cross the network in the clear");
}

static status serve(arena *scope, server_options *options, error *err) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL); /* before any thread starts */
    httpd_prepare_process();

    server_settings *settings = &options->settings;
    server *catalog = NULL;
    httpd *running = NULL;
    settings->log = write_log;
    settings->log_context = stderr;
    if (options->credentials)
        TRY(principals_load(scope, options->credentials, &settings->principals, err));
    TRY(make_warehouse(scope, &settings->warehouse, err));
    TRY(open_store(scope, options->db, &settings->store, err));
    TRY(server_open(scope, settings, &catalog, err));
    SCRATCH(listening);
    TRY(server_listen(&listening, catalog, options, &running, err));
    announce(scope, catalog, options, httpd_port(running));
    /* On PostgreSQL, unfinished commits are more likely another server's than left by a crash. */
    sweep(catalog, !is_postgres(options->db));
    sweep_until_signal(catalog, &signals);
    arena_free(&listening);
    server_log(catalog, "stopped", NULL);
    return OK;
}

static status run_command(arena *scope, const server_options *options, error *err) {
    const char *const *words = options->words.items, *secret = NULL;
    if (!text_equal(words[0], "add"))
        return FAIL(err, ERR_INVALID, "there is no command '%s'", words[0]);
    if (options->words.count != 4 || !options->credentials)
        return FAIL(err, ERR_INVALID, "add takes a kind, a name, a role and --credentials");
    TRY(principals_add(scope, options->credentials, words[1], words[2], words[3], &secret, err));
    puts(secret);
    return OK;
}

static status run(arena *scope, int argc, char **argv, error *err) {
    char folder[PATH_MAX];
    server_options options;
    TRY(file_check(getcwd(folder, sizeof folder) ? 0 : -errno, "find", "the current folder", err));
    TRY(server_options_parse(scope, argc, argv, folder, &options, err));
    if (options.wants_help || options.wants_version) {
        fputs(options.wants_help ? server_usage : "icefence-catalog " ICEFENCE_VERSION "\n",
              stdout);
        return OK;
    }
    return options.words.count ? run_command(scope, &options, err) : serve(scope, &options, err);
}

int main(int argc, char **argv) {
    SCRATCH(scope);
    error err;
    status result = run(&scope, argc, argv, &err);
    if (result == OK)
        return 0;
    fprintf(stderr, "icefence-catalog: %s%s\n", err.message,
            result == ERR_INVALID ? "; see --help" : "");
    return result == ERR_INVALID ? EXIT_USAGE : EXIT_FAILED;
}
