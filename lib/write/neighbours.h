/* The other tables that have files in a table's folders. Both add what those reach to `live`. */
#ifndef ICEFENCE_WRITE_NEIGHBOURS_H
#define ICEFENCE_WRITE_NEIGHBOURS_H

#include "write/upkeep.h"

enum {
    LISTING_TIMEOUT_MS = 6 * 3600 * 1000
};

typedef VECTOR(stored_file) stored_files;

typedef struct {
    stored_files files;
    map by_uri; /* a set */
} folder_listing;

/* Those that the catalog knows, searched as far as gc.neighbours says. */
status neighbours_in_catalogs(const upkeep *on, reachable_files *live, error *err);

/* Those that a metadata file in `listing` gives away, in any catalog or none. `now` was loaded
 * after the listing, and `live` holds what it reaches. */
status neighbours_in_folders(const resolved_table *now, const folder_listing *listing,
                             reachable_files *live, error *err);

bool named_like_table_metadata(const char *uri);

#endif
