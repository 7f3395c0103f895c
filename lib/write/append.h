/* The operation that appends batches of data files. */
#ifndef ICEFENCE_WRITE_APPEND_H
#define ICEFENCE_WRITE_APPEND_H

#include "write/batch_files.h"
#include "write/snapshot_commit.h"

/* Its context. Set `batches`, and free `claim` at the end. */
typedef struct {
    batch_group batches;
    arena claim; /* holds the locks of owned.h */
    bool claimed;
} append;

extern const snapshot_operation append_operation;

#endif
