/* The token request of OAuth2, which several providers send. */
#ifndef ICEFENCE_AUTH_OAUTH_H
#define ICEFENCE_AUTH_OAUTH_H

#include "auth/cloud.h"

typedef struct {
    const char *url;
    buf form;
    const char *secret; /* what in the form must not show if the server echoes it; or NULL */
    const char *advice; /* if the server refuses */
} token_request;

status oauth_fetch_token(arena *scope, const login_options *login, const token_request *asked,
                         deadline due, credentials *out, int64_t *lifetime_ms, error *err);

/* Reads a token endpoint's reply, or explains its refusal. Metadata services reply alike. */
status oauth_read_token(arena *scope, const token_request *asked, const http_response *response,
                        credentials *out, int64_t *lifetime_ms, error *err);

#endif
