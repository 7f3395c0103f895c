/* The native HTTP transport. */
#ifndef ICEFENCE_NET_HTTP_CURL_H
#define ICEFENCE_NET_HTTP_CURL_H

#include "net/http.h"

status http_curl_exchange(arena *scope, const http_request *request, http_response *response,
                          error *err);

#endif
