/* The snapshot producer, after Iceberg's class of that name. It turns a change, which names the
 * files to add and to remove, into manifests, a manifest list, a snapshot and its summary. Every
 * file of the parent that the change does not name is kept.
 *
 * It reads the parent's manifests and builds the rest in memory. Writing and sending are the work
 * of snapshot_commit.c. */
#ifndef ICEFENCE_COMMIT_PRODUCER_H
#define ICEFENCE_COMMIT_PRODUCER_H

#include "commit/base.h"
#include "commit/summary.h"

/* Added files that share a manifest: those of one spec, and all data files or all delete files. */
typedef struct {
    const partition_spec *spec;
    VECTOR(manifest_entry) entries;
} file_group;

/* What one attempt changes. Start with change_make. */
typedef struct {
    arena *scope;
    int64_t snapshot_id;
    VECTOR(file_group) added;
    bool adds_the_same;    /* as the attempt before, whose manifests can then be used again */
    map removed;           /* see removal.h */
    bool merges_manifests; /* all the small ones, however few */
    pairs summary;         /* beyond the operation and the counts */
} snapshot_change;

/* A change of nothing, with a snapshot id that the table does not have. */
snapshot_change change_make(arena *scope, const commit_base *base);

/* Adds a data file or a delete file, whose members are borrowed. `data_sequence_number` is ABSENT
 * for new rows. A rewrite gives that of the snapshot it read, so that later equality deletes still
 * apply to its rows. In v3 the file gets new row ids, which a rewrite overrides inside the file. */
status change_add_file(snapshot_change *change, const partition_spec *spec, const data_file *file,
                       int64_t data_sequence_number, error *err);

/* Removes a data file or a delete file. A data file takes its deletion vector with it. */
status change_remove_file(snapshot_change *change, const data_file *file, error *err);

/* The manifests of the added files. They hold nothing of their snapshot, so they outlive a
 * conflict. All zeroes is empty; free `scope` at the end. */
typedef struct {
    arena scope;
    const char *layout; /* the format version, schema and spec that they were written for */
    new_files files;
    manifest_rows rows;
    file_tally tally;
} added_manifests;

typedef struct {
    snapshot snapshot;
    pairs summary;
} produced_snapshot;

/* Adds the manifests and the list to `files`. A file to remove that is not live in the parent is
 * ERR_FENCED. `operation` is "append", "overwrite", "delete" or "replace". */
status produce_snapshot(const commit_base *base, const char *operation,
                        const snapshot_change *change, added_manifests *added, new_files *files,
                        produced_snapshot *out, error *err);

#endif
