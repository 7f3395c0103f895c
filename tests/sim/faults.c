/* Decides when something goes wrong: by chance, or at the one step that a sweep has reached. */
#include "disk.h"

typedef struct life {
    process process;
    struct life *older;
} life;

static life *lives;

static void forget_lives(void *unused) {
    (void)unused;
    lives = NULL;
}

process *process_start(const char *name, int host) {
    UNOBSERVED;
    if (!lives)
        arena_defer(&world.scope, forget_lives, NULL);
    life *born = NEW(&world.scope, life);
    *born = (life){{.name = name, .host = host}, lives};
    lives = born;
    return &born->process;
}

void process_kill(process *victim) {
    if (victim->dead)
        return;
    trace("CRASH of %s", victim->name);
    victim->dead = true;
    disk_drop_locks(victim);
}

static void cut_power(int host) {
    trace("POWER CUT on host %d", host);
    world.power_was_cut = true;
    for (life *each = lives; each; each = each->older)
        if (host == EVERY_HOST || each->process.host == host)
            process_kill(&each->process);
    disk_lose_unsynced(host);
}

static bool sweep_strikes(void) {
    const process *self = task_process();
    if (!self || !self->is_swept || task_notes_of_self()->unobserved)
        return false;
    return --world.swept_countdown == 0;
}

bool allocation_fails(void) {
    bool fails = sweep_strikes();
    if (fails)
        trace("ALLOCATION FAILS");
    return fails;
}

fault io_begin(int rate) {
    process *self = task_process();
    if (!self || task_notes_of_self()->unobserved)
        return FAULT_NONE;
    if ((self->pauses_in > 0 && --self->pauses_in == 0) ||
        (self->host != SERVER_HOST && sim_chance(world.rates.pause))) {
        trace("PAUSE");
        task_sleep(sim_between(60, 120) * SECOND);
    }
    task_sleep(sim_chance(world.rates.stall) ? sim_between(10 * MS, 3 * SECOND)
                                             : sim_between(10, 200));
    if (!self->dead && sim_chance(world.rates.power_cut))
        cut_power(sim_chance(500) ? self->host : EVERY_HOST);
    if (self->dead)
        return FAULT_BEFORE;
    if (world.swept_fault != FAULT_NONE && world.swept_fault != FAULT_ALLOCATION && sweep_strikes())
        return world.swept_fault;
    if (sim_chance(world.rates.crash))
        return FAULT_CRASH;
    return !sim_chance(rate) ? FAULT_NONE : sim_chance(500) ? FAULT_BEFORE : FAULT_AFTER;
}

bool io_end(fault fate) {
    if (fate == FAULT_CRASH)
        process_kill(task_process());
    if (fate == FAULT_AFTER)
        trace("I/O FAILS after taking effect");
    return fate == FAULT_NONE;
}
