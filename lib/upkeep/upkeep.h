/* What `expire` and `gc` share. An `upkeep` is one table, opened under a lock, with the folders
 * in which its files may be deleted. Both commands pass the files that they found unreachable to
 * upkeep_delete, which checks them once more. */
#ifndef ICEFENCE_UPKEEP_UPKEEP_H
#define ICEFENCE_UPKEEP_UPKEEP_H

#include "table/reachable.h"
#include "table/resolve.h"

typedef struct {
    client *client;
    resolved_table table;  /* as first loaded, with all its snapshots */
    location_list folders; /* its data and metadata folders and owned staging prefixes; disjoint */
    location_list owned_staging;
    location_list unowned_staging; /* every other prefix of any table; may lie inside `folders` */
} upkeep;

/* Loads the table, and holds this host's lock for `job` on it until `scope` ends. Refuses a
 * reference with an @ part, and a table whose gc.enabled is not true. */
status upkeep_open(arena *scope, client *from, const table_ref *ref, const char *job, upkeep *out,
                   error *err);

/* The path of this table's file for `job` in the state folder; NULL when memory runs out. */
const char *upkeep_state_file(arena *scope, const upkeep *on, const char *job, const char *suffix);

/* Loads the table again, and refuses one that was replaced or whose gc.enabled has changed. */
status upkeep_reload(arena *scope, const upkeep *on, bool all_snapshots, resolved_table *out,
                     error *err);

manifest_source upkeep_source(const upkeep *on, const resolved_table *table);

/* Adds all that `*table` reaches. Where another process has expired a file meanwhile, it loads a
 * newer state into `*table`; a file that stays missing is an error. */
status upkeep_add_reachable(arena *scope, const upkeep *on, resolved_table *table,
                            reachable_files *live, error *err);

bool upkeep_owns(const upkeep *on, const location *file);
bool folders_contain(const location_list *folders, const location *file);

/* A live file may be one of ours by another path: through a link, a second name for the bucket, or
 * another writer's spelling. So no file with the same name is deleted. This adds as keys of `names`
 * those of the live files that are outside the table's folders or, if there is a `listing` of URIs,
 * not in it. */
status upkeep_names_in_use(arena *scope, const upkeep *on, const reachable_files *live,
                           const map *listing, map *names, error *err);
slice file_name_of(const location *file);

typedef struct {
    stored_file file; /* a data file needs its size and time */
    file_role role;
    bool deleted;
} deletion;

typedef VECTOR(deletion) deletion_list;
typedef VECTOR(table_ref) table_ref_list;

/* Deletes those of `files` that are the table's own and that, on a last look, neither the table,
 * nor its `neighbours`, nor a commit in flight reaches. `live` is brought up to date for that; it
 * must be `with_data` if any of them is a data file. Sets `deleted`, also when it fails part of the
 * way. */
status upkeep_delete(const upkeep *on, const table_ref_list *neighbours, reachable_files *live,
                     deletion_list *files, error *err);

#endif
