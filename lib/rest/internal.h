/* What the files of the catalog client share. Other code includes catalog.h instead. */
#ifndef ICEFENCE_REST_INTERNAL_H
#define ICEFENCE_REST_INTERNAL_H

#include "base/cache.h"
#include "rest/catalog.h"
#include "storage/storage.h"

#include <pthread.h>

struct catalog {
    const char *name;
    const pairs *settings;
    const char *uri;
    text_list trusted;    /* origins, and bare host names that are trusted on any port */
    bool has_credentials; /* anything that only trusted hosts may be sent */
    bool signs;           /* SigV4 */
    bool compresses;      /* pays over a network, and only costs time on loopback */
    size_t reply_limit;
    http_tls tls;
    storage storage;          /* with our own identity, which all its tables share */
    credential_source signer; /* it has no provider unless the catalog `signs` */
    credential_source tokens; /* it has no provider unless the catalog needs a login */
    cache *remembered;        /* the catalog_config, so that its readers outlive its replacement */
    pthread_mutex_t fetching_config; /* makes the threads that need it wait for one request */
};

/* Sets `signer` and `tokens` from the catalog's settings. */
status set_up_login(arena *owner, catalog *made, error *err);

/* Sends `request` with credentials added; retries, renews the token and follows redirects as
 * catalog_send describes. `merged` is the merged configuration, or NULL before it is known. */
status send_authenticated(arena *scope, catalog *to, const pairs *merged,
                          const http_request *request, http_response *response, error *err);

/* Overwrites every configured secret and the current token wherever they occur in the message. */
void hide_secrets(catalog *from, error *err);

/* Makes the next request fetch the catalog's configuration again. */
void forget_config(catalog *from);

#endif
