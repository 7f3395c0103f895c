/* The invariants, checked from outside the product: against the true history of one table, which
 * the store reports as it changes, and against the disk. */
#ifndef ICEFENCE_SIM_CHECKS_H
#define ICEFENCE_SIM_CHECKS_H

#include "disk.h"
#include "ingest/ingest.h"
#include "network.h"
#include "table/resolve.h"

#define TABLE_NAME "shop.orders"
#define TABLE_PATH "/namespaces/shop/tables/orders"
#define FORBIDDEN_FOLDER "/private"

/* Batch n is one file of n rows, so a manifest entry tells which batch it is, even for a copy. */
typedef uint64_t batch_set;
#define BATCH(n) ((batch_set)1 << (n))

typedef enum {
    OPERATION_READ,
    OPERATION_COMMIT,
    OPERATION_UPKEEP,  /* recovery, expiry or gc */
    OPERATION_FOREIGN, /* by another engine, which may break any rule */
} operation_kind;

/* One call into the product. Lives in the world's scope. */
typedef struct operation {
    operation_kind kind;
    int host;
    size_t states_before; /* the history's length when it began */
    size_t host_had_seen;
    bool got_load;
    bool load_failed;
    bool got_stale_load;
    slice conflicted; /* the latest commit request whose first copy drew a 409 */
    slice last_commit;
    bool is_resend;
    bool landed;
    batch_set batches_landed;
    bool reported_failure;
    batch_set failed_batch; /* its commit may still land, for other writers' batches alone */
    bool changes_files;     /* it is more than an append, and means to do exactly this: */
    batch_set removes;
    batch_set adds;
} operation;

/* The history: history.c. */

typedef struct {
    size_t number;        /* from 1 */
    const char *location; /* NULL while the table is dropped */
    table_metadata metadata;
    const message *cause;
} committed_state;

typedef VECTOR(const manifest_entry *) live_entries;

typedef struct {
    batch_set batches; /* that a reader sees */
    bool repeats;
    live_entries entries;
    VECTOR(disk_entry *) files;
} snapshot_contents;

void history_reset(void);
void history_record(const char *uri);
size_t history_length(void);
const committed_state *history_state(size_t number); /* a dropped table for 0 */
const committed_state *history_find(const char *uri);
const snapshot_contents *contents_of(const snapshot *in);

/* What the delete files among `all` leave of a data file: rewrites.c. */
batch_set visible_batches(const manifest_entry *data, const live_entries *all);

/* The update with this action, or the requirement of this type, in a commit; or NULL. */
const json *find_update(const json *commit, const char *action);
const json *find_requirement(const json *commit, const char *type, const char *ref);

/* C1 to C5: check_server.c. */

void check_swap(const committed_state *before, const committed_state *after);
void check_answer(const message *answered, size_t states_before);

/* W1 to W7: check_writes.c. */

void check_writes_reset(void);
void expect_once_for_ever(int batch_number);
void expect_landing(int batch_number); /* until check_commit_result hears that it has failed */
void check_request(const message *sent);
void check_reply(const message *sent, const http_response *response);
void check_landing(const committed_state *before, const committed_state *after);
void check_commit_result(operation *call, int batch_number, const batch *result);
void check_creation(const disk_entry *file);
void check_deletion(const disk_entry *file);
void check_live_files(void);

/* That the warehouse holds no metadata file that was never committed and, with `all_kinds`, nothing
 * else that the table does not need. */
void check_no_leftovers(bool all_kinds);

/* R1 to R5 and R7: check_reads.c. */

void check_reads_reset(void);
operation *operation_begin(operation_kind kind);
void check_read_result(const operation *call, status result, const resolved_table *table,
                       const error *err);
void check_access(const char *path);

#endif
