/* A neighbour is another table that may need files in a table's folders. It may write there too, or
 * be a copy: a table that was registered from one of this table's metadata files, and so has the
 * same uuid. There are two ways to find one: asking the catalogs, and reading the metadata files
 * that lie in the folders. What a neighbour reaches is never deleted. */
#ifndef ICEFENCE_UPKEEP_NEIGHBOURS_H
#define ICEFENCE_UPKEEP_NEIGHBOURS_H

#include "upkeep/upkeep.h"

/* Whether the table with this `metadata` has the given uuid, or has its location, its metadata
 * file, a write path or an owned staging prefix in or around `folders`. */
status neighbour_overlaps(const location_list *folders, const char *uuid, const char *metadata_file,
                          const json *metadata, bool *overlaps, error *err);

typedef enum {
    SEARCH_NONE,
    SEARCH_NAMESPACE, /* the namespace that has the name of the table's */
    SEARCH_CATALOG,
} search_range;

/* Searches every configured catalog, no further than `widest` and than gc.neighbours allows, both
 * in that catalog's section and in that of the table's. */
status neighbours_in_catalogs(arena *scope, const upkeep *on, search_range widest,
                              table_ref_list *found, error *err);

/* Loads those tables, and adds what they reach. */
status neighbours_add_reachable(const upkeep *on, const table_ref_list *tables,
                                reachable_files *live, error *err);

typedef VECTOR(stored_file) stored_files;

typedef struct {
    stored_files files;
    map by_uri; /* a set */
} folder_listing;

/* Adds the files at any depth below `folder`. */
status folder_listing_add(arena *scope, const storage *store, const location *folder,
                          folder_listing *listing, error *err);

typedef struct {
    const folder_listing *listing;
    const storage *store;
    size_t most_bytes;             /* of a metadata file */
    const table_metadata *table;   /* loaded after the listing */
    location metadata_file;        /* that of `table` */
    const table_metadata *earlier; /* or NULL: an older state, whose snapshots are its own too */
    bool is_dropped;               /* otherwise what `metadata_file` reaches is added as well */
    bool may_have_copies;          /* keep a file that is either a copy's or a failed commit's */

    /* The results, in the arena of `live`: the newest metadata file of each neighbour. */
    text_list other_tables;
    text_list possible_copies;
} folder_search;

/* Finds neighbours, in any catalog or none, by their metadata files in the listing, and adds what
 * they reach. A metadata file that `live` already has is not read. */
status neighbours_in_folders(folder_search *search, reachable_files *live, error *err);

bool named_like_table_metadata(const char *uri);

#endif
