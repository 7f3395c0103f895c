/* AWS Signature Version 4, for S3, for GCS with HMAC keys, and for catalogs such as Glue. */
#ifndef ICEFENCE_AUTH_SIGV4_H
#define ICEFENCE_AUTH_SIGV4_H

#include "auth/credentials.h"

/* `region`, or if that is NULL the one that the environment names, or NULL. */
const char *aws_region_or_default(const char *region);

/* Adds the signature's headers, covering the method, URL, body, host and all x-amz- headers. A NULL
 * region is us-east-1. A streamed body is covered through its Content-MD5, or without one is read
 * once here, for its hash. */
status sigv4_sign(arena *scope, const credentials *keys, const char *region, const char *service,
                  http_request *request, error *err);

#endif
