/* Moves one or more pointers to new metadata, all together or not at all. */
#ifndef ICEFENCE_SERVER_SWAP_H
#define ICEFENCE_SERVER_SWAP_H

#include "server/edit/edit.h"
#include "server/versions.h"

typedef struct {
    object_name name;
    const version *base; /* NULL for a creation */
    metadata_edit edit;  /* finished */

    const version *result; /* set by swap_prepare: `base` if nothing changes */
    bool needs_reserving;
    bool written;
} table_swap;

/* Names and renders the new metadata file. */
status swap_prepare(call *c, table_swap *swap, error *err);

/* Writes the files and commits the call, whose reply must be ready. */
status swap_all(call *c, table_swap *swaps, size_t count, error *err);

/* Where the document's metadata files go; NULL when memory runs out. */
const char *metadata_folder(arena *scope, const document *in);

#endif
