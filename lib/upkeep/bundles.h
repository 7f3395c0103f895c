/* Joins small Parquet files into a few large ones, for ClickHouse to read in their place. It spends
 * several requests on each file at each pass, which costs far more than the rows do. A bundle is a
 * temporary file in the table's data folder, and no snapshot ever has it. */
#ifndef ICEFENCE_UPKEEP_BUNDLES_H
#define ICEFENCE_UPKEEP_BUNDLES_H

#include "plan/delete_index.h"
#include "upkeep/file_rows.h"

/* Only a file to which no delete file applies can be bundled, since those tell files apart. */
status may_bundle(const delete_index *deletes, const table_file *file, bool *out, error *err);

/* `files` are of one partition. `*out` has the same rows: bundles, and the files that are in none.
 * Call bundles_delete afterwards, also after a failure. */
status bundles_write(arena *scope, const file_reading *reading, const delete_index *deletes,
                     const table_files *files, row_sources *out, error *err);

/* As far as it can; gc collects the rest. */
void bundles_delete(const file_reading *reading, const row_sources *sources);

#endif
