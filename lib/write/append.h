/* Builds an append in memory: its manifests, its list, its snapshot and its request. */
#ifndef ICEFENCE_WRITE_APPEND_H
#define ICEFENCE_WRITE_APPEND_H

#include "write/base.h"
#include "write/batch_id.h"
#include "write/journal.h"

/* The manifest of the new files. It holds nothing of its snapshot, so it outlives a conflict. */
typedef struct {
    int64_t file_count; /* 0 if there is no manifest */
    int64_t row_count;
    int64_t byte_count;
    int64_t partition_count;
    new_file file;
    manifest_file row;
} addition;

status append_addition(arena *scope, const commit_base *base, const manifest_entry *entries,
                       size_t count, addition *out, error *err);

typedef struct {
    const commit_base *base;
    const addition *added;
    const batch_ledger *ledger;
    const char *name_mapping; /* to set, or NULL */
    pairs properties;         /* others to set */
} append;

/* Adds the files to write to `files`, and fills in all of `attempt` but its lists of files. */
status append_build(arena *scope, const append *change, new_files *files, commit_attempt *attempt,
                    error *err);

#endif
