/* Expands a file pattern with *, ? or **. It lists the folder above the first wildcard, and matches
 * the names one level at a time. */
#ifndef ICEFENCE_INGEST_PATTERN_H
#define ICEFENCE_INGEST_PATTERN_H

#include "storage/storage.h"

enum {
    BATCH_MOST_FILES = 100 * 1000
};

/* The deepest folder that holds all that `pattern` can match; the file itself if it is no pattern.
 */
status pattern_root(arena *scope, const location *pattern, location *root, error *err);

/* Appends the matches, which leave out names that start with a dot. None is ERR_NOT_FOUND. A plain
 * location is appended without looking for it. */
status pattern_expand(arena *scope, const storage *store, const location *pattern,
                      location_list *files, error *err);

#endif
