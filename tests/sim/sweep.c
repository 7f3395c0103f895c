/* Fault sweeps: one operation is run again and again, with the fault one step later each time,
 * until it ends before the fault is due. */
#include "scenarios.h"

typedef struct {
    actor_step *step;
    file_origin origin;
    const char *id;
    bool faults_in_server;
    bool creates;
    bool warm; /* the swept call is its process's second */
} swept_operation;

static const swept_operation operations[] = {
    {.step = step_read},
    {.step = step_read, .warm = true},
    {.step = step_read, .faults_in_server = true},
    {.step = step_write, .origin = FILES_OF_THE_USER, .id = "batch"},
    {.step = step_write, .origin = FILES_HANDED_OVER, .id = ""},
    {.step = step_write, .origin = FILES_UPLOADED, .id = "writer=w,batch=1"},
    {.step = step_write, .origin = FILES_UPLOADED, .id = "batch", .creates = true},
    {.step = step_write, .origin = FILES_UPLOADED, .id = "batch", .faults_in_server = true},
    {.step = step_write, .id = "", .faults_in_server = true, .creates = true},
    {.step = step_expire},
    {.step = step_collect},
    {.step = step_compact},
};

static const fault kinds[] = {FAULT_BEFORE, FAULT_AFTER, FAULT_CRASH, FAULT_ALLOCATION};

enum {
    STORES = 2,
    SWEEP_COUNT = COUNT_OF(operations) * COUNT_OF(kinds) * STORES,
    NUMBERS_PER_SWEEP = 1000 * 1000
};

static void prepare_table(const swept_operation *swept) {
    planned_table.merges_manifests = true;
    run_alone("creator", 0, step_create_namespace, true);
    if (swept->creates)
        return;
    run_alone("creator", 0, step_create_table, true);
    actor writer = {
        .name = "earlier", .host = 1, .step = step_write, .steps = 2, .must_succeed = true};
    for (int number = 1; number <= writer.steps; number++)
        plan_batch(&writer, (planned_batch){number, "", MAIN_BRANCH, FILES_UPLOADED});
    actor_start(writer);
    tasks_run();
    if (swept->step == step_collect) {
        const char *folder = history_state(history_length())->metadata.location;
        disk_put(TEXT("%s/data/orphan.parquet", folder), slice_of("PAR1"));
        task_sleep(2 * HOUR);
        run_alone("gc", 0, step_collect, true);
    }
    task_sleep(2 * HOUR);
}

bool run_sweep_step(uint64_t number, bool verbose) {
    uint64_t sweep = number / NUMBERS_PER_SWEEP % SWEEP_COUNT;
    const swept_operation *swept = &operations[sweep / STORES / COUNT_OF(kinds)];
    stage_begin(sweep, verbose); /* every step of a sweep takes the same course up to its fault */
    world.seed = number;
    world.on_s3 = sweep % STORES;
    world.swept_fault = kinds[sweep / STORES % COUNT_OF(kinds)];
    servers_begin(1);
    prepare_table(swept);

    actor subject = {.name = "subject",
                     .step = swept->step,
                     .steps = 1 + swept->warm,
                     .is_swept = !swept->faults_in_server,
                     .swept_from_step = swept->warm,
                     .creates = swept->creates};
    if (swept->id)
        plan_batch(&subject, (planned_batch){3, swept->id, MAIN_BRANCH, swept->origin});
    world.swept_countdown = (int64_t)(number % NUMBERS_PER_SWEEP) + 1;
    servers_expose_to_sweep(swept->faults_in_server);
    const actor *ran = actor_start(subject);
    tasks_run();
    servers_expose_to_sweep(false);
    bool struck = world.swept_countdown <= 0;
    CHECK(struck || ran->succeeded, "progress", "it failed without a fault: %s",
          ran->failure.message);
    bool is_upkeep = swept->step == step_expire || swept->step == step_collect;
    stage_end((ending){is_upkeep, is_upkeep});
    return struck;
}

int64_t run_sweeps(uint64_t stride) {
    int64_t runs = 0;
    for (uint64_t sweep = 0; sweep < SWEEP_COUNT; sweep++)
        for (uint64_t step = sweep % stride;
             run_sweep_step(sweep * NUMBERS_PER_SWEEP + step, false); step += stride)
            runs++;
    return runs;
}
