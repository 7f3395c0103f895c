/* Deletes orphan files: those in a table's folders that no snapshot and no neighbour reaches.
 * One call is one pass. A pass records the orphans that it finds, and a later one deletes those
 * that have stayed orphans for the grace period. */
#ifndef ICEFENCE_UPKEEP_GC_H
#define ICEFENCE_UPKEEP_GC_H

#include "storage/location.h"
#include "table/client.h"

enum {
    GC_DEFAULT_GRACE_MS = 3 * 24 * 3600 * 1000,
    GC_SHORTEST_SAFE_GRACE_MS = 3600 * 1000,
    GC_MOST_ORPHANS = 2 * 1000 * 1000, /* per pass; the rest are found once these are gone */
};

typedef struct {
    bool delete_files;      /* otherwise the pass is only recorded */
    int64_t grace_ms;       /* or ABSENT, for gc.grace-period-ms */
    bool allow_short_grace; /* under GC_SHORTEST_SAFE_GRACE_MS */
    bool may_have_copies;   /* in a catalog that is not configured; see neighbours_folder.c */
} gc_options;

typedef enum {
    ORPHAN_WAITING, /* its grace period has not ended */
    ORPHAN_DUE,
    ORPHAN_DELETED,
} orphan_state;

typedef struct {
    const char *uri;
    int64_t size;
    int64_t modified_ms;
    int64_t found_ms; /* when a pass first found it unreachable */
    orphan_state state;
} orphan;

typedef VECTOR(orphan) orphan_list;

/* Why a file that the table does not reach will stay until the user acts. */
typedef enum {
    KEPT_NOT_OWNED,     /* it is in a staging prefix of the table that is not owned */
    KEPT_SAME_NAME,     /* a live file elsewhere has its name, and may be the same file */
    KEPT_OTHER_TABLE,   /* it is the metadata file of a table with another uuid */
    KEPT_POSSIBLE_COPY, /* it is the metadata file of a copy, or of a failed commit */
} kept_reason;

typedef struct {
    const char *uri;
    kept_reason reason;
} kept_file;

typedef struct {
    int64_t grace_ms;
    size_t files_listed;
    size_t files_spared; /* not reached, but of an unknown kind or possibly in use */
    text_list folders_skipped;
    orphan_list orphans;
    VECTOR(kept_file) kept;
    error staging_unlisted; /* its code is OK, or it says why `kept` may lack staged files */
} gc_report;

/* One pass. After a failure, only orphans that `report` shows as deleted were deleted. */
status gc_table(arena *scope, client *from, const table_ref *table, const gc_options *options,
                gc_report *report, error *err);

#endif
