/* `icefence ref`: lists a table's branches and tags, or changes one through manage/refs.h. */
#include "duration.h"
#include "report.h"

/* "default" removes the setting. */
static status read_retention(invocation *call, const char *name, bool is_time, int64_t *out,
                             error *err) {
    const char *text = pairs_get(&call->options, name);
    if (!text || text_equal(text, "default")) {
        *out = text ? ABSENT : 0;
        return OK;
    }
    TRY(is_time ? option_duration(call, name, out, err) : option_number(call, name, 1, out, err));
    if (*out == 0 || (!is_time && *out > INT32_MAX))
        return USAGE_ERROR(call, err, "--%s is out of range; it must be above 0", name);
    return OK;
}

/* `*changes` is false if no option asks for a change. */
static status read_request(invocation *call, ref_request *out, bool *changes, error *err) {
    const pairs *given = &call->options;
    bool branch = pairs_bool(given, "branch", false), tag = pairs_bool(given, "tag", false);
    bool drop = pairs_bool(given, "drop", false);
    *out = (ref_request){.action = branch ? REF_NEW_BRANCH
                                   : tag  ? REF_NEW_TAG
                                   : drop ? REF_DROP
                                          : REF_UPDATE,
                         .to = pairs_get(given, "to"),
                         .dry_run = pairs_bool(given, "dry-run", false)};
    TRY(option_if_head(call, &out->if_head, err));
    TRY(read_retention(call, "max-age", true, &out->max_ref_age_ms, err));
    TRY(read_retention(call, "older-than", true, &out->max_snapshot_age_ms, err));
    TRY(read_retention(call, "retain-last", false, &out->min_snapshots_to_keep, err));
    bool sets =
        out->to || out->max_ref_age_ms || out->max_snapshot_age_ms || out->min_snapshots_to_keep;
    *changes = sets || out->action != REF_UPDATE;
    if (branch + tag + drop > 1 || (drop && sets))
        return USAGE_ERROR(call, err, "give one of --branch, --tag and --drop, the last by itself");
    if (out->if_head != ABSENT && (branch || tag || !*changes))
        return USAGE_ERROR(call, err, "--if-head goes with a move or with --drop");
    return OK;
}

static json *ref_to_json(arena *scope, const snapshot_ref *ref) {
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "name", json_new_text(scope, ref->name)) &&
                 json_set(out, "type", json_new_text(scope, ref->is_tag ? "tag" : "branch")) &&
                 json_set(out, "snapshot_id", json_new_int(scope, ref->snapshot_id)) &&
                 json_set(out, "max_age_ms", number_or_null(scope, ref->max_ref_age_ms)) &&
                 json_set(out, "older_than_ms", number_or_null(scope, ref->max_snapshot_age_ms)) &&
                 json_set(out, "retain_last", number_or_null(scope, ref->min_snapshots_to_keep));
    return built ? out : NULL;
}

static status list_refs(invocation *call, const table_ref *named, error *err) {
    resolved_table table;
    TRY(resolve_table(call->scope, call->client, named, &(resolve_options){0}, &table, err));
    bool whole = !named->ref && named->snapshot_id == ABSENT;
    json *rows = json_new(call->scope, JSON_ARRAY);
    for (size_t i = 0; i < table.metadata->ref_count; i++) {
        const snapshot_ref *ref = &table.metadata->refs[i];
        if (whole || ref == table.named_ref || ref->snapshot_id == table.ref.snapshot_id)
            TRY_ALLOC(json_push(rows, ref_to_json(call->scope, ref)), err);
    }
    return print_rows(call, rows, err);
}

static status run(invocation *call, error *err) {
    table_ref table;
    ref_request request;
    bool changes = false;
    TRY(read_request(call, &request, &changes, err));
    TRY(table_ref_parse(call->scope, slice_of(call->operands.items[0]), &table, err));
    if (!changes)
        return list_refs(call, &table, err);
    if (!table.ref && table.snapshot_id == ABSENT)
        return USAGE_ERROR(call, err, "name the branch or tag, as in shop.orders@audit");
    ref_move move;
    change_report report = change_report_make(call->scope);
    TRY(manage_ref(call->scope, call->client, &table, &request, &move, &report, err));
    json *out = json_new(call->scope, JSON_OBJECT);
    return print_change(call, &report, report_move(call->scope, &move, out) ? out : NULL, err);
}

const command cmd_ref = {
    .name = "ref",
    .operands = "TABLE[@NAME]",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List, create, move or drop branches and tags",
    .details = "A POINT is a branch, a tag, a snapshot id or a time; a new ref starts at main.\n"
               "Expiry applies the retention options. Each also takes the word default.",
    .options =
        (const command_option[]){
            {"branch", NULL, "create a branch"},
            {"tag", NULL, "create a tag"},
            {"to", "POINT", "where it starts, or where it moves"},
            {"drop", NULL, "drop it; its snapshots stay until they expire"},
            {"if-head", "ID", "move or drop it only if it is at this snapshot"},
            {"max-age", "TIME", "the ref expires when its snapshot is this old"},
            {"older-than", "TIME", "a branch keeps snapshots younger than this"},
            {"retain-last", "COUNT", "a branch keeps at least this many snapshots"},
            {"dry-run", NULL, "say what would change, and change nothing"},
            {0},
        },
    .run = run,
};
