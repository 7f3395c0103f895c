/* The gateway: the read-only parts of S3 and of the Iceberg REST protocol that ClickHouse uses, as
 * a function from a request to a reply. It shows each snapshot as a table of its own, with no
 * history, in one bucket. It knows no sockets, and any number of threads may call it.
 *
 *   pin.h       what a URL names, and its MAC
 *   views.h     from a table's name or a pin to a checked view of one snapshot
 *   derive/     the metadata, manifests and footers that ClickHouse gets
 *   cache/      the bytes of data files
 *   routes.h    the S3 routes, the REST routes, and those that workers call */
#ifndef ICEFENCE_GATEWAY_GATEWAY_H
#define ICEFENCE_GATEWAY_GATEWAY_H

#include "gateway/cache/byte_cache.h"
#include "httpd/httpd.h"
#include "table/client.h"

typedef struct gateway gateway;

/* Reads the [gateway] section of the client's config. The gateway ends with `owner`; `from` and
 * `bytes` must outlive it. */
status gateway_open(arena *owner, client *from, byte_cache *bytes, gateway **out, error *err);

/* An httpd_handler whose context is a gateway. It always gives a reply. */
void gateway_handle(void *context, arena *scope, const httpd_request *request, httpd_reply *reply);

/* Prometheus' text format. */
void gateway_write_metrics(buf *out, gateway *self);

#endif
