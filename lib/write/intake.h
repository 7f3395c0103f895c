/* From the names that a caller gave to files that are known to be readable. Each step is done once
 * per batch, however many attempts its commit takes. */
#ifndef ICEFENCE_WRITE_INTAKE_H
#define ICEFENCE_WRITE_INTAKE_H

#include "write/commit.h"
#include "write/inspect.h"
#include "write/staging.h"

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
} intake;

typedef struct {
    arena *scope; /* lasts as long as the intakes */
    const commit_options *options;
    table_staging staging;
    intake *items;
    size_t count;
} intakes;

/* Refuses the batch for `cause`, unless that lies elsewhere: then this fails with it. */
status intake_refuse(intake *item, const error *cause, error *err);

/* Expands patterns, and checks where the files are. */
status intakes_list(intakes *all, const table_reply *table, const storage *store, error *err);

/* Reads the footers of the batches that are `wanted`. */
status intakes_inspect(intakes *all, const storage *store, error *err);

/* The contents of a file to upload, if it is still as it was listed. */
status intake_read_source(arena *scope, const stored_file *source, slice *contents, error *err);

#endif
