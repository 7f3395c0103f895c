/* Brings a branch's commits to main, all at once.
 *
 * If main has not moved since the branch left it, main moves to the branch's head (a fast-forward).
 * Otherwise the files that the branch appended are added to main in one new snapshot (a replay). */
#ifndef ICEFENCE_MANAGE_PUBLISH_H
#define ICEFENCE_MANAGE_PUBLISH_H

#include "manage/refs.h"

typedef struct {
    int64_t if_head; /* the branch's head that was audited, or ABSENT for the present one */
    bool dry_run;
} publish_request;

typedef enum {
    PUBLISH_NOTHING, /* main has it all */
    PUBLISH_FAST_FORWARD,
    PUBLISH_REPLAY,
} publish_method;

typedef struct {
    publish_method method;
    ref_move main; /* a dry run cannot know `after_id` of a replay, and gives ABSENT */
} publish_result;

/* The branch is `table`'s @ part. It fails with ERR_FENCED if the branch moves meanwhile. */
status manage_publish(arena *scope, client *from, const table_ref *table,
                      const publish_request *request, publish_result *out, change_report *report,
                      error *err);

#endif
