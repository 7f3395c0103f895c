/* SYSTEM STOP MERGES would also stop the rename's mutation, and a restart forgets it. So a setting
 * pauses the merges, and a constraint's name keeps the user's own value of that setting. */
#include "follow/merge_pause.h"

#include "follow/clone.h"

#define MARKER "_icefence_paused_"

static const char *pause_clause(arena *scope, const char *marker) {
    return sql_format(scope, "ADD CONSTRAINT $n CHECK 1, MODIFY SETTING " MERGE_LIMIT " = 0",
                      marker);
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
    out->is_paused = *marker;
    if (!out->is_paused)
        TRY_ALLOC(marker = text_format(scope, MARKER "%s", clickhouse_cell(&found, 0, 1)), err);
    out->pause = pause_clause(scope, marker);
    out->resume = resume_clause(scope, marker);
    TRY_ALLOC(out->pause && out->resume, err);
    return OK;
}

/* Users of version 0.1 lack the grants on these system tables, and go without the checks. */
static status select_if_granted(arena *scope, const follow_job *job, const char *sql,
                                size_t columns, clickhouse_result *out, error *err) {
    status result = clickhouse_select(scope, &job->server, sql, columns, out, err);
    if (result != ERR_DENIED)
        return result;
    *out = (clickhouse_result){0};
    return OK;
}

status require_no_detached_part(const follow_job *job, error *err) {
    SCRATCH(scope);
    clickhouse_result detached;
    /* A part with a reason is one that the server gave up, and ATTACH passes it over. */
    TRY(select_if_granted(&scope, job,
                          sql_format(&scope,
                                     "SELECT name FROM system.detached_parts WHERE database = $q "
                                     "AND table = $q AND reason = '' LIMIT 1",
                                     job->target.database, job->target.name),
                          1, &detached, err));
    if (detached.row_count > 0)
        return FAIL(err, ERR_CONFLICT,
                    "a rename would miss the target's detached parts, such as %s; attach or drop "
                    "them first",
                    clickhouse_cell(&detached, 0, 0));
    return OK;
}

/* Behind a mutation that fails, each retry would queue one more of ours. */
static status require_no_failing_mutation(const follow_job *job, error *err) {
    SCRATCH(scope);
    clickhouse_result failing;
    TRY(select_if_granted(
        &scope, job,
        sql_format(&scope,
                   "SELECT mutation_id, match(command, '^[(]?(DELETE|UPDATE) ') FROM "
                   "system.mutations WHERE database = $q AND table = $q AND NOT is_done AND "
                   "latest_fail_reason != ''",
                   job->target.database, job->target.name),
        2, &failing, err));
    if (failing.row_count == 0)
        return OK;
    /* Killing a change of columns leaves the parts at odds with the table's definition. */
    bool may_kill = text_equal(clickhouse_cell(&failing, 0, 1), "1");
    return FAIL(err, ERR_CONFLICT,
                "a rename waits for the target's %s, which keeps failing; remove the cause that "
                "system.mutations gives, %s",
                clickhouse_cell(&failing, 0, 0),
                may_kill ? "or KILL MUTATION" : "and do not kill it, which could lose values");
}

/* The new name, if the step that led here was a rename. */
static const char *renamed_column(const cursor *position) {
    SCRATCH(scope);
    if (!position->alter || !text_starts_with(position->alter, "RENAME "))
        return NULL;
    for (size_t i = 0; i < position->columns.field_count; i++) {
        const char *name = position->columns.fields[i].name;
        const char *ending = sql_format(&scope, " TO $n", name);
        if (ending && text_ends_with(position->alter, ending))
            return name;
    }
    return NULL;
}

/* KILL MUTATION leaves parts without the new column, and erases the mutation's record. Neither sign
 * is enough alone: a part may be older than the column, and old records are cleared away. */
static status require_whole_rename(const ledger *book, error *err) {
    SCRATCH(scope);
    const follow_job *job = book->job;
    const char *column = renamed_column(&book->position);
    clickhouse_result killed;
    if (!column || job->options->dry_run) /* a dry run has not waited for it */
        return OK;
    const char *target =
        sql_format(&scope, "database = $q AND table = $q", job->target.database, job->target.name);
    TRY_ALLOC(target, err);
    TRY(select_if_granted(
        &scope, job,
        sql_format(
            &scope,
            "SELECT name FROM system.parts_columns WHERE $s AND active AND rows > 0 AND "
            "NOT startsWith(partition_id, 'patch-') AND formatQuery('ALTER TABLE t ' || $q) "
            "NOT IN (SELECT formatQuery('ALTER TABLE t ' || command) FROM (SELECT command "
            "FROM system.mutations WHERE $s AND match(command, '^[(]?(RENAME|DROP) COLUMN ') "
            "ORDER BY block_numbers.number DESC LIMIT 1)) "
            "GROUP BY name HAVING countIf(column = $q) = 0 LIMIT 1",
            target, book->position.alter, target, column),
        1, &killed, err));
    if (killed.row_count > 0)
        return FAIL(err, ERR_CONFLICT,
                    "the rename to '%s' was killed before it reached the target's part %s, which "
                    "has lost those values; " REBUILD_ADVICE,
                    column, clickhouse_cell(&killed, 0, 0), job->name);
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
    if (result == OK)
        return require_whole_rename(book, err);
    error_advise(err, "a rename waits for the target's merges and mutations; see system.mutations, "
                      "and undo any SYSTEM STOP MERGES, but kill no RENAME COLUMN");
    return result;
}
