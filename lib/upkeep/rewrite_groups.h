/* Divides the files of a rewrite into groups. A group lies in one partition of one spec, so its
 * rows need no splitting, and it is about as large as one new file. */
#ifndef ICEFENCE_UPKEEP_REWRITE_GROUPS_H
#define ICEFENCE_UPKEEP_REWRITE_GROUPS_H

#include "plan/delete_index.h"

enum {
    GROUP_MOST_FILES = 10 * 1000
};

typedef VECTOR(table_files) rewrite_groups;

/* The table's write.target-file-size-bytes. */
int64_t target_file_bytes(const table_metadata *table);

/* Files go together in the order of their commits, so that rows of like age stay together. */
status group_files(arena *scope, const table_metadata *table, const table_files *files,
                   int64_t target_bytes, rewrite_groups *out, error *err);

/* The delete files that may apply to any of `files`. */
status deletes_of_group(arena *scope, const delete_index *index, const table_files *files,
                        table_files *out, error *err);

#endif
