/* Incremental reads: the SELECT of the rows appended to a branch after a snapshot, a step at a
 * time.
 *
 * The SELECT has the columns of `table->schema`, typed as in any other read, and then
 * _iceberg_snapshot_id and _iceberg_sequence_number (Int64). It names its files, so running the
 * same text again gives the same rows, though not in the same order. A step ends at a whole
 * snapshot, and ends short of the head only if it has rows.
 *
 * In SQL, iceberg_changes(table, after) is a step with no options, and
 * iceberg_changes_with(table, after, options) takes the text that changes_options_parse reads.
 * A cursor that is read back from the rows cannot pass compactions and empty appends, and would in
 * the end expire. With the option `marker`, a step that moves the cursor has one more row, which
 * carries the step's end even if there is no other:
 *
 *     SELECT * FROM eval(iceberg_changes_with('shop.orders', <cursor>, 'marker'))
 *
 * The marker is one branch of a UNION ALL, so it may arrive before the rows that it follows. */
#ifndef ICEFENCE_PLAN_CHANGES_H
#define ICEFENCE_PLAN_CHANGES_H

#include "table/resolve.h"

#define HOW_TO_REBUILD "to rebuild, empty the target and read again after snapshot 0"

/* All zeroes is the whole table, in one step. */
typedef struct {
    /* The cursor: the head, or the parent of a retained ancestor of the head. 0 asks for a first
     * load: every row of one snapshot, labelled with that snapshot. */
    int64_t after;
    /* `until=ID`: stop at this ancestor of the head, if not earlier. 0 for the head. */
    int64_t until;
    /* `skip-deletes`: pass over overwrites and deletes, and the rows that an overwrite adds. */
    bool skip_deletes;
    /* `marker`: adds the last column _iceberg_marker (Bool), true only in the marker row, whose
     * table columns hold their types' defaults. */
    bool marker;
    /* `row-ids`: adds _iceberg_file (String) and _iceberg_row (Int64) after the cursor columns.
     * Together they identify a row, so that a target can drop those that arrive twice. */
    bool row_ids;
    /* `with-deletes`: the change feed. Adds _iceberg_sign (Int8) after the cursor columns: 1 for a
     * row that came, -1 for one that went. `after` and `until` may be any retained snapshots. */
    bool with_deletes;
    /* `net`: with that, a row that went and an equal one that came cancel out. */
    bool net;
    /* `schema=ID`: fail if a column name of that schema now belongs to another column. */
    bool checks_schema;
    int64_t schema_id;
    /* Gives columns the types of ClickHouse's own reader; see changes_options.c. */
    bool reader_types;

    /* Bounds on a step, 0 for none; `max-files=N` and `max-bytes=N`. A step takes at least one
     * snapshot with rows. A first load obeys them only `in_parts`, and takes at least one file. */
    int64_t most_files;
    int64_t most_bytes;

    /* A first load in parts; not offered in SQL. Begin with `until` and `files_done` 0. While the
     * step has `load_pending`, ask again with its `snapshot_id` as `until`, and its `files_done`.
     * Then go on with `after = snapshot_id`. */
    bool in_parts;
    int64_t files_done;
} changes_request;

typedef struct {
    const char *sql;         /* always valid, also if it yields no rows */
    int64_t snapshot_id;     /* where the step ends: the next cursor. 0 on an empty table */
    int64_t sequence_number; /* of that snapshot */
    bool more;               /* another step is waiting */
    bool load_pending;       /* it is a further part of this first load */
    int64_t files_done;      /* of a first load, this part included */
    int64_t file_count;      /* in this step; 0 means no rows */
    int64_t row_count;       /* in this step, without the marker; ABSENT where deletes apply */
    int64_t snapshots_left;  /* between the step's end and the head */
} changes_step;

/* Reads a comma-separated list of the options above into `request`. */
status changes_options_parse(slice text, changes_request *request, error *err);

/* `table` must have been resolved with `all_snapshots`, unless `after` is its head; storage is read
 * within `table->store.due`. Errors start with the table's name. One that only a rebuild cures (a
 * cursor that is not valid, an overwrite or delete in the range) is ERR_CONFLICT, and a v1 table is
 * ERR_UNSUPPORTED. */
status changes_plan(arena *scope, client *from, const resolved_table *table,
                    const changes_request *request, changes_step *out, error *err);

/* resolve_text for such a call. It loads the history only if the cursor is two or more behind. */
status changes_resolve(arena *scope, client *from, slice text, const resolve_options *options,
                       const changes_request *request, resolved_table *out, error *err);

#endif
