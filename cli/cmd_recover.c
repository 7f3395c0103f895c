/* `icefence recover`: settles the commits that are left in this host's journal
 * (commit/recover.h) and prints what became of each. It fails if any is still unsettled. */
#include "command.h"
#include "commit/recover.h"

#include <inttypes.h>

static json *to_json(arena *scope, const recoveries *all) {
    json *list = json_new(scope, JSON_ARRAY);
    for (size_t i = 0; i < all->count; i++) {
        const recovery *each = &all->items[i];
        json *item = json_new(scope, JSON_OBJECT);
        if (!json_set(item, "table", json_new_text(scope, each->table)) ||
            !json_set(item, "branch", json_new_text(scope, each->branch)) ||
            !json_set(item, "snapshot_id", json_new_int(scope, each->snapshot_id)) ||
            !json_set(item, "status", json_new_text(scope, recovery_outcome_name(each->outcome))) ||
            (each->reason && !json_set(item, "reason", json_new_text(scope, each->reason))) ||
            !json_push(list, item))
            return NULL;
    }
    return list;
}

static status print_text(arena *scope, const recoveries *all, error *err) {
    if (all->count == 0)
        return print_line("nothing to recover", err);
    for (size_t i = 0; i < all->count; i++) {
        const recovery *each = &all->items[i];
        const char *commit = *each->table
                                 ? text_format(scope, "%s@%s, snapshot %" PRId64, each->table,
                                               each->branch, each->snapshot_id)
                                 : "a commit";
        TRY_ALLOC(commit, err);
        TRY(print_line(text_format(scope, "%-10s %s%s%s", recovery_outcome_name(each->outcome),
                                   commit, each->reason ? ": " : "",
                                   each->reason ? each->reason : ""),
                       err));
    }
    return OK;
}

static status run(invocation *call, error *err) {
    table_ref only;
    recover_options options = {.abandon = pairs_bool(&call->options, "abandon", false)};
    if (call->operands.count > 0) {
        TRY(table_ref_parse(call->scope, slice_of(call->operands.items[0]), &only, err));
        options.only = &only;
    }
    recoveries all;
    TRY(recover_commits(call->scope, call->client, &options, &all, err));
    TRY(call->json ? print_json(to_json(call->scope, &all), err)
                   : print_text(call->scope, &all, err));
    size_t unsettled = 0;
    for (size_t i = 0; i < all.count; i++)
        unsettled += all.items[i].outcome == RECOVERED_UNSETTLED;
    if (unsettled > 0)
        return FAIL(err, ERR_UNKNOWN,
                    "%zu of %zu commits are still unsettled; run this again later, or use "
                    "--abandon to leave their files to 'icefence gc'",
                    unsettled, all.count);
    return OK;
}

const command cmd_recover = {
    .name = "recover",
    .operands = "[TABLE]",
    .most_operands = 1,
    .summary = "Settle the commits that writers on this host left behind",
    .details = "A commit that may still land is sent again. The manifests and uploads of one\n"
               "that cannot are deleted; registered files never are. Running writers are left\n"
               "alone, so this is safe at any time.",
    .options =
        (const command_option[]){
            {"abandon", NULL, "forget commits that cannot be settled, deleting nothing"}, {0}},
    .run = run,
};
