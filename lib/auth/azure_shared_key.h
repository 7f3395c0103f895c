/* Azure Storage's Shared Key authorization. */
#ifndef ICEFENCE_AUTH_AZURE_SHARED_KEY_H
#define ICEFENCE_AUTH_AZURE_SHARED_KEY_H

#include "net/http.h"

/* Adds the date and the signature. `key` is in base64, as Azure shows it. Names of x-ms- headers
 * and of the query's parameters must be in lower case, and not repeat. */
status azure_shared_key_sign(arena *scope, const char *account, const char *key,
                             http_request *request, error *err);

#endif
