/* Enforces F2 (Whole and forward), with ledger.c: a new target takes the old one's place in one
 * atomic EXCHANGE, and the old one never comes back.
 *
 * A second EXCHANGE of the same two names would undo the first. So a copy's name is used in at most
 * one, which the follower that chose the name sends. Any other follower first renames the copy to a
 * name of its own. After that a late EXCHANGE finds nothing, and the table's uuid shows for good
 * whether one came in time. */
#include "follow/swap.h"

status swap_in(const follow_job *job, const sql_table *copy, bool target_exists, error *err) {
    SCRATCH(scope);
    const char *pattern = target_exists ? "EXCHANGE TABLES $t AND $t" : "RENAME TABLE $t TO $t";
    TRY(job_change(job, sql_format(&scope, pattern, copy, &job->target), err));
    return target_exists ? ledger_drop(job, copy, err) : OK;
}

status table_uuid_of(arena *scope, const follow_job *job, const sql_table *table, const char **uuid,
                     error *err) {
    clickhouse_result found;
    TRY(clickhouse_select(
        scope, &job->server,
        sql_format(scope, "SELECT uuid FROM system.tables WHERE database = $q AND name = $q",
                   table->database, table->name),
        1, &found, err));
    if (found.row_count == 0 && !job->options->dry_run)
        return FAIL(err, ERR_NOT_FOUND, "the work table %s.%s is gone", table->database,
                    table->name);
    *uuid = found.row_count ? clickhouse_cell(&found, 0, 0) : "";
    return OK;
}

status ledger_resume_swap(arena *scope, const ledger *book, target_table *target, error *err) {
    const follow_job *job = book->job;
    const cursor *position = &book->position;
    if (!book->copy || (target->uuid && !text_equal(target->uuid, position->replaced_uuid)))
        return OK;
    const char *uuid = NULL;
    sql_table theirs = {book->database, book->copy};
    sql_table ours = ledger_unique_table(scope, book, "copy");
    TRY(job_change(job, sql_format(scope, "RENAME TABLE $t TO $t", &theirs, &ours), err));
    TRY(table_uuid_of(scope, job, &ours, &uuid, err));
    if (job->options->dry_run) {
        target->uuid = position->target_uuid;
        return OK;
    }
    TRY(text_equal(uuid, position->target_uuid) ? swap_in(job, &ours, target->uuid, err)
                                                : ledger_drop(job, &ours, err));
    return target_describe(scope, job, target, err);
}
