/* Percent-encoding, and the parts of an http or https URL. */
#ifndef ICEFENCE_BASE_URL_H
#define ICEFENCE_BASE_URL_H

#include "base/buf.h"

typedef struct {
    bool secure;
    const char *host;      /* lower case */
    const char *authority; /* the host, and its port unless that is the default */
    const char *origin;    /* scheme://authority */
    const char *path;      /* still encoded; at least "/" */
    const char *query;     /* still encoded; "" if there is none */
} url_parts;

/* Refuses other schemes, and a user name or password, without repeating the text. */
status url_parse(arena *scope, const char *text, url_parts *parts, error *err);

/* Resolves a Location header against the URL that sent it. */
status url_resolve(arena *scope, const char *base, const char *reference, const char **resolved,
                   error *err);

bool url_is_loopback(const url_parts *parts);

/* Encodes all but letters, digits and -._~ in upper-case hex. */
void url_encode(buf *out, slice text);

/* The same, keeping slashes. */
void url_encode_path(buf *out, slice text);

/* Appends "key=value", encoded, with a & before it unless `out` is empty or ends in ?. */
void url_add_parameter(buf *out, const char *key, const char *value);

/* Returns false on a bad escape. */
bool url_decode(buf *out, slice text, bool plus_is_space);

#endif
