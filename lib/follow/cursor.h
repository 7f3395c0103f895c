/* The cursor says how far an append job has copied its table, and which columns the target had
 * then. It is stored as JSON in the comment of a work table (ledger.h). This file does no I/O. */
#ifndef ICEFENCE_FOLLOW_CURSOR_H
#define ICEFENCE_FOLLOW_CURSOR_H

#include "iceberg/schema.h"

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
} cursor;

status cursor_write(arena *scope, const cursor *at, const char **text, error *err);
status cursor_read(arena *scope, const char *text, cursor *at, error *err);

/* The anchor names the first attempt of a ledger, and for people its target. */
status anchor_write(arena *scope, const char *first, const char *target, const char **text,
                    error *err);
status anchor_read(arena *scope, const char *text, const char **first, error *err);

#endif
