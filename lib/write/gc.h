/* Finds the files in a table's folders that nothing reaches, and deletes those that stay so. */
#ifndef ICEFENCE_WRITE_GC_H
#define ICEFENCE_WRITE_GC_H

#include "read/client.h"
#include "storage/location.h"

enum {
    GC_DEFAULT_GRACE_MS = 3 * 24 * 3600 * 1000,
    GC_SHORTEST_SAFE_GRACE_MS = 3600 * 1000,
    GC_MOST_ORPHANS = 2 * 1000 * 1000, /* per pass; the rest are found once these are gone */
};

typedef struct {
    bool delete_files;      /* otherwise the pass is only recorded */
    int64_t grace_ms;       /* or ABSENT, for gc.grace-period-ms */
    bool allow_short_grace; /* under GC_SHORTEST_SAFE_GRACE_MS */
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

typedef struct {
    int64_t grace_ms;
    size_t files_listed;
    size_t files_spared; /* not reached, but of an unknown kind or possibly in use */
    text_list folders_skipped;
    orphan_list orphans;
} gc_report;

/* One pass. After a failure, only orphans that `report` shows as deleted were deleted. */
status gc_table(arena *scope, client *from, const table_ref *table, const gc_options *options,
                gc_report *report, error *err);

#endif
