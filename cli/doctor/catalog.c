/* Examines one catalog: its settings, whether it answers and takes our login, and how far its clock
 * is from ours. It can also pick a table to test storage with. */
#include "cli/doctor/doctor.h"

#include "base/os.h"
#include "base/url.h"
#include "rest/features.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    TOLERATED_SKEW_S = 60,
    SIGNING_SKEW_S = 15 * 60, /* S3 refuses a signature beyond this */
    MOST_NAMESPACES_SEARCHED = 20
};

static void examine_clock(diagnosis *out, const catalog *in, const http_response *response) {
    const char *date = pairs_get_any_case(&response->headers, "Date");
    int64_t theirs_ms = 0;
    if (!date || !time_parse(date, &theirs_ms)) {
        report_ok(out, "clock", "not compared: catalog '%s' sends no Date", catalog_name(in));
        return;
    }
    int64_t ahead_s = (os->wall_ms() - theirs_ms) / 1000, skew_s = imaxabs(ahead_s);
    if (skew_s <= TOLERATED_SKEW_S)
        report_ok(out, "clock", "within %d s of catalog '%s'", TOLERATED_SKEW_S, catalog_name(in));
    else
        report(out, skew_s > SIGNING_SKEW_S ? FINDING_FAILURE : FINDING_WARNING, "clock",
               "run NTP on both hosts: signatures, snapshot times, expire and gc rely on clocks",
               "this host is %" PRId64 " s %s catalog '%s'", skew_s,
               ahead_s > 0 ? "ahead of" : "behind", catalog_name(in));
}

/* The config route may be open to anyone, so the login is proven on another. */
static bool examine_login(diagnosis *out, catalog *in, deadline due) {
    SCRATCH(scope);
    error err;
    http_response response;
    static const table_id top;
    catalog_request request = {.method = "GET", .route = ROUTE_NAMESPACES, .id = &top, .due = due};
    if (!passed(out, FINDING_FAILURE, "login", catalog_send(&scope, in, &request, &response, &err),
                &err, "check the catalog's log"))
        return false;
    /* A principal may be allowed its tables, and no listing. */
    bool listed = passed(out, response.code == 403 ? FINDING_WARNING : FINDING_FAILURE, "login",
                         response.code == 200 ? OK : catalog_explain(in, &response, &err), &err,
                         "check warehouse and prefix, and the catalog's log");
    if (listed)
        report_ok(out, "login", "catalog '%s' lists its namespaces to us", catalog_name(in));
    const char *origin = catalog_login_origin(&scope, in);
    if (origin)
        report_ok(out, "credentials", "those for catalog '%s' come from %s", catalog_name(in),
                  origin);
    examine_clock(out, in, &response);
    return listed;
}

static void examine_settings(diagnosis *out, const client *from, const catalog *in) {
    SCRATCH(scope);
    const pairs *settings = catalog_settings(in);
    url_parts uri;
    error ignored;
    if (url_parse(&scope, pairs_get(settings, "uri"), &uri, &ignored) == OK &&
        !url_is_loopback(&uri) && (!uri.secure || catalog_tls(in).insecure))
        report(out, FINDING_WARNING, "config", "use an https uri, with ssl.cabundle if need be",
               "catalog '%s' is reached without verified TLS", catalog_name(in));
    if (!pairs_get(settings, "sql.tables") && !has_jobs(from))
        report(out, FINDING_WARNING, "config", "set sql.tables, for example to shop.* or to *",
               "SQL may name no table of catalog '%s'", catalog_name(in));
}

static void examine_features(diagnosis *out, const catalog *in) {
    bool has_all = true;
    for (catalog_feature feature = 0; feature < FEATURE_COUNT; feature++) {
        error err;
        has_all &=
            passed(out, FINDING_WARNING, "features", catalog_require(in, feature, &err), &err, "");
    }
    if (catalog_has_trait(in, TRAIT_HEAD_ONLY))
        report(out, FINDING_WARNING, "features", "never give two batches one number",
               "catalog '%s' keeps no summaries, so only a writer's last batch is compared with "
               "its replay, and history shows one snapshot",
               catalog_name(in));
    if (catalog_has_trait(in, TRAIT_NO_STAGING))
        report(out, FINDING_WARNING, "features", "write a first batch without field ids",
               "catalog '%s' has no staged create, so it renumbers a new table's fields",
               catalog_name(in));
    else if (has_all)
        report_ok(out, "features", "catalog '%s' is not known to rule any out", catalog_name(in));
}

/* `found->name` stays NULL if the first few namespaces have no table. */
static status find_any_table(arena *scope, catalog *in, deadline due, table_id *found, error *err) {
    table_id_list namespaces = {0};
    TRY(catalog_list_namespaces(scope, in, &(table_id){0}, due, &namespaces, err));
    for (size_t i = 0; i < namespaces.count && i < MOST_NAMESPACES_SEARCHED && !found->name; i++) {
        table_id_list tables = {0};
        status result = catalog_list_tables(scope, in, &namespaces.items[i], due, &tables, err);
        if (result == OK && tables.count > 0)
            *found = tables.items[0];
    }
    return OK;
}

static void examine_any_table(diagnosis *out, client *from, catalog *in) {
    static const char remedy[] = "name one: icefence doctor TABLE";
    SCRATCH(scope);
    error err;
    table_ref ref = {.catalog = catalog_name(in), .snapshot_id = ABSENT};
    deadline due = deadline_in(client_timeout_ms(from, in));
    if (!passed(out, FINDING_WARNING, "storage", find_any_table(&scope, in, due, &ref.id, &err),
                &err, remedy))
        return;
    if (ref.id.name)
        examine_storage(out, from, &ref);
    else
        report(out, FINDING_WARNING, "storage", remedy,
               "not checked: no table was found in catalog '%s'", catalog_name(in));
}

void examine_catalog(diagnosis *out, client *from, catalog *in, bool try_storage) {
    SCRATCH(scope);
    error err;
    const catalog_config *served = NULL;
    deadline due = deadline_in(client_timeout_ms(from, in));
    examine_settings(out, from, in);
    status result = catalog_get_config(&scope, in, due, &served, &err);
    if (!passed(out, FINDING_FAILURE, result == ERR_DENIED ? "login" : "catalog", result, &err,
                "check that uri is the address of an Iceberg REST catalog"))
        return;
    report_ok(out, "catalog", "'%s' answers at %s", catalog_name(in), served->base_url);
    examine_features(out, in);
    if (examine_login(out, in, due) && try_storage)
        examine_any_table(out, from, in);
}
