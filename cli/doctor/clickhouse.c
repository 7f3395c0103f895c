/* Examines one ClickHouse server over HTTP: its version, profile, functions and way to the gateway,
 * and the tables and views that read Iceberg. It asks the system tables, and tries real reads. */
#include "cli/doctor/clickhouse.h"

#include "base/xml.h"
#include "cli/setup/xml_files.h"
#include "clickhouse/pinned.h"
#include "clickhouse/sql.h"
#include "clickhouse/statement.h"
#include "follow/drop_table.h"
#include "plan/scan.h"
#include "table/gateway_client.h"

/* Listing the tables of a DataLakeCatalog database would load each of them. */
#define OWN_TABLES                                                                                 \
    " FROM system.tables WHERE database IN "                                                       \
    "(SELECT name FROM system.databases WHERE engine != 'DataLakeCatalog') AND "

/* Finds a definition that reads through the gateway, and so is pinned and read-only. */
#define OVER_GATEWAY "iceberg_(query_)?url[(]|[( ]" GATEWAY_COLLECTION ", url = "

static const char rerun_setup[] =
    "run icefence setup --force on the server, then SYSTEM RELOAD FUNCTIONS";
static const char give_profile[] = "give users the settings profile 'icefence', as "
                                   "share/doc/icefence/examples/default_user.xml does";

typedef struct {
    arena *scope;
    diagnosis *out;
    const clickhouse_server *server;
    engine_version version;
    follow_jobs jobs;    /* those that use this server */
    bool follower_only;  /* it has jobs, which call no SQL function, and none of our functions */
    bool may_write;      /* to an Iceberg table */
    const char *gateway; /* its address, or NULL if the config has none */
    bool reaches_gateway;
} visit;

/* `sql` is NULL if memory ran out. Rows have at least `width` cells. */
static status ask(visit *on, const char *sql, size_t width, clickhouse_result *rows, error *err) {
    clickhouse_query query = {.sql = sql, .repeatable = true};
    TRY_ALLOC(sql, err);
    if (on->version >= ENGINE_WITH_EVAL && strstr(sql, "eval("))
        TRY_ALLOC(pairs_add(on->scope, &query.settings, EVAL_SETTING, "1"), err);
    TRY(clickhouse_run(on->scope, on->server, &query, rows, err));
    for (size_t i = 0; i < rows->cells.count; i++)
        if (!rows->cells.items[i])
            rows->cells.items[i] = "";
    if (rows->row_count > 0 && rows->column_count < width)
        return FAIL(err, ERR_MALFORMED, "%s does not answer as ClickHouse does", on->server->url);
    return OK;
}

static const char *quoted(visit *on, const char *text) {
    buf out = buf_make(on->scope, SQL_MOST_BYTES);
    sql_string(&out, slice_of(text));
    on->out->out_of_memory |= out.failure != OK;
    return out.failure == OK ? out.data : "''";
}

/* The row whose first cell is `key`, or -1. */
static ptrdiff_t row_of(const clickhouse_result *rows, const char *key) {
    for (size_t row = 0; row < rows->row_count; row++)
        if (text_equal(clickhouse_cell(rows, row, 0), key))
            return (ptrdiff_t)row;
    return -1;
}

static status check_version(visit *on, error *err) {
    clickhouse_result rows;
    TRY(ask(on, "SELECT version()", 1, &rows, err));
    const char *text = rows.row_count == 1 ? clickhouse_cell(&rows, 0, 0) : "";
    if (!engine_version_parse(text, &on->version))
        return FAIL(err, ERR_MALFORMED, "%s does not answer as ClickHouse does", on->server->url);
    if (on->jobs.count) {
        TRY(ask(on, "SELECT name FROM system.functions WHERE name = 'iceberg_head'", 1, &rows,
                err));
        on->follower_only = rows.row_count == 0;
    }
    if (on->version >= ENGINE_WITH_EVAL || on->follower_only || on->gateway)
        report_ok(on->out, "clickhouse", "version %s answers at %s", text, on->server->url);
    else
        report(on->out, FINDING_WARNING, "clickhouse",
               "upgrade to 26.7 or later, or keep tables pinned with icefence follow",
               "version %s at %s has no eval()", text, on->server->url);
    return OK;
}

typedef struct {
    const clickhouse_result *present;
    buf missing;
} function_census;

static status note_function(void *context, const char *path, const char *name, error *err) {
    function_census *census = context;
    if (text_equal(path, "functions/function/name") && row_of(census->present, name) < 0)
        buf_format(&census->missing, "%s%s", census->missing.size ? ", " : "", name);
    return buf_check(&census->missing, "the list of functions", err);
}

static status check_functions(visit *on, error *err) {
    clickhouse_result rows;
    const char *declared = NULL;
    function_census census = {&rows, buf_make(on->scope, MIB)};
    TRY(ask(on, "SELECT name FROM system.functions WHERE name LIKE 'iceberg%'", 1, &rows, err));
    TRY(xml_file_text(XML_READ_FUNCTIONS, &declared, err));
    TRY(xml_walk(slice_of(declared), note_function, &census, err));
    if (census.missing.size)
        return FAIL(err, ERR_NOT_FOUND, "the server lacks %s", census.missing.data);
    /* An empty name fails inside the function, once the worker has started and read its config. */
    TRY(ask(on, "SELECT iceberg_head_or_error('').error", 1, &rows, err));
    report_ok(on->out, "functions", "all are there, and a worker runs");
    return OK;
}

/* The server's own loopback is not ours, so only the server can tell. */
static status check_gateway(visit *on, error *err) {
    clickhouse_result rows;
    const char *url = text_format(on->scope, "http://%s" GATEWAY_PROBE_ROUTE, on->gateway);
    /* s3() would retry a closed port for minutes, whatever the query's time limit. So url() goes
     * first, unless the user lacks its grant, as the jobs' user may. */
    const char *health = text_format(on->scope, "http://%s/health", on->gateway);
    status reached =
        ask(on,
            sql_format(on->scope,
                       "SELECT line FROM url($q, 'LineAsString', 'line String') SETTINGS "
                       "http_max_tries = 1",
                       health),
            1, &rows, err);
    if (reached != ERR_DENIED)
        TRY_IN(reached, err, "no gateway on %s answers the server", on->gateway);
    TRY_IN(ask(on,
               sql_format(on->scope,
                          "SELECT line FROM s3(" GATEWAY_COLLECTION
                          ", url = $q, format = 'LineAsString', structure = 'line String')",
                          url),
               1, &rows, err),
           err, "the server cannot use the gateway on %s", on->gateway);
    if (row_of(&rows, "ok") < 0)
        return FAIL(err, ERR_UNAVAILABLE,
                    "what the server reaches on %s is not an icefence gateway", on->gateway);
    on->reaches_gateway = true;
    report_ok(on->out, "gateway", "the server at %s reaches one on %s", on->server->url,
              on->gateway);
    return OK;
}

static status check_read(visit *on, const client *from, const resolved_table *table, error *err) {
    clickhouse_result rows;
    const char *name = quoted(on, table->name);
    TRY(ask(on, text_format(on->scope, "SELECT iceberg_head(%s).table_uuid", name), 1, &rows, err));
    if (row_of(&rows, table->metadata->uuid) < 0)
        return FAIL(err, ERR_CONFIG,
                    "%s is another table to the server's workers; give them this config file",
                    table->name);
    if (on->reaches_gateway)
        TRY(ask(on,
                text_format(on->scope,
                            "SELECT ignore(*) FROM iceberg(" GATEWAY_COLLECTION
                            ", url = iceberg_url(%s)) LIMIT 1",
                            name),
                1, &rows, err));
    bool by_eval = on->version >= ENGINE_WITH_EVAL &&
                   (on->reaches_gateway || configured_plan(from, table->catalog) != PLAN_GATEWAY);
    bool reads = by_eval || on->reaches_gateway;
    if (by_eval)
        TRY(ask(on,
                text_format(on->scope,
                            "SELECT ignore(*) FROM eval(iceberg_safe_attach(%s)) LIMIT 1", name),
                1, &rows, err));
    report_ok(on->out, "read", "the server %s %s", reads ? "reads" : "resolves", table->name);
    return OK;
}

static status check_profile(visit *on, error *err) {
    clickhouse_result rows;
    TRY(ask(on,
            "SELECT name, value, readonly FROM system.settings WHERE name LIKE '%iceberg%' "
            "OR name LIKE 'allow_experimental%'",
            3, &rows, err));
    buf open = buf_make(on->scope, MIB);
    bool eval_is_off = false;
    for (const profile_setting *setting = profile_settings; setting->name; setting++) {
        const char *name = profile_setting_name(setting, on->version);
        ptrdiff_t row = row_of(&rows, name);
        if (row < 0)
            continue;
        bool is_off = text_equal(clickhouse_cell(&rows, (size_t)row, 1), "0");
        bool is_locked = !text_equal(clickhouse_cell(&rows, (size_t)row, 2), "0");
        if (!setting->permits_writes)
            eval_is_off = is_off;
        else if (!is_off || !is_locked)
            buf_format(&open, "%s%s", open.size ? ", " : "", name);
    }
    TRY(buf_check(&open, "the list of settings", err));
    on->may_write = open.size > 0;
    if (eval_is_off && !on->follower_only)
        report(on->out, FINDING_WARNING, "profile", give_profile, "eval() is off for the user %s",
               on->server->user);
    if (on->may_write)
        report(on->out, FINDING_WARNING, "profile", give_profile, "the user %s may turn on %s",
               on->server->user, open.data);
    else
        report_ok(on->out, "profile", "the user %s cannot change Iceberg tables", on->server->user);
    return OK;
}

static status check_tables(visit *on, error *err) {
    clickhouse_result rows;
    /* A pin without the word SETTINGS before it is ignored. ClickHouse hides the pin of a view
     * on S3 as a secret, so the follower's targets are known by their comment. */
    TRY(ask(on,
            "SELECT concat(database, '.', name), "
            "match(create_table_query, 'SETTINGS [^)]*iceberg_metadata_file_path|COMMENT "
            ".[{]\"icefence\"'), "
            "engine NOT LIKE '%View', match(create_table_query, 'SETTINGS .[[]HIDDEN')" OWN_TABLES
            "NOT match(create_table_query, '" OVER_GATEWAY "') AND "
            "match(create_table_query, "
            "'(?i)(FROM|JOIN|AS|ENGINE =) iceberg(S3|Local|Azure|HDFS)?(Cluster)?[(]') ORDER BY 1",
            4, &rows, err));
    size_t before = on->out->findings.count;
    for (size_t row = 0; row < rows.row_count; row++) {
        const char *name = clickhouse_cell(&rows, row, 0);
        bool shows_pin = text_equal(clickhouse_cell(&rows, row, 1), "1");
        if (!shows_pin && text_equal(clickhouse_cell(&rows, row, 3), "1"))
            report_ok(on->out, "tables", "%s is not checked: ClickHouse hides its SETTINGS", name);
        else if (!shows_pin)
            report(on->out, FINDING_WARNING, "tables",
                   "use a view over iceberg_safe_attach, or an icefence follow job; DETACH a "
                   "table, since DROP can delete its files",
                   "%s is not pinned, so it reads uncommitted metadata too", name);
        if (on->may_write && text_equal(clickhouse_cell(&rows, row, 2), "1"))
            report(on->out, FINDING_WARNING, "tables", give_profile,
                   "%s is writable, past the catalog", name);
    }
    if (on->out->findings.count == before)
        report_ok(on->out, "tables", "none of %zu Iceberg tables is unpinned or writable",
                  rows.row_count);
    return OK;
}

/* A materialized view may declare other types than its SELECT has, and columns of its own. */
static void list_drift(buf *out, const clickhouse_result *stored, const clickhouse_result *now,
                       bool is_plain) {
    for (size_t row = 0; row < now->row_count; row++) {
        const char *name = clickhouse_cell(now, row, 0), *type = clickhouse_cell(now, row, 1);
        ptrdiff_t twin = row_of(stored, name);
        const char *kept = twin < 0 ? NULL : clickhouse_cell(stored, (size_t)twin, 1);
        if (!kept)
            buf_format(out, ", it lacks %s", name);
        else if (is_plain && !text_equal(kept, type))
            buf_format(out, ", %s is %s and not %s", name, kept, type);
    }
    for (size_t row = 0; is_plain && row < stored->row_count; row++)
        if (row_of(now, clickhouse_cell(stored, row, 0)) < 0)
            buf_format(out, ", %s is gone", clickhouse_cell(stored, row, 0));
}

/* A view keeps the columns that its SELECT had on the day it was made. */
static status check_view(visit *on, const char *const view[4], error *err) {
    clickhouse_result stored, now;
    TRY(ask(on,
            text_format(on->scope,
                        "SELECT name, type FROM system.columns WHERE database = %s AND table = %s",
                        quoted(on, view[0]), quoted(on, view[1])),
            2, &stored, err));
    if (stored.row_count == 0)
        return OK; /* it has parameters, and follows the schema */
    TRY(ask(on,
            text_format(on->scope, "DESCRIBE (%s) SETTINGS print_pretty_type_names = 0", view[3]),
            2, &now, err));
    buf drift = buf_make(on->scope, 16 * MIB);
    list_drift(&drift, &stored, &now, text_equal(view[2], "View"));
    TRY(buf_check(&drift, "the list of columns", err));
    return drift.size ? FAIL(err, ERR_CONFLICT, "it has drifted: %s", drift.data + 2) : OK;
}

static status check_views(visit *on, error *err) {
    clickhouse_result rows;
    /* DESCRIBE runs functions, so a view that commits is left alone. */
    TRY(ask(on,
            sql_format(on->scope,
                       "WITH (SELECT groupArray(name) FROM system.databases WHERE engine = "
                       "'DataLakeCatalog' AND "
                       "position(engine_full, $q) > 0) AS over_gateway "
                       "SELECT database, name, engine, as_select" OWN_TABLES
                       "engine LIKE '%View' AND "
                       "(match(as_select, 'eval[(]iceberg_|" OVER_GATEWAY "') OR "
                       "arrayExists(d -> position(as_select, concat(' ', d, '.`')) + "
                       "position(as_select, concat('`', d, '`.`')) > 0, over_gateway)) "
                       "AND NOT match(as_select, 'iceberg_(register|commit)') AND NOT "
                       "startsWith(comment, '{\"icefence\"') ORDER BY 1, 2",
                       on->reaches_gateway ? on->gateway : "no gateway"),
            4, &rows, err));
    size_t before = on->out->findings.count;
    for (size_t row = 0; row < rows.row_count; row++) {
        const char *const *view = &rows.cells.items[row * rows.column_count];
        error fault;
        if (strstr(view[3], "[HIDDEN]"))
            report_ok(on->out, "views", "%s.%s is not checked: ClickHouse hides its URL", view[0],
                      view[1]);
        else if (check_view(on, view, &fault) != OK)
            report(on->out, FINDING_FAILURE, "views",
                   fault.code == ERR_CONFLICT
                       ? "create the view again for the table's present schema"
                       : "see to that cause; an incremental view starts over once you TRUNCATE the "
                         "table that it fills",
                   "%s.%s: %s", view[0], view[1], fault.message);
    }
    if (on->out->findings.count == before)
        report_ok(on->out, "views", "none of %zu views has drifted from its table", rows.row_count);
    return OK;
}

/* examine_host reports the jobs that are faulty. */
static void find_jobs(visit *on, client *from, follow_options *options) {
    for (size_t i = 0; i < from->settings.sections.count; i++) {
        const config_section *section = &from->settings.sections.items[i];
        const char *name = section->name;
        follow_jobs found;
        if (!text_equal(section->kind, "job") ||
            follow_jobs_of(on->scope, from, &(text_list){&name, 1, 1}, options, &found,
                           &(error){0}) != OK ||
            !text_equal(found.items[0]->server.url, on->server->url))
            continue;
        follow_job **slot = VECTOR_PUSH(on->scope, &on->jobs);
        if (slot)
            *slot = found.items[0];
        on->out->out_of_memory |= !slot;
    }
}

static status check_drops(visit *on, error *err) {
    for (size_t i = 0; i < on->jobs.count; i++) {
        follow_job *job = on->jobs.items[i];
        bool keeps_files = true;
        if (job->type->attaches && job->target.database && !job->server.cluster &&
            !text_equal(pairs_get(job->settings, "as"), "view"))
            TRY(job_drop_keeps_files(job, &keeps_files, err));
        if (!keeps_files)
            report(
                on->out, FINDING_WARNING, "jobs",
                "take iceberg_delete_data_on_drop out of the server's default profile and "
                "restart it, and grant the user TABLE ENGINE ON MergeTree, or set as = view",
                "job %s attaches views, since dropping an Iceberg engine table here might delete "
                "the table's files",
                job->name);
    }
    return OK;
}

void examine_clickhouse(diagnosis *out, client *from, const clickhouse_server *server,
                        const resolved_table *table) {
    static const char grant[] = "log in as a user who may read the system tables";
    SCRATCH(scope);
    visit on = {.scope = &scope, .out = out, .server = server};
    follow_options options = {.dry_run = true};
    find_jobs(&on, from, &options);
    error err;
    gateway_config gateway;
    if (gateway_config_of(from, &gateway, &err) == OK) /* examine_gateway reports a bad one */
        on.gateway = gateway.listen;
    if (!passed(out, FINDING_FAILURE, "clickhouse", check_version(&on, &err), &err,
                "give the URL of its HTTP interface, and a user and password"))
        return;
    passed(out, FINDING_WARNING, "profile", check_profile(&on, &err), &err, grant);
    passed(out, FINDING_WARNING, "jobs", check_drops(&on, &err), &err,
           "check the job's user, password and grants");
    if (on.gateway)
        passed(out, plans_gateway(from) ? FINDING_FAILURE : FINDING_WARNING, "gateway",
               check_gateway(&on, &err), &err,
               "on that server run icefence setup and SYSTEM RELOAD CONFIG, start "
               "icefence-serve.service, and grant this user the collection " GATEWAY_COLLECTION);
    if (on.follower_only)
        report_ok(out, "functions", "none is installed, and the follower's jobs need none");
    bool callable = !on.follower_only && passed(out, FINDING_FAILURE, "functions",
                                                check_functions(&on, &err), &err, rerun_setup);
    if (callable && table)
        passed(out, FINDING_FAILURE, "read", check_read(&on, from, table, &err), &err,
               "check the named collection's keys, and this user's grants");
    passed(out, FINDING_WARNING, "tables", check_tables(&on, &err), &err, grant);
    if (callable)
        passed(out, FINDING_WARNING, "views", check_views(&on, &err), &err, grant);
}
