/* A step of an incremental read through the pinned reader, for files that a list cannot read. */
#ifndef ICEFENCE_PLAN_CHANGES_PINNED_H
#define ICEFENCE_PLAN_CHANGES_PINNED_H

#include "plan/file_plan.h"

typedef enum {
    PINNED_WHOLE,    /* every file of the snapshot */
    PINNED_LISTED,   /* the plan's files; ERR_LIMIT if their names do not fit */
    PINNED_APPENDED, /* those that its parent lacks, which ClickHouse must scan to find out */
} pinned_share;

/* Appends a SELECT like file_plan_select's, of files of `at`, and labelled with it. */
status changes_pinned_select(buf *out, client *from, const resolved_table *table,
                             const snapshot *at, const file_plan *plan, pinned_share share,
                             error *err);

#endif
