/* Works out how an append job's target must be altered after the Iceberg table's schema has
 * changed, so that it holds the new columns without loss. It does no I/O. */
#ifndef ICEFENCE_FOLLOW_DRIFT_H
#define ICEFENCE_FOLLOW_DRIFT_H

#include "iceberg/schema.h"

typedef struct {
    const data_type *known;  /* the table's columns, as far as the target has followed them */
    const data_type *wanted; /* the table's columns now */
    const pairs *target;     /* the target's columns and their ClickHouse types */
    bool is_empty;           /* the target has no rows to convert */
    int32_t last_column_id;  /* the table's, when the target last took rows */
} drift;

/* The next clause for ALTER TABLE, or NULL if none is needed, and `known` once it has run. Drift
 * that no ALTER can follow correctly is ERR_CONFLICT. */
status drift_next(arena *scope, const drift *state, const char **alter, data_type *known,
                  error *err);

#endif
