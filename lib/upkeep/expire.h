/* Removes expired snapshots and refs from a table, and then the files that only they reached. */
#ifndef ICEFENCE_UPKEEP_EXPIRE_H
#define ICEFENCE_UPKEEP_EXPIRE_H

#include "storage/location.h"
#include "table/client.h"
#include "upkeep/expire_policy.h"

enum {
    EXPIRE_DEFAULT_TIMEOUT_MS = 60 * 1000
};

typedef struct {
    retention retention;
    bool dry_run;    /* counts the snapshots and refs, and changes nothing */
    bool keep_files; /* commits, and leaves the files to gc */
} expire_options;

typedef struct {
    size_t snapshots_expired;
    size_t snapshots_kept;
    size_t refs_expired;
    size_t kept_for_batch_ids;
    size_t kept_for_unsettled;
    size_t attempts;
    size_t data_files_deleted;
    size_t metadata_files_deleted; /* manifests, their lists and statistics */
    size_t data_files_not_owned;   /* unreachable now, but outside the folders that we delete in */
    char first_not_owned[LOCATION_MOST_BYTES + 1];
    error files_left; /* its code is OK, or it says why files remain for gc after the commit */
} expire_report;

/* OK once the commit has landed, or if nothing has expired. ERR_UNKNOWN if the commit may yet land;
 * after any other failure the table is unchanged. No failure deletes a file. */
status expire_table(client *from, const table_ref *table, const expire_options *options,
                    expire_report *report, error *err);

#endif
