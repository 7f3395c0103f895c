/* Lets the writers of one host share a commit. One that has to wait for its turn offers its batch,
 * and the one in front, the leader, commits the offered batches with its own.
 *
 * Only a batch with an id is offered, so it is always safe for its own writer to commit it too. It
 * does so whenever the leader does not report success, and that way gets its own errors. */
#ifndef ICEFENCE_INGEST_GROUP_COMMIT_H
#define ICEFENCE_INGEST_GROUP_COMMIT_H

#include "commit/turn.h"
#include "ingest/batch_files.h"

enum {
    GROUP_MOST_BATCHES = 64
};

typedef struct {
    commit_turn turn;
    const char *kind;    /* equal for writers that would commit a batch alike; or NULL */
    bool in_doubt;       /* a leader may have taken our batch, and has not said what became of it */
    taken_offers guests; /* not answered yet; in the order of the group's batches after the first */
} group_commit;

/* Sets `kind` if this commit can be shared. */
void group_prepare(arena *scope, group_commit *group, const client *from, const table_ref *table,
                   const commit_options *options, const batch *batches, size_t count);

/* Waits for the turn. True if a leader has committed `own` meanwhile, and set its result. */
bool group_wait(group_commit *group, batch *own, deadline due);

/* Adds the offered batches to `all`, which has room for GROUP_MOST_BATCHES. */
void group_gather(group_commit *group, batch_group *all);

/* Answers the guests, and takes their batches out of `all`. `snapshot_id` is ABSENT if nothing has
 * landed. Never call it while an attempt may still land. */
void group_answer(group_commit *group, batch_group *all, int64_t snapshot_id);

#endif
