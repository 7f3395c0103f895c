/* Fetches the footer of a Parquet or ORC file from storage. A footer's size is written at the very
 * end of the file, so the first request guesses it, and a second follows if the guess was short. */
#ifndef ICEFENCE_TABLE_FOOTER_FETCH_H
#define ICEFENCE_TABLE_FOOTER_FETCH_H

#include "datafile/footer.h"
#include "storage/storage.h"

/* Fails as storage and footer_parse do. Every message names the file. */
status footer_fetch(arena *scope, const storage *store, const location *file, footer *out,
                    error *err);

/* How many threads to use for `count` footers that are stored where `sample` is. */
size_t footer_fetch_threads(const location *sample, size_t count);

#endif
