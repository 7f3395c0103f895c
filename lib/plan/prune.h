/* Whether a manifest or a file may hold a row for which a filter is true. Only statistics that
 * prove otherwise give false; missing, damaged or unknown ones prove nothing. */
#ifndef ICEFENCE_PLAN_PRUNE_H
#define ICEFENCE_PLAN_PRUNE_H

#include "iceberg/filter.h"
#include "iceberg/manifest/manifest.h"

/* `where` and `spec` may be NULL. */
bool manifest_may_match(const filter *where, const partition_spec *spec, const manifest_file *row);

/* A delete file is judged by its partition alone, and so matches wherever a data file can. */
bool file_may_match(const filter *where, const partition_spec *spec, const data_file *file);

/* Whether the filter is proven true for every row of a data file. */
bool file_must_match(const filter *where, const partition_spec *spec, const data_file *file);

#endif
