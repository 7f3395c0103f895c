/* Whether an Iceberg engine table may be dropped or replaced on a server.
 *
 * With iceberg_delete_data_on_drop = 1, dropping such a table deletes every file in the Iceberg
 * table's folder. ClickHouse drops in the background, with the settings that the server took from
 * its default profile when it started. Neither a query's settings nor its user's profile change
 * those, and no system table shows them. */
#ifndef ICEFENCE_FOLLOW_DROP_TABLE_H
#define ICEFENCE_FOLLOW_DROP_TABLE_H

#include "follow/follow.h"

/* Sets `*keeps_files` only on proof, for the database of the job's target. It changes nothing. */
status job_drop_keeps_files(follow_job *job, bool *keeps_files, error *err);

#endif
