/* One seed: who runs, and what goes wrong. Each kind of fault and actor is switched off in many
 * seeds, since a bug that needs two of them shows sooner without the noise of the others. */
#include "scenarios.h"

typedef struct {
    int batches_made;
    bool upkeep;
    bool meddles;
    bool recreates;
    bool two_branches;
    bool writers_create;
    bool rewrites;
    bool crowded; /* many writers on one host, which then share commits */
} cast;

static int sometimes(int thousandths, int highest_rate) {
    return sim_chance(thousandths) ? (int)sim_between(1, highest_rate) : 0;
}

static fault_rates choose_rates(void) {
    fault_rates rates;
    rates.network = sometimes(750, 150);
    rates.stale_reply = sometimes(250, 200);
    rates.false_reply = sometimes(200, 300);
    rates.storage = sometimes(300, 15);
    rates.stall = sometimes(400, 15);
    rates.pause = sometimes(150, 4);
    rates.crash = sometimes(400, 10);
    rates.power_cut = sometimes(200, 3);
    return rates;
}

static planned_batch invent_batch(cast *all, int writer, const char *branch) {
    planned_batch planned = {.number = ++all->batches_made, .branch = branch};
    planned.origin = (file_origin)sim_between(FILES_OF_THE_USER, FILES_UPLOADED);
    /* Only an id keeps a batch from landing again once its file has been rewritten. */
    int64_t kind = sim_between(all->rewrites, 2);
    planned.id = kind == 0   ? ""
                 : kind == 1 ? TEXT("batch-%d", planned.number)
                             : TEXT("writer=w%d,batch=%d", writer, planned.number);
    return planned;
}

static int any_host(void) {
    return (int)sim_between(0, CLIENT_HOSTS - 1);
}

static void start_writers(cast *all, int64_t count) {
    planned_batch shared = {0};
    for (int i = 0; i < count; i++) {
        actor writer = {.name = TEXT("writer-%d", i),
                        .host = all->crowded && i < 4 ? 0 : any_host(),
                        .step = step_write,
                        .longest_pause_us = 20 * MS,
                        .creates = all->writers_create};
        const char *branch = all->two_branches && i == 1 ? "audit" : MAIN_BRANCH;
        /* Two attempts at one batch, as after a failover. Files are handed over to one host only.
         */
        if (shared.number && *shared.id && shared.origin != FILES_HANDED_OVER && sim_chance(300))
            plan_batch(&writer, shared);
        plan_batch(&writer, shared = invent_batch(all, i, branch));
        if (sim_chance(500))
            plan_batch(&writer, invent_batch(all, i, branch));
        writer.steps = (int)writer.batches.count + 2;
        actor_start(writer);
    }
}

static void start_other(const char *name, actor_step *step, int64_t steps, int64_t pause_us) {
    actor_start((actor){.name = name,
                        .host = any_host(),
                        .step = step,
                        .steps = (int)steps,
                        .longest_pause_us = pause_us});
}

static void start_rewriters(cast *all, int64_t pace_us) {
    start_other("compact-1", step_compact, sim_between(1, 3), pace_us);
    if (sim_chance(400))
        start_other("compact-2", step_compact, 2, pace_us);
    if (sim_chance(500))
        start_other("delete", step_delete, 2, pace_us);
    if (sim_chance(600))
        start_other("upsert", step_add_delete_files, sim_between(1, 3), pace_us);
    if (sim_chance(300)) {
        actor writer = {.name = "overwrite",
                        .host = any_host(),
                        .step = step_write,
                        .steps = 2,
                        .longest_pause_us = pace_us,
                        .overwrites = true};
        int number = ++all->batches_made;
        plan_batch(&writer,
                   (planned_batch){number, TEXT("batch-%d", number), MAIN_BRANCH, FILES_UPLOADED});
        actor_start(writer);
    }
}

static void run_wave(cast *all, int64_t writers) {
    start_writers(all, writers);
    int64_t pace_us = sim_chance(700) ? 50 * MS : 2 * SECOND;
    for (int64_t i = sim_between(1, 2); i > 0; i--)
        start_other(i == 1 ? "reader-1" : "reader-2", step_read, sim_between(1, 4), pace_us);
    if (sim_chance(300))
        start_other("recover", step_recover, 2, 2 * pace_us);
    if (all->rewrites)
        start_rewriters(all, pace_us);
    if (all->meddles)
        start_other("foreign", step_meddle, sim_between(1, 4), pace_us);
    if (all->recreates)
        start_other("recreate", step_recreate, 1, 2 * pace_us);
    if (all->upkeep) {
        start_other("expire", step_expire, 2, 2 * pace_us);
        start_other("gc", step_collect, 1, 2 * pace_us);
    }
    tasks_run();
}

uint64_t run_seed(uint64_t seed, bool verbose) {
    stage_begin(seed, verbose);
    world.on_s3 = sim_chance(250);
    if (sim_chance(40)) {
        run_for_progress();
        return world.trace_hash;
    }
    world.latency_us = sometimes(400, 50) * MS;
    world.drops_idempotency_keys = sim_chance(500);
    for (int host = 0; host < CLIENT_HOSTS; host++)
        world.skew_ms[host] = sim_chance(500) ? sim_between(-20000, 20000) : 0;
    planned_table.format_version = (int)sim_between(2, 3);
    planned_table.short_log = sim_chance(200);
    planned_table.merges_manifests = sim_chance(300);
    cast all = {0};
    all.upkeep = sim_chance(250);
    all.meddles = sim_chance(400);
    all.recreates = sim_chance(80);
    all.two_branches = sim_chance(250);
    all.writers_create = sim_chance(100);
    all.rewrites = seed % 4 == 0;
    all.crowded = sim_chance(120);
    servers_begin((size_t)sim_between(1, 3));
    run_alone("creator", 0, step_create_namespace, true);
    if (!all.writers_create)
        run_alone("creator", 0, step_create_table, true);

    world.rates = choose_rates();
    run_wave(&all, all.crowded ? sim_between(4, 5) : sim_between(1, 3));
    if (all.upkeep) { /* past gc's grace period, so that its second pass deletes */
        task_sleep(2 * HOUR);
        run_wave(&all, 1);
    }
    stage_end((ending){all.upkeep || all.recreates, all.upkeep});
    return world.trace_hash;
}
