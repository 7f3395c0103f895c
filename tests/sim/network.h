/* The network between clients, catalog servers and the object store. */
#ifndef ICEFENCE_SIM_NETWORK_H
#define ICEFENCE_SIM_NETWORK_H

#include "net/http.h"
#include "world.h"
#include "json/json.h"

/* Names only: nothing in the simulation opens a socket. */
#define CATALOG_URL "http://catalog.invalid"
#define STORE_URL "http://store.invalid"

/* One copy of a request, and its reply. Lives in the world's scope. */
typedef struct message {
    http_request request;
    const char *path;
    const char *query;
    const json *commit; /* the body of a POST to the table */
    struct operation *sender;
    bool to_replica;

    http_response response; /* the code stays 0 if the server died */
    bool finished;
    task *waiter;
} message;

status network_send(arena *scope, const http_request *request, http_response *response, error *err);

/* Each runs as a task of its own, and sets the response: servers.c and object_store.c. */
void servers_handle(message *incoming);
void object_store_handle(message *incoming);

void servers_begin(size_t count);
void servers_expose_to_sweep(bool exposed);
void servers_sweep(void *unused);
void servers_end(void);

const char *warehouse_uri(void);

#endif
