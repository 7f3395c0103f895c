/* Collects findings, and examines the host itself. */
#include "cli/doctor/doctor.h"

#include "base/file.h"
#include "base/random.h"
#include "cli/setup/service.h"
#include "cli/setup/start.h"
#include "commit/journal.h"
#include "follow/follow.h"
#include "plan/scan.h"
#include "table/gateway_client.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void add(diagnosis *out, finding_level level, const char *check, const char *remedy,
                const char *format, va_list arguments) {
    char text[2 * ERROR_MESSAGE_SIZE];
    error line; /* makes it one line of UTF-8 */
    vsnprintf(text, sizeof text, format, arguments);
    error_set(&line, OK, "%s", text);
    finding found = {level, check, text_copy(out->scope, line.message),
                     remedy ? text_copy(out->scope, remedy) : NULL};
    bool complete = found.message && (found.remedy || level == FINDING_OK);
    finding *slot = complete ? VECTOR_PUSH(out->scope, &out->findings) : NULL;
    if (slot)
        *slot = found;
    out->out_of_memory |= !slot;
}

void report_ok(diagnosis *out, const char *check, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add(out, FINDING_OK, check, NULL, format, arguments);
    va_end(arguments);
}

void report(diagnosis *out, finding_level level, const char *check, const char *remedy,
            const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add(out, level, check, remedy, format, arguments);
    va_end(arguments);
}

bool passed(diagnosis *out, finding_level level, const char *check, status result, const error *err,
            const char *remedy) {
    if (result == OK)
        return true;
    const char *advice = NULL; /* what error_advise added last */
    for (const char *at = err->message; (at = strstr(at, "; ")); at++)
        advice = at;
    int size = (int)(advice ? (size_t)(advice - err->message) : strlen(err->message));
    report(out, level, check, advice ? advice + 2 : remedy, "%.*s", size, err->message);
    return false;
}

static bool holds_secrets(const config *settings, const config_key *const *declared) {
    SCRATCH(scope);
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        const char *kind = text_format(&scope, "%s%s", section->kind, section->name ? "." : "");
        for (size_t k = 0; k < section->values.count; k++) {
            const config_key *key = config_find_key(declared, kind, section->values.items[k].key);
            if (key && key->type == CONFIG_SECRET)
                return true;
        }
    }
    return false;
}

static void examine_named_files(diagnosis *out, const config *settings,
                                const config_key *const *declared, const file_rights *service) {
    static const char remedy[] = "check its path, owner and mode, and the folders above it";
    SCRATCH(scope);
    text_list files = {0};
    error err;
    out->out_of_memory |=
        service_unreadable(&scope, settings, declared, service, &files, &err) != OK;
    for (size_t i = 0; i < files.count; i++)
        report(out, FINDING_WARNING, "config", remedy, "ClickHouse's user cannot read %s",
               files.items[i]);
}

static void examine_config(diagnosis *out, const client *from, const config_key *const *declared,
                           const file_rights *service) {
    const char *path = from->settings.path;
    file_rights found;
    report_ok(out, "config", "%s is valid", path);
    if (from->catalogs.count == 0)
        report(out, FINDING_FAILURE, "config", "run icefence setup --uri URL",
               "it names no catalog");
    if (rights_of(path, &found) && (found.mode & S_IRWXO) &&
        holds_secrets(&from->settings, declared))
        report(out, FINDING_WARNING, "config", "run icefence setup, which protects it",
               "it names secrets, and is open to every user");
    if (!rights_reach(path, service, R_OK))
        report(out, FINDING_WARNING, "config",
               "run icefence setup, which gives it to that user's group, and check the folders "
               "above it",
               "ClickHouse's user cannot read it");
    examine_named_files(out, &from->settings, declared, service);
}

/* One at a time, so that each faulty section is named. */
static void examine_jobs(diagnosis *out, client *from) {
    const char *metrics = has_jobs(from) ? service_metrics(out->scope, from) : NULL;
    for (size_t i = 0; i < from->settings.sections.count; i++) {
        const config_section *section = &from->settings.sections.items[i];
        if (!text_equal(section->kind, "job"))
            continue;
        SCRATCH(scope);
        error err;
        follow_jobs jobs;
        const char *name = section->name;
        text_list names = {&name, 1, 1};
        follow_options options = {0};
        if (!passed(out, FINDING_FAILURE, "config",
                    follow_jobs_of(&scope, from, &names, &options, &jobs, &err), &err,
                    "correct it, or the service will not start") ||
            !metrics)
            continue;
        job_state now = job_state_of(jobs.items[0], metrics);
        if (now.fails)
            report(out, FINDING_WARNING, "jobs", "see to that cause, and the job goes on",
                   "job %s is failing: %s", name, follow_last_failure(&scope, jobs.items[0]));
        else if (!now.runs)
            report(out, FINDING_WARNING, "jobs", "restart " SERVICE_UNIT,
                   "the service does not run the job %s", name);
    }
}

static status try_writing(const char *folder, error *err) {
    SCRATCH(scope);
    const char *path = text_format(&scope, "%s/doctor-%s", folder, uuid_v4().text);
    TRY_ALLOC(path, err);
    /* A full disk still takes an empty file, and may keep a small one in its inode. */
    static const char block[16 * KIB];
    status result = file_create(path, (slice){block, sizeof block}, err);
    if (result == OK)
        result = file_lock(&scope, path, true, deadline_in(0), err);
    os->remove(path);
    return result;
}

static bool examine_state(diagnosis *out, const char *folder, const file_rights *service) {
    static const char remedy[] =
        "state-dir must be a folder with free space that belongs to ClickHouse's user, and "
        "commands must run as that user or as root";
    error err;
    if (!passed(out, FINDING_FAILURE, "state", try_writing(folder, &err), &err, remedy))
        return false;
    if (!rights_reach(folder, service, R_OK | W_OK | X_OK))
        report(out, FINDING_WARNING, "state", remedy, "ClickHouse's user cannot write to %s",
               folder);
    else
        report_ok(out, "state", "%s takes durable writes and locks", folder);
    return true;
}

static void examine_journal(diagnosis *out, const char *folder) {
    SCRATCH(scope);
    error err;
    journal_entries entries = {0};
    if (!passed(out, FINDING_FAILURE, "state", journal_list(&scope, folder, &entries, &err), &err,
                "run as the owner of the state folder"))
        return;
    size_t left = 0;
    for (size_t i = 0; i < entries.count; i++) {
        SCRATCH(held);
        journal_slot slot;
        if (journal_take(&held, &entries.items[i], &slot, &err) != OK)
            continue;
        if (entries.items[i].state == SLOT_DAMAGED)
            report(out, FINDING_WARNING, "state", "check the disk, and run icefence recover",
                   "%s is damaged, so the outcome of its last commit is unknown", slot.path);
        else
            left += entries.items[i].state != SLOT_IDLE;
    }
    if (left)
        report(out, FINDING_WARNING, "state", "run icefence recover",
               "writers that are gone have left unsettled commits: %zu", left);
}

void examine_host(diagnosis *out, client *from, const config_key *const *declared) {
    file_rights service;
    service_find(from->settings.path, from->state_dir, &service);
    examine_config(out, from, declared, &service);
    examine_jobs(out, from);
    if (examine_state(out, from->state_dir, &service))
        examine_journal(out, from->state_dir);
}

bool plans_gateway(const client *from) {
    for (size_t i = 0; i < from->catalogs.count; i++)
        if (configured_plan(from, from->catalogs.items[i]) == PLAN_GATEWAY)
            return true;
    return false;
}

void examine_gateway(diagnosis *out, const client *from) {
    error err;
    gateway_config gateway;
    if (!plans_gateway(from) && config_values(&from->settings, "gateway", NULL)->count == 0)
        return;
    /* Jobs need a gateway beside their ClickHouse, which may be on another host. */
    finding_level level =
        plans_gateway(from) && !has_jobs(from) ? FINDING_FAILURE : FINDING_WARNING;
    if (passed(out, FINDING_FAILURE, "gateway", gateway_config_of(from, &gateway, &err), &err,
               "run icefence setup") &&
        passed(out, level, "gateway", gateway_probe(from, &err), &err, "restart " SERVICE_UNIT))
        report_ok(out, "gateway", "it answers on %s, and takes this config's key", gateway.listen);
}
