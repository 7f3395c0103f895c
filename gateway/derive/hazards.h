/* What the files of a group hold that derived metadata cannot repair. Whether that does harm
 * depends on the other groups, since a delete and the data that it applies to are never in one. */
#ifndef ICEFENCE_GATEWAY_DERIVE_HAZARDS_H
#define ICEFENCE_GATEWAY_DERIVE_HAZARDS_H

#include "gateway/derive/served_file.h"
#include "iceberg/manifest/manifest.h"

/* The oldest or newest file of some kind; `path` is NULL if there is none. */
typedef struct {
    const char *path;
    int64_t sequence;
} dated_file;

typedef struct {
    dated_file oldest_data;
    dated_file oldest_without_positions; /* the reader numbers only the rows of Parquet files */
    dated_file oldest_moved;             /* shown under another path */
    dated_file oldest_avro;
    dated_file newest_positions;
    dated_file newest_positions_elsewhere; /* that may name a moved file */
    dated_file newest_unreadable_positions;
    dated_file newest_unknown_key;   /* an equality delete whose key is not a top-level column */
    const char *old_reader_obstacle; /* a constant, or NULL */
    bool has_vectors;
} hazards;

void hazards_note(hazards *found, const table_metadata *table, const shown_table *shown,
                  const manifest_entry *entry, const served_file *served);

/* The result borrows from `more`. */
void hazards_merge(hazards *all, const hazards *more);

/* ERR_UNSUPPORTED if ClickHouse would not read the whole snapshot rightly. */
status hazards_refuse(const hazards *all, const table_metadata *table, error *err);

#endif
