/* Each function sends its statements through the job, so a dry run prints them. */
#include "follow/clone.h"

status clone_parts(const follow_job *job, const sql_table *from, const sql_table *to, error *err) {
    SCRATCH(scope);
    return job_change(
        job, sql_format(&scope, "ALTER TABLE $t ATTACH PARTITION ALL FROM $t", to, from), err);
}

status clone_without_merges(const follow_job *job, const sql_table *name, error *err) {
    SCRATCH(scope);
    static const char no_merges[] = "ALTER TABLE $t MODIFY SETTING " MERGE_LIMIT " = 0";
    TRY(job_change(job, sql_format(&scope, "CREATE TABLE $t AS $t", name, &job->target), err));
    TRY(job_change(job, sql_format(&scope, no_merges, name), err));
    return clone_parts(job, &job->target, name, err);
}
