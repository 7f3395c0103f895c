/* Which column types of a file can be read as which Iceberg types, and how well the common readers
 * cope with each pair. */
#ifndef ICEFENCE_DATAFILE_TYPE_FIT_H
#define ICEFENCE_DATAFILE_TYPE_FIT_H

#include "datafile/footer.h"

/* From best to worst. ClickHouse reads them all correctly. */
typedef enum {
    FIT_EVERYWHERE,
    FIT_WITH_WARNING, /* one reader mishandles its filters, or needs help with it */
    FIT_CLICKHOUSE,   /* another reader fails, or gets wrong values */
} fit_grade;

typedef struct {
    fit_grade grade;
    const char *hazard; /* what goes wrong, and how to avoid it; NULL for FIT_EVERYWHERE */
} type_fit;

type_text stored_type_name(const file_column *column);

/* Compares one column, without its children. ERR_INVALID, with the remedy, if its type or the
 * values that its bounds show cannot back `type`. */
status type_fit_check(const file_column *column, const data_type *type, type_fit *fit, error *err);

/* The type, without children, that suits the column in a new table. */
status type_fit_infer(const file_column *column, int32_t format_version, data_type *type,
                      error *err);

/* The bounds of a column that fits `type`, as values of that type. False if it has none. */
bool type_fit_bounds(const file_column *column, const data_type *type, scalar *lower,
                     scalar *upper);

#endif
