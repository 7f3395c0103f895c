/* The doctor command. It examines the host, the gateway, each catalog, a table and each ClickHouse
 * server in turn, prints the findings, and fails if any of them is a failure. */
#include "api/open.h"
#include "base/url.h"
#include "cli/doctor/clickhouse.h"
#include "command.h"
#include "json/writer.h"

#include <stdlib.h>

static const char *const level_names[] = {"ok", "warning", "failure"};

static status server_at(invocation *call, const char *url, clickhouse_server *out, error *err) {
    const char *password = getenv("CLICKHOUSE_PASSWORD");
    url_parts parts;
    TRY_IN(url_parse(call->scope, url, &parts, err), err, "--clickhouse");
    pair keys[] = {{"url", url},
                   {"user", pairs_text(&call->options, "user", "default")},
                   {"password", password ? password : ""}};
    config_section *section = NEW(call->scope, config_section);
    TRY_ALLOC(section, err);
    *section = (config_section){.kind = "clickhouse", .name = "default"};
    TRY_ALLOC(pairs_merge(call->scope, &section->values, &(pairs){keys, COUNT_OF(keys), 0}), err);
    return clickhouse_server_of(&(config){"--clickhouse", {section, 1, 1}}, NULL, out, err);
}

static void examine_server(invocation *call, diagnosis *out, const char *which,
                           const resolved_table *table) {
    clickhouse_server server;
    error err;
    status result = strstr(which, "://")
                        ? server_at(call, which, &server, &err)
                        : clickhouse_server_of(&call->client->settings, which, &server, &err);
    if (passed(out, FINDING_FAILURE, "clickhouse", result, &err,
               "give a URL such as http://127.0.0.1:8123, or the name of a complete section"))
        examine_clickhouse(out, call->client, &server, table);
}

static void examine_all(invocation *call, diagnosis *out) {
    error err;
    status result =
        client_open(call->scope, pairs_get(&call->options, "config"), &call->client, &err);
    if (!passed(out, FINDING_FAILURE, "config", result, &err,
                "correct the file, or run as a user who may read it"))
        return;
    client *from = call->client;
    examine_host(out, from, all_config_keys);
    examine_gateway(out, from);
    for (size_t i = 0; i < from->catalogs.count; i++)
        examine_catalog(out, from, from->catalogs.items[i], call->operands.count == 0);
    const resolved_table *table =
        call->operands.count ? examine_table(out, from, call->operands.items[0]) : NULL;

    const char *chosen = pairs_get(&call->options, "clickhouse");
    if (chosen)
        examine_server(call, out, chosen, table);
    for (size_t i = 0; !chosen && i < from->settings.sections.count; i++)
        if (text_equal(from->settings.sections.items[i].kind, "clickhouse"))
            examine_server(call, out, from->settings.sections.items[i].name, table);
}

static status print_findings_json(arena *scope, const diagnosis *found, error *err) {
    buf text = buf_make(scope, 64 * MIB);
    json_writer to = {.out = &text};
    json_begin_array(&to, NULL);
    for (size_t i = 0; i < found->findings.count; i++) {
        const finding *one = &found->findings.items[i];
        json_begin_object(&to, NULL);
        json_put_text(&to, "level", level_names[one->level]);
        json_put_text(&to, "check", one->check);
        json_put_text(&to, "message", one->message);
        json_put_optional_text(&to, "remedy", one->remedy);
        json_end_object(&to);
    }
    json_end_array(&to);
    TRY(buf_check(&text, "the output", err));
    return print_line(text.data, err);
}

static status print_findings(const invocation *call, const diagnosis *found, error *err) {
    if (call->json)
        return print_findings_json(call->scope, found, err);
    for (size_t i = 0; i < found->findings.count; i++) {
        const finding *one = &found->findings.items[i];
        TRY(print_line(text_format(call->scope, "%-8s %-11s %s", level_names[one->level],
                                   one->check, one->message),
                       err));
        if (one->remedy)
            TRY(print_line(text_format(call->scope, "%-8s %-11s %s", "", "remedy:", one->remedy),
                           err));
    }
    return OK;
}

static status run(invocation *call, error *err) {
    diagnosis found = {.scope = call->scope};
    examine_all(call, &found);
    TRY_ALLOC(!found.out_of_memory, err);
    TRY(print_findings(call, &found, err));
    finding_level bar =
        pairs_bool(&call->options, "strict", false) ? FINDING_WARNING : FINDING_FAILURE;
    size_t failed = 0;
    for (size_t i = 0; i < found.findings.count; i++)
        failed += found.findings.items[i].level >= bar;
    return failed ? FAIL(err, ERR_CONFIG, "%zu of the checks failed", failed) : OK;
}

const command cmd_doctor = {
    .name = "doctor",
    .operands = "[TABLE]",
    .most_operands = 1,
    .summary = "Check the config, catalogs, storage and ClickHouse, and say what to fix",
    .details = "With a TABLE, it also says whether a reader that goes by the table's path would\n"
               "see the catalog's head. Run it as the user that ClickHouse runs as.\n"
               "Without --clickhouse, it checks the servers that the config file names.",
    .options =
        (const command_option[]){
            {"clickhouse", "URL", "a server's HTTP interface, or the name of its section"},
            {"user", "NAME", "for that URL, with the password in CLICKHOUSE_PASSWORD"},
            {"strict", NULL, "exit with 1 on a warning too"},
            {0}},
    .without_config = true,
    .run = run,
};
