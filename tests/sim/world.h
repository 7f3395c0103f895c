/* The simulated world: processes on hosts, run as coroutines on a virtual clock. Everything that
 * happens in it follows from one seed. */
#ifndef ICEFENCE_SIM_WORLD_H
#define ICEFENCE_SIM_WORLD_H

#include "base/os.h"
#include "base/text.h"

#define MS INT64_C(1000)
#define SECOND (1000 * MS)
#define HOUR (3600 * SECOND)

enum {
    CLIENT_HOSTS = 2,
    SERVER_HOST = CLIENT_HOSTS,
    HOST_COUNT,
    EVERY_HOST = -1
};

typedef struct {
    const char *name;
    int host;
    /* A dead process is not torn down. Its calls fail without effect and its clock races, so it
     * unwinds by itself, which also shows that those paths free what they hold. */
    bool dead;
    int64_t leap_us;
    int pauses_in; /* if set, it stops for minutes before that many more I/O calls */
    bool is_swept; /* a fault sweep counts its allocations and I/O */
} process;

/* Each is the chance, in thousandths, per opportunity. */
typedef struct {
    int network;
    int stale_reply;
    int false_reply;
    int storage;
    int stall;
    int pause; /* of a client, for longer than any timeout */
    int crash;
    int power_cut;
} fault_rates;

typedef enum {
    FAULT_NONE,
    FAULT_BEFORE, /* the operation fails, and has no effect */
    FAULT_AFTER,  /* it takes effect, and reports failure */
    FAULT_CRASH,  /* it takes effect, and the process dies */
    FAULT_ALLOCATION,
} fault;

typedef struct {
    uint64_t seed;
    uint64_t random_state;
    uint64_t trace_hash;
    bool verbose;
    arena scope;
    int64_t now_us;
    int64_t skew_ms[HOST_COUNT];
    int64_t latency_us;  /* added to each request of a client */
    int64_t allocations; /* not yet released */

    fault_rates rates;
    fault swept_fault;
    int64_t swept_countdown; /* the fault strikes when this reaches 0 */

    bool on_s3;
    bool drops_idempotency_keys;
    bool power_was_cut;
    bool catalog_went_back;
    bool delivered_late;
    bool has_delete_files;
    bool deletion_failed; /* for a process that lived on */
} world_state;

extern world_state world;

/* Replaces the operating system, and starts an empty world. */
void world_begin(uint64_t seed, bool verbose);
void world_end(void);

uint64_t sim_random(void);
int64_t sim_between(int64_t least, int64_t most);
bool sim_chance(int thousandths);

/* Part of the record that a replay must repeat; printed when verbose. */
void trace(const char *format, ...) PRINTF_LIKE(1, 2);

/* Ends the program with the invariant's name, the seed and how to replay it. */
_Noreturn void violation(const char *invariant, const char *format, ...) PRINTF_LIKE(2, 3);
#define CHECK(holds, ...) ((holds) ? (void)0 : violation(__VA_ARGS__))

/* For the simulation's own calls, which must not fail. */
extern error sim_error;
#define MUST(call) CHECK((call) == OK, "simulation", "%s: %s", #call, sim_error.message)

/* Until the enclosing block ends, allocations are the simulation's own and never fail. */
#define UNOBSERVED __attribute__((cleanup(observe), unused)) int unobserved_ = stop_observing()
int stop_observing(void);
void observe(const int *unused);

#define TEXT(...) text_format(&world.scope, __VA_ARGS__)

/* Processes and faults: faults.c. */

process *process_start(const char *name, int host);
void process_kill(process *victim);

/* Lets time pass and other tasks run, then decides the fate of the caller's next I/O. */
fault io_begin(int rate);

/* Applies the fate once the I/O has taken effect. Returns whether to report success. */
bool io_end(fault fate);

bool allocation_fails(void);

/* Tasks: scheduler.c. */

typedef struct task task;

void task_start(process *owner, void (*run)(void *), void *argument, int64_t delay_us);

/* Runs until no task is left. */
void tasks_run(void);

/* Outside any task, the caller is nobody (NULL), and sleeping only moves the clock. */
task *task_self(void);
process *task_process(void);
void task_become(process *owner);
void task_sleep(int64_t duration_us);
void task_wake(task *sleeper);

/* What the running task is doing, for the checks. */
typedef struct {
    int unobserved;
    struct operation *operation; /* on a client */
    struct message *handling;    /* on a server */
} task_notes;

task_notes *task_notes_of_self(void);

#endif
