/* Applies the REST protocol's update actions to a copy of a table's or a view's metadata. An
 * invalid update is ERR_INVALID, ERR_MALFORMED or ERR_LIMIT; one that another commit has overtaken
 * is ERR_CONFLICT. After a failure the edit is useless. Its time is O(n log n) in the size of the
 * metadata and the updates, so no action may search a list. */
#ifndef ICEFENCE_SERVER_EDIT_EDIT_H
#define ICEFENCE_SERVER_EDIT_EDIT_H

#include "server/edit/document.h"
#include "server/edit/keyed.h"

enum {
    EDIT_MOST_UPDATES = 100000,
    EDIT_MOST_PROPERTIES = 10000,
    EDIT_MOST_FIELDS = 100000,
    EDIT_MOST_ANCESTORS = 10000000
};

/* The first LIST_PARTS are parts: what a document keeps several numbered versions of. */
typedef enum {
    LIST_SCHEMAS,
    LIST_SPECS,
    LIST_ORDERS,
    LIST_VIEW_VERSIONS,
    LIST_PARTS,
    LIST_STATISTICS = LIST_PARTS,
    LIST_PARTITION_STATISTICS,
    LIST_ENCRYPTION_KEYS,
    LIST_PROPERTIES,
    LIST_REFS,
    LIST_COUNT
} edit_list;

typedef struct {
    int64_t last_added;
    bool indexed;
    map by_identity;                      /* to part_version */
    VECTOR(struct part_version *) rising; /* by id; may hold removed ones */
} part_state;

typedef struct {
    /* Set by the caller. */
    arena *scope;
    const document *base; /* NULL for a creation */
    const char *base_location;
    const char *default_location; /* for a creation that sets none */
    bool is_view;
    bool allow_stale_sequence_numbers;
    int64_t now_ms;

    /* Results. */
    document draft;
    text_list named_files;     /* the manifest lists and statistics files that the updates name */
    document_list dropped_log; /* the metadata-log entries that no longer fit */
    bool changed;

    /* Working state. */
    keyed lists[LIST_COUNT];
    part_state parts[LIST_PARTS];
    map partition_ids; /* from what a field derives to its "field-id" */
    bool partition_ids_indexed;
    size_t old_snapshot_count;
    size_t added_view_versions;
    bool layout_changed;
    bool snapshots_removed;
    size_t snapshot_scans;
    size_t ancestors_visited;
    int64_t added_sequence_number; /* of the last snapshot that this edit added; else 0 */
    map snapshot_positions;
} metadata_edit;

/* Refuses a list that is too long or has an unknown action, without needing any metadata. */
status edit_check_actions(const json *updates, bool is_view, error *err);

/* Makes `draft` from `base` and the updates, which are not changed. */
status edit_apply(metadata_edit *edit, const json *updates, error *err);

/* Between edit_apply and edit_finish. */
bool edit_has_snapshot(metadata_edit *edit, int64_t id);
bool edit_added_snapshot(metadata_edit *edit, int64_t id);

/* Likewise. All calls on an edit may visit EDIT_MOST_ANCESTORS snapshots between them. */
status edit_descends_from(metadata_edit *edit, int64_t id, int64_t ancestor_id, bool *descends,
                          error *err);

/* Checks the result as a whole and, if it differs from `base`, extends its logs. */
status edit_finish(metadata_edit *edit, error *err);

/* The updates that carry out a create-table or create-view request. A table's columns and
 * partition fields are numbered afresh. */
status edit_creation_updates(arena *scope, const json *request, bool is_view, json **updates,
                             error *err);

/* Requires an object of at most EDIT_MOST_PROPERTIES strings, or NULL. */
status edit_check_properties(const json *properties, error *err);

/* Copies the members of `updates` into `properties`, after checking them. */
status edit_merge_properties(keyed *properties, const json *updates, error *err);

#endif
