/* The one place that knows what ClickHouse's Iceberg reader gets wrong. It is given what a snapshot
 * holds, and says which faults that would bring out. The caller then reads the snapshot another
 * way, or refuses. docs/faithful-reads.md lists the same faults for users. */
#ifndef ICEFENCE_CLICKHOUSE_FAULTS_H
#define ICEFENCE_CLICKHOUSE_FAULTS_H

#include "clickhouse/manifest_facts.h"
#include "datafile/footer.h"

typedef enum {
    FAULT_ORC_POSITIONS,
    FAULT_EQUALITY_NULLS,
    FAULT_EQUALITY_SCOPE,
    FAULT_EQUALITY_COLUMNS,
    FAULT_INITIAL_DEFAULT,
    FAULT_NULL_STRUCT,
    FAULT_ORC_UUID,
    FAULT_NESTED_DECIMAL,
    FAULT_ORC_1969, /* only in the gateway, which shows the reader no partition values */
    FAULT_STRAY_FILE,
    FAULT_LOOSE_METADATA,
    /* Manifests give only a suspicion of these. Footers settle it. */
    FAULT_COLUMN_NAMES,
    FAULT_PARTITION_COLUMN,
    FAULT_INT96,
    FAULT_OLD_READER, /* only the gateway learns the version; see reader_version */
    FAULT_COUNT
} reader_fault;

/* The name by which messages and the manual know it, such as "equality-nulls". */
const char *fault_name(reader_fault fault);

/* The name of the fault that a message reports, or NULL. It is for showing only: a refusal of the
 * gateway comes back from ClickHouse as mere text. */
const char *fault_named_in(const char *message);

/* All zeroes is a snapshot that the reader gets right. */
typedef struct {
    /* The column or file that brings each fault out; NULL where the fault does not apply. */
    const char *subjects[FAULT_COUNT];
    bool needs_footers; /* see faults_of_file */
    /* Top-level columns for which the reader must not see a query's filter. */
    id_set unfiltered;
    bool fails_prewhere;      /* the reader fails on some filters that are moved to PREWHERE */
    bool misleads_old_reader; /* by its deletes; see write_old_reader_guard */
} reader_findings;

/* A snapshot, and the columns in which it is to be read. */
typedef struct {
    const table_metadata *metadata;
    const snapshot *snapshot;
    const data_type *columns;
} reader_subject;

/* `facts` has those of each manifest of the snapshot. The findings live in `scope`, and borrow
 * nothing. */
status faults_find(arena *scope, const reader_subject *of, const manifest_facts *const *facts,
                   size_t count, reader_findings *out, error *err);

/* The same from the table's metadata alone, for a host that cannot read manifests. It takes a
 * table's identifier fields for the key of its equality deletes. */
status faults_estimate(arena *scope, const reader_subject *of, reader_findings *out, error *err);

/* Whether older files may call a column by another name, or use its name for another column. */
bool names_may_differ(const reader_subject *of);

typedef struct {
    const char *path;
    const footer *layout;
    const partition_spec *spec; /* or NULL */
    /* The schema that the reader takes the file to have: that of the snapshot that added it, or its
     * manifest's once that snapshot has expired. NULL if the table no longer has it. */
    const schema *assumed;
} reader_file;

/* Adds what a data file's footer shows. Where findings have `needs_footers`, call it for each. */
status faults_of_file(arena *scope, const reader_subject *of, const reader_file *file,
                      reader_findings *findings, error *err);

/* Versions, as 100 times the year plus the month. */
enum {
    LAST_OLD_READER = 2606,
    LAST_READER_WITHOUT_VECTORS = 2607
};

/* The version in ClickHouse's User-Agent; INT32_MAX for NULL, or for another client's. */
int32_t reader_version(const char *user_agent);

/* What an old reader gets wrong in a file, or NULL. It was measured on 25.8. */
const char *old_reader_obstacle(const table_metadata *table, const data_type *columns,
                                const data_file *file);

/* OK if no fault applies. Otherwise ERR_UNSUPPORTED, with one fault's name, cause and remedy. */
status faults_refuse(const reader_findings *findings, error *err);
status fault_refuse(reader_fault fault, const char *subject, error *err);

/* Faults of all ClickHouse's readers, those of plain files too. */

/* A file is skipped by its bounds, which leave NaNs out, although NaN != 7. Says whether that can
 * happen to this column of this file. */
bool nans_may_be_skipped(const schema_field *column, const data_file *file);

/* Whether the name mapping has forgotten a name of a column. Files that use that name then read as
 * NULL, while their statistics still describe the old values, so no file may be skipped by them. */
bool statistics_may_be_stale(const table_metadata *table);

/* Appends a condition that fails the query under a setting that would change its rows. */
void write_settings_guard(buf *out, const table_metadata *table);

/* 25.8 applies the positions of one data file to another, if one delete file names both, and gets
 * equality deletes wrong. Appends a condition that fails the query on a server before 26.7. */
void write_old_reader_guard(buf *out);

/* In 26.7 the Iceberg reader counts `_row_number` after it has applied equality deletes; 26.11 does
 * not. Appends an expression that is 1, and fails the query on a server before 26.11. */
void write_row_number_guard(buf *out);

/* Appends the settings that keep a profile from turning a missing file into no rows, or a value
 * into another. */
void write_reader_settings(buf *out, bool is_local, bool on_cluster);

/* What ClickHouse has no way to show. It reads such a value as something else. */
typedef enum {
    GAP_NULL_COLLECTION,
    GAP_NULL_STRUCT,
    GAP_TIME,
    GAP_COUNT
} type_gap;

const char *gap_name(type_gap gap);
const char *gap_effect(type_gap gap);

/* The first field below `parent` to which the gap can apply, or NULL. */
const schema_field *gap_find(type_gap gap, const data_type *parent);

#endif
