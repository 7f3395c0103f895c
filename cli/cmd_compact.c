/* `icefence compact`: reads the thresholds, and prints the report. The work is in upkeep/compact.h.
 */
#include "config/value.h"
#include "rewrites.h"
#include "upkeep/compact.h"

/* Sizes are written as in the config. */
static status option_size(invocation *call, const char *name, int64_t *bytes, error *err) {
    const char *text = pairs_get(&call->options, name), *number = NULL;
    config_key key = {"", name, CONFIG_SIZE, NULL};
    if (text &&
        (!*text || config_value(call->scope, &key, VALUE_INLINE, text, "", &number, err) != OK ||
         !slice_to_int64(slice_of(number), bytes) || *bytes == 0))
        return USAGE_ERROR(call, err, "--%s needs a size above 0, such as 256MiB", name);
    return OK;
}

static status run(invocation *call, error *err) {
    rewrite_target target;
    compact_thresholds thresholds = {.min_files = 2, .min_deletes = 1, .most_bytes = INT64_MAX};
    TRY(rewrite_target_of(call, false, &target, err));
    TRY(option_number(call, "min-files", 2, &thresholds.min_files, err));
    TRY(option_number(call, "min-deletes", 1, &thresholds.min_deletes, err));
    TRY(option_size(call, "max-size", &thresholds.most_bytes, err));
    TRY(option_size(call, "target-size", &target.options.target_bytes, err));
    rewrite_report report;
    status result =
        compact_table(call->client, &target.table, &thresholds, &target.options, &report, err);
    progress_clear(&target.progress);
    TRY(result);
    return print_rewrite(call, &target, &report, false, err);
}

const command cmd_compact = {
    .name = "compact",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Merge small files, and fold delete files into the data",
    .details = "ClickHouse copies the rows. They are counted and checksummed before the one\n"
               "commit, which may run beside appends and upserts. Old files stay until expire.",
    .options =
        (const command_option[]){
            {"where", "FILTER", "take only files that may hold such rows"},
            {"min-files", "COUNT", "small files that a partition must have (default 2)"},
            {"min-deletes", "COUNT", "delete files that get any file rewritten (default 1)"},
            {"target-size", "SIZE", "of a file (default write.target-file-size-bytes)"},
            {"max-size", "SIZE", "rewrite about this much at most, such as 10GiB"},
            REWRITE_OPTIONS,
            {0},
        },
    .run = run,
};
