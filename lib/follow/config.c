/* Reads the [job.NAME] sections. */
#include "base/digest.h"
#include "follow/follow.h"

#include <strings.h>

static const char *const type_names[] = {"attach", "refresh", "append"};

/* The keys that only some types take, with one bit per type. */
static const struct {
    const char *key;
    unsigned types;
} special_keys[] = {
    {"namespace", 1U << JOB_ATTACH},
    {"database", 1U << JOB_ATTACH},
    {"as", 1U << JOB_ATTACH | 1U << JOB_REFRESH},
    {"views", 1U << JOB_REFRESH},
    {"work-database", 1U << JOB_APPEND},
    {"step-files", 1U << JOB_APPEND},
    {"step-size", 1U << JOB_APPEND},
    {"skip-deletes", 1U << JOB_APPEND},
    {"schema-changes", 1U << JOB_APPEND},
};

static status require(const follow_job *job, const char *key, const char **value, error *err) {
    *value = pairs_get(job->settings, key);
    return *value ? OK : FAIL(err, ERR_CONFIG, "the key '%s' is missing", key);
}

static status read_type(follow_job *job, error *err) {
    const char *type = NULL;
    TRY(require(job, "type", &type, err));
    for (size_t i = 0; i < COUNT_OF(type_names); i++)
        if (text_equal(type, type_names[i]))
            job->type = (job_type)i;
    for (size_t i = 0; i < COUNT_OF(special_keys); i++)
        if (pairs_get(job->settings, special_keys[i].key) &&
            !(special_keys[i].types >> job->type & 1U))
            return FAIL(err, ERR_CONFIG, "a job of type %s takes no '%s'", type,
                        special_keys[i].key);
    static const char *const durations[] = {"poll-ms", "max-backoff-ms", "step-timeout-ms"};
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        int64_t duration = pairs_int(job->settings, durations[i], 1);
        if (duration < 1 || duration > INT64_C(86400000))
            return FAIL(err, ERR_CONFIG, "'%s' must be from 1 to 86400000", durations[i]);
    }
    return OK;
}

static status read_views(arena *owner, follow_job *job, error *err) {
    const char *list = NULL;
    TRY(require(job, "views", &list, err));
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

static status read_ends(arena *owner, follow_job *job, error *err) {
    const char *source = pairs_get(job->settings, "namespace");
    const char *target = pairs_get(job->settings, "target");
    if (source ? target || pairs_get(job->settings, "table")
               : pairs_get(job->settings, "database") != NULL)
        return FAIL(err, ERR_CONFIG,
                    "give either 'table' and 'target', or 'namespace' and 'database'");
    if (source) {
        TRY(require(job, "database", &job->target.database, err));
        return namespace_ref_parse(owner, slice_of(source), &job->source, err);
    }
    TRY(require(job, "table", &source, err));
    TRY(table_ref_parse(owner, slice_of(source), &job->source, err));
    if (job->type == JOB_REFRESH)
        TRY(read_views(owner, job, err));
    else
        TRY(require(job, "target", &target, err));
    if (target)
        TRY_IN(sql_table_parse(owner, target, &job->target, err), err, "target");
    return OK;
}

/* A job is known by what it writes to, so renaming its section loses nothing. */
static status name_state(arena *owner, follow_job *job, error *err) {
    const sql_table *written = job->target.database ? &job->target : &job->views.items[0];
    const char *source = job->target.name ? "" : table_ref_text(owner, &job->source);
    const char *identity = sql_format(owner, "$q$q$q$q", job->server.url, written->database,
                                      written->name ? written->name : "", source);
    digest hash;
    TRY_ALLOC(identity && sha256(slice_of(identity), &hash), err);
    job->state_path =
        text_format(owner, "%s/follow/%.32s", job->client->state_dir, digest_hex(&hash).text);
    TRY_ALLOC(job->state_path, err);
    return OK;
}

static status read_job(arena *owner, follow_job *job, const follow_jobs *others, error *err) {
    catalog *known = NULL;
    TRY(read_type(job, err));
    TRY(read_ends(owner, job, err));
    TRY(client_catalog(job->client, job->source.catalog, &known, err));
    TRY(clickhouse_server_of(&job->client->settings, pairs_get(job->settings, "server"),
                             &job->server, err));
    TRY(name_state(owner, job, err));
    for (size_t i = 0; i < others->count; i++)
        if (text_equal(others->items[i]->state_path, job->state_path))
            return FAIL(err, ERR_CONFIG, "[job.%s] has the same target", others->items[i]->name);
    return OK;
}

static void release_lock(void *job) {
    arena_free(&((follow_job *)job)->lock);
}

static bool is_named(const text_list *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcasecmp(names->items[i], name) == 0)
            return true;
    return false;
}

status follow_jobs_of(arena *owner, client *from, const text_list *names, follow_options *options,
                      follow_jobs *out, error *err) {
    const config *settings = &from->settings;
    text_list found = {0};
    *out = (follow_jobs){0};
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        if (!text_equal(section->kind, "job") || (names->count && !is_named(names, section->name)))
            continue;
        if (out->count == FOLLOW_MOST_JOBS)
            return FAIL(err, ERR_LIMIT, "one follower runs at most %d jobs", FOLLOW_MOST_JOBS);
        follow_job *job = NEW(owner, follow_job);
        TRY_ALLOC(job && arena_defer(owner, release_lock, job), err);
        *job = (follow_job){.name = section->name,
                            .settings = &section->values,
                            .client = from,
                            .options = options};
        job->metrics.current_at_us = deadline_in(0).at_us;
        TRY_IN(read_job(owner, job, out, err), err, "%s:%d: [job.%s]", settings->path,
               section->line, section->name);
        follow_job **slot = VECTOR_PUSH(owner, out);
        TRY_ALLOC(slot && text_list_add(owner, &found, job->name), err);
        *slot = job;
    }
    for (size_t i = 0; i < names->count; i++)
        if (!is_named(&found, names->items[i]))
            return FAIL(err, ERR_CONFIG, "%s has no section [job.%s]", settings->path,
                        names->items[i]);
    if (out->count == 0)
        return FAIL(err, ERR_CONFIG, "%s has no [job.NAME] section", settings->path);
    return OK;
}
