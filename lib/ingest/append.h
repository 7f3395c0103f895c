/* The operation that appends batches of data files. */
#ifndef ICEFENCE_INGEST_APPEND_H
#define ICEFENCE_INGEST_APPEND_H

#include "commit/pace.h"
#include "commit/snapshot_commit.h"
#include "ingest/group_commit.h"

/* Its context. Set `batches`, and free `claim` at the end. */
typedef struct {
    batch_group batches;
    arena claim; /* holds the locks of owned.h */
    bool claimed;
    group_commit group;
    bool gathered;
    commit_pace pace;
} append;

extern const snapshot_operation append_operation;

/* The same, for `commit_options.overwrite`. */
extern const snapshot_operation overwrite_operation;

#endif
