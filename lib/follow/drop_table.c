/* Asks a server for its own value of iceberg_delete_data_on_drop.
 *
 * The server's own settings also evaluate a table's sorting key. So we send a CREATE TABLE that
 * always fails, and read the answer from how: its key divides by zero if the setting is off, and is
 * refused as not deterministic otherwise. */
#include "follow/drop_table.h"

#include "base/os.h"

#define DROP_SETTING "iceberg_delete_data_on_drop"

enum {
    BAD_ARGUMENTS = 36,
    ILLEGAL_DIVISION = 153
};

static status probe(arena *scope, const follow_job *job, bool *keeps_files, error *err) {
    /* A server that gave the key this query's settings would see the comment, and prove nothing. */
    clickhouse_query query = {
        .sql = sql_format(scope,
                          "CREATE TABLE $n._icefence_probe (x UInt8) ENGINE = MergeTree ORDER BY "
                          "intDiv(1, toUInt8(getSetting('" DROP_SETTING "') OR "
                          "getSetting('log_comment') = 'icefence probe'))",
                          job->target.database),
        .repeatable = true};
    TRY_ALLOC(pairs_add(scope, &query.settings, "log_comment", "icefence probe"), err);
    clickhouse_result reply;
    status result = clickhouse_run(scope, &job->server, &query, &reply, err);
    *keeps_files = reply.exception_code == ILLEGAL_DIVISION;
    /* A user who may not ask gets views. Any other failure may pass, and is no answer to keep. */
    bool denied = reply.exception_code && result == ERR_DENIED;
    return *keeps_files || denied || reply.exception_code == BAD_ARGUMENTS ? OK : result;
}

status job_drop_keeps_files(follow_job *job, bool *keeps_files, error *err) {
    SCRATCH(scope);
    clickhouse_result facts;
    *keeps_files = false;
    TRY(clickhouse_select(&scope, &job->server,
                          sql_format(&scope,
                                     "SELECT uptime(), (SELECT any(engine) FROM system.databases "
                                     "WHERE name = $q) FROM system.settings WHERE name = $q",
                                     job->target.database, DROP_SETTING),
                          2, &facts, err));
    const char *engine = facts.row_count ? clickhouse_cell(&facts, 0, 1) : NULL;
    if (facts.row_count == 0) { /* the server is older than the setting */
        *keeps_files = true;
        return OK;
    }
    /* The other nodes that would run the statement cannot be asked. */
    if (job->server.cluster || text_equal(engine, "Replicated") || text_equal(engine, "Shared"))
        return OK;
    if (!engine || !*engine) { /* the database has yet to be created, as in a dry run */
        *keeps_files = job->options->dry_run;
        return OK;
    }
    /* An answer holds until the server restarts, and each probe leaves a line in its error log. */
    int64_t uptime_s = 0;
    int64_t now_us = os->monotonic_us();
    slice_to_int64(slice_of(clickhouse_cell(&facts, 0, 0)), &uptime_s);
    status result = OK;
    pthread_mutex_lock(&job->probing);
    if (!job->probed_at_us || uptime_s * 1000000 <= now_us - job->probed_at_us) {
        result = probe(&scope, job, &job->drop_keeps_files, err);
        job->probed_at_us = result == OK ? now_us : 0;
    }
    *keeps_files = job->drop_keeps_files;
    pthread_mutex_unlock(&job->probing);
    return result;
}
