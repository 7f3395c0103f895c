/* Turns a manifest entry into the one that ClickHouse is shown.
 *
 * Its reader uses partition values for two things, and is safe with neither. To skip files, it
 * applies the transforms in its own narrower types. So time and identity partitions are shown as
 * column bounds, and only plain buckets stay partitions. To match deletes, it compares values as
 * each writer encoded them. So it gets one more partition field, the scope, on a column that is in
 * no file: the real spec and values in one spelling, or "" without partitioning. */
#ifndef ICEFENCE_GATEWAY_DERIVE_ENTRY_H
#define ICEFENCE_GATEWAY_DERIVE_ENTRY_H

#include "gateway/derive/group.h"

typedef struct {
    const table_metadata *table;
    const shown_table *shown;
    const partition_spec *spec; /* the real one */
    bool has_scope;
    partition_spec shown_spec; /* the scope comes last */
    schema header_schema;      /* the shown one, and the scope's column */
} entry_layout;

status entry_layout_make(arena *scope, const table_metadata *table, const shown_table *shown,
                         int32_t spec_id, scope_mode scopes, entry_layout *out, error *err);

status entry_scope(arena *scope, const entry_layout *layout, const data_file *file,
                   const char **out, error *err);

/* The result borrows from the arguments. */
status entry_show(arena *scope, const entry_layout *layout, const manifest_entry *entry,
                  const served_file *served, const char *scope_text, manifest_entry *out,
                  error *err);

/* The result borrows from none of them. */
status entry_serve(arena *scope, const entry_layout *layout, const manifest_entry *entry,
                   served_file *out, error *err);

#endif
