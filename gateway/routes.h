/* The gateway's routes. Each fills in the reply or fails, and gateway.c words the refusal. */
#ifndef ICEFENCE_GATEWAY_ROUTES_H
#define ICEFENCE_GATEWAY_ROUTES_H

#include "gateway/gateway.h"
#include "gateway/query_urls.h"
#include "gateway/request.h"
#include "gateway/views.h"
#include "udf/shared_call.h"
#include "json/writer.h"

#define REST_ROOT "/v1/"

struct gateway {
    client *client;
    gateway_config config;
    call_terms terms;
    byte_cache *bytes;
    view_store *views;
    cache *footers;
    query_urls *queries;
    _Atomic int64_t requests;
    _Atomic int64_t refusals;
};

/* /BUCKET, to list the metadata file, and /BUCKET/KEY. */
status route_s3(gateway *self, arena *scope, const gateway_request *request, httpd_reply *reply,
                error *err);

/* Everything below REST_ROOT. */
status route_rest(gateway *self, arena *scope, const gateway_request *request, httpd_reply *reply,
                  error *err);

/* GATEWAY_URL_ROUTE. */
status route_url(gateway *self, arena *scope, const gateway_request *request, httpd_reply *reply,
                 error *err);

/* SHARED_CALL_ROUTE. */
status route_call(gateway *self, arena *scope, const gateway_request *request, httpd_reply *reply,
                  error *err);

/* Makes `body` the whole reply. */
status reply_with(arena *scope, const char *content_type, const buf *body, httpd_reply *reply,
                  error *err);

#endif
