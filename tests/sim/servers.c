/* The real catalog server, as several instances on one store. Each serves one request at a time,
 * since its mutexes know nothing of coroutines; requests race between instances. */
#include "checks.h"
#include "network.h"
#include "server/server.h"
#include "store.h"

enum {
    MOST_INSTANCES = 3
};

typedef struct {
    process *process;
    arena scope;
    server *server;
    bool busy;
} instance;

static instance instances[MOST_INSTANCES], replica;
static size_t instance_count;
static bool exposed_to_sweep;

const char *warehouse_uri(void) {
    return world.on_s3 ? "s3://lake" : "file:///lake";
}

static bool start(instance *self, catalog_store *store) {
    static const char *const names[] = {"server-0", "server-1", "server-2"};
    bool restarts = self->process != NULL;
    arena_free(&self->scope);
    task_become(self->process = process_start(
                    self == &replica ? "replica" : names[self - instances], SERVER_HOST));
    server_settings settings = server_defaults();
    settings.store = store;
    settings.cache_bytes = MIB;
    settings.files.services[STORE_S3].endpoint = STORE_URL;
    MUST(location_parse(&self->scope, warehouse_uri(), &settings.warehouse, &sim_error));
    MUST(location_parse_list(&self->scope, warehouse_uri(), &settings.files.allowed, &sim_error));
    error ignored;
    if (server_open(&self->scope, &settings, &self->server, &ignored) != OK)
        process_kill(self->process);
    else if (restarts && self != &replica)
        server_sweep(self->server, true, &ignored);
    return !self->process->dead;
}

/* Returns whether the instance is up. Clear `busy` afterwards in either case. */
static bool enter(instance *self) {
    for (int64_t wait_us = 200; self->busy; wait_us += wait_us / 2)
        task_sleep(wait_us);
    self->busy = true;
    catalog_store *store = self == &replica ? lagging_store() : primary_store();
    if (!self->process || self->process->dead)
        return start(self, store);
    task_become(self->process);
    return true;
}

static void copy_reply(const server_reply *reply, http_response *response) {
    UNOBSERVED;
    buf body = buf_make(&world.scope, 16 * MIB);
    size_t size = 0;
    for (size_t i = 0; i < reply->part_count; i++)
        size += reply->parts[i].size;
    buf_reserve(&body, size);
    for (size_t i = 0; i < reply->part_count; i++)
        buf_slice(&body, reply->parts[i]);
    *response = (http_response){.code = reply->code, .body = buf_contents(&body)};
    if (reply->etag)
        pairs_add(&world.scope, &response->headers, "ETag", text_copy(&world.scope, reply->etag));
}

void servers_handle(message *incoming) {
    instance *self =
        incoming->to_replica ? &replica : &instances[sim_between(0, (int64_t)instance_count - 1)];
    if (enter(self)) {
        SCRATCH(scope);
        server_request request = {incoming->request.method, incoming->path, incoming->query,
                                  incoming->request.headers, incoming->request.body};
        server_reply reply;
        size_t states_before = history_length();
        task_notes_of_self()->handling = incoming;
        self->process->is_swept = exposed_to_sweep;
        server_handle(self->server, &scope, &request, &reply);
        self->process->is_swept = false;
        if (!self->process->dead) {
            copy_reply(&reply, &incoming->response);
            trace("answers %d %.300s", reply.code,
                  reply.code >= 400 ? incoming->response.body.data : "");
            check_answer(incoming, states_before);
        }
    }
    self->busy = false;
}

void servers_sweep(void *unused) {
    (void)unused;
    error ignored;
    if (enter(instances))
        server_sweep(instances->server, false, &ignored);
    instances->busy = false;
}

void servers_begin(size_t count) {
    instance_count = count;
    exposed_to_sweep = false;
    store_reset();
}

void servers_expose_to_sweep(bool exposed) {
    exposed_to_sweep = exposed;
}

void servers_end(void) {
    for (size_t i = 0; i <= MOST_INSTANCES; i++) {
        instance *each = i < MOST_INSTANCES ? &instances[i] : &replica;
        arena_free(&each->scope);
        *each = (instance){0};
    }
}
