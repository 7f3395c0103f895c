/* Table references: [catalog:]namespace[.namespace...].table[@branch | @tag | @snapshot-id].
 * Backticks quote a part, with ClickHouse's escapes; a quoted number after @ names a ref. A time
 * after @ is kept as a ref's name, and resolve.c finds its snapshot. */
#ifndef ICEFENCE_REST_TABLE_REF_H
#define ICEFENCE_REST_TABLE_REF_H

#include "base/buf.h"

enum {
    TABLE_REF_MOST_BYTES = 4096
};

typedef struct {
    text_list levels; /* the namespace */
    const char *name; /* NULL where only a namespace is meant */
} table_id;

typedef struct {
    const char *catalog; /* NULL for the default one */
    table_id id;
    const char *ref;     /* a branch or tag; NULL if none was written */
    int64_t snapshot_id; /* ABSENT (-1) if none was written */
} table_ref;

/* These fail with ERR_INVALID or ERR_LIMIT. */
status table_ref_parse(arena *scope, slice text, table_ref *out, error *err);
status namespace_ref_parse(arena *scope, slice text, table_ref *out, error *err);

/* The canonical spelling, which parses back to the same thing; NULL when memory runs out. */
const char *table_id_text(arena *scope, const table_id *id);
const char *table_ref_text(arena *scope, const table_ref *ref);

/* Whether one of the comma-separated `patterns` covers `id`. A pattern is a table's name, or a
 * namespace followed by .* for everything at any depth below it, or * alone. */
status table_id_matches(const char *patterns, const table_id *id, bool *matches, error *err);

#endif
