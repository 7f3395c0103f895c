/* Lends libcurl handles, and with each its open connection to one server. Any thread may call. */
#ifndef ICEFENCE_NET_HANDLE_POOL_H
#define ICEFENCE_NET_HANDLE_POOL_H

#include "net/http.h"

#include <curl/curl.h>

/* A handle without options, until `holder` ends. While the process has no descriptors to spare for
 * another, this waits for one to come back, until the request's deadline. */
status handle_borrow(arena *holder, const http_request *request, CURL **handle, error *err);

#endif
