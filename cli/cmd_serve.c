/* icefence serve: the host's one service. It puts the gateway and its cache behind a listener, and
 * runs the config's jobs beside it. */
#include "gateway/gateway.h"
#include "service.h"
#include "table/gateway_client.h"

enum {
    DEFAULT_MEMORY_MIB = 256,
    LEAST_MEMORY_MIB = 4,
    DEFAULT_DISK_MIB = 10 * 1024,
    DEFAULT_IDLE_MS = 24 * 60 * 60 * 1000,
    DEFAULT_FETCH_TIMEOUT_MS = 30000,
    DEFAULT_CONNECTIONS = 1024,
    MOST_CONNECTIONS = 1000000
};

typedef struct {
    service process;
    byte_cache *bytes;
    gateway *routes;
} parts;

static void write_metrics(buf *out, void *context) {
    parts *all = context;
    gateway_write_metrics(out, all->routes);
    byte_cache_write_metrics(out, all->bytes);
}

static void handle(void *context, arena *scope, const httpd_request *request, httpd_reply *reply) {
    parts *all = context;
    if (!service_answer(&all->process, scope, request, reply))
        gateway_handle(all->routes, scope, request, reply);
}

static void log_problem(void *context, const char *problem) {
    (void)context;
    service_log(true, "gateway", problem);
}

static status read_cache_settings(invocation *call, const pairs *keys, byte_cache_settings *out,
                                  error *err) {
    *out = (byte_cache_settings){
        .memory_bytes = (size_t)pairs_int(keys, "cache-memory-size", DEFAULT_MEMORY_MIB * MIB),
        .folder = gateway_cache_folder(call->scope, call->client),
        .disk_bytes = (size_t)pairs_int(keys, "cache-disk-size", DEFAULT_DISK_MIB * MIB),
        .disk_idle_ms = pairs_int(keys, "cache-idle-ms", DEFAULT_IDLE_MS),
        .fetch_timeout_ms = pairs_int(keys, "fetch-timeout-ms", DEFAULT_FETCH_TIMEOUT_MS)};
    TRY_ALLOC(out->folder, err);
    if (out->memory_bytes < LEAST_MEMORY_MIB * MIB)
        return FAIL(err, ERR_CONFIG, "cache-memory-size must be at least %d MiB", LEAST_MEMORY_MIB);
    if (out->fetch_timeout_ms == 0)
        return FAIL(err, ERR_CONFIG, "fetch-timeout-ms must be at least 1");
    return OK;
}

static status read_listener_settings(const char *address, const pairs *keys, httpd_settings *out,
                                     error *err) {
    if (!httpd_address_parse(address, false, &out->address) || !out->address.is_loopback)
        return FAIL(err, ERR_CONFIG, "listen takes a loopback address and a port, not '%s'",
                    address);
    out->most_connections = (size_t)pairs_int(keys, "max-connections", DEFAULT_CONNECTIONS);
    if (out->most_connections < 1 || out->most_connections > MOST_CONNECTIONS)
        return FAIL(err, ERR_CONFIG, "max-connections takes a number from 1 to %d",
                    MOST_CONNECTIONS);
    return OK;
}

static status start_gateway(invocation *call, parts *all, arena *owner, error *err) {
    const config *file = &call->client->settings;
    const pairs *keys = config_values(file, "gateway", NULL);
    gateway_config configured;
    byte_cache_settings caching;
    httpd_settings settings = {.context = all, .handle = handle, .log = log_problem};
    TRY(gateway_config_of(call->client, &configured, err));
    TRY_IN(read_cache_settings(call, keys, &caching, err), err, "%s: [gateway]", file->path);
    TRY_IN(read_listener_settings(configured.listen, keys, &settings, err), err, "%s: [gateway]",
           file->path);
    /* The cache counts the blocks that replies hold, so those need not cost a client its reply. */
    settings.most_held_bytes = caching.memory_bytes;

    httpd *listener = NULL;
    TRY(byte_cache_open(owner, &caching, &all->bytes, err));
    TRY(gateway_open(owner, call->client, all->bytes, &all->routes, err));
    TRY(httpd_start(owner, &settings, &listener, err));
    const char *line = text_format(owner, "listening on http://%.*s:%d",
                                   SLICE_ARGS(settings.address.host), httpd_port(listener));
    TRY_ALLOC(line, err);
    service_log(false, "gateway", line);
    return OK;
}

static status run(invocation *call, error *err) {
    parts all = {.process = {.options.report = service_report, .write_metrics = write_metrics}};
    all.process.client = call->client;
    all.process.context = &all;
    if (has_jobs(call->client) && !pairs_get(&call->options, "no-jobs"))
        TRY(follow_jobs_of(call->scope, call->client, &(text_list){0}, &all.process.options,
                           &all.process.jobs, err));
    service_prepare();
    SCRATCH(listening);
    TRY(start_gateway(call, &all, &listening, err));
    return service_run(call, &all.process, &listening, err);
}

const command cmd_serve = {
    .name = "serve",
    .operands = "",
    .summary = "Run the gateway that ClickHouse reads through, and the jobs",
    .details = "Listens on the [gateway] section's address, and runs every [job.NAME] section,\n"
               "until SIGINT or SIGTERM. That address also answers /health and /metrics.",
    .options = (const command_option[]){{"no-jobs", NULL, "run the gateway alone"},
                                        {"metrics-listen", "ADDRESS:PORT",
                                         "serve /health and /metrics there too"},
                                        {0}},
    .run = run,
};
