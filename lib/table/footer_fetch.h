/* Fetches the footer of a Parquet or ORC file from storage. A footer's size is written at the very
 * end of the file, so the first request guesses it, and a second follows if the guess was short. */
#ifndef ICEFENCE_TABLE_FOOTER_FETCH_H
#define ICEFENCE_TABLE_FOOTER_FETCH_H

#include "datafile/footer.h"
#include "storage/storage.h"

/* Fails as storage and footer_parse do. Every message names the file. */
status footer_fetch(arena *scope, const storage *store, const location *file, footer *out,
                    error *err);

/* Gives at least the last `size` bytes of a file, or all of it, and the file's size. */
typedef status (*tail_reader)(const void *context, arena *scope, size_t size, slice *tail,
                              int64_t *file_size, error *err);

/* The same fetch through any reader, without parsing. `*tail` ends with the whole footer. */
status footer_fetch_bytes(arena *scope, tail_reader read, const void *context, const location *file,
                          slice *tail, int64_t *file_size, error *err);

/* How many threads to use for `count` footers that are stored where `sample` is. */
size_t footer_fetch_threads(const location *sample, size_t count);

#endif
