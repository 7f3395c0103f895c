/* What the providers of the three clouds share: variables, token files, and requests to the
 * services that issue credentials. */
#ifndef ICEFENCE_AUTH_CLOUD_H
#define ICEFENCE_AUTH_CLOUD_H

#include "auth/credentials.h"

/* NULL if the variable is unset or empty. */
const char *environment_value(const char *name);

/* Whether the variable is "true", in any letter case. */
bool environment_flag(const char *name);

/* A small text file, as UTF-8 however it was saved. Errors are ERR_CONFIG,
 * except that a missing or forbidden file is ERR_NOT_FOUND if it `is_optional`. */
status cloud_read_file(arena *scope, const char *path, bool is_optional, const char **text,
                       error *err);

/* The same for a token that the platform keeps in a file. Read it for each login: it rotates. */
status cloud_read_token(arena *scope, const char *path, const char **token, error *err);

/* `base`, without its final slashes, and then `path`. NULL if memory runs out. */
const char *cloud_url(arena *scope, const char *base, const char *path);

/* When one request to such a service must end, in work that is `due` then. */
deadline cloud_deadline(deadline due);

http_request cloud_request(const credential_source *source, const char *method, const char *url,
                           deadline due);

/* The same for a service on this machine or its link, which no proxy may carry. */
http_request metadata_request(const credential_source *source, const char *method, const char *url,
                              deadline due);

/* Sends once and waits briefly, to learn whether this machine has that metadata service at all.
 * Silence is ERR_NOT_FOUND. */
status metadata_probe(arena *scope, http_request request, http_response *response, error *err);

/* The status of a reply that is not a success: ERR_UNAVAILABLE if it may pass, or ERR_DENIED. */
status cloud_refusal(int code);

/* The time left until `expiry`, an ISO 8601 time. */
status cloud_lifetime(const char *expiry, int64_t *lifetime_ms, error *err);

#endif
