/* What the update actions in this folder share. An action is a function that takes one update of a
 * commit request and applies it to the draft, the copy of the metadata that is being edited. */
#ifndef ICEFENCE_SERVER_EDIT_ACTIONS_H
#define ICEFENCE_SERVER_EDIT_ACTIONS_H

#include "server/edit/edit.h"

/* Java refuses to load metadata whose logs are further out of order than this. */
enum {
    CLOCK_TOLERANCE_MS = 60000
};

typedef status edit_action(metadata_edit *edit, const json *update, error *err);

int64_t draft_int(const metadata_edit *edit, const char *key, int64_t fallback);
status draft_set_int(metadata_edit *edit, const char *key, int64_t number, error *err);
status draft_raise(metadata_edit *edit, const char *key, int64_t at_least, error *err);

/* The array under `key`, made if missing; NULL when memory runs out. */
json *draft_array(metadata_edit *edit, const char *key);

/* The entry of a snapshot-log or version-log; NULL when memory runs out. */
json *log_entry_new(arena *scope, const char *id_key, int64_t id, int64_t timestamp_ms);

/* lists.c. Until draft_store_lists, the draft's tree does not show what these change. */

status draft_list(metadata_edit *edit, edit_list which, keyed **list, error *err);
status draft_push(metadata_edit *edit, edit_list which, json *element, error *err);
status draft_remove(metadata_edit *edit, edit_list which, slice key, error *err);
void draft_store_lists(metadata_edit *edit);

/* identity.c */

/* Writes a text that two nodes share exactly if they mean the same. It may allocate in the scope
 * of `out`. */
typedef void part_identity(buf *out, const json *node);

/* The whole value, in any member order. `node` may be NULL. */
part_identity identity_write;

/* The entry of `table` for the node's identity; a new one's value is NULL. */
status identity_entry(arena *scope, map *table, part_identity *write, const json *node,
                      map_entry **entry, error *err);

/* parts.c */

/* Requires a version with this id. If it is -1, it becomes that of the one added last. */
status part_resolve(metadata_edit *edit, edit_list part, int64_t *id, error *err);

/* The current version, or NULL. */
status part_current_slot(metadata_edit *edit, edit_list part, keyed_slot **slot, error *err);

/* The same by a search, after draft_store_lists. */
json *part_current(const metadata_edit *edit, edit_list part);

/* Numbers and appends `node`, unless one with its identity is there; either becomes "added last".
 */
status part_add(metadata_edit *edit, edit_list part, json *node, part_identity *identity,
                error *err);

/* Makes current the version that the update names. */
status part_select(metadata_edit *edit, edit_list part, const json *update, error *err);

edit_action do_set_current_schema, do_set_default_spec, do_set_default_sort_order;
edit_action do_remove_schemas, do_remove_partition_specs;

/* schema_rules.c */

typedef struct {
    const schema_field *field;
    bool in_collection;
    bool under_optional;
} indexed_field;

typedef struct {
    schema parsed;
    map by_id;   /* to indexed_field */
    map by_name; /* of the top level, to schema_field; empty before schema_index_names */
    int32_t highest_id;
} indexed_schema;

/* Parses a schema and refuses repeated ids. */
status schema_index(arena *scope, const json *node, indexed_schema *out, error *err);
status schema_index_names(arena *scope, indexed_schema *index, error *err);
const indexed_field *schema_index_find(const indexed_schema *index, int64_t id);
status schema_check_rules(const indexed_schema *index, int64_t format_version, error *err);

/* layout.c */
edit_action do_add_schema, do_add_spec, do_add_sort_order;
status finish_layout(metadata_edit *edit, error *err);

/* snapshots.c */
edit_action do_add_snapshot, do_set_snapshot_ref, do_remove_snapshot_ref, do_remove_snapshots;
edit_action do_set_statistics, do_remove_statistics;
edit_action do_set_partition_statistics, do_remove_partition_statistics;
status finish_snapshots(metadata_edit *edit, error *err);

/* views.c */
edit_action do_add_view_version, do_set_current_view_version;
status finish_view(metadata_edit *edit, error *err);

#endif
