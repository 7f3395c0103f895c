/* Merges a branch's small files, folds delete files into the data, and merges small manifests. The
 * rows stay the same, and keep their partition, their sort order and their row ids. */
#ifndef ICEFENCE_UPKEEP_COMPACT_H
#define ICEFENCE_UPKEEP_COMPACT_H

#include "upkeep/rewriter.h"

/* When a rewrite is worth its cost. Each is at least 1. */
typedef struct {
    int64_t min_files;   /* small files of one partition, or surplus manifests */
    int64_t min_deletes; /* delete files that apply to one data file */
    int64_t most_bytes;  /* to rewrite in this run; the first group is taken whatever its size */
} compact_thresholds;

/* With `options->where`, only files that may match it are taken. */
status compact_table(client *from, const table_ref *table, const compact_thresholds *thresholds,
                     const rewrite_options *options, rewrite_report *report, error *err);

#endif
