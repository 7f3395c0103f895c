/* Where a catalog serves only the head snapshot, the table's history cannot show whether a commit
 * has landed. So there each of our commits also adds its snapshot to a table property that lists
 * the latest ones. The request asserts the head, so no entry is lost to a concurrent commit. */
#ifndef ICEFENCE_COMMIT_RECENT_COMMITS_H
#define ICEFENCE_COMMIT_RECENT_COMMITS_H

#include "commit/journal.h"

#define RECENT_COMMITS_PROPERTY "icefence.recent-commits"

/* The property's value once `made` has landed on `base`. */
status recent_commits_add(arena *scope, const table_metadata *base, const snapshot *made,
                          const char **value, error *err);

typedef enum {
    RECENT_UNKNOWN, /* the attempt does not write the list, or the list no longer goes back to it */
    RECENT_LISTED,
    RECENT_MISSING,
} recent_standing;

recent_standing recent_commits_find(const table_metadata *table, const commit_attempt *attempt);

#endif
