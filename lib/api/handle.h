/* What the files behind icefence.h share. */
#ifndef ICEFENCE_API_HANDLE_H
#define ICEFENCE_API_HANDLE_H

#include "icefence.h"
#include "table/client.h"

struct icefence {
    arena scope; /* holds the handle itself */
    client *client;
};

/* Copies a failure to the caller's error, which may be NULL. */
icefence_status api_finish(status result, const error *err, icefence_error *out);

/* Copies the `size` bytes of `value`, and the texts that its members at `text_offsets` point to,
 * into one block for icefence_free. NULL if memory runs out. */
void *api_result(const void *value, size_t size, const size_t *text_offsets, size_t text_count);

#endif
