/* A table's definition is what its owner chooses: the format version, columns, partitioning, sort
 * order and properties. This holds the rules that a new or altered one must keep, so that every
 * engine can load the table. */
#ifndef ICEFENCE_ICEBERG_DEFINITION_H
#define ICEFENCE_ICEBERG_DEFINITION_H

#include "iceberg/sort_order.h"

enum {
    DEFINITION_MOST_DEPTH = 30,  /* of nested types */
    DEFINITION_MOST_TERMS = 100, /* of a partitioning or a sort order */
};

typedef struct {
    int32_t format_version;
    schema schema;
    int32_t last_column_id;
    partition_spec spec;
    sort_order order;
    pairs properties;
} table_definition;

/* The table's current definition, which borrows from it. */
status definition_of(arena *scope, const table_metadata *table, table_definition *out, error *err);

/* Refuses names that engines cannot tell apart, and types that the format version lacks. */
status definition_check_columns(const data_type *columns, int32_t format_version, error *err);

/* Numbers the fields whose id is ABSENT, from `*last` + 1. */
status type_assign_ids(const data_type *parent, int32_t *last, error *err);

/* Appends the dotted path of a field at any depth, and says whether there is one of that id. With
 * `quoted`, a name that is not plain stands in backticks. */
bool type_write_path(buf *out, const data_type *parent, int32_t id, bool quoted);

/* Appends one name in that way. */
void column_name_write(buf *out, const char *name);

/* Whether both apply the same transform to the same column. */
bool partition_field_same(const partition_field *a, const partition_field *b);

/* Compares the fields, not the ids. */
bool partition_spec_same(const partition_spec *a, const partition_spec *b);

/* NULL when memory runs out. */
json *partition_spec_to_json(arena *scope, const partition_spec *spec);

#endif
