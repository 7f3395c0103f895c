#include "scenarios.h"

enum {
    LAST_BATCH = 63
};

void stage_begin(uint64_t seed, bool verbose) {
    world_begin(seed, verbose);
    history_reset();
    check_reads_reset();
    check_writes_reset();
    planned_table = (table_plan){.format_version = 2};
    for (int host = 0; host < HOST_COUNT; host++)
        disk_put(TEXT("/host%d/mounted", host), slice_of(""));
}

const actor *run_alone(const char *name, int host, actor_step *step, bool must_succeed) {
    const actor *self = actor_start((actor){
        .name = name, .host = host, .step = step, .steps = 1, .must_succeed = must_succeed});
    tasks_run();
    return self;
}

static bool was_recreated(void) {
    for (size_t number = 1; number <= history_length(); number++)
        if (!history_state(number)->location)
            return true;
    return false;
}

static void check_table_works(void) {
    if (!history_state(history_length())->location)
        run_alone("creator", 0, step_create_table, true);
    actor writer = {.name = "last", .step = step_write, .steps = 1, .must_succeed = true};
    plan_batch(&writer, (planned_batch){LAST_BATCH, "", MAIN_BRANCH, FILES_OF_THE_USER});
    actor_start(writer);
    tasks_run();
    run_alone("reader", CLIENT_HOSTS - 1, step_read, true);
}

static bool recover_everywhere(bool must_succeed) {
    bool all_settled = true;
    for (int host = 0; host < CLIENT_HOSTS; host++)
        all_settled &= run_alone("recover", host, step_recover, must_succeed)->succeeded;
    return all_settled;
}

void stage_end(ending how) {
    trace("CALM");
    world.rates = (fault_rates){0};
    world.swept_countdown = 0;
    /* A stale replica can show a dropped table to a host that has only seen its successor. */
    bool marks_are_sound = !world.catalog_went_back || !was_recreated();
    bool all_settled = marks_are_sound && recover_everywhere(false);
    if (marks_are_sound)
        check_table_works();
    /* After a rollback, a request can still land until a later commit takes its sequence number. */
    if (marks_are_sound && !all_settled)
        all_settled = recover_everywhere(!how.history_was_cut);
    for (int pass = 0; marks_are_sound && pass < 2; pass++) {
        task_sleep(2 * HOUR);
        task_start(NULL, servers_sweep, NULL, 0);
        tasks_run();
        if (how.collects)
            run_alone("gc", 0, step_collect, true);
    }
    /* A request that an object store applies late, or a deletion that fails or that a power cut
     * undoes, leaves a file that only gc can find. */
    bool deletions_held = !world.power_was_cut && !(world.on_s3 && world.delivered_late);
    if (all_settled && !was_recreated() && (deletions_held || how.collects))
        check_no_leftovers(how.collects || !(how.history_was_cut || world.deletion_failed));
    servers_end();
    world_end();
}
