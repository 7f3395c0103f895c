/* SYSTEM STOP MERGES would also stop the rename's mutation, and a restart forgets it. So a setting
 * pauses the merges, and a constraint's name keeps the user's own value of that setting. */
#include "follow/merge_pause.h"

#include "follow/clone.h"

#define MARKER "_icefence_paused_"

static const char *pause_clause(arena *scope, const char *own_limit) {
    return sql_format(scope, "ADD CONSTRAINT $n CHECK 1, MODIFY SETTING " MERGE_LIMIT " = 0",
                      text_format(scope, MARKER "%s", own_limit));
}

static const char *resume_clause(arena *scope, const char *marker) {
    const char *own_limit = marker + strlen(MARKER), *restore = "RESET SETTING " MERGE_LIMIT;
    int64_t bytes = 0;
    if (slice_to_int64(slice_of(own_limit), &bytes))
        restore = sql_format(scope, "MODIFY SETTING " MERGE_LIMIT " = $i", bytes);
    else if (*own_limit) /* such as '10Gi' */
        restore = sql_format(scope, "MODIFY SETTING " MERGE_LIMIT " = $q", own_limit);
    return sql_format(scope, "DROP CONSTRAINT $n, $s", marker, restore);
}

status merge_clauses_of(arena *scope, const follow_job *job, merge_clauses *out, error *err) {
    clickhouse_result found;
    *out = (merge_clauses){0};
    TRY(clickhouse_select(
        scope, &job->server,
        sql_format(scope,
                   "SELECT extract(create_table_query, 'CONSTRAINT (" MARKER "[0-9A-Za-z]*) '), "
                   "extract(engine_full, ' " MERGE_LIMIT " = ''?[+]?([0-9A-Za-z]+)') "
                   "FROM system.tables WHERE database = $q AND name = $q",
                   job->target.database, job->target.name),
        2, &found, err));
    if (found.row_count == 0)
        return FAIL(err, ERR_NOT_FOUND, "the target is gone");
    const char *marker = clickhouse_cell(&found, 0, 0);
    if (*marker)
        out->resume = resume_clause(scope, marker);
    else
        out->pause = pause_clause(scope, clickhouse_cell(&found, 0, 1));
    TRY_ALLOC(out->pause || out->resume, err);
    return OK;
}

/* Behind a mutation that fails, each retry would queue one more of ours. The grant that this needs
 * is optional, since users of version 0.1 lack it. */
static status require_no_failing_mutation(const follow_job *job, error *err) {
    SCRATCH(scope);
    clickhouse_result failing;
    const char *sql = sql_format(&scope,
                                 "SELECT mutation_id FROM system.mutations WHERE database = $q AND "
                                 "table = $q AND NOT is_done AND latest_fail_reason != ''",
                                 job->target.database, job->target.name);
    if (clickhouse_select(&scope, &job->server, sql, 1, &failing, &(error){0}) == OK &&
        failing.row_count > 0)
        return FAIL(err, ERR_CONFLICT,
                    "a rename waits for the target's %s, which keeps failing; see "
                    "system.mutations, and KILL MUTATION",
                    clickhouse_cell(&failing, 0, 0));
    return OK;
}

/* A mutation that changes nothing ends after all of them, and needs no grant on system tables. */
status merges_drain(const ledger *book, error *err) {
    SCRATCH(scope);
    TRY(require_no_failing_mutation(book->job, err));
    /* With this id it cannot overtake the rename. While it waits, a retry adds no second one. */
    clickhouse_query wait = {
        .sql = sql_format(&scope, "ALTER TABLE $t DELETE WHERE 0", &book->job->target),
        .id = book->prefix};
    TRY_ALLOC(pairs_add(&scope, &wait.settings, "mutations_sync", "1"), err);
    status result = job_change_with(book->job, wait, err);
    if (result != OK)
        error_advise(err, "a rename waits for the target's merges and mutations; see "
                          "system.mutations, and undo any SYSTEM STOP MERGES");
    return result;
}
