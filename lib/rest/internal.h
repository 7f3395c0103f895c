/* What the files of the catalog client share. */
#ifndef ICEFENCE_REST_INTERNAL_H
#define ICEFENCE_REST_INTERNAL_H

#include "base/cache.h"
#include "rest/catalog.h"

#include <pthread.h>

struct catalog {
    const char *name;
    const pairs *settings;
    const char *uri;
    text_list trusted;    /* origins, and bare host names that are trusted on any port */
    bool has_credentials; /* anything that a stranger must not be sent */
    bool signs;           /* SigV4 */
    bool on_google;       /* logs in with Google credentials */
    bool compresses;      /* pays over a network, and only costs time on loopback */
    size_t reply_limit;
    http_tls tls;
    cache *remembered; /* the offer and the token, so that readers outlive their replacement */
    /* Each makes the threads that need the same thing wait for one request. */
    pthread_mutex_t fetching_offer;
    pthread_mutex_t logging_in;
};

/* Adds the configured headers, and those among `offered` (which may be NULL). */
status add_extra_headers(arena *scope, const catalog *to, const pairs *offered, pairs *headers,
                         error *err);

/* Sends `request` with credentials added; retries, renews the token and follows redirects as
 * catalog_send describes. `offered` is the merged configuration, or NULL before it is known. */
status send_authenticated(arena *scope, catalog *to, const pairs *offered,
                          const http_request *request, http_response *response, error *err);

/* The access token for `credential` or from Google, logging in if there is none, it is about to
 * expire or it is `rejected` (which may be NULL). It lasts as long as `scope`. */
status oauth_token(arena *scope, catalog *to, const char *rejected, deadline due,
                   const char **token, error *err);

/* Appends the form that asks Google for a token, and says where to send it. */
status google_login_form(arena *scope, const catalog *to, buf *form, const char **url, error *err);

/* Overwrites every configured secret and the current token wherever they occur in the message. */
void hide_secrets(catalog *from, error *err);

/* Makes the next request fetch the catalog's configuration again. */
void forget_offer(catalog *from);

#endif
