/* ClickHouse's readers of plain files: s3(), azureBlobStorage() and file(). Each is given its files
 * by name, lists nothing, and fails if a file or a column is missing. */
#ifndef ICEFENCE_CLICKHOUSE_FILE_READER_H
#define ICEFENCE_CLICKHOUSE_FILE_READER_H

#include "clickhouse/pinned.h"
#include "datafile/footer.h"

enum {
    FILE_READER_MOST_FILES = 1000 /* ClickHouse's default glob_expansion_max_elements */
};

/* Refuses, with ERR_UNSUPPORTED, a path that no call can name. */
status file_reader_check(const location *file, error *err);

/* Whether one call can name both files. */
bool file_reader_can_share(const location *a, const location *b);

/* About how many bytes one call needs to name these files, of which there is at least one. */
size_t file_reader_names_size(const location *const *files, size_t count);

typedef struct {
    const engine_access *access;
    const location *const *files;
    size_t count;
    file_format format;
    const data_type *columns; /* under the names that they have in the files */
} file_reader;

/* The call and its SETTINGS, to follow FROM in a subquery. Local files are read by the initiator
 * alone, since fileCluster() can name several only in a form that skips missing ones. */
void file_reader_write(buf *out, const file_reader *reader);

#endif
