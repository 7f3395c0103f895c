/* A partition spec says how a table's files are divided: each of its fields applies a transform,
 * such as day or bucket, to one column. transform.h computes the transforms. */
#ifndef ICEFENCE_ICEBERG_PARTITION_SPEC_H
#define ICEFENCE_ICEBERG_PARTITION_SPEC_H

#include "json/json.h"

enum {
    FIRST_PARTITION_FIELD_ID = 1000
};

typedef enum {
    TRANSFORM_IDENTITY,
    TRANSFORM_BUCKET,
    TRANSFORM_TRUNCATE,
    TRANSFORM_YEAR,
    TRANSFORM_MONTH,
    TRANSFORM_DAY,
    TRANSFORM_HOUR,
    TRANSFORM_VOID,
    TRANSFORM_UNKNOWN, /* ignored when reading; forbids writing */
} transform_kind;

typedef struct {
    transform_kind kind;
    int32_t width;    /* the bucket count or the truncation width, at least 1 */
    const char *text; /* as written */
} transform;

typedef struct {
    int32_t source_id;
    int32_t field_id;
    const char *name;
    transform transform;
} partition_field;

typedef struct {
    int32_t id;
    partition_field *fields;
    size_t field_count;
} partition_spec;

transform transform_parse(const char *text);

/* Takes a spec object, or a bare array of fields (id 0). The result borrows from `node`. */
status partition_spec_parse(arena *scope, const json *node, partition_spec *out, error *err);

/* Whether it puts all files in one partition. False for NULL. */
bool partition_spec_is_empty(const partition_spec *spec);

/* The array of fields; NULL when memory runs out. */
json *partition_fields_to_json(arena *scope, const partition_spec *spec);

#endif
