/* The operations that take given data files out of a branch: `replace`, which puts the same rows
 * back in other files, and `delete`, which leaves out those that match a filter. Whoever calls them
 * has read the table and written the new files. */
#ifndef ICEFENCE_COMMIT_REWRITE_H
#define ICEFENCE_COMMIT_REWRITE_H

#include "commit/snapshot_commit.h"

/* What a commit removes. */
typedef struct {
    int64_t parent_id; /* the snapshot that a rollback to undo it names, or ABSENT */
    int64_t data_files;
    int64_t records; /* in those files, with any that delete files had hidden */
    int64_t bytes;
    int64_t delete_files;
} removal_report;

/* Removes `files` in `change`, and every delete file that then applies to no data file. Call it
 * after the change's files have been added. */
status change_remove_data(snapshot_change *change, const commit_base *base,
                          const table_files *files, removal_report *report, error *err);

typedef struct {
    const resolved_table *table; /* as it was read: a branch that has a snapshot */
    table_files removed;         /* data files of that snapshot */
    const filter *deleted;       /* the rows that go; NULL for a replace */
    /* Adds the new files, for each attempt. NULL if there are none. */
    status (*add_files)(void *context, snapshot_commit *commit, commit_plan *plan,
                        int64_t data_sequence_number, error *err);
    void *context;
    bool merges_manifests; /* all the small ones, even if no file changes */
    commit_progress progress;

    /* Results. */
    int64_t snapshot_id; /* ABSENT unless one has landed */
    removal_report report;
} file_rewrite;

/* As snapshot_commit_run. ERR_FENCED means that the table must be read again. */
status commit_rewrite(client *from, file_rewrite *rewrite, error *err);

#endif
