/* Creates an empty table for the files of a first commit. */
#ifndef ICEFENCE_INGEST_CREATE_H
#define ICEFENCE_INGEST_CREATE_H

#include "commit/creation.h"
#include "ingest/batch_files.h"

/* OK once a table of that name exists, whoever made it, or if every batch was refused, in which
 * case none is made. Missing namespaces are created too. */
status create_table_for(const commit_run *run, batch_group *all, error *err);

#endif
