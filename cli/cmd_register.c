/* `icefence register`: commits files where they are, as one batch. The work is in batches.c. */
#include "batches.h"

static status run(invocation *call, error *err) {
    return commit_operands(call, false, err);
}

const command cmd_register = {
    .name = "register",
    .operands = "TABLE FILE...",
    .fewest_operands = 2,
    .most_operands = SIZE_MAX,
    .summary = "Commit Parquet or ORC files where they are",
    .details = "The files land in one snapshot, or not at all. A FILE is a path, a URI, or a\n"
               "pattern with *, ? or **, in the table's own bucket. TABLE@BRANCH commits to a\n"
               "branch, which starts from main if it is new. With a batch id, running the\n"
               "command again is safe, whatever became of the first run.",
    .options =
        (const command_option[]){
            COMMIT_OPTIONS,
            {"replace-partitions", NULL,
             "remove the rows that the files' partitions had; all, if unpartitioned"},
            {"dry-run", NULL, "with --replace-partitions: count what would go, and change nothing"},
            {0},
        },
    .run = run,
};
