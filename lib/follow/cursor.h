/* The cursor says how far an append or mirror job has copied its table, and which columns the
 * target had then. It is stored as JSON in the comment of a work table (ledger.h). This file does
 * no I/O. */
#ifndef ICEFENCE_FOLLOW_CURSOR_H
#define ICEFENCE_FOLLOW_CURSOR_H

#include "iceberg/schema.h"

/* What a mirror job knows of a table that it built. Merges change only `stored_rows`. */
typedef struct {
    int64_t rows;        /* that are not deleted */
    int64_t stored_rows; /* the deleted ones too */
    int64_t last_block;  /* every INSERT and every mutation takes a higher number */
    int64_t definition;  /* a hash of its CREATE statement */
} table_seal;

typedef struct {
    const char *recipe; /* a fingerprint of all that decides the rows and keys; NULL for append */
    table_seal seal;
    int64_t dead_since_ms; /* since when the target has held deleted rows, or 0 */
    int64_t merged_parts;  /* how many parts it had after its last load or purge */
    /* A clone that is being purged (mirror_purge.h), or NULL. */
    const char *spare;
    int64_t spare_snapshot_id;
    int64_t spare_rows;
    int64_t spare_since_ms;
} mirror_cursor;

typedef struct {
    const char *table_uuid;
    const char *ref;
    const char *target_uuid;
    int64_t snapshot_id; /* 0 while the target is empty */
    int64_t sequence_number;
    bool loading; /* only `files_done` files of that snapshot are in */
    int64_t files_done;
    data_type columns;      /* the table's, as far as the target has followed them; a struct */
    int32_t last_column_id; /* the table's, when rows were last copied; 0 before that */
    const char *alter;      /* what this step does to the target's definition, or NULL */
    bool must_reload;       /* the next step loads the whole table anew */
    /* If this step swaps in a new target, the uuid of the old one, or "" for none. Else NULL. */
    const char *replaced_uuid;
    mirror_cursor mirror;
} cursor;

status cursor_write(arena *scope, const cursor *at, const char **text, error *err);
status cursor_read(arena *scope, const char *text, cursor *at, error *err);

/* The anchor names the first attempt of a ledger, and for people its target. */
status anchor_write(arena *scope, const char *first, const char *target, const char **text,
                    error *err);
status anchor_read(arena *scope, const char *text, const char **first, error *err);

#endif
