/* Bearer tokens, static or issued through OAuth2. An issued token is signed, not stored, so every
 * server on one store accepts it; it ends early when its principal's secret changes. */
#ifndef ICEFENCE_SERVER_AUTH_H
#define ICEFENCE_SERVER_AUTH_H

#include "server/call.h"

/* Reads the signing key from the store, making it on first use. */
status auth_start(arena *owner, server *catalog, error *err);

/* Sets `caller`, or refuses the request. */
handler auth_identify;

/* The token route. */
handler handle_token;

#endif
