/* `icefence delete`: removes the rows that match a filter. The work is in upkeep/delete_rows.h. */
#include "rewrites.h"
#include "upkeep/delete_rows.h"

static status run(invocation *call, error *err) {
    rewrite_target target;
    TRY(rewrite_target_of(call, true, &target, err));
    rewrite_report report;
    status result = delete_rows(call->client, &target.table, &target.options, &report, err);
    progress_clear(&target.progress);
    TRY(result);
    return print_rewrite(call, &target, &report, true, err);
}

const command cmd_delete = {
    .name = "delete",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Delete the rows that match a filter",
    .details = "Files that match wholly are dropped, and ClickHouse rewrites those that match in\n"
               "part. Older snapshots keep the rows: to erase them, run expire, and then\n"
               "leftovers to see what remains.",
    .options =
        (const command_option[]){
            {"where", "FILTER", "the rows to delete, as for iceberg_scan"},
            REWRITE_OPTIONS,
            {0},
        },
    .run = run,
};
