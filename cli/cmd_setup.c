/* The setup command. It gathers the catalog's keys from its options and from another client's file,
 * has setup/setup.h plan and apply the changes, and prints them. */
#include "api/open.h"
#include "base/file.h"
#include "cli/setup/import.h"
#include "cli/setup/setup.h"
#include "command.h"
#include "json/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static status add_assignment(invocation *call, const char *text, pairs *values, error *err) {
    const char *equals = strchr(text, '=');
    if (!equals)
        return USAGE_ERROR(call, err, "--set needs KEY=VALUE");
    const char *key = text_lower(call->scope, slice_trim((slice){text, (size_t)(equals - text)}));
    const char *value = equals + 1;
    TRY_ALLOC(key, err);
    const config_key *declared = config_find_key(all_config_keys, "catalog.", key);
    if (*value && (declared ? declared->type == CONFIG_PATH : text_ends_with(key, ".file")))
        TRY(path_absolute(call->scope, value, &value, err));
    TRY_ALLOC(pairs_set(call->scope, values, key, value), err);
    return OK;
}

/* NULL without the option. */
static status join_tables(invocation *call, const char **all, error *err) {
    *all = NULL;
    for (size_t i = 0; i < call->options.count; i++) {
        const pair *option = &call->options.items[i];
        if (text_equal(option->key, "tables"))
            TRY_ALLOC(*all = *all ? text_format(call->scope, "%s, %s", *all, option->value)
                                  : option->value,
                      err);
    }
    return OK;
}

/* Not file_read, which reads at offsets and so cannot read a pipe. */
static status read_stream(arena *scope, const char *path, slice *contents, error *err) {
    buf text = buf_make(scope, CONFIG_MOST_BYTES + 1);
    char *room = buf_reserve(&text, text.limit);
    TRY_ALLOC(room, err);
    FILE *file = fopen(path, "re");
    if (!file)
        return file_check(-errno, "open", path, err);
    buf_advance(&text, fread(room, 1, text.limit, file));
    int outcome = ferror(file) ? -errno : 0;
    fclose(file);
    if (text.size > CONFIG_MOST_BYTES)
        return FAIL(err, ERR_LIMIT, "%s is over the size limit of %zu bytes", path,
                    (size_t)CONFIG_MOST_BYTES);
    *contents = buf_contents(&text);
    return file_check(outcome, "read", path, err);
}

static status collect_values(invocation *call, imported_catalog *found, error *err) {
    static const char *const shorthands[] = {"uri", "warehouse", "credential"};
    const char *from = pairs_get(&call->options, "from"), *tables = NULL;
    slice text = {0};
    if (from) {
        TRY(read_stream(call->scope, from, &text, err));
        TRY(import_catalog(call->scope, from, text, pairs_get(&call->options, "from-catalog"),
                           all_config_keys, found, err));
    }
    for (size_t i = 0; i < COUNT_OF(shorthands); i++) {
        const char *value = pairs_get(&call->options, shorthands[i]);
        if (value)
            TRY_ALLOC(pairs_set(call->scope, &found->values, shorthands[i], value), err);
    }
    TRY(join_tables(call, &tables, err));
    TRY_ALLOC(!tables || pairs_set(call->scope, &found->values, "sql.tables", tables), err);
    for (size_t i = 0; i < call->options.count; i++)
        if (text_equal(call->options.items[i].key, "set"))
            TRY(add_assignment(call, call->options.items[i].value, &found->values, err));
    return OK;
}

static engine_version installed_version(void) {
    char line[200] = "";
    FILE *server = popen("clickhouse-server --version 2>/dev/null", "r");
    if (!server)
        return ENGINE_NEWEST;
    bool answered = fgets(line, sizeof line, server) != NULL;
    pclose(server);
    engine_version version = ENGINE_NEWEST;
    if (answered)
        engine_version_parse(line + strcspn(line, "0123456789"), &version);
    return version;
}

static status choose_version(invocation *call, engine_version *version, error *err) {
    const char *text = pairs_get(&call->options, "clickhouse-version");
    if (text && !engine_version_parse(text, version))
        return USAGE_ERROR(call, err, "--clickhouse-version needs one such as 25.8, not '%s'",
                           text);
    if (!text) /* another folder may well be another server's */
        *version =
            pairs_get(&call->options, "clickhouse-dir") ? ENGINE_NEWEST : installed_version();
    return OK;
}

static status option_path(invocation *call, const char *name, const char *fallback,
                          const char **path, error *err) {
    *path = pairs_text(&call->options, name, fallback);
    return *path ? path_absolute(call->scope, *path, path, err) : OK;
}

static status choose_places(invocation *call, setup_options *out, error *err) {
    TRY(option_path(call, "config", config_path(NULL), &out->config_path, err));
    TRY(option_path(call, "state-dir", NULL, &out->state_dir, err));
    TRY(option_path(call, "clickhouse-dir", "/etc/clickhouse-server", &out->clickhouse_dir, err));
    TRY(option_path(call, "scripts-dir", "/var/lib/clickhouse/user_scripts", &out->scripts_dir,
                    err));
    out->workers_find_config = text_equal(out->config_path, DEFAULT_CONFIG_PATH);
    const char *self = path_resolve(call->scope, "/proc/self/exe");
    if (!self)
        return FAIL(err, ERR_IO, "cannot find icefence-udf, since /proc is not mounted");
    int folder = (int)(strrchr(self, '/') - self);
    TRY_ALLOC(out->worker = text_format(call->scope, "%.*s/icefence-udf", folder, self), err);
    return OK;
}

/* `*note` stays NULL without keys. */
static status describe_left_out(arena *scope, const text_list *keys, const char **note,
                                error *err) {
    buf text = buf_make(scope, 4 * MIB);
    for (size_t i = 0; i < keys->count; i++)
        buf_format(&text, "%s%s", i ? ", " : "These keys were not taken over: ", keys->items[i]);
    return keys->count ? buf_finish(&text, "the list of keys", note, err) : OK;
}

static status print_plan_json(arena *scope, const setup_plan *plan, bool dry_run, error *err) {
    buf text = buf_make(scope, 64 * MIB);
    json_writer to = {.out = &text};
    json_begin_object(&to, NULL);
    json_put_bool(&to, "dry_run", dry_run);
    json_begin_array(&to, "files");
    for (size_t i = 0; i < plan->steps.count; i++) {
        const setup_step *step = &plan->steps.items[i];
        json_begin_object(&to, NULL);
        json_put_text(&to, "path", step->path);
        json_put_text(&to, "action", setup_action_name(step->action));
        json_put_optional_text(&to, "keys", step->lost_keys);
        json_end_object(&to);
    }
    json_end_array(&to);
    json_put_texts(&to, "notes", &plan->notes);
    json_end_object(&to);
    TRY(buf_check(&text, "the output", err));
    return print_line(text.data, err);
}

static status print_plan(const invocation *call, const setup_plan *plan, bool dry_run, error *err) {
    if (call->json)
        return print_plan_json(call->scope, plan, dry_run, err);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const setup_step *step = &plan->steps.items[i];
        TRY(print_line(text_format(call->scope, "%s%-8s %s%s%s", dry_run ? "would " : "",
                                   setup_action_name(step->action),
                                   step->lost_keys ? step->lost_keys : "",
                                   step->lost_keys ? " in " : "", step->path),
                       err));
    }
    for (size_t i = 0; i < plan->notes.count; i++)
        TRY(print_line(text_format(call->scope, "\n%s", plan->notes.items[i]), err));
    return OK;
}

static status run(invocation *call, error *err) {
    imported_catalog found = {0};
    setup_options options = {.declared = all_config_keys,
                             .catalog = pairs_get(&call->options, "catalog"),
                             .owner = pairs_get(&call->options, "owner"),
                             .with_writes = pairs_bool(&call->options, "writes", false),
                             .reader_access_key = getenv("LAKE_ACCESS_KEY_ID"),
                             .reader_secret_key = getenv("LAKE_SECRET_ACCESS_KEY")};
    if (options.catalog && (!*options.catalog || strpbrk(options.catalog, "[] \t\r\n")))
        return USAGE_ERROR(call, err, "--catalog needs a name without spaces or brackets");
    TRY(choose_version(call, &options.version, err));
    TRY(choose_places(call, &options, err));
    TRY(collect_values(call, &found, err));
    options.values = found.values;
    TRY(describe_left_out(call->scope, &found.left_out, &options.left_out, err));

    setup_plan plan;
    bool dry_run = pairs_bool(&call->options, "dry-run", false);
    TRY(setup_make_plan(call->scope, &options, &plan, err));
    if (!dry_run)
        TRY(setup_apply(&plan, pairs_bool(&call->options, "force", false), err));
    bool start = !dry_run && !pairs_bool(&call->options, "no-start", false);
    TRY(setup_finish(call->scope, &options, &plan, start, err));
    return print_plan(call, &plan, dry_run, err);
}

const command cmd_setup = {
    .name = "setup",
    .summary = "Write the config file and ClickHouse's files, and start the service",
    .details = "Name a catalog with --uri or --from. Without either, the config file is used as\n"
               "it is. Keys are added to an existing file, and nothing is replaced without\n"
               "--force. A new installation reads through the gateway, which is started as\n"
               "icefence-serve.service if the config file is the default one. ClickHouse gets\n"
               "the storage keys in LAKE_ACCESS_KEY_ID and LAKE_SECRET_ACCESS_KEY, which\n"
               "compact and delete need. Under another plan it otherwise gets the catalog's.\n"
               "To keep a secret out of the process list, write --set credential.file=FILE.",
    .options =
        (const command_option[]){
            {"uri", "URL", "the REST catalog"},
            {"warehouse", "NAME", "the warehouse to ask it for"},
            {"credential", "ID:SECRET", "OAuth2 client credentials"},
            {"tables", "PATTERNS", "what SQL may name, such as 'shop.*'; may be repeated"},
            {"set", "KEY=VALUE", "any other key of the catalog; may be repeated"},
            {"from", "FILE", "a .pyiceberg.yaml, or Spark or Trino properties; may be a pipe"},
            {"from-catalog", "NAME", "which of that file's catalogs"},
            {"catalog", "NAME", "the section to write; default: default"},
            {"state-dir", "DIR", "default: /var/lib/icefence"},
            {"clickhouse-dir", "DIR", "default: /etc/clickhouse-server"},
            {"scripts-dir", "DIR", "default: /var/lib/clickhouse/user_scripts"},
            {"clickhouse-version", "X.Y", "default: that of the installed server"},
            {"owner", "USER", "whom ClickHouse runs as; for root, default: clickhouse"},
            {"writes", NULL, "also install the write functions"},
            {"no-start", NULL, "do not enable or start the service"},
            {"dry-run", NULL, "list the changes, and make none"},
            {"force", NULL, "replace files and values that differ"},
            {0}},
    .without_config = true,
    .run = run,
};
