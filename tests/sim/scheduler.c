/* Runs one task at a time: always the one that is due first. */
#include "world.h"

#include <stdlib.h>
#include <ucontext.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TELLS_SANITIZER
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define TELLS_SANITIZER
#endif
#ifdef TELLS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#endif

enum {
    MOST_TASKS = 256,
    STACK_BYTES = 512 * 1024,
    MOST_SWITCHES = 5 * 1000 * 1000
};

typedef struct {
    ucontext_t context;
    const void *stack;
    size_t stack_size;
} fiber;

/* A slot keeps its fiber for the next task, since making one is slow. */
struct task {
    fiber fiber;
    void (*run)(void *); /* NULL while the slot is free */
    void *argument;
    process *owner;
    int64_t due_us;
    task_notes notes;
};

static task slots[MOST_TASKS];
static size_t slots_used;
static task *running;
static fiber scheduler;
static task_notes nobody;

static void arrive(void *saved) {
#ifdef TELLS_SANITIZER
    bool learns = scheduler.stack == NULL;
    __sanitizer_finish_switch_fiber(saved, learns ? &scheduler.stack : NULL,
                                    learns ? &scheduler.stack_size : NULL);
#endif
    (void)saved;
}

static void switch_to(fiber *from, const fiber *to) {
    void *saved = NULL;
#ifdef TELLS_SANITIZER
    __sanitizer_start_switch_fiber(&saved, to->stack, to->stack_size);
#endif
    swapcontext(&from->context, &to->context);
    arrive(saved);
}

static void fiber_main(void) {
    arrive(NULL);
    for (;;) {
        running->run(running->argument);
        running->run = NULL;
        switch_to(&running->fiber, &scheduler);
    }
}

static void make_fiber(fiber *made) {
    getcontext(&made->context);
    made->stack = made->context.uc_stack.ss_sp = malloc(STACK_BYTES);
    made->stack_size = made->context.uc_stack.ss_size = STACK_BYTES;
    CHECK(made->stack, "simulation", "no memory for a stack");
    makecontext(&made->context, fiber_main, 0);
}

void task_start(process *owner, void (*run)(void *), void *argument, int64_t delay_us) {
    task *slot = slots;
    while (slot < slots + slots_used && slot->run)
        slot++;
    CHECK(slot < slots + MOST_TASKS, "progress", "too many requests are in flight");
    slots_used += slot == slots + slots_used;
    if (!slot->fiber.stack)
        make_fiber(&slot->fiber);
    slot->run = run;
    slot->argument = argument;
    slot->owner = owner;
    slot->due_us = world.now_us + delay_us;
    slot->notes = (task_notes){0};
}

static task *first_due(void) {
    task *first = NULL;
    for (task *each = slots; each < slots + slots_used; each++)
        if (each->run && (!first || each->due_us < first->due_us))
            first = each;
    return first;
}

void tasks_run(void) {
    for (int switches = 0; (running = first_due()); switches++) {
        CHECK(switches < MOST_SWITCHES, "progress", "the tasks never finish");
        world.now_us = running->due_us;
        switch_to(&scheduler, &running->fiber);
    }
    slots_used = 0;
}

void task_sleep(int64_t duration_us) {
    if (running && running->owner && running->owner->dead)
        return;
    int64_t due_us = world.now_us + (duration_us > 0 ? duration_us : 1);
    if (running)
        running->due_us = due_us;
    if (running && first_due() != running)
        switch_to(&running->fiber, &scheduler);
    else
        world.now_us = due_us;
}

void task_wake(task *sleeper) {
    sleeper->due_us = world.now_us;
}

task *task_self(void) {
    return running;
}

process *task_process(void) {
    return running ? running->owner : NULL;
}

void task_become(process *owner) {
    running->owner = owner;
}

task_notes *task_notes_of_self(void) {
    return running ? &running->notes : &nobody;
}
