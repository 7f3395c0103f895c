/* The state that file_binder.c prepares once per table, and file_binding.c uses for each file. It
 * is a tree that mirrors the table's schema. Other code includes file_binding.h instead. */
#ifndef ICEFENCE_INGEST_FILE_BINDER_H
#define ICEFENCE_INGEST_FILE_BINDER_H

#include "base/map.h"
#include "datafile/metrics_mode.h"
#include "iceberg/name_mapping.h"
#include "ingest/file_binding.h"

/* A field of the table. */
typedef struct target target;
struct target {
    const schema_field *field;
    const char *path;
    metrics_mode metrics;
    target *children;
    map children_by_name;
    name_mapping *children_mapping;
    bool name_is_mapped;
    const file_column *column; /* in the file being bound, or NULL */
};

struct file_binder {
    arena *scope;
    const table_metadata *table;
    fit_grade worst_grade;
    schema_field root_field;
    target root;
    VECTOR(target *) targets;
    size_t primitive_count;
    const target **sources; /* per partition field; NULL for void */

    name_mapping *mapping;
    error mapping_error; /* it matters only to files without ids */
    bool mapping_changed;
    bool mapping_needed;
    const char *warning;

    /* Of the file being bound. */
    const footer *file;
    bool by_id;
};

/* These return NULL if there is none. `hint` is the child's likely position. */
target *target_by_name(const target *parent, const char *name);
target *target_by_id(const target *parent, int64_t id, size_t hint);

#endif
