/* Plans one step for each file, folder and link, by comparing what should be there with what is.
 * The config file is edited as a draft and parsed again, so the rest of the plan follows from what
 * the programs will really read. */
#include "cli/setup/setup.h"

#include "base/file.h"
#include "base/os.h"
#include "cli/setup/config_file.h"
#include "cli/setup/start.h"
#include "clickhouse/pinned.h"
#include "clickhouse/statement.h"
#include "config/ini.h"
#include "plan/scan.h"
#include "table/gateway_client.h"

#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    arena *scope;
    const setup_options *options;
    setup_plan *plan;
    file_rights open;    /* a file without secrets */
    file_rights secret;  /* ClickHouse's user may read it, and not change it */
    file_rights service; /* a folder that ClickHouse's user writes to */
    gateway_config gateway;
} planner;

const char *setup_action_name(setup_action action) {
    static const char *const names[] = {"keep", "create", "extend", "protect", "replace"};
    return names[action];
}

static status note(planner *host, const char *text, error *err) {
    TRY_ALLOC(text && text_list_add(host->scope, &host->plan->notes, text), err);
    return OK;
}

static status add_step(planner *host, setup_step step, error *err) {
    setup_step *slot = VECTOR_PUSH(host->scope, &host->plan->steps);
    TRY_ALLOC(slot, err);
    *slot = step;
    return OK;
}

static status choose_rights(planner *host, const char *state_dir, error *err) {
    const char *owner = host->options->owner;
    rights_for_user(NULL, 0644, &host->open);
    bool is_root = host->open.user == 0;
    bool found = owner ? rights_for_user(owner, 0, &host->service)
                       : service_find(host->options->config_path, state_dir, &host->service);
    host->service.mode = 0750;
    if (!found && owner)
        return FAIL(err, ERR_INVALID, "there is no user '%s'", owner);
    bool shared = host->service.user != host->open.user;
    if (shared && !is_root)
        return FAIL(err, ERR_DENIED, "only root can give files to the user '%s'", owner);
    host->secret = (file_rights){host->open.user, host->service.group, shared ? 0640 : 0600};
    return found ? OK
                 : note(host,
                        "There is no user '" SERVICE_USER "', so only root can read the config. If "
                        "ClickHouse runs as someone else, run setup again with --owner.",
                        err);
}

/* `contents->data` is NULL if there is no such file. */
static status read_existing(arena *scope, const char *path, slice *contents, error *err) {
    *contents = (slice){0};
    status result = file_read(scope, path, CONFIG_MOST_BYTES, contents, err);
    return result == ERR_NOT_FOUND ? OK : result;
}

static bool has_rights(const char *path, const file_rights *wanted, const file_rights *reader) {
    file_rights found;
    return rights_of(path, &found) && !(found.mode & S_IRWXO) &&
           rights_allow(&found, reader, R_OK) &&
           (found.group == wanted->group || !(found.mode & S_IRWXG));
}

/* `if_different` is what writing over other contents amounts to. */
static status plan_file(planner *host, const char *path, slice contents, bool is_secret,
                        setup_action if_different, error *err) {
    slice existing;
    TRY_ALLOC(path, err);
    TRY(read_existing(host->scope, path, &existing, err));
    setup_step step = {path, SETUP_KEEP, is_secret ? host->secret : host->open,
                       .contents = contents};
    if (!existing.data)
        step.action = SETUP_CREATE;
    else if (!slice_equal(existing, contents))
        step.action = if_different;
    else if (is_secret && !has_rights(path, &host->secret, &host->service))
        step.action = SETUP_PROTECT;
    if (step.action != SETUP_KEEP && link_is_doubtful(path))
        return FAIL(err, ERR_DENIED,
                    "%s is a link in another user's folder, to a file that is not theirs; remove "
                    "the link",
                    path);
    return add_step(host, step, err);
}

static const char *xml_file_path(planner *host, const char *name) {
    return text_format(host->scope, "%s/%s", host->options->clickhouse_dir, name);
}

static status plan_xml_file(planner *host, const char *name, const char *contents, error *err) {
    return plan_file(host, xml_file_path(host, name), slice_of(contents), false, SETUP_REPLACE,
                     err);
}

static status note_denied(planner *host, const char *verb, const char *path, error *err) {
    return note(host,
                text_format(host->scope,
                            "ClickHouse's user cannot %s %s. Check its owner and mode, and those "
                            "of the folders above it.",
                            verb, path),
                err);
}

static status plan_folder(planner *host, const char *path, bool is_written, error *err) {
    file_rights found;
    bool exists = rights_of(path, &found);
    if (exists && !rights_reach(path, &host->service, is_written ? R_OK | W_OK | X_OK : X_OK))
        TRY(note_denied(host, is_written ? "write to" : "enter", path, err));
    return add_step(
        host, (setup_step){path, exists ? SETUP_KEEP : SETUP_CREATE, .rights = host->service}, err);
}

/* A link, so that an upgrade of the package reaches ClickHouse. */
static status plan_worker(planner *host, error *err) {
    const char *path = text_format(host->scope, "%s/icefence-udf", host->options->scripts_dir);
    const char *worker = path_resolve(host->scope, host->options->worker);
    TRY_ALLOC(path, err);
    if (!worker)
        return FAIL(err, ERR_NOT_FOUND, "%s is missing; install it beside icefence",
                    host->options->worker);
    if (!rights_reach(worker, &host->service, X_OK))
        TRY(note_denied(host, "run", worker, err));
    const char *existing = path_resolve(host->scope, path);
    setup_action action = !existing                      ? SETUP_CREATE
                          : text_equal(existing, worker) ? SETUP_KEEP
                                                         : SETUP_REPLACE;
    return add_step(host, (setup_step){path, action, host->open, .link_target = worker}, err);
}

/* The client is made only for its checks and defaults; it contacts nothing. */
static status open_draft(planner *host, const config_draft *draft, client **made, catalog **chosen,
                         error *err) {
    config settings;
    TRY(config_parse(host->scope, draft->path, draft->text, draft->declared, &settings, err));
    TRY(client_new(host->scope, &settings, made, err));
    status result = client_catalog(*made, host->options->catalog, chosen, err);
    if (result != OK)
        error_advise(err, "name a catalog with --uri or --from");
    return result;
}

typedef struct {
    const char *name; /* NULL if there is to be none */
    const char *path;
    const char *access_key, *secret_key; /* NULL to leave the file as it is */
} collection;

static status name_collection(planner *host, const catalog *in, collection *out, error *err) {
    bool is_default = text_equal(catalog_name(in), "default");
    char *own = text_format(host->scope, DEFAULT_COLLECTION "%s%s", is_default ? "" : "_",
                            is_default ? "" : catalog_name(in));
    TRY_ALLOC(own, err);
    for (char *dash = own; (dash = strchr(dash, '-'));)
        *dash = '_';
    out->name = pairs_text(catalog_settings(in), "clickhouse.named-collection", own);
    const char *folder = host->options->clickhouse_dir;
    out->path = text_equal(out->name, DEFAULT_COLLECTION)
                    ? text_format(host->scope, "%s/" XML_COLLECTION, folder)
                    : text_format(host->scope, "%s/config.d/icefence_%s.xml", folder, out->name);
    TRY_ALLOC(out->path, err);
    return OK;
}

/* Keys that come with a session token would soon stop working. */
static bool borrow_keys(const pairs *settings, collection *out) {
    bool gcs = !pairs_get(settings, "s3.access-key-id");
    out->access_key = pairs_get(settings, gcs ? "gcs.access-key-id" : "s3.access-key-id");
    out->secret_key = pairs_get(settings, gcs ? "gcs.secret-access-key" : "s3.secret-access-key");
    return out->access_key && out->secret_key && !pairs_get(settings, "s3.session-token");
}

static status choose_collection(planner *host, const client *from, const catalog *in,
                                collection *out, error *err) {
    const setup_options *options = host->options;
    *out = (collection){0};
    TRY(name_collection(host, in, out, err));
    if (text_equal(out->name, GATEWAY_COLLECTION) || text_ends_with(out->path, "/" XML_GATEWAY))
        return FAIL(err, ERR_CONFIG,
                    "the collection name '%s' clashes with the gateway's; set another "
                    "clickhouse.named-collection",
                    out->name);
    bool has_reader = slice_of(options->reader_access_key).size > 0;
    if (has_reader != (slice_of(options->reader_secret_key).size > 0))
        return FAIL(err, ERR_INVALID,
                    "only one of LAKE_ACCESS_KEY_ID and LAKE_SECRET_ACCESS_KEY is set; set both or "
                    "neither");
    if (has_reader) {
        out->access_key = options->reader_access_key;
        out->secret_key = options->reader_secret_key;
        return OK;
    }
    /* Not even --force swaps keys that may be read-only for ours, which may write. */
    if (path_resolve(host->scope, out->path))
        return OK;
    if (configured_plan(from, in) == PLAN_GATEWAY) { /* ClickHouse needs no storage key */
        out->name = NULL;
        return OK;
    }
    if (borrow_keys(catalog_settings(in), out))
        return note(host,
                    "ClickHouse gets icefence's own storage keys. If they can write, put read-only "
                    "ones in LAKE_ACCESS_KEY_ID and LAKE_SECRET_ACCESS_KEY, and run setup again "
                    "with --force.",
                    err);
    out->name = NULL;
    return note(host,
                "There are no lasting storage keys for a named collection, so ClickHouse will use "
                "its own. To give it some, set LAKE_ACCESS_KEY_ID and LAKE_SECRET_ACCESS_KEY, and "
                "run setup again.",
                err);
}

static status plan_collection(planner *host, const collection *keys, error *err) {
    if (!keys->name)
        return OK;
    slice contents;
    const char *text = NULL;
    if (keys->access_key) {
        TRY(xml_file_collection(host->scope, keys->name, keys->access_key, keys->secret_key, &text,
                                err));
        contents = slice_of(text);
    } else {
        TRY(file_read(host->scope, keys->path, CONFIG_MOST_BYTES, &contents, err));
    }
    return plan_file(host, keys->path, contents, true, SETUP_REPLACE, err);
}

static status set_one(planner *host, config_draft *draft, const char *kind, const char *name,
                      const char *key, const char *value, error *err) {
    pairs values = {&(pair){key, value}, value != NULL, 1};
    return draft_set(host->scope, draft, kind, name, &values, err);
}

/* Only a new uri can start a section. */
static status set_values(planner *host, config_draft *draft, error *err) {
    const setup_options *options = host->options;
    const char *name = options->catalog ? options->catalog : "default";
    if (!options->catalog && !pairs_get(&options->values, "uri"))
        TRY(draft_usual_catalog(host->scope, draft, &name, err));
    TRY(set_one(host, draft, "icefence", NULL, "state-dir", options->state_dir, err));
    return draft_set(host->scope, draft, "catalog", name, &options->values, err);
}

static status note_unreadable(planner *host, const config *settings, error *err) {
    text_list files = {0};
    TRY(service_unreadable(host->scope, settings, host->options->declared, &host->service, &files,
                           err));
    for (size_t i = 0; i < files.count; i++)
        TRY(note_denied(host, "read", files.items[i], err));
    return OK;
}

static status note_old_keys(planner *host, const config_draft *draft, const collection *keys,
                            error *err) {
    if (!keys->name || keys->access_key || !draft->lost_keys ||
        !strstr(draft->lost_keys, ".secret-access-key"))
        return OK;
    return note(host,
                text_format(host->scope,
                            "%s keeps its old storage keys. To change those too, set "
                            "LAKE_ACCESS_KEY_ID and LAKE_SECRET_ACCESS_KEY, and run setup again "
                            "with --force.",
                            keys->path),
                err);
}

/* A key that is there stays, since other nodes and databases may have it too. */
static status set_gateway(planner *host, config_draft *draft, const client *made, bool is_new,
                          error *err) {
    const pairs *section = config_values(&made->settings, "gateway", NULL);
    if (is_new && !pairs_get(made->general, "plan"))
        TRY(set_one(host, draft, "icefence", NULL, "plan", "gateway", err));
    if (!pairs_get(section, "access-key-id"))
        TRY(set_one(host, draft, "gateway", NULL, "access-key-id", "icefence", err));
    if (pairs_get(section, "secret-access-key"))
        return OK;
    uint8_t bytes[20];
    const char *secret = NULL;
    buf hex = buf_make(host->scope, KIB);
    os->random(bytes, sizeof bytes);
    buf_hex(&hex, bytes, sizeof bytes);
    TRY(buf_finish(&hex, "the gateway's key", &secret, err));
    return set_one(host, draft, "gateway", NULL, "secret-access-key", secret, err);
}

/* SQL for the first table that the first pattern of sql.tables allows. NULL if memory runs out. */
static const char *sample_table(planner *host, const catalog *in) {
    const char *patterns = pairs_text(catalog_settings(in), "sql.tables", "*");
    slice first = slice_trim((slice){patterns, strcspn(patterns, ",")});
    bool is_open = first.size == 0 || first.data[first.size - 1] == '*';
    bool is_default = text_equal(catalog_name(in), "default");
    if (is_open)
        first.size = first.size > 2 ? first.size - 2 : 0;
    const char *name = text_format(host->scope, "%s%s%.*s", is_default ? "" : catalog_name(in),
                                   is_default ? "" : ":", SLICE_ARGS(first));
    if (!name)
        return NULL;
    return is_open ? sql_format(host->scope, "iceberg_tables($q)[1]", name)
                   : sql_format(host->scope, "$q", name);
}

static status plan_config(planner *host, collection *keys, error *err) {
    const setup_options *options = host->options;
    config_draft draft = {.path = options->config_path, .declared = options->declared};
    slice existing;
    TRY(read_existing(host->scope, draft.path, &existing, err));
    TRY(text_decode_file(host->scope, existing, &draft.text, err));
    bool has_catalog = false; /* a package's config file has none */
    TRY(draft_has_catalog(host->scope, &draft, &has_catalog, err));
    TRY(set_values(host, &draft, err));

    client *made = NULL;
    catalog *chosen = NULL;
    TRY(open_draft(host, &draft, &made, &chosen, err));
    TRY(set_gateway(host, &draft, made, !has_catalog, err));
    TRY(open_draft(host, &draft, &made, &chosen, err));
    TRY(gateway_config_of(made, &host->gateway, err));
    TRY_ALLOC(host->plan->sample = sample_table(host, chosen), err);
    host->plan->settings = made;
    host->plan->wants_service =
        options->workers_find_config && configured_plan(made, chosen) == PLAN_GATEWAY;
    TRY(choose_rights(host, made->state_dir, err));
    TRY(note_unreadable(host, &made->settings, err));
    TRY(choose_collection(host, made, chosen, keys, err));
    TRY(note_old_keys(host, &draft, keys, err));
    if (!pairs_get(catalog_settings(chosen), "clickhouse.named-collection"))
        TRY(set_one(host, &draft, "catalog", catalog_name(chosen), "clickhouse.named-collection",
                    keys->name, err));
    if (!pairs_get(catalog_settings(chosen), "sql.tables"))
        TRY(note(host,
                 "SQL may name no table yet. Allow some with --tables 'shop.*', or all with "
                 "--tables '*'.",
                 err));
    TRY(plan_file(host, draft.path, draft.changed ? draft.text : existing, true,
                  draft.lost_keys ? SETUP_REPLACE : SETUP_EXTEND, err));
    host->plan->steps.items[host->plan->steps.count - 1].lost_keys = draft.lost_keys;
    host->plan->changes_config = draft.changed;
    return plan_folder(host, made->state_dir, true, err);
}

static status plan_functions(planner *host, const char *name, error *err) {
    const setup_options *options = host->options;
    const char *text = NULL;
    TRY(xml_file_functions(host->scope, name,
                           options->workers_find_config ? NULL : options->config_path, &text, err));
    return plan_xml_file(host, name, text, err);
}

static status plan_gateway(planner *host, error *err) {
    const char *text = NULL;
    TRY(xml_file_gateway(host->scope, host->gateway.access_key, host->gateway.secret_key, &text,
                         err));
    return plan_file(host, xml_file_path(host, XML_GATEWAY), slice_of(text), true, SETUP_REPLACE,
                     err);
}

status setup_make_plan(arena *scope, const setup_options *options, setup_plan *out, error *err) {
    *out = (setup_plan){0};
    planner host = {.scope = scope, .options = options, .plan = out};
    collection keys;
    const char *profile = NULL;
    TRY(plan_config(&host, &keys, err));
    TRY(plan_folder(&host, options->scripts_dir, false, err));
    TRY(plan_worker(&host, err));
    TRY(plan_collection(&host, &keys, err));
    TRY(plan_gateway(&host, err));
    TRY(plan_functions(&host, XML_READ_FUNCTIONS, err));
    const char *writes = xml_file_path(&host, XML_WRITE_FUNCTIONS);
    TRY_ALLOC(writes, err);
    if (options->with_writes || path_resolve(scope, writes))
        TRY(plan_functions(&host, XML_WRITE_FUNCTIONS, err));
    TRY(xml_file_profile(scope, options->version, &profile, err));
    TRY(plan_xml_file(&host, XML_PROFILE, profile, err));
    if (options->version == ENGINE_NEWEST)
        TRY(note(&host,
                 "The profile is for ClickHouse 26.7 or later, and an older server will not start "
                 "with it. For one of those, add --clickhouse-version.",
                 err));
    if (options->left_out)
        TRY(note(&host, options->left_out, err));
    return OK;
}

static status carry_out(const setup_step *step, error *err) {
    if (step->action == SETUP_KEEP)
        return OK;
    if (step->link_target)
        return deploy_link(step->path, step->link_target, err);
    return step->contents.data ? deploy_file(step->path, step->contents, &step->rights, err)
                               : deploy_folder(step->path, &step->rights, err);
}

status setup_apply(const setup_plan *plan, bool force, error *err) {
    for (size_t i = 0; i < plan->steps.count && !force; i++) {
        const setup_step *step = &plan->steps.items[i];
        if (step->action == SETUP_REPLACE)
            return FAIL(err, ERR_EXISTS,
                        "%s says something else%s%s, so nothing was changed; --dry-run lists what "
                        "would be replaced, and --force replaces it",
                        step->path, step->lost_keys ? " for " : "",
                        step->lost_keys ? step->lost_keys : "");
    }
    for (size_t i = 0; i < plan->steps.count; i++) {
        status result = carry_out(&plan->steps.items[i], err);
        if (result == ERR_DENIED)
            error_advise(err, "run setup as root, or choose other places with --config, "
                              "--state-dir, --clickhouse-dir and --scripts-dir");
        TRY(result);
    }
    return OK;
}

static const char *how_to_start(arena *scope, const setup_options *options) {
    if (options->workers_find_config)
        return "Unless it is running, start the gateway:\n    systemctl enable --now " SERVICE_UNIT;
    return text_format(scope,
                       "Start the gateway, since " SERVICE_UNIT " reads only the default file:\n"
                       "    icefence serve --config %s",
                       options->config_path);
}

status setup_finish(arena *scope, const setup_options *options, setup_plan *plan, bool start,
                    error *err) {
    planner host = {.scope = scope, .options = options, .plan = plan};
    error cause;
    const char *service = NULL;
    bool differs = false;
    for (size_t i = 0; i < plan->steps.count; i++)
        differs |= plan->steps.items[i].action != SETUP_KEEP;
    if (!start && !differs)
        return note(&host, "There is nothing to change.", err);
    if (!start || !plan->wants_service)
        service = how_to_start(scope, options);
    else if (start_service(plan->settings, plan->changes_config, &cause) == OK)
        service = "The gateway is running, as " SERVICE_UNIT ".";
    else
        service = text_format(scope, "The gateway is NOT running: %s.", cause.message);
    TRY_ALLOC(service, err);
    return note(
        &host,
        text_format(
            scope,
            "%s\nNext: give ClickHouse's users the settings profile 'icefence', "
            "as\nshare/doc/icefence/examples/default_user.xml does, and run SYSTEM RELOAD CONFIG.\n"
            "Check it all with 'icefence doctor', and read a table:\n"
            "    SELECT count() FROM iceberg(" GATEWAY_COLLECTION ", url = iceberg_url(%s));",
            service, plan->sample),
        err);
}
