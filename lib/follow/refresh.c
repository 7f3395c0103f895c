/* The refresh job, which refreshes ClickHouse's materialized views whenever a table's head
 * moves.
 *
 * A file in the state folder names the head for which the views last finished refreshing. It is
 * removed before they are asked again, so a kill can repeat a refresh but not lose one. */
#include "base/file.h"
#include "follow/job.h"
#include "json/state_file.h"

#include <inttypes.h>

static const state_format record_format = {"the record", 1, 2 * MIB};

/* The record is never parsed. Any other bytes in the file, of whatever version, mean a refresh. */
static status describe_head(arena *scope, const follow_job *job, const resolved_table *table,
                            slice *record, error *err) {
    buf out;
    json_writer to = state_begin(scope, &record_format, &out);
    json_put_text(&to, "uuid", table->metadata->uuid);
    json_put_int(&to, "snapshot", table->snapshot ? table->snapshot->id : 0);
    json_put_text(&to, "views", pairs_get(job->settings, "views"));
    TRY(state_file_end(&to, &record_format, err));
    *record = buf_contents(&out);
    return OK;
}

static const char *record_path(arena *scope, const follow_job *job) {
    return text_format(scope, "%s.refreshed.json", job->state_path);
}

/* Makes the next poll refresh the views, whatever the head. */
static status refresh_forget(const follow_job *job, error *err) {
    SCRATCH(scope);
    const char *path = record_path(&scope, job);
    TRY_ALLOC(path, err);
    status result = job->options->dry_run ? OK : file_check(os->remove(path), "remove", path, err);
    return result == ERR_NOT_FOUND ? OK : result;
}

static status read_record(arena *scope, const char *path, slice *record, error *err) {
    status result = file_read(scope, path, record_format.most_bytes, record, err);
    if (result == ERR_NOT_FOUND)
        *record = (slice){0};
    return result == ERR_NOT_FOUND ? OK : result;
}

static status refresh_views(follow_job *job, error *err) {
    SCRATCH(scope);
    for (size_t i = 0; i < job->views.count; i++) {
        const sql_table *view = &job->views.items[i];
        TRY(job_change(job, sql_format(&scope, "SYSTEM REFRESH VIEW $t", view), err));
        TRY(job_change(job, sql_format(&scope, "SYSTEM WAIT VIEW $t", view), err));
    }
    return OK;
}

static status refresh_poll(follow_job *job, error *err) {
    SCRATCH(scope);
    resolved_table table;
    if (job->target.name)
        TRY(attach_target(&scope, job, &table, err));
    else
        TRY(resolve_table(&scope, job->client, &job->source, &(resolve_options){0}, &table, err));
    const char *path = record_path(&scope, job);
    TRY_ALLOC(path, err);
    slice head;
    slice refreshed;
    TRY(describe_head(&scope, job, &table, &head, err));
    TRY(read_record(&scope, path, &refreshed, err));
    if (slice_equal(head, refreshed))
        return OK;
    if (job->options->dry_run)
        return refresh_views(job, err);
    TRY(refresh_forget(job, err));
    TRY(refresh_views(job, err));
    TRY(file_replace(path, head, err));
    job->metrics.changes++;
    job_report(job, "refreshed for snapshot %" PRId64 " of %s",
               table.snapshot ? table.snapshot->id : 0, table.name);
    return OK;
}

static status read_views(arena *owner, follow_job *job, error *err) {
    const char *list = NULL;
    TRY(job_require(job, "views", &list, err));
    bool quoted = false;
    for (const char *start = list, *at = list;; at++) {
        at += quoted && at[0] == '\\' && at[1] ? 1 : 0;
        quoted ^= *at == '`' && (at == list || at[-1] != '\\');
        if (*at && (quoted || *at != ','))
            continue;
        const char *text = slice_copy(owner, slice_trim((slice){start, (size_t)(at - start)}));
        sql_table *view = text ? VECTOR_PUSH(owner, &job->views) : NULL;
        TRY_ALLOC(view, err);
        TRY_IN(sql_table_parse(owner, text, view, err), err, "views");
        if (!*at)
            return OK;
        start = at + 1;
    }
}

static status configure_refresh(arena *owner, follow_job *job, error *err) {
    TRY(job_read_table(owner, job, err));
    TRY(read_views(owner, job, err));
    return pairs_get(job->settings, "target") ? job_read_target(owner, job, err) : OK;
}

const job_type refresh_job_type = {
    .name = "refresh",
    .keys = (const char *const[]){"as", "views", NULL},
    .attaches = true,
    .configure = configure_refresh,
    .poll = refresh_poll,
    /* If the move repairs a stale swap, the views may have been refreshed from that. */
    .before_move = refresh_forget,
};
