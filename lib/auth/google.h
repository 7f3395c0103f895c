/* What the files of Google's providers share. */
#ifndef ICEFENCE_AUTH_GOOGLE_H
#define ICEFENCE_AUTH_GOOGLE_H

#include "auth/oauth.h"
#include "json/json.h"

#define GOOGLE_SCOPE "https://www.googleapis.com/auth/cloud-platform"

/* The scopes to ask for, separated by spaces. NULL if memory runs out. */
const char *google_scopes(arena *scope, const pairs *settings);

/* Logs in with `file`, whose type is external_account. */
status google_federate(arena *scope, const credential_source *source, const json *file,
                       deadline due, credentials *out, int64_t *lifetime_ms, error *err);

#endif
