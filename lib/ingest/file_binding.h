/* Checks that a data file fits a table, and makes its manifest entry from its footer. To bind a
 * file is to match each of its columns to a field of the table. */
#ifndef ICEFENCE_INGEST_FILE_BINDING_H
#define ICEFENCE_INGEST_FILE_BINDING_H

#include "datafile/footer.h"
#include "iceberg/manifest/manifest.h"
#include "iceberg/name_mapping.h"

/* "all", "default" or "clickhouse": which readers must cope with a registered file. */
#define READERS_PROPERTY "icefence.register.readers"

/* A table's schema, spec and properties, prepared for many files. */
typedef struct file_binder file_binder;

status file_binder_open(arena *scope, const table_metadata *table, file_binder **out, error *err);

/* Fills all of `out` but its path. ERR_INVALID if the file does not fit. Borrows from `file`. */
status file_binder_bind(file_binder *binder, const footer *file, data_file *out, error *err);

/* Checks what readers make of the path of the file just bound. `stays` is false if the table gets a
 * copy under another name. */
status file_binder_check_path(file_binder *binder, const char *path, bool stays, error *err);

/* The name mapping that the files bound so far need, or NULL if the table's will do. */
status file_binder_mapping(const file_binder *binder, const char **mapping, error *err);

/* The first hazard that was let through, or NULL. */
const char *file_binder_warning(const file_binder *binder);

#endif
