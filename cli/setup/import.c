#include "cli/setup/import.h"

#include "base/deploy.h"
#include "cli/setup/formats.h"
#include "config/ini.h"

#include <strings.h>

#define TRINO_REST "iceberg.rest-catalog."
#define HADOOP_S3 "spark.hadoop.fs.s3a."
#define HADOOP_S3_TLS HADOOP_S3 "connection.ssl.enabled"

/* A catalog's keys are those that start with `prefix`, its name and a dot. */
typedef struct {
    const char *prefix;
    const char *default_key; /* names the default catalog */
} dialect;

static const dialect pyiceberg = {"catalog.", "default-catalog"};
static const dialect spark = {"spark.sql.catalog.", "spark.sql.defaultCatalog"};

/* Their name, and ours. A key that is not here has the same name, or none. */
static const pair synonyms[] = {
    /* PyIceberg */
    {"auth.type", "rest.auth.type"},
    {"auth.basic.username", "rest.auth.basic.username"},
    {"auth.basic.password", "rest.auth.basic.password"},
    {"auth.oauth2.token_url", "oauth2-server-uri"},
    {"auth.oauth2.scope", "scope"},
    {"auth.google.credentials_path", "gcp.auth.credentials-path"},
    {"client.access-key-id", "rest.access-key-id"},
    {"client.secret-access-key", "rest.secret-access-key"},
    {"client.session-token", "rest.session-token"},
    {"client.role-arn", "client.assume-role.arn"},
    {"client.role-session-name", "client.assume-role.session-name"},
    {"s3.role-arn", "client.assume-role.arn"},
    {"s3.role-session-name", "client.assume-role.session-name"},
    {"s3.profile-name", "client.profile-name"},
    /* Spark */
    {HADOOP_S3 "endpoint", "s3.endpoint"},
    {HADOOP_S3 "endpoint.region", "s3.region"},
    {HADOOP_S3 "access.key", "s3.access-key-id"},
    {HADOOP_S3 "secret.key", "s3.secret-access-key"},
    {HADOOP_S3 "session.token", "s3.session-token"},
    {HADOOP_S3 "path.style.access", "s3.path-style-access"},
    /* Trino, without TRINO_REST */
    {"iceberg.catalog.type", "type"},
    {"security", "rest.auth.type"},
    {"oauth2.credential", "credential"},
    {"oauth2.token", "token"},
    {"oauth2.scope", "scope"},
    {"oauth2.server-uri", "oauth2-server-uri"},
    {"sigv4-enabled", "rest.sigv4-enabled"},
    {"signing-name", "rest.signing-name"},
    {"vended-credentials-enabled", "vended-credentials"},
    {"google-project-id", "header.x-goog-user-project"},
    {"gcs.json-key-file-path", "gcp.auth.credentials-path"},
    {"s3.aws-access-key", "s3.access-key-id"},
    {"s3.aws-secret-key", "s3.secret-access-key"},
};

typedef struct {
    arena *scope;
    const char *path;
    const config_key *const *declared;
    imported_catalog *out;
    const char *scheme; /* of an endpoint without one */
} importer;

static const char *our_name(const char *key) {
    if (text_starts_with(key, "hive.s3.")) /* Trino's former names */
        key += strlen("hive.");
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (text_equal(synonyms[i].key, key))
            return synonyms[i].value;
    return key;
}

/* Trino's ${ENV:NAME} or Spark's ${env:NAME}, where that is the whole value. */
static status add_from_environment(importer *into, const config_key *declared, const char *key,
                                   const char *value, error *err) {
    static const char opening[] = "${ENV:";
    size_t size = strcspn(value, "}");
    if (declared->type != CONFIG_SECRET || strncasecmp(value, opening, strlen(opening)) != 0 ||
        !text_equal(value + size, "}"))
        return FAIL(err, ERR_UNSUPPORTED,
                    "the value of %s uses ${ENV:...}, which is taken over only as the whole of a "
                    "secret; write it out in a copy of the file",
                    key);
    slice variable = {value + strlen(opening), size - strlen(opening)};
    TRY_ALLOC(pairs_set(into->scope, &into->out->values, text_format(into->scope, "%s.env", key),
                        slice_copy(into->scope, variable)),
              err);
    return OK;
}

/* PyIceberg's switches that we spell another way. */
static pair our_switch(const char *key, const char *value) {
    bool on = strcasecmp(value, "true") == 0, off = strcasecmp(value, "false") == 0;
    if ((on || off) && text_equal(key, "ssl.cabundle"))
        return (pair){"ssl.verify", on ? "true" : "false"};
    if ((on || off) && text_equal(key, "s3.force-virtual-addressing"))
        return (pair){"s3.path-style-access", on ? "false" : "true"};
    return (pair){key, value};
}

static status add_key(importer *into, const char *theirs, const char *value, error *err) {
    const char *key = text_lower(into->scope, slice_of(theirs));
    TRY_ALLOC(key, err);
    pair ours = our_switch(our_name(key), value);
    key = ours.key, value = ours.value;
    const config_key *declared = config_find_key(into->declared, "catalog.", key);
    if (!declared) {
        TRY_ALLOC(text_list_add(into->scope, &into->out->left_out, theirs), err);
        return OK;
    }
    if (strcasestr(value, "${ENV:"))
        return add_from_environment(into, declared, key, value, err);
    if (text_equal(key, "rest.auth.type") && strcasecmp(value, "noop") == 0)
        value = "none";
    if (text_equal(key, "rest.auth.type") && text_ends_with(value, ".GoogleAuthManager"))
        value = "google";
    if (text_equal(key, "s3.endpoint") && *value && !strstr(value, "://"))
        TRY_ALLOC(value = text_format(into->scope, "%s://%s", into->scheme, value), err);
    if (declared->type == CONFIG_PATH && *value) /* theirs are relative to the current folder */
        TRY(path_absolute(into->scope, value, &value, err));
    TRY_ALLOC(pairs_set(into->scope, &into->out->values, key, value), err);
    return OK;
}

static status list_catalogs(arena *scope, const pairs *file, const dialect *form, pairs *names,
                            error *err) {
    for (size_t i = 0; i < file->count; i++) {
        const char *key = file->items[i].key;
        if (!text_starts_with(key, form->prefix))
            continue;
        key += strlen(form->prefix);
        size_t size = strcspn(key, ".");
        if (strcasecmp(key + size, ".uri") == 0)
            TRY_ALLOC(pairs_set(scope, names, slice_copy(scope, (slice){key, size}), ""), err);
    }
    return OK;
}

static status choose_catalog(arena *scope, const pairs *file, const dialect *form,
                             const char **name, error *err) {
    pairs names = {0};
    TRY(list_catalogs(scope, file, form, &names, err));
    if (names.count == 0)
        return FAIL(err, ERR_INVALID, "it has no catalog with a uri");
    const char *only = names.count == 1 ? names.items[0].key : NULL;
    if (!*name)
        *name = only ? only : pairs_text(file, form->default_key, "default");
    if (pairs_get_any_case(&names, *name))
        return OK;
    buf list = buf_make(scope, ERROR_MESSAGE_SIZE / 2);
    for (size_t i = 0; i < names.count; i++)
        buf_format(&list, "%s%s", i ? ", " : "", names.items[i].key);
    return FAIL(err, ERR_INVALID, "choose one of its catalogs with --from-catalog: %s",
                buf_contents(&list).data);
}

/* Hadoop's settings fill in for the catalog's, but its session token fits only its own keys. */
static status import_hadoop(importer *into, const pairs *file, const pairs *own, error *err) {
    if (strcasecmp(pairs_text(file, HADOOP_S3_TLS, ""), "false") == 0)
        into->scheme = "http";
    for (size_t i = 0; i < file->count; i++) {
        const pair *item = &file->items[i];
        if (text_starts_with(item->key, HADOOP_S3) && !text_equal(item->key, HADOOP_S3_TLS) &&
            !(text_ends_with(item->key, ".session.token") && pairs_get(own, "s3.access-key-id")))
            TRY(add_key(into, item->key, item->value, err));
    }
    into->scheme = "https";
    return OK;
}

static status import_named(importer *into, const pairs *file, const dialect *form, const char *name,
                           error *err) {
    TRY(choose_catalog(into->scope, file, form, &name, err));
    const char *prefix = text_format(into->scope, "%s%s.", form->prefix, name);
    TRY_ALLOC(prefix, err);
    pairs own = {0};
    for (size_t i = 0; i < file->count; i++) {
        const pair *item = &file->items[i];
        if (strncasecmp(item->key, prefix, strlen(prefix)) == 0)
            TRY_ALLOC(pairs_add(into->scope, &own, item->key + strlen(prefix), item->value), err);
    }
    TRY(import_hadoop(into, file, &own, err));
    const char *id = pairs_get(&own, "auth.oauth2.client_id");
    const char *secret = pairs_get(&own, "auth.oauth2.client_secret");
    if (id && secret) {
        TRY_ALLOC(pairs_set(into->scope, &own, "credential",
                            text_format(into->scope, "%s:%s", id, secret)),
                  err);
        pairs_remove(&own, "auth.oauth2.client_id");
        pairs_remove(&own, "auth.oauth2.client_secret");
    }
    const char *implementation = pairs_get(&own, "catalog-impl");
    if (implementation && !text_ends_with(implementation, "RESTCatalog"))
        return FAIL(err, ERR_UNSUPPORTED, "'%s' is not a REST catalog, but %s", name,
                    implementation);
    for (size_t i = 0; i < own.count; i++)
        TRY(add_key(into, own.items[i].key, own.items[i].value, err));
    return OK;
}

static status import_trino(importer *into, const pairs *file, error *err) {
    for (size_t i = 0; i < file->count; i++) {
        const char *key = file->items[i].key;
        TRY(add_key(into, key + (text_starts_with(key, TRINO_REST) ? strlen(TRINO_REST) : 0),
                    file->items[i].value, err));
    }
    return OK;
}

/* Other clients sign catalog requests with their storage keys, or storage requests with the keys
 * of the catalog. We keep the two apart. */
static status share_aws_keys(importer *from, error *err) {
    static const char *const twins[][2] = {{"rest.access-key-id", "s3.access-key-id"},
                                           {"rest.secret-access-key", "s3.secret-access-key"},
                                           {"rest.session-token", "s3.session-token"},
                                           {"rest.signing-region", "s3.region"}};
    pairs *values = &from->out->values;
    bool signs = strcasecmp(pairs_text(values, "rest.auth.type", ""), "sigv4") == 0 ||
                 strcasecmp(pairs_text(values, "rest.sigv4-enabled", ""), "true") == 0;
    bool has_both = pairs_get(values, twins[0][0]) && pairs_get(values, twins[0][1]);
    for (size_t i = 0; !has_both && i < COUNT_OF(twins); i++) {
        const char *rest = pairs_get(values, twins[i][0]), *s3 = pairs_get(values, twins[i][1]);
        if (rest ? !s3 : s3 && signs)
            TRY_ALLOC(pairs_add(from->scope, values, twins[i][rest != NULL], rest ? rest : s3),
                      err);
    }
    return OK;
}

/* A pipe has no telling name, but PyIceberg's file has a line that properties have no use for. */
static bool is_yaml(const char *path, slice text) {
    static const char key[] = "catalog:";
    while (text.size > 0) {
        slice line = text_take_line(&text);
        if (line.size >= strlen(key) && memcmp(line.data, key, strlen(key)) == 0)
            return true;
    }
    const char *extension = strrchr(path, '.');
    return extension && (strcasecmp(extension, ".yaml") == 0 || strcasecmp(extension, ".yml") == 0);
}

static status import_text(importer *into, slice text, const char *name, error *err) {
    pairs file = {0};
    TRY(text_decode_file(into->scope, text, &text, err));
    if (is_yaml(into->path, text)) {
        TRY(read_yaml(into->scope, text, &file, err));
        return import_named(into, &file, &pyiceberg, name, err);
    }
    TRY(read_properties(into->scope, text, &file, err));
    if (pairs_get(&file, "connector.name") || pairs_get(&file, TRINO_REST "uri"))
        return import_trino(into, &file, err);
    status result = import_named(into, &file, &spark, name, err);
    if (result == ERR_INVALID && !memmem(text.data, text.size, spark.prefix, strlen(spark.prefix)))
        error_advise(err, "expected Spark or Trino properties, or a name that ends in .yaml");
    return result;
}

static status import_file(importer *into, slice text, const char *name, error *err) {
    TRY(import_text(into, text, name, err));
    const char *type = pairs_text(&into->out->values, "type", "rest");
    const char *uri = pairs_text(&into->out->values, "uri", "");
    if (strspn(uri, "\"'") > 0)
        return FAIL(err, ERR_INVALID,
                    "its uri is in quotes, which are part of the value in a properties file; "
                    "remove them from every value");
    if (strcasecmp(type, "rest") != 0 || strncasecmp(uri, "http", strlen("http")) != 0)
        return FAIL(err, ERR_UNSUPPORTED,
                    "its catalog is not a REST catalog with an http or https uri, the only kind "
                    "that icefence works with");
    pairs_remove(&into->out->values, "type");
    return share_aws_keys(into, err);
}

status import_catalog(arena *scope, const char *path, slice text, const char *name,
                      const config_key *const *declared, imported_catalog *out, error *err) {
    *out = (imported_catalog){0};
    TRY_IN(import_file(&(importer){scope, path, declared, out, "https"}, text, name, err), err,
           "%s", path);
    return OK;
}
