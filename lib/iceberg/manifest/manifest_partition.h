/* The partition tuples of a manifest being written: their Avro schema, encoding and summary. */
#ifndef ICEFENCE_ICEBERG_MANIFEST_MANIFEST_PARTITION_H
#define ICEFENCE_ICEBERG_MANIFEST_MANIFEST_PARTITION_H

#include "iceberg/manifest/manifest.h"

typedef struct tuple_writer tuple_writer;

/* `schema_text` is the Avro record of the tuple. */
status tuple_writer_new(arena *scope, const manifest_layout *layout, tuple_writer **writer,
                        const char **schema_text, error *err);

/* The file's values are borrowed until tuple_writer_summarise. */
status tuple_writer_put(tuple_writer *writer, const data_file *file, buf *out, error *err);

status tuple_writer_summarise(arena *scope, const tuple_writer *writer, manifest_file *row,
                              error *err);

#endif
