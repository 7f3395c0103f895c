/* Idempotency-Key. A key's record is inserted in the same step as the request's changes, so of any
 * number of copies of a request, on any servers, one decides the outcome and the rest repeat it. */
#ifndef ICEFENCE_SERVER_IDEMPOTENCY_H
#define ICEFENCE_SERVER_IDEMPOTENCY_H

#include "server/call.h"

#define IDEMPOTENCY_LIFETIME "PT30M"

/* Sets `request_key` and `request_digest` if the request has a key. */
status idempotency_read_key(call *c, error *err);

/* Sets `replayed`, and the reply, if the key has a record. */
status idempotency_replay(call *c, error *err);

/* Adds the record of the prepared reply to the call's changes. */
status idempotency_add_record(call *c, error *err);

#endif
