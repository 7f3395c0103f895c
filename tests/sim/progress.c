/* W8: runs in which nothing fails, so every writer must get its commit in. Either another engine
 * commits beside a stream, or writers share a host with one that is paused for minutes. */
#include "scenarios.h"

#include <inttypes.h>

enum {
    STREAM_BATCHES = 24,
    ENGINE_ATTEMPTS = 5, /* these two are the defaults of Spark and PyIceberg */
    ENGINE_FIRST_WAIT_MS = 100,
    LONGEST_COMMIT_MS = 10 * 1000,
};

static bool engine_is_done;

static bool step_stream(actor *self) {
    return engine_is_done || step_write(self);
}

static bool step_engine(actor *self) {
    /* Most of its round trips go to the store. */
    int64_t window_us = sim_between(1, world.on_s3 ? 15 : 4) * world.latency_us;
    while (history_length() < 3)
        task_sleep(100 * MS);
    task_sleep(sim_between(0, SECOND));
    for (int attempt = 0; !foreign_append(self, window_us); attempt++) {
        CHECK(attempt + 1 < ENGINE_ATTEMPTS, "W8", "a stream kept another engine out: %s",
              self->failure.message);
        task_sleep((ENGINE_FIRST_WAIT_MS << attempt) * MS);
    }
    return engine_is_done = true;
}

static void start_stream_and_engine(void) {
    engine_is_done = false;
    actor stream = {.name = "stream",
                    .step = step_stream,
                    .steps = STREAM_BATCHES,
                    .must_succeed = true,
                    .streams = true};
    for (int number = 1; number <= STREAM_BATCHES; number++)
        plan_batch(&stream, (planned_batch){number, TEXT("writer=w,batch=%d", number), MAIN_BRANCH,
                                            FILES_UPLOADED});
    actor_start(stream);
    actor_start((actor){.name = "engine", .host = 1, .step = step_engine, .steps = 1});
}

static bool step_timed_write(actor *self) {
    int64_t began_us = world.now_us;
    bool done = step_write(self);
    int64_t took_ms = (world.now_us - began_us) / MS;
    CHECK(done && took_ms < LONGEST_COMMIT_MS, "W8", "%s %s after %" PRId64 " ms: %s", self->name,
          done ? "committed" : "failed", took_ms, self->failure.message);
    return done;
}

static bool step_paused_write(actor *self) {
    task_process()->pauses_in = (int)sim_between(1, 150);
    return step_write(self);
}

static void start_crowd(void) {
    int writers = (int)sim_between(3, 6);
    for (int number = 1; number <= writers; number++) {
        actor writer = {.name = TEXT("writer-%d", number),
                        .host = number > 4,
                        .step = number == 1 ? step_paused_write : step_timed_write,
                        .steps = 1,
                        .longest_pause_us = 100 * MS};
        file_origin origin = (file_origin)sim_between(FILES_OF_THE_USER, FILES_UPLOADED);
        plan_batch(&writer, (planned_batch){number, TEXT("batch-%d", number), MAIN_BRANCH, origin});
        actor_start(writer);
    }
}

void run_for_progress(void) {
    world.latency_us = sim_between(10, 50) * MS;
    servers_begin(1);
    run_alone("creator", 0, step_create_namespace, true);
    run_alone("creator", 0, step_create_table, true);
    if (sim_chance(300))
        start_stream_and_engine();
    else
        start_crowd();
    tasks_run();
    stage_end((ending){0});
}
