/* Which handler serves which method and path. */
#ifndef ICEFENCE_SERVER_ROUTES_H
#define ICEFENCE_SERVER_ROUTES_H

#include "server/call.h"

enum {
    ROUTE_PUBLIC = 1, /* needs no token */
    ROUTE_WRITES = 2, /* needs the read-write role, honours Idempotency-Key and is logged */
    ROUTE_JSON = 4,   /* has a JSON body */
    ROUTE_VIEW = 8
};

typedef struct {
    const char *name; /* in the metrics and the log */
    const char *method;
    const char *path; /* as the protocol's endpoint list spells it */
    handler *run;
    int flags;
} route;

/* The last one takes every request that no other does. */
extern const route routes[];
extern const size_t route_count;

const route *route_find(const server_request *request);

/* Decodes the names in the path into `space` and `object`. */
status route_read_names(const route *found, call *c, error *err);

#endif
