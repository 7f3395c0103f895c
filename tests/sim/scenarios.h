/* Whole runs. Each ends the program at the first broken invariant. */
#ifndef ICEFENCE_SIM_SCENARIOS_H
#define ICEFENCE_SIM_SCENARIOS_H

#include "actors.h"

/* Writers, readers, upkeep and another engine, under the faults that the seed picks. Returns a hash
 * of all that happened. */
uint64_t run_seed(uint64_t seed, bool verbose);

/* What some seeds run instead, on a stage that has begun: progress.c. */
void run_for_progress(void);

/* Fails each allocation and each I/O of every swept operation in turn, or only one in `stride`.
 * Returns the number of runs. */
int64_t run_sweeps(uint64_t stride);

/* One of those runs, by the number that a violation prints. Returns whether its fault struck. */
bool run_sweep_step(uint64_t number, bool verbose);

/* What both share: stage.c. */

void stage_begin(uint64_t seed, bool verbose);

/* Runs one actor alone, to its end. */
const actor *run_alone(const char *name, int host, actor_step *step, bool must_succeed);

typedef struct {
    bool history_was_cut; /* by expiry, gc or a drop, so that an outcome may stay unknown */
    bool collects;
} ending;

/* Stops all faults, recovers, and checks that the table works and that nothing is left over. */
void stage_end(ending how);

#endif
