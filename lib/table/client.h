/* Everything that outlives a request: the configuration, its catalogs and the caches. Safe to share
 * between threads. api/open.h makes one from a config file. */
#ifndef ICEFENCE_TABLE_CLIENT_H
#define ICEFENCE_TABLE_CLIENT_H

#include "base/cache.h"
#include "config/config.h"
#include "rest/catalog.h"

typedef struct {
    config settings;
    const pairs *general; /* the [icefence] section */
    const char *state_dir;
    VECTOR(catalog *) catalogs;
    cache *tables;    /* the latest reply per table, for conditional requests */
    cache *manifests; /* decoded manifests and lists, by path */
    bool is_gateway;  /* this process runs the host's gateway */
} client;

/* The client ends with `owner`, in which `settings` must live too. */
status client_new(arena *owner, const config *settings, client **out, error *err);

/* By name, in any case. NULL stands for [catalog.default], or for the only catalog there is. */
status client_catalog(const client *from, const char *name, catalog **out, error *err);

/* How long one lookup in that catalog may take. */
int64_t client_timeout_ms(const client *from, const catalog *in);

/* The same for a lookup in any catalog. */
int64_t client_longest_timeout_ms(const client *from);

#endif
