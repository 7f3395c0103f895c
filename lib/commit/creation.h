/* Creates an empty table, for `create` and for a first commit with --create.
 *
 * The catalog is first asked where it would keep the table ("stage-create"). The table is then
 * committed under assert-create, which keeps our field ids, where the plain route renumbers them.
 * Nessie renumbers them all the same, and Glue and S3 Tables have only the plain route. */
#ifndef ICEFENCE_COMMIT_CREATION_H
#define ICEFENCE_COMMIT_CREATION_H

#include "commit/protocol.h"
#include "iceberg/definition.h"

/* Has the catalog delete each metadata file that leaves the metadata log. A table that we create
 * has it set to true, unless the catalog or the user says otherwise. */
#define DELETE_OLD_METADATA_PROPERTY "write.metadata.delete-after-commit.enabled"

/* `run` gives the client, the catalog, the table, the deadline and the retry policy. */

/* Asks where the table would be kept, and how to reach that. `folder` is a wish, or NULL. Missing
 * namespaces are created. ERR_CONFLICT if the table exists. */
status creation_stage(arena *scope, const commit_run *run, const table_definition *wanted,
                      const char *folder, table_reply *out, error *err);

/* The table as creation_commit would make it. It borrows from both. */
status creation_preview(arena *scope, const table_definition *wanted, const table_metadata *staged,
                        table_metadata *out, error *err);

/* OK once a table of that name exists, whoever made it; `*made` is that table. Without
 * staging, another's table is ERR_CONFLICT. After ERR_UNKNOWN, ours may yet appear. */
status creation_commit(arena *scope, const commit_run *run, const table_definition *wanted,
                       const table_metadata *staged, const table_metadata **made, error *err);

#endif
