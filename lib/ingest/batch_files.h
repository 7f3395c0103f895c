/* Turns the names that a caller gave into files that are known to be readable: it expands patterns,
 * checks where the files are, and reads their footers. Each step is done once per batch, however
 * many attempts its commit takes. */
#ifndef ICEFENCE_INGEST_BATCH_FILES_H
#define ICEFENCE_INGEST_BATCH_FILES_H

#include "commit/staging.h"
#include "ingest/ingest.h"
#include "ingest/inspect.h"

/* One batch, and what is known of its files so far. */
typedef struct {
    batch *batch;
    bool refused; /* for good; the cause is in the batch */
    bool listed;
    location_list files;  /* sorted */
    stored_file *sources; /* of an upload: the files as they were when listed */
    digest identity;      /* the names of registered files, the contents of uploaded ones */
    bool wanted;          /* its footers are needed */
    inspected_file *inspected;
    location *copies; /* of an upload: where the files go */
    bool accepted;    /* into the current attempt */
} batch_files;

/* The batches that share one commit. */
typedef struct {
    arena *scope; /* lasts as long as the commit */
    const commit_options *options;
    const table_staging *staging;
    batch_files *items;
    size_t count;
} batch_group;

/* Refuses the batch for `cause`. An outage or a lack of memory is not the batch's fault: then this
 * fails with it instead. */
status batch_refuse(batch_files *item, const error *cause, error *err);

/* Expands patterns, and checks where the files are. */
status batch_group_list(batch_group *all, const table_reply *table, const storage *store,
                        error *err);

/* Reads the footers of the batches that are `wanted`. */
status batch_group_read_footers(batch_group *all, const storage *store, error *err);

#endif
