/* What one manifest shows of the things that ClickHouse's reader is sensitive to. Facts are small
 * and depend on no schema, so they are kept where the manifests would not fit in memory, and a new
 * commit costs only its new manifests. faults.h judges them. */
#ifndef ICEFENCE_CLICKHOUSE_MANIFEST_FACTS_H
#define ICEFENCE_CLICKHOUSE_MANIFEST_FACTS_H

#include "iceberg/manifest/manifest.h"
#include "storage/location.h"

/* Field ids, in ascending order. */
typedef VECTOR(int32_t) id_set;

bool id_set_has(const id_set *set, int32_t id);

/* These return false when memory runs out. */
bool id_set_add(arena *scope, id_set *set, int32_t id);
bool id_set_add_all(arena *scope, id_set *set, const data_type *parent);

/* Only live files count. Each "oldest" and "newest" is a data sequence number, or ABSENT if the
 * manifest has no such file. */
typedef struct {
    int32_t spec_id;
    int32_t schema_id; /* see manifest.schema_id */
    int64_t oldest_data;
    int64_t oldest_orc_data;
    int64_t newest_position_delete;
    int64_t newest_equality_delete;
    bool carried_orc_data; /* from an earlier manifest, so perhaps written with another schema */
    bool orc_position_deletes;
    bool shared_position_deletes; /* in a file that may name several data files */
    bool is_loose;                /* see manifest.is_loose */
    const char *stray_file; /* one that the reader would look for in the wrong place, or NULL */
    id_set equality_ids;
    /* The fields of which this is proven in every data file or equality delete file. */
    id_set without_nulls;
    id_set without_nans;
    id_set measured;  /* it has bounds, or only nulls */
    bool is_estimate; /* made up from the table's metadata */
} manifest_facts;

/* Facts of a manifest with no files. */
manifest_facts manifest_facts_make(int32_t spec_id);

/* `contents` was read with MANIFEST_WHOLE. `folder_text` is the table's location as its metadata
 * spells it. The result does not borrow from the arguments. */
status manifest_facts_of(arena *scope, const manifest *contents, const char *folder_text,
                         manifest_facts *out, error *err);

/* Whether the statistics prove that the file has no NaN in that field. */
bool file_has_no_nans(const data_file *file, int32_t field_id);

#endif
