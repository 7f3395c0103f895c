/* Turns the catalog server's command line into its settings, and refuses combinations that are
 * unsafe, such as a public address without credentials. */
#include "server/program/options.h"

#include "base/options.h"
#include "base/trace.h"

#include <stdlib.h>

const char server_usage[] =
    "Usage: icefence-catalog --warehouse DIR|s3://BUCKET/PATH --db FILE|postgresql://... "
    "[OPTION]...\n"
    "  or:  icefence-catalog add client|token NAME read-only|read-write --credentials FILE\n"
    "\n"
    "An Iceberg REST catalog that fences every commit. `add` prints the new secret.\n"
    "\n"
    "  --listen ADDRESS:PORT      default 127.0.0.1:8181; port 0 picks a free one\n"
    "  --warehouse LOCATION       where tables go\n"
    "  --db FILE|URI              a SQLite file, or a PostgreSQL database for several servers\n"
    "  --allow-location LOCATION  also accept tables here; may be repeated\n"
    "  --credentials FILE         who may connect; required unless on loopback\n"
    "  --tls-cert FILE            a PEM certificate chain, for HTTPS\n"
    "  --tls-key FILE             its PEM key\n"
    "  --strict                   demand assert-table-uuid, and fence replace-table commits too\n"
    "  --storage KEY=VALUE        a setting such as s3.endpoint; keys come from AWS_* variables\n"
    "  --client-default KEY=VALUE  a default that /v1/config gives to clients\n"
    "  --cache-mib N              memory for cached metadata; default 256\n"
    "  --max-connections N        default 512\n"
    "  --idle-timeout SECONDS     default 120\n"
    "  --token-lifetime SECONDS   default 3600\n"
    "  --sweep-after SECONDS      when an unfinished commit's file is deleted; default 60\n"
    "  --verbose                  trace requests to storage on standard error\n"
    "  --help, --version\n";

static const command_option declared[] = {
    {"listen", "ADDRESS:PORT", NULL},
    {"warehouse", "LOCATION", NULL},
    {"db", "FILE|URI", NULL},
    {"allow-location", "LOCATION", NULL},
    {"credentials", "FILE", NULL},
    {"tls-cert", "FILE", NULL},
    {"tls-key", "FILE", NULL},
    {"strict", NULL, NULL},
    {"storage", "KEY=VALUE", NULL},
    {"client-default", "KEY=VALUE", NULL},
    {"cache-mib", "N", NULL},
    {"max-connections", "N", NULL},
    {"idle-timeout", "SECONDS", NULL},
    {"token-lifetime", "SECONDS", NULL},
    {"sweep-after", "SECONDS", NULL},
    {"verbose", NULL, NULL},
    {"help", NULL, NULL},
    {"version", NULL, NULL},
    {0},
};

enum {
    LARGEST_NUMBER = 1000000
};

/* `*number` keeps its value if the option was not given. */
static status read_number(const pairs *given, const char *name, int64_t *number, error *err) {
    const char *text = pairs_get(given, name);
    if (text &&
        (!slice_to_int64(slice_of(text), number) || *number < 1 || *number > LARGEST_NUMBER))
        return FAIL(err, ERR_INVALID, "--%s takes a number from 1 to %d", name, LARGEST_NUMBER);
    return OK;
}

static status read_options(const pairs *given, server_options *out, error *err) {
    for (size_t i = 0; i < given->count; i++)
        if (!*given->items[i].value)
            return FAIL(err, ERR_INVALID, "--%s needs a value", given->items[i].key);
    server_settings *settings = &out->settings;
    out->wants_help = pairs_bool(given, "help", false);
    out->wants_version = pairs_bool(given, "version", false);
    out->listen = pairs_text(given, "listen", out->listen);
    out->db = pairs_get(given, "db");
    out->credentials = pairs_get(given, "credentials");
    out->tls_cert = pairs_get(given, "tls-cert");
    out->tls_key = pairs_get(given, "tls-key");
    settings->strict = pairs_bool(given, "strict", settings->strict);
    int64_t cache_mib = (int64_t)(settings->cache_bytes / MIB);
    int64_t sweep_after_s = settings->sweep_after_ms / 1000;
    TRY(read_number(given, "cache-mib", &cache_mib, err));
    TRY(read_number(given, "max-connections", &out->max_connections, err));
    TRY(read_number(given, "idle-timeout", &out->idle_timeout_s, err));
    TRY(read_number(given, "token-lifetime", &settings->token_lifetime_s, err));
    TRY(read_number(given, "sweep-after", &sweep_after_s, err));
    settings->cache_bytes = (size_t)cache_mib * MIB;
    settings->sweep_after_ms = sweep_after_s * 1000;
    return OK;
}

/* Collects every KEY=VALUE that was given for the option `name`. */
static status parse_pairs(arena *scope, const pairs *given, const char *name, pairs *out,
                          error *err) {
    for (size_t i = 0; i < given->count; i++) {
        if (!text_equal(given->items[i].key, name))
            continue;
        const char *text = given->items[i].value, *equals = strchr(text, '=');
        if (!equals || equals == text)
            return FAIL(err, ERR_INVALID, "--storage and --client-default take KEY=VALUE");
        const char *key = slice_copy(scope, (slice){text, (size_t)(equals - text)});
        TRY_ALLOC(pairs_set(scope, out, key, equals + 1), err);
    }
    return OK;
}

static status allow(arena *scope, const char *text, const char *folder, storage *files,
                    error *err) {
    if (*text != '/' && !strstr(text, ":/")) {
        /* A location cannot hold "..", so the usual leading ones are resolved here. */
        slice base = slice_of(folder);
        for (; text_starts_with(text, "../"); text += 3)
            while (base.size > 0 && base.data[--base.size] != '/') {
            }
        TRY_ALLOC(text = text_format(scope, "%.*s/%s", SLICE_ARGS(base), text), err);
    }
    location *slot = VECTOR_PUSH(scope, &files->allowed);
    TRY_ALLOC(slot, err);
    return location_parse(scope, text, slot, err);
}

static status settle_storage(arena *scope, const pairs *given, const char *folder,
                             server_settings *settings, error *err) {
    pairs properties = {0};
    TRY(parse_pairs(scope, given, "storage", &properties, err));
    TRY(storage_check_properties(&properties, "--storage", err));
    settings->files = storage_from_properties(&properties);
    TRY(storage_add_identity(scope, &settings->files, err));
    TRY_IN(allow(scope, pairs_get(given, "warehouse"), folder, &settings->files, err), err,
           "--warehouse");
    settings->warehouse = settings->files.allowed.items[0];
    for (size_t i = 0; i < given->count; i++)
        if (text_equal(given->items[i].key, "allow-location"))
            TRY_IN(allow(scope, given->items[i].value, folder, &settings->files, err), err,
                   "--allow-location");
    return OK;
}

status server_options_parse(arena *scope, int argc, char *const *argv, const char *folder,
                            server_options *out, error *err) {
    *out = (server_options){.listen = "127.0.0.1:8181",
                            .max_connections = 512,
                            .idle_timeout_s = 120,
                            .settings = server_defaults()};
    server_settings *settings = &out->settings;
    pairs given = {0};
    if (argc > 0)
        TRY(options_parse(scope, declared, NULL, (size_t)argc - 1, argv + 1, &given, &out->words,
                          err));
    TRY(read_options(&given, out, err));
    if (pairs_get(&given, "verbose"))
        trace_to_stderr();
    if (out->wants_help || out->wants_version || out->words.count > 0)
        return OK;
    if (!pairs_get(&given, "warehouse") || !out->db)
        return FAIL(err, ERR_INVALID, "--warehouse and --db are required");
    if (!out->tls_cert != !out->tls_key)
        return FAIL(err, ERR_INVALID, "--tls-cert and --tls-key go together");
    if (!httpd_address_parse(out->listen, false, &out->address))
        return FAIL(err, ERR_INVALID, "--listen takes an IP address and a port, not '%s'",
                    out->listen);
    if (!out->address.is_loopback && !out->credentials)
        return FAIL(err, ERR_INVALID, "%s is not a loopback address, so --credentials is required",
                    out->listen);
    TRY(parse_pairs(scope, &given, "client-default", &settings->client_properties, err));
    return settle_storage(scope, &given, folder, settings, err);
}
