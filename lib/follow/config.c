/* Makes a job from each [job.NAME] section. It checks what all jobs share, lets the job's type
 * read the rest, and names the job's files in the state folder. */
#include "base/digest.h"
#include "follow/job.h"
#include "follow/pace.h"

#include <strings.h>

#define JOB_TYPE_ADDRESS(name) &name##_job_type,
static const job_type *const job_types[] = {JOB_TYPES(JOB_TYPE_ADDRESS)};

status job_require(const follow_job *job, const char *key, const char **value, error *err) {
    *value = pairs_get(job->settings, key);
    return *value ? OK : FAIL(err, ERR_CONFIG, "the key '%s' is missing", key);
}

status job_read_table(arena *owner, follow_job *job, error *err) {
    const char *table = NULL;
    TRY(job_require(job, "table", &table, err));
    return table_ref_parse(owner, slice_of(table), &job->source, err);
}

status job_read_target(arena *owner, follow_job *job, error *err) {
    const char *target = NULL;
    TRY(job_require(job, "target", &target, err));
    TRY_IN(sql_table_parse(owner, target, &job->target, err), err, "target");
    return OK;
}

static bool takes_key(const job_type *type, const char *key) {
    for (const char *const *own = type->keys; *own; own++)
        if (text_equal(*own, key))
            return true;
    return false;
}

static status read_type(follow_job *job, error *err) {
    const char *name = NULL;
    TRY(job_require(job, "type", &name, err));
    for (size_t i = 0; i < COUNT_OF(job_types); i++)
        if (text_equal(name, job_types[i]->name))
            job->type = job_types[i];
    if (!job->type)
        return FAIL(err, ERR_CONFIG, "there is no job type '%s'", name);
    for (size_t i = 0; i < COUNT_OF(job_types); i++)
        for (const char *const *key = job_types[i]->keys; *key; key++)
            if (pairs_get(job->settings, *key) && !takes_key(job->type, *key))
                return FAIL(err, ERR_CONFIG, "a job of type %s takes no '%s'", name, *key);
    return OK;
}

static status check_durations(const follow_job *job, error *err) {
    static const char *const durations[] = {"poll-ms", "max-backoff-ms", "step-timeout-ms"};
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        int64_t duration = pairs_int(job->settings, durations[i], 1);
        if (duration < 1 || duration > INT64_C(86400000))
            return FAIL(err, ERR_CONFIG, "'%s' must be from 1 to 86400000", durations[i]);
    }
    return OK;
}

/* A job is known by what it writes to, so renaming its section loses nothing. */
static status name_state(arena *owner, follow_job *job, error *err) {
    const sql_table nothing = {"", NULL}; /* in ClickHouse */
    const sql_table *written = job->target.database ? &job->target
                               : job->views.count   ? &job->views.items[0]
                                                    : &nothing;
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
    TRY(check_durations(job, err));
    TRY(job->type->configure(owner, job, err));
    TRY(client_catalog(job->client, job->source.catalog, &known, err));
    TRY(clickhouse_server_of(&job->client->settings, pairs_get(job->settings, "server"),
                             &job->server, err));
    TRY(name_state(owner, job, err));
    for (size_t i = 0; i < others->count; i++)
        if (text_equal(others->items[i]->state_path, job->state_path))
            return FAIL(err, ERR_CONFIG, "[job.%s] has the same target", others->items[i]->name);
    return pace_join(owner, job, known, others, err);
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
                            .options = options,
                            .probing = PTHREAD_MUTEX_INITIALIZER};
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
        return FAIL(err, ERR_CONFIG,
                    "%s has no [job.NAME] section; add one, with a type and a table",
                    settings->path);
    return OK;
}
