/* Changes a table's columns, partitioning, sort order, properties and format version, in one commit
 * that touches no file. */
#ifndef ICEFENCE_MANAGE_ALTER_H
#define ICEFENCE_MANAGE_ALTER_H

#include "manage/change.h"
#include "manage/columns.h"

typedef struct {
    column_edit edit;
    const char *text;
} column_step;

typedef struct {
    VECTOR(column_step) steps; /* applied in order */
    /* As in layout_text.h, with the columns' new names; NULL for no change. */
    const char *partition_by;
    const char *sort_by;
    pairs set; /* checked by property_check, as is the next */
    text_list unset;
    int32_t format_version; /* 0 for no change */
    bool dry_run;
} alter_request;

/* `out` is the definition that results. If another process alters the columns, the partitioning or
 * the sort order meanwhile, this fails with ERR_FENCED. */
status manage_alter(arena *scope, client *from, const table_ref *table,
                    const alter_request *request, table_definition *out, change_report *report,
                    error *err);

#endif
