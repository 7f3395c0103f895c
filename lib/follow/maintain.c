/* The maintain job, which keeps a table healthy. At each poll it compacts what has passed the
 * thresholds and expires old snapshots; less often it collects orphans. A step that fails does not
 * keep the others from running, and the poll reports the first failure. */
#include "follow/job.h"
#include "upkeep/compact.h"
#include "upkeep/expire.h"
#include "upkeep/gc.h"

#include <inttypes.h>

static const pair defaults[] = {
    {"poll-ms", "600000"},          {"compact.min-files", "10"},
    {"compact.min-deletes", "10"},  {"compact.max-size", "10737418240"},
    {"gc.interval-ms", "86400000"},
};

/* job_report is silent in a dry run, but here the counts are all there is to show. */
static status tell(const follow_job *job, const char *line, error *err) {
    TRY_ALLOC(line, err);
    job->options->report(job, false, line);
    return OK;
}

static status compact_step(arena *scope, follow_job *job, error *err) {
    const pairs *settings = job->settings;
    compact_thresholds thresholds = {pairs_int(settings, "compact.min-files", 0),
                                     pairs_int(settings, "compact.min-deletes", 0),
                                     pairs_int(settings, "compact.max-size", 0)};
    rewrite_options options = {.server = &job->server,
                               .dry_run = job->options->dry_run,
                               .accepts_null_loss = pairs_bool(settings, "accept-null-loss", false),
                               .timeout_ms = pairs_int(settings, "step-timeout-ms", 0)};
    rewrite_report done;
    TRY(compact_table(job->client, &job->source, &thresholds, &options, &done, err));
    if (!done.has_work)
        return OK;
    job->metrics.changes += !options.dry_run;
    return tell(job,
                text_format(scope, "%s %" PRId64 " data files and %" PRId64 " delete files",
                            options.dry_run ? "would compact" : "compacted",
                            done.removed.data_files, done.removed.delete_files),
                err);
}

/* Snapshots and files belong to the table, whichever branch is compacted. */
static table_ref whole_table(const follow_job *job) {
    return (table_ref){job->source.catalog, job->source.id, NULL, ABSENT};
}

static status expire_step(arena *scope, follow_job *job, error *err) {
    table_ref table = whole_table(job);
    expire_options options = {
        .retention = {pairs_int(job->settings, "expire.older-than-ms", ABSENT),
                      pairs_int(job->settings, "expire.retain-last", ABSENT)},
        .dry_run = job->options->dry_run};
    expire_report done;
    TRY(expire_table(job->client, &table, &options, &done, err));
    if (done.snapshots_expired == 0)
        return OK;
    job->metrics.changes += !options.dry_run;
    if (done.files_left.code != OK)
        job_report(job, "files are left for gc: %s", done.files_left.message);
    return tell(job,
                text_format(scope, "%s %zu snapshots", options.dry_run ? "would expire" : "expired",
                            done.snapshots_expired),
                err);
}

static status gc_step(arena *scope, follow_job *job, error *err) {
    if (deadline_left_ms(job->next_gc) > 0)
        return OK;
    table_ref table = whole_table(job);
    gc_options options = {
        .delete_files = !job->options->dry_run, .grace_ms = ABSENT, .may_have_copies = true};
    gc_report done;
    TRY(gc_table(scope, job->client, &table, &options, &done, err));
    job->next_gc = deadline_in(pairs_int(job->settings, "gc.interval-ms", 0));
    size_t due = 0;
    for (size_t i = 0; i < done.orphans.count; i++)
        due += done.orphans.items[i].state != ORPHAN_WAITING;
    if (done.orphans.count == 0)
        return OK;
    return tell(job,
                text_format(scope, "found %zu orphans, and %s %zu", done.orphans.count,
                            options.delete_files ? "deleted" : "would delete", due),
                err);
}

static const struct {
    const char *key; /* turns it off */
    status (*run)(arena *scope, follow_job *job, error *err);
} steps[] = {{"compact", compact_step}, {"expire", expire_step}, {"gc", gc_step}};

static status maintain_poll(follow_job *job, error *err) {
    status first = OK;
    for (size_t i = 0; i < COUNT_OF(steps) && !job->options->stopping; i++) {
        SCRATCH(scope);
        error cause;
        if (!pairs_bool(job->settings, steps[i].key, true) ||
            steps[i].run(&scope, job, &cause) == OK)
            continue;
        error_prefix(&cause, "%s", steps[i].key);
        if (first == OK)
            *err = cause;
        else
            job->options->report(job, true, cause.message);
        first = err->code;
    }
    return first;
}

static status configure_maintain(arena *owner, follow_job *job, error *err) {
    static const char *const counts[] = {"compact.min-files", "compact.min-deletes",
                                         "compact.max-size", "expire.retain-last"};
    TRY(job_read_table(owner, job, err));
    if (job->source.snapshot_id != ABSENT || pairs_get(job->settings, "target"))
        return FAIL(err, ERR_CONFIG, "it takes a table or a branch in 'table', and no 'target'");
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (pairs_int(job->settings, counts[i], 1) < 1)
            return FAIL(err, ERR_CONFIG, "'%s' must be above 0", counts[i]);
    pairs *settings = NEW(owner, pairs);
    TRY_ALLOC(settings, err);
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        TRY_ALLOC(pairs_add(owner, settings, defaults[i].key, defaults[i].value), err);
    TRY_ALLOC(pairs_merge(owner, settings, job->settings), err);
    job->settings = settings;
    return OK;
}

const job_type maintain_job_type = {
    .name = "maintain",
    .keys = (const char *const[]){"compact", "compact.min-files", "compact.min-deletes",
                                  "compact.max-size", "accept-null-loss", "expire",
                                  "expire.older-than-ms", "expire.retain-last", "gc",
                                  "gc.interval-ms", NULL},
    .configure = configure_maintain,
    .poll = maintain_poll,
};
