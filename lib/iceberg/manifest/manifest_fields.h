/* The Avro records of manifests and manifest lists: what their readers and writers share. */
#ifndef ICEFENCE_ICEBERG_MANIFEST_MANIFEST_FIELDS_H
#define ICEFENCE_ICEBERG_MANIFEST_MANIFEST_FIELDS_H

#include "iceberg/manifest/avro.h"
#include "iceberg/manifest/manifest.h"

enum {
    ID_STATUS = 0,
    ID_SNAPSHOT_ID = 1,
    ID_DATA_FILE = 2,
    ID_SEQUENCE_NUMBER = 3,
    ID_FILE_SEQUENCE_NUMBER = 4,

    ID_FILE_PATH = 100,
    ID_FILE_FORMAT = 101,
    ID_PARTITION = 102,
    ID_RECORD_COUNT = 103,
    ID_FILE_SIZE = 104,
    ID_COLUMN_SIZES = 108,
    ID_VALUE_COUNTS = 109,
    ID_NULL_COUNTS = 110,
    ID_LOWER_BOUNDS = 125,
    ID_UPPER_BOUNDS = 128,
    ID_KEY_METADATA = 131,
    ID_SPLIT_OFFSETS = 132,
    ID_CONTENT = 134,
    ID_EQUALITY_IDS = 135,
    ID_NAN_COUNTS = 137,
    ID_SORT_ORDER_ID = 140,
    ID_FIRST_ROW_ID = 142,
    ID_REFERENCED_DATA_FILE = 143,
    ID_CONTENT_OFFSET = 144,
    ID_CONTENT_SIZE = 145,

    ID_LIST_PATH = 500,
    ID_LIST_LENGTH = 501,
    ID_LIST_SPEC_ID = 502,
    ID_LIST_ADDED_SNAPSHOT_ID = 503,
    ID_LIST_ADDED_FILES = 504,
    ID_LIST_EXISTING_FILES = 505,
    ID_LIST_DELETED_FILES = 506,
    ID_LIST_PARTITIONS = 507,
    ID_LIST_CONTAINS_NULL = 509,
    ID_LIST_LOWER_BOUND = 510,
    ID_LIST_UPPER_BOUND = 511,
    ID_LIST_ADDED_ROWS = 512,
    ID_LIST_EXISTING_ROWS = 513,
    ID_LIST_DELETED_ROWS = 514,
    ID_LIST_SEQUENCE_NUMBER = 515,
    ID_LIST_MIN_SEQUENCE_NUMBER = 516,
    ID_LIST_CONTENT = 517,
    ID_LIST_CONTAINS_NAN = 518,
    ID_LIST_KEY_METADATA = 519,
    ID_LIST_FIRST_ROW_ID = 520,
};

typedef enum {
    RECORD_ENTRY,
    RECORD_DATA_FILE,
    RECORD_LIST_ROW,
    RECORD_SUMMARY,
} manifest_record;

/* Appends the Avro schema of a record; its fields must be encoded in this order. `partition_type`
 * is the schema of the partition tuple, for the records that hold one. */
void manifest_record_schema(buf *out, manifest_record record, int32_t format_version,
                            const char *partition_type);

/* Gives ids, by name, to the fields of a file whose writer left them out. */
void manifest_record_name_ids(avro_type *type, manifest_record record);

/* The type of the field with this id, without the null of an optional one. NULL if there is
 * none. */
avro_type *manifest_record_field(const avro_type *type, int32_t id);

/* Decoding into an arena. A failed allocation is remembered, as the cursor remembers a fault. */
typedef struct {
    avro_cursor *in;
    arena *scope;
    size_t size_before; /* of `scope` */
    bool out_of_memory;
} manifest_decoder;

void *manifest_keep(manifest_decoder *decoder, const void *data, size_t size);
slice manifest_keep_bytes(manifest_decoder *decoder, const avro_type *type);

/* NULL for a null. A NUL inside is a fault, since it would cut a path short. */
char *manifest_keep_text(manifest_decoder *decoder, const avro_type *type);

/* Call it after each record. */
status manifest_decoder_check(const manifest_decoder *decoder, error *err);

/* Encoding optional values. */
void manifest_put_number(buf *out, int64_t number);
void manifest_put_bytes(buf *out, slice bytes);

#endif
