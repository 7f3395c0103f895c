/* Counts the tables that are followed in each catalog. That count over the allowed rate is a round,
 * and no table is polled twice in one. Jobs need no queue for that, so none waits for another. */
#include "follow/pace.h"

#include "base/os.h"

enum {
    DEFAULT_POLLS_PER_SECOND = 240,
    NAP_MS = 100
};

struct catalog_pace {
    const catalog *polled;
    int64_t per_second; /* 0 for no limit */
    _Atomic int64_t tables;
};

status pace_join(arena *owner, follow_job *job, const catalog *polled, const follow_jobs *others,
                 error *err) {
    for (size_t i = 0; i < others->count; i++)
        if (others->items[i]->pace->polled == polled)
            job->pace = others->items[i]->pace;
    if (!job->pace) {
        TRY_ALLOC(job->pace = NEW(owner, struct catalog_pace), err);
        job->pace->polled = polled;
        job->pace->per_second =
            pairs_int(catalog_settings(polled), "max-polls-per-second", DEFAULT_POLLS_PER_SECOND);
    }
    pace_set_tables(job, 1);
    return OK;
}

void pace_set_tables(follow_job *job, int64_t count) {
    job->pace->tables += count - job->paced_tables;
    job->paced_tables = count;
}

int64_t pace_round_us(const follow_job *job) {
    return job->pace->per_second ? job->pace->tables * 1000000 / job->pace->per_second : 0;
}

void pace_wait(const follow_job *job, deadline due) {
    for (int64_t left = 0; (left = deadline_left_ms(due)) > 0 && !job->options->stopping;)
        os->sleep_us((left < NAP_MS ? left : NAP_MS) * 1000);
}
