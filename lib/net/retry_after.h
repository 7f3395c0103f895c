/* The Retry-After header, for senders that decide for themselves whether to try again. */
#ifndef ICEFENCE_NET_RETRY_AFTER_H
#define ICEFENCE_NET_RETRY_AFTER_H

#include "net/http.h"

/* How long the reply asks us to wait. 0 or less if it does not. */
int64_t retry_after_ms(const http_response *response);

#endif
