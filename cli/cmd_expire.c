/* `icefence expire`: reads the options, runs one expiry or repeats it with --every, and prints
 * each report. The work is in upkeep/expire.h. */
#include "base/os.h"
#include "command.h"
#include "duration.h"
#include "upkeep/expire.h"

#include <stdio.h>

static json *report_to_json(arena *scope, const expire_report *report, bool dry_run) {
    const struct {
        const char *key;
        size_t count;
    } counts[] = {
        {"snapshots_expired", report->snapshots_expired},
        {"snapshots_kept", report->snapshots_kept},
        {"refs_expired", report->refs_expired},
        {"kept_for_batch_ids", report->kept_for_batch_ids},
        {"kept_for_unsettled", report->kept_for_unsettled},
        {"attempts", report->attempts},
        {"data_files_deleted", report->data_files_deleted},
        {"metadata_files_deleted", report->metadata_files_deleted},
        {"data_files_not_owned", report->data_files_not_owned},
    };
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "dry_run", json_new_bool(scope, dry_run));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        built =
            built && json_set(out, counts[i].key, json_new_int(scope, (int64_t)counts[i].count));
    if (report->files_left.code != OK)
        built =
            built && json_set(out, "files_left", json_new_text(scope, report->files_left.message));
    return built ? out : NULL;
}

static status expire_once(const invocation *call, const table_ref *table,
                          const expire_options *options, bool quiet_if_idle, error *err) {
    SCRATCH(scope);
    expire_report report;
    TRY(expire_table(call->client, table, options, &report, err));
    if (report.files_left.code != OK)
        fprintf(stderr, "icefence: the snapshots have expired, but files are left for gc: %s\n",
                report.files_left.message);
    if (report.data_files_not_owned > 0)
        fprintf(
            stderr,
            "icefence: %zu data files that the table no longer needs stay, since they are not in "
            "a folder that it owns; the first is %s\n",
            report.data_files_not_owned, report.first_not_owned);
    if (quiet_if_idle && report.attempts == 0)
        return OK;
    return print_object(call, report_to_json(&scope, &report, options->dry_run), err);
}

static bool is_transient(status result) {
    return result == ERR_UNAVAILABLE || result == ERR_TIMEOUT || result == ERR_CONFLICT ||
           result == ERR_UNKNOWN;
}

static status run(invocation *call, error *err) {
    expire_options options = {.retention = {ABSENT, ABSENT},
                              .dry_run = pairs_bool(&call->options, "dry-run", false),
                              .keep_files = pairs_bool(&call->options, "keep-files", false)};
    int64_t every_ms = ABSENT;
    TRY(option_duration(call, "older-than", &options.retention.max_snapshot_age_ms, err));
    TRY(option_number(call, "retain-last", 1, &options.retention.min_snapshots_to_keep, err));
    TRY(option_duration(call, "every", &every_ms, err));
    if (every_ms == 0 || (every_ms != ABSENT && options.dry_run))
        return USAGE_ERROR(call, err, "--every needs a time above 0, and no --dry-run");
    table_ref table;
    TRY(table_ref_parse(call->scope, slice_of(call->operands.items[0]), &table, err));
    if (every_ms == ABSENT)
        return expire_once(call, &table, &options, false, err);
    for (;;) {
        deadline next = deadline_in(every_ms);
        status result = expire_once(call, &table, &options, true, err);
        if (result != OK && !is_transient(result))
            return result;
        if (result != OK)
            fprintf(stderr, "icefence: %s\n", err->message);
        os->sleep_us(deadline_left_ms(next) * 1000);
    }
}

const command cmd_expire = {
    .name = "expire",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Remove old snapshots, and delete the files that only they held",
    .details = "A branch's snapshot expires when it is both too old and not among the newest.\n"
               "The defaults are the table's history.expire.* properties: 5 days and 1.\n"
               "To keep just 1,000 snapshots, give --older-than 0 --retain-last 1000.",
    .options =
        (const command_option[]){
            {"older-than", "TIME", "keep snapshots younger than this, such as 12h"},
            {"retain-last", "COUNT", "keep at least this many snapshots on each branch"},
            {"every", "TIME", "repeat at this interval until stopped"},
            {"keep-files", NULL, "leave the files for gc"},
            {"dry-run", NULL, "count what would expire, and change nothing"},
            {0},
        },
    .run = run,
};
