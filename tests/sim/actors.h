/* The programs that run in the simulation: thin loops around the product's real entry points. */
#ifndef ICEFENCE_SIM_ACTORS_H
#define ICEFENCE_SIM_ACTORS_H

#include "checks.h"

typedef enum {
    FILES_OF_THE_USER, /* registered in place */
    FILES_HANDED_OVER, /* registered under an owned staging prefix */
    FILES_UPLOADED,
} file_origin;

typedef struct {
    int number;
    const char *id; /* "" for none */
    const char *branch;
    file_origin origin;
} planned_batch;

typedef struct actor actor;

/* One step. Returns whether it succeeded, which means nothing if the process has died. */
typedef bool actor_step(actor *self);

struct actor {
    const char *name;
    int host;
    actor_step *step;
    int steps;
    int64_t longest_pause_us;
    bool must_succeed; /* nothing may go wrong any more, so a failure is one of progress */
    bool is_swept;
    int swept_from_step;

    VECTOR(planned_batch) batches; /* a writer's */
    size_t batches_done;
    int tries;
    bool creates;
    bool overwrites; /* each of its batches replaces all the rows of main */
    bool streams;

    arena scope;
    client *client;
    bool succeeded; /* in its latest step */
    error failure;
};

/* Runs a copy of `plan` as a task, restarting its process whenever that dies. */
actor *actor_start(actor plan);

/* A Parquet file with `rows` rows in one optional INT64 column "id", of which only the footer is
 * real. `rows` is under 64, so that it takes one byte. */
slice parquet_file(int rows);

/* Writes the batch's data file, and adds it to the writer's plan. */
void plan_batch(actor *writer, planned_batch planned);

actor_step step_read, step_write, step_recover, step_expire, step_collect;

/* Commits that remove rows or files: rewrites.c. */

actor_step step_compact, step_delete, step_add_delete_files;

/* Reads the table, as a writer does whose batch will replace all its rows. */
status begin_overwrite(actor *self, operation *call, int batch_number, partition_overwrite *out);

/* Another engine: foreign.c. */

typedef struct {
    int format_version;
    bool short_log; /* keeps two metadata files, and deletes the rest */
    bool merges_manifests;
} table_plan;

extern table_plan planned_table;

actor_step step_create_namespace, step_create_table, step_meddle, step_recreate;

/* One attempt at an empty append, which it sends `window_us` after reading the table's head. */
bool foreign_append(actor *self, int64_t window_us);

#endif
