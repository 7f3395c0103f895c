/* Who may use the server: the credentials file. Each line is `KIND NAME ROLE sha256:HEX`. */
#ifndef ICEFENCE_SERVER_PRINCIPALS_H
#define ICEFENCE_SERVER_PRINCIPALS_H

#include "base/digest.h"

typedef struct {
    const char *name;
    bool is_client; /* the secret is an OAuth2 client secret, not a bearer token */
    bool may_write;
    digest_text secret_hash;
} principal;

typedef VECTOR(principal) principal_list;

/* Errors are ERR_CONFIG and give the line's number, but never its text. */
status principals_parse(arena *scope, slice text, principal_list *out, error *err);
status principals_load(arena *scope, const char *path, principal_list *out, error *err);

/* Adds a line to the file, which is created if missing, and gives the new random secret. */
status principals_add(arena *scope, const char *path, const char *kind, const char *name,
                      const char *role, const char **secret, error *err);

const principal *principal_named(const principal_list *list, const char *name);

#endif
