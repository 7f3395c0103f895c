/* The footer that ClickHouse is shown for a Parquet or ORC file.
 *
 * Iceberg finds a column by its field id, and ClickHouse's reader mostly by its name, which goes
 * wrong after many kinds of schema change. So the gateway serves a file's data as it is stored,
 * followed by a footer in which each column has the name that its id has today. To ClickHouse, no
 * schema ever changed.
 *
 * A manifest must state a file's size before anyone has read its footer. So the size allows for the
 * most that a footer can grow, and what is left over is zeroes before the footer. */
#ifndef ICEFENCE_GATEWAY_DERIVE_FOOTER_H
#define ICEFENCE_GATEWAY_DERIVE_FOOTER_H

#include "gateway/cache/byte_cache.h"
#include "gateway/derive/served_file.h"

typedef struct {
    int64_t offset; /* the stored bytes before this are served as they are */
    slice bytes;    /* the rest, up to the shown size */
} derived_footer;

/* How much larger than `file` the one that is shown must be. `splits` is 0 if unknown. */
int64_t footer_room(const data_type *columns, const served_file *file, size_t splits);

/* ERR_UNSUPPORTED if no footer would make ClickHouse read the file rightly. */
status footer_derive(arena *scope, byte_cache *bytes, const cached_file *stored,
                     const shown_table *shown, const served_file *file, derived_footer *out,
                     error *err);

#endif
