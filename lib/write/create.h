/* Creates an empty table for the files of a first commit. */
#ifndef ICEFENCE_WRITE_CREATE_H
#define ICEFENCE_WRITE_CREATE_H

#include "write/batch_files.h"
#include "write/protocol.h"

/* OK once a table of that name exists, whoever made it, or if every batch was refused, in which
 * case none is made. Missing namespaces are created too. */
status create_table_for(const commit_run *run, batch_group *all, error *err);

#endif
