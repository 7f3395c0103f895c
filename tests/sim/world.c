#include "world.h"

#include "disk.h"
#include "network.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

world_state world;
error sim_error;

static const int64_t epoch_ms = INT64_C(1767225600000);

uint64_t sim_random(void) {
    uint64_t mixed = world.random_state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

int64_t sim_between(int64_t least, int64_t most) {
    return least + (int64_t)(sim_random() % (uint64_t)(most - least + 1));
}

bool sim_chance(int thousandths) {
    return thousandths > 0 && sim_between(0, 999) < thousandths;
}

void trace(const char *format, ...) {
    /* The time and the generator's state stand for the text, which is too slow to format. */
    uint64_t moment[] = {(uint64_t)world.now_us, world.random_state, world.trace_hash};
    world.trace_hash = XXH3_64bits(moment, sizeof moment);
    if (!world.verbose)
        return;
    const process *self = task_process();
    printf("%12.6f %-10s ", (double)world.now_us / SECOND, self ? self->name : "-");
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

void violation(const char *invariant, const char *format, ...) {
    printf("%s is broken: ", invariant);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\nreplay it with: icefence-sim %s %" PRIu64 "\n",
           world.swept_fault ? "sweep-trace" : "trace", world.seed);
    fflush(stdout);
    _exit(1);
}

int stop_observing(void) {
    return ++task_notes_of_self()->unobserved;
}

void observe(const int *unused) {
    (void)unused;
    task_notes_of_self()->unobserved--;
}

static void *sim_reallocate(void *memory, size_t size) {
    if (world.swept_fault == FAULT_ALLOCATION && allocation_fails())
        return NULL;
    world.allocations += memory == NULL;
    return realloc(memory, size);
}

static void sim_release(void *memory) {
    world.allocations -= memory != NULL;
    free(memory);
}

static int64_t sim_monotonic_us(void) {
    process *self = task_process();
    if (self && self->dead)
        self->leap_us += HOUR;
    return SECOND + world.now_us + (self ? self->leap_us : 0);
}

static int64_t sim_wall_ms(void) {
    const process *self = task_process();
    return epoch_ms + world.now_us / MS + (self ? world.skew_ms[self->host] : 0);
}

static void sim_fill(void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)sim_random();
}

void world_begin(uint64_t seed, bool verbose) {
    static os_interface simulated;
    simulated = (os_interface){.reallocate = sim_reallocate,
                               .release = sim_release,
                               .wall_ms = sim_wall_ms,
                               .monotonic_us = sim_monotonic_us,
                               .sleep_us = task_sleep,
                               .random = sim_fill,
                               .http = network_send};
    disk_install(&simulated);
    os = &simulated;
    world = (world_state){
        .seed = seed, .random_state = XXH3_64bits(&seed, sizeof seed), .verbose = verbose};
    disk_reset();
}

void world_end(void) {
    arena_free(&world.scope);
    CHECK(world.allocations == 0, "memory", "%" PRId64 " allocations leaked", world.allocations);
    CHECK(disk_open_files() == 0, "memory", "a file was left open");
}
