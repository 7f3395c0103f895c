/* A type of job, as in `type = attach`: its keys, and the functions that the follower calls.
 *
 * To add one, define `const job_type NAME_job_type` in a file of its own, and name it in JOB_TYPES
 * and in the source list. A config key that no other type has is also declared in follow_keys.c. */
#ifndef ICEFENCE_FOLLOW_JOB_TYPE_H
#define ICEFENCE_FOLLOW_JOB_TYPE_H

#include "base/arena.h"
#include "base/error.h"

#define JOB_TYPES(X)                                                                               \
    X(attach)                                                                                      \
    X(refresh)                                                                                     \
    X(mirror)                                                                                      \
    X(export)                                                                                      \
    X(maintain)                                                                                    \
    X(append)

typedef struct follow_job follow_job;

typedef struct {
    const char *name;
    /* The keys that it takes beyond those of every job. The list ends with NULL. */
    const char *const *keys;
    bool attaches;    /* its target is a table or view that reads the Iceberg files in place */
    bool can_rebuild; /* it obeys --rebuild */
    /* Reads the job's section: at least its source, and a target or views. Does no I/O. */
    status (*configure)(arena *owner, follow_job *job, error *err);
    /* Brings the job up to date, under its lock. */
    status (*poll)(follow_job *job, error *err);
    /* Optional: runs just before an attached target moves to another state of its table. */
    status (*before_move)(const follow_job *job, error *err);
} job_type;

#define DECLARE_JOB_TYPE(name) extern const job_type name##_job_type;
JOB_TYPES(DECLARE_JOB_TYPE)

#endif
