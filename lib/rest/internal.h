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
    _Atomic unsigned traits;         /* of catalog_trait */
    _Atomic bool has_broken_refs;
    _Atomic bool gives_table_tokens;
    cache *table_tokens; /* by table */
};

/* Sets `signer` and `tokens` from the catalog's settings. */
status set_up_login(arena *owner, catalog *made, error *err);

/* Sends `request` with credentials added; retries, renews the token and follows redirects as
 * catalog_send describes. `merged` is the merged configuration, or NULL before it is known. A
 * `table_token`, unless NULL, takes the place of our own token. */
status send_authenticated(arena *scope, catalog *to, const pairs *merged, const char *table_token,
                          const http_request *request, http_response *response, error *err);

/* Overwrites every configured secret and the current token wherever they occur in the message. */
void hide_secrets(catalog *from, error *err);

/* Sets `traits` from the merged configuration. */
void note_traits(catalog *from, const pairs *merged);

/* Remembers the token in a reply that loads or creates `id`, or that it has none. */
status table_token_note(catalog *from, const table_id *id, slice body, error *err);

/* "" if the table has none, and NULL if that is not known. Valid until `scope` ends. */
status table_token_get(arena *scope, catalog *from, const table_id *id, const char **token,
                       error *err);

/* Makes the next request fetch the catalog's configuration again. */
void forget_config(catalog *from);

#endif
