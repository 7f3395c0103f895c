/* The URL that each running query was first given for a table, so that it reads one snapshot.
 *
 * The memory has a cap, so entries are forgotten, oldest first. A query that began before the
 * newest forgotten entry was made may have lost its own, and fails instead of getting a second
 * snapshot. So does a query that began before the gateway did. */
#ifndef ICEFENCE_GATEWAY_QUERY_URLS_H
#define ICEFENCE_GATEWAY_QUERY_URLS_H

#include "table/gateway_client.h"

typedef struct query_urls query_urls;

/* It ends with `owner`. NULL if memory runs out. */
query_urls *query_urls_new(arena *owner, size_t capacity_bytes);

/* Sets `*url` to the one that the query has for `table`. If it has none, `*url` stays as it is, and
 * is remembered unless it is NULL. */
status query_urls_settle(query_urls *known, arena *scope, const query_identity *query,
                         const char *table, const char **url, error *err);

#endif
