/* AWS Signature Version 4. */
#ifndef ICEFENCE_BASE_SIGV4_H
#define ICEFENCE_BASE_SIGV4_H

#include "base/http.h"

typedef struct {
    const char *access_key;
    const char *secret_key;
    const char *session_token; /* or NULL */
    const char *region;
} aws_identity;

/* Fills whatever `identity` lacks from the AWS_* environment variables. Keys are taken as a set. */
void aws_identity_complete(aws_identity *identity);

/* Adds the signature's headers, covering the method, URL, body, host and all x-amz- headers. */
status sigv4_sign(arena *scope, const aws_identity *identity, const char *service,
                  http_request *request, error *err);

#endif
