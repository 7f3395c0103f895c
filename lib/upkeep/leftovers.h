/* Finds what could still hold rows that were deleted from a table: the proof that an erasure is
 * done, or the list of what remains to do. */
#ifndef ICEFENCE_UPKEEP_LEFTOVERS_H
#define ICEFENCE_UPKEEP_LEFTOVERS_H

#include "upkeep/file_rows.h"

typedef struct {
    const char *kind; /* such as "tag" or "orphan" */
    const char *name;
    int64_t rows; /* that match; ABSENT where they were not or could not be counted */
    const char *remedy;
} leftover;

typedef VECTOR(leftover) leftover_list;

/* Set all but `found`. `reading` has all the table's snapshots. */
typedef struct {
    arena *scope;
    const file_reading *reading;
    const filter *where;
    commit_progress progress;
    leftover_list found;
} leftover_search;

/* `name` and `remedy` are copied; NULL is taken for a failed allocation. */
status leftover_add(leftover_search *search, leftover item, error *err);

/* Adds the files of any snapshot that store matching rows, and the branches, tags and snapshots
 * that have them. Then adds the files in the table's folders that no snapshot has, unread. */
status leftovers_in_lake(leftover_search *search, error *err);

#endif
