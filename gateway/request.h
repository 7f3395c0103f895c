/* A request to the gateway, decoded and authenticated. */
#ifndef ICEFENCE_GATEWAY_REQUEST_H
#define ICEFENCE_GATEWAY_REQUEST_H

#include "httpd/httpd.h"
#include "table/gateway_client.h"

typedef struct {
    const httpd_request *raw;
    bool is_head;
    const char *path; /* decoded; starts with a slash */
    pairs query;      /* decoded */
} gateway_request;

/* Refuses a request that is malformed, would write, or does not prove that it has the key, either
 * by an AWS Signature Version 4 or by the secret as a bearer token. */
status request_admit(arena *scope, const gateway_config *key, const httpd_request *raw,
                     gateway_request *out, error *err);

/* ERR_INVALID for a bad escape or a NUL. */
status request_decode(arena *scope, slice text, bool plus_is_space, const char **out, error *err);

typedef struct {
    int64_t offset;
    int64_t size;
    bool is_partial;
} byte_range;

/* The bytes that a Range header, or NULL, asks of a file. ERR_INVALID unless it is a single range
 * that starts inside the file. */
status request_range(const char *header, int64_t file_size, byte_range *out, error *err);

#endif
