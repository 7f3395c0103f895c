/* The token request of OAuth2, which several providers send. */
#ifndef ICEFENCE_AUTH_OAUTH_H
#define ICEFENCE_AUTH_OAUTH_H

#include "auth/credentials.h"

typedef struct {
    const char *url;
    buf form;
    const char *keys_to_check; /* the config keys to name if the server refuses */
} token_request;

status oauth_fetch_token(arena *scope, const login_options *login, const token_request *asked,
                         deadline due, credentials *out, int64_t *lifetime_ms, error *err);

#endif
