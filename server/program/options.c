#include "server/program/options.h"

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
    "  --help, --version\n";

typedef struct {
    const char *warehouse;
    text_list allowed, storage, client_defaults;
    int64_t cache_mib, sweep_after_s;
} raw_options;

/* Exactly one of the pointers is set. */
typedef struct {
    const char *name;
    bool *flag;
    const char **text;
    text_list *list;
    int64_t *number;
} option;

enum {
    LARGEST_NUMBER = 1000000
};

static status set_option(arena *scope, const option *known, const char *value, error *err) {
    if (!value || !*value)
        return FAIL(err, ERR_INVALID, "%s needs a value", known->name);
    if (known->text)
        *known->text = value;
    if (known->list)
        TRY_ALLOC(text_list_add(scope, known->list, value), err);
    if (known->number && (!slice_to_int64(slice_of(value), known->number) || *known->number < 1 ||
                          *known->number > LARGEST_NUMBER))
        return FAIL(err, ERR_INVALID, "%s takes a number from 1 to %d", known->name,
                    LARGEST_NUMBER);
    return OK;
}

static status read_arguments(arena *scope, int argc, char *const *argv, raw_options *raw,
                             server_options *out, error *err) {
    const option options[] = {{"--help", .flag = &out->wants_help},
                              {"-h", .flag = &out->wants_help},
                              {"--version", .flag = &out->wants_version},
                              {"--strict", .flag = &out->settings.strict},
                              {"--listen", .text = &out->listen},
                              {"--warehouse", .text = &raw->warehouse},
                              {"--db", .text = &out->db},
                              {"--credentials", .text = &out->credentials},
                              {"--tls-cert", .text = &out->tls_cert},
                              {"--tls-key", .text = &out->tls_key},
                              {"--allow-location", .list = &raw->allowed},
                              {"--storage", .list = &raw->storage},
                              {"--client-default", .list = &raw->client_defaults},
                              {"--cache-mib", .number = &raw->cache_mib},
                              {"--max-connections", .number = &out->max_connections},
                              {"--idle-timeout", .number = &out->idle_timeout_s},
                              {"--token-lifetime", .number = &out->settings.token_lifetime_s},
                              {"--sweep-after", .number = &raw->sweep_after_s}};
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] != '-') {
            TRY_ALLOC(text_list_add(scope, &out->words, argv[i]), err);
            continue;
        }
        slice name = {argv[i], strcspn(argv[i], "=")};
        const char *value = name.data[name.size] ? name.data + name.size + 1 : NULL;
        const option *known = options;
        while (known < options + COUNT_OF(options) && !slice_equal(name, slice_of(known->name)))
            known++;
        if (known == options + COUNT_OF(options))
            return FAIL(err, ERR_INVALID, "there is no option %.*s", SLICE_ARGS(name));
        if (known->flag && value)
            return FAIL(err, ERR_INVALID, "%s takes no value", known->name);
        if (known->flag)
            *known->flag = true;
        else
            TRY(set_option(scope, known, value || i + 1 == argc ? value : argv[++i], err));
    }
    return OK;
}

static status parse_pairs(arena *scope, const text_list *list, pairs *out, error *err) {
    for (size_t i = 0; i < list->count; i++) {
        const char *text = list->items[i], *equals = strchr(text, '=');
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

static status settle_storage(arena *scope, const raw_options *raw, const char *folder,
                             server_settings *settings, error *err) {
    pairs properties = {0};
    TRY(parse_pairs(scope, &raw->storage, &properties, err));
    TRY(storage_check_properties(&properties, "--storage", err));
    settings->files = storage_from_properties(&properties);
    TRY_IN(allow(scope, raw->warehouse, folder, &settings->files, err), err, "--warehouse");
    settings->warehouse = settings->files.allowed.items[0];
    for (size_t i = 0; i < raw->allowed.count; i++)
        TRY_IN(allow(scope, raw->allowed.items[i], folder, &settings->files, err), err,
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
    raw_options raw = {.cache_mib = (int64_t)(settings->cache_bytes / MIB),
                       .sweep_after_s = settings->sweep_after_ms / 1000};
    TRY(read_arguments(scope, argc, argv, &raw, out, err));
    if (out->wants_help || out->wants_version || out->words.count > 0)
        return OK;
    if (!raw.warehouse || !out->db)
        return FAIL(err, ERR_INVALID, "--warehouse and --db are required");
    if (!out->tls_cert != !out->tls_key)
        return FAIL(err, ERR_INVALID, "--tls-cert and --tls-key go together");
    if (!httpd_address_parse(out->listen, false, &out->address))
        return FAIL(err, ERR_INVALID, "--listen takes an IP address and a port, not '%s'",
                    out->listen);
    if (!out->address.is_loopback && !out->credentials)
        return FAIL(err, ERR_INVALID, "%s is not a loopback address, so --credentials is required",
                    out->listen);
    settings->cache_bytes = (size_t)raw.cache_mib * MIB;
    settings->sweep_after_ms = raw.sweep_after_s * 1000;
    TRY(parse_pairs(scope, &raw.client_defaults, &settings->client_properties, err));
    return settle_storage(scope, &raw, folder, settings, err);
}
