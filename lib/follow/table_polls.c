/* A pass starts a thread for each table in turn, except one whose last poll is still running or
 * that is backing off after a failure. Polls outlive their pass, so the next pass starts on time.
 *
 * A poll writes only to its own task. The job's thread joins it and copies the outcome to the
 * table's record, so nothing here needs a lock. */
#include "follow/table_polls.h"

#include "base/os.h"
#include "follow/job.h"
#include "follow/pace.h"

enum {
    MOST_RUNNING_POLLS = 64,
    REAP_US = 1000
};

typedef struct {
    bool is_new; /* the last listing did not have it */
    bool is_running;
    int64_t current_at_us; /* when its last poll that succeeded began */
    int64_t touched_at_us; /* when its last poll that touched anything ended */
    int failures;
    deadline retry_at;
    const error *failure; /* or NULL */
} table_record;

/* Lives inside its own arena. Each name's value is its table_record. */
typedef struct {
    arena memory;
    table_listing listing;
    size_t holders;
} pass;

typedef struct {
    pass *of; /* NULL while the task is free */
    follow_job *job;
    const char *name;
    const void *listed;
    pthread_t thread;
    bool has_thread;
    int64_t began_us;
    int64_t ended_us;
    bool touched;
    status result;
    error failure;
    atomic_bool is_done;
} task;

struct table_polls {
    arena memory; /* holds this */
    pass *latest;
    task tasks[MOST_RUNNING_POLLS];
};

static void release(pass *held) {
    if (held && --held->holders == 0)
        arena_free(&held->memory);
}

static table_record *record_of(const pass *in, slice name) {
    const map_entry *entry = in ? map_find(&in->listing.names, name) : NULL;
    return entry ? entry->value : NULL;
}

static const error *keep_error(pass *in, const error *failure) {
    static const error out_of_memory = {ERR_MEMORY, "out of memory"};
    error *kept = NEW(&in->memory, error);
    return kept ? memcpy(kept, failure, sizeof *kept) : &out_of_memory;
}

static void *run_task(void *argument) {
    task *self = argument;
    self->result =
        self->of->listing.poll(self->job, self->name, self->listed, &self->touched, &self->failure);
    self->ended_us = os->monotonic_us();
    self->is_done = true;
    return NULL;
}

static void note_outcome(pass *latest, const task *done, table_record *table) {
    table->is_running = false;
    table->touched_at_us = done->touched ? done->ended_us : table->touched_at_us;
    table->failure = done->result == OK ? NULL : keep_error(latest, &done->failure);
    if (done->result == OK) {
        table->current_at_us = done->began_us;
        table->failures = 0;
    } else {
        table->retry_at = deadline_in(job_backoff_ms(done->job, table->failures));
        table->failures += table->failures < 30;
    }
}

/* Ends the tasks that are done, and counts the others. */
static size_t reap(struct table_polls *all) {
    size_t running = 0;
    for (task *each = all->tasks; each != all->tasks + MOST_RUNNING_POLLS; each++) {
        if (each->of && each->is_done) {
            if (each->has_thread)
                pthread_join(each->thread, NULL);
            table_record *table = record_of(all->latest, slice_of(each->name));
            if (table)
                note_outcome(all->latest, each, table);
            release(each->of);
            each->of = NULL;
        }
        running += each->of != NULL;
    }
    return running;
}

static void wait_for_fewer_than(struct table_polls *all, size_t count) {
    while (reap(all) >= count)
        os->sleep_us(REAP_US);
}

static void start_poll(follow_job *job, const map_entry *named) {
    struct table_polls *all = job->tables;
    table_record *table = named->value;
    wait_for_fewer_than(all, MOST_RUNNING_POLLS);
    if (table->is_running || deadline_left_ms(table->retry_at) > 0 || job->options->stopping)
        return;
    task *free_task = all->tasks;
    while (free_task->of)
        free_task++;
    const table_listing *listing = &all->latest->listing;
    *free_task = (task){.of = all->latest,
                        .job = job,
                        .name = named->key.data,
                        .listed = table->touched_at_us < listing->began_us ? listing->listed : NULL,
                        .began_us = os->monotonic_us()};
    all->latest->holders++;
    table->is_running = true;
    /* A dry run prints its statements in order. */
    free_task->has_thread = os->threads && !job->options->dry_run &&
                            pthread_create(&free_task->thread, NULL, run_task, free_task) == 0;
    if (!free_task->has_thread)
        run_task(free_task);
}

/* Makes `listing` the latest, with what is known of its tables so far. */
static status begin_pass(follow_job *job, arena *memory, const table_listing *listing, error *err) {
    if (!job->tables) {
        SCRATCH(lasting);
        TRY_ALLOC(job->tables = NEW(&lasting, struct table_polls), err);
        arena_adopt(&job->tables->memory, &lasting);
    }
    size_t count = listing->names.entries.count;
    pass *next = NEW(memory, pass);
    table_record *records = NEW_ARRAY(memory, table_record, count);
    TRY_ALLOC(next && records, err);
    *next = (pass){.listing = *listing, .holders = 1};
    arena_adopt(&next->memory, memory);
    pass *last = job->tables->latest;
    for (size_t i = 0; i < count; i++) {
        map_entry *named = &next->listing.names.entries.items[i];
        const table_record *known = record_of(last, named->key);
        records[i] = known ? *known : (table_record){.current_at_us = job->metrics.current_at_us};
        records[i].is_new = !known;
        if (records[i].failure)
            records[i].failure = keep_error(next, records[i].failure);
        named->value = &records[i];
    }
    job->tables->latest = next;
    release(last);
    pace_set_tables(job, (int64_t)count + 1); /* the listing is a poll too */
    return OK;
}

static status sum_up(follow_job *job, const table_listing *listing, error *err) {
    size_t failed = 0;
    job->checked_up_to_us = listing->began_us;
    for (size_t i = 0; i < listing->names.entries.count; i++) {
        const table_record *table = listing->names.entries.items[i].value;
        if (table->current_at_us < job->checked_up_to_us)
            job->checked_up_to_us = table->current_at_us;
        if (table->failure && failed++ == 0)
            *err = *table->failure;
    }
    if (failed > 1)
        error_advise(err, "%zu more tables failed", failed - 1);
    job->failed_in_part = failed > 0;
    return failed ? err->code : OK;
}

status table_polls_pass(follow_job *job, arena *memory, const table_listing *listing, error *err) {
    TRY(begin_pass(job, memory, listing, err));
    listing = &job->tables->latest->listing;
    const map_entry *names = listing->names.entries.items;
    int64_t count = (int64_t)listing->names.entries.count;
    for (int64_t i = 0; i < count; i++)
        if (((const table_record *)names[i].value)->is_new)
            start_poll(job, &names[i]);
    /* Each table keeps its place in the round, however long the listing took. */
    int64_t round_us = job->runs_forever ? pace_round_us(job) : 0;
    for (int64_t i = 0; i < count; i++) {
        if (((const table_record *)names[i].value)->is_new)
            continue;
        pace_wait(job, (deadline){listing->began_us + round_us * i / count});
        start_poll(job, &names[i]);
    }
    wait_for_fewer_than(job->tables, job->runs_forever ? SIZE_MAX : 1);
    return sum_up(job, listing, err);
}

void table_polls_end(follow_job *job) {
    struct table_polls *all = job->tables;
    if (!all)
        return;
    wait_for_fewer_than(all, 1);
    release(all->latest);
    job->tables = NULL;
    arena_free(&all->memory);
}
