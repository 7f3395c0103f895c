/* One operation serves every action: it works out what the ref should be, and replaces it under an
 * assertion on where it was. After a conflict it starts again from the ref as it is then. */
#include "manage/refs.h"

#include "commit/ancestry.h"
#include "iceberg/snapshot_log.h"
#include "manage/unpublished.h"
#include "rest/features.h"

#include <inttypes.h>

typedef struct {
    const ref_request *request;
    const table_ref *table;
    const char *name;
    int64_t target_id;   /* of `request->to`, or ABSENT */
    snapshot_ref before; /* its snapshot is ABSENT if there is no such ref; so is the next one's */
    snapshot_ref after;
    change_report *report;
} ref_change;

static const char *kind_of(const snapshot_ref *ref) {
    return ref->is_tag ? "tag" : "branch";
}

static bool same_retention(const snapshot_ref *a, const snapshot_ref *b) {
    return a->is_tag == b->is_tag && a->max_ref_age_ms == b->max_ref_age_ms &&
           a->max_snapshot_age_ms == b->max_snapshot_age_ms &&
           a->min_snapshots_to_keep == b->min_snapshots_to_keep;
}

status ref_require_head(const snapshot_ref *ref, int64_t expected, error *err) {
    if (expected == ABSENT || ref->snapshot_id == expected)
        return OK;
    return FAIL(err, ERR_FENCED,
                "'%s' is at snapshot %" PRId64 ", not %" PRId64 "; look at it again", ref->name,
                ref->snapshot_id, expected);
}

/* If main has been at the target twice, it has been rolled back there before. The command is then
 * most likely being repeated, and would drop what writers have added since. */
static status refuse_second_rollback(const ref_change *self, const table_metadata *table,
                                     error *err) {
    SCRATCH(work);
    snapshot_log log;
    size_t visits = 0;
    TRY(snapshot_log_read(&work, table, &log, err));
    for (size_t i = 0; i < log.count; i++)
        visits += log.items[i].snapshot_id == self->target_id &&
                  (i == 0 || log.items[i - 1].snapshot_id != self->target_id);
    if (visits < 2)
        return OK;
    return FAIL(err, ERR_FENCED,
                "main has already been rolled back to snapshot %" PRId64
                ", and has new commits since; to drop those too, add --if-head %" PRId64,
                self->target_id, self->before.snapshot_id);
}

static status check_rollback(const ref_change *self, const table_metadata *table, error *err) {
    if (self->before.is_tag)
        return FAIL(err, ERR_INVALID, "'%s' is a tag; move it with 'icefence ref --to'",
                    self->name);
    if (!snapshot_descends(table, metadata_snapshot(table, self->before.snapshot_id),
                           metadata_snapshot(table, self->target_id)))
        return FAIL(err, ERR_INVALID,
                    "snapshot %" PRId64 " is not among the retained ancestors of '%s'; to move the "
                    "branch there anyway, use 'icefence ref --to'",
                    self->target_id, self->name);
    bool guarded = text_equal(self->name, MAIN_BRANCH) && self->request->if_head == ABSENT;
    return guarded ? refuse_second_rollback(self, table, err) : OK;
}

static int64_t setting(int64_t wanted, int64_t present) {
    return wanted ? wanted : present;
}

static status decide(ref_change *self, const table_metadata *table, error *err) {
    const ref_request *request = self->request;
    const snapshot_ref *found = metadata_ref(table, self->name);
    bool creates = request->action == REF_NEW_BRANCH || request->action == REF_NEW_TAG;
    self->before = branch_moved(found, self->name, found ? found->snapshot_id : ABSENT);
    self->before.name = self->name;
    snapshot_ref *after = &self->after;
    *after = self->before;
    if (!found && !creates)
        return FAIL(err, ERR_NOT_FOUND, "there is no branch or tag '%s'%s", self->name,
                    request->action == REF_UPDATE ? "; create it with --branch or --tag" : "");
    if (self->target_id != ABSENT && !metadata_snapshot(table, self->target_id))
        return FAIL(err, ERR_NOT_FOUND, "snapshot %" PRId64 " has just expired", self->target_id);
    if (request->action == REF_DROP || self->target_id != ABSENT)
        after->snapshot_id = self->target_id;
    after->is_tag = creates ? request->action == REF_NEW_TAG : after->is_tag;
    after->max_ref_age_ms = setting(request->max_ref_age_ms, after->max_ref_age_ms);
    after->max_snapshot_age_ms = setting(request->max_snapshot_age_ms, after->max_snapshot_age_ms);
    after->min_snapshots_to_keep =
        setting(request->min_snapshots_to_keep, after->min_snapshots_to_keep);
    if (after->is_tag &&
        (after->max_snapshot_age_ms != ABSENT || after->min_snapshots_to_keep != ABSENT))
        return FAIL(err, ERR_INVALID, "a tag keeps only its own snapshot; give it only --max-age");
    bool moves = after->snapshot_id != self->before.snapshot_id;
    if (found && creates && (moves || after->is_tag != found->is_tag))
        return FAIL(err, ERR_EXISTS,
                    "there is already a %s '%s', at snapshot %" PRId64
                    "; move it with --to alone, or drop it",
                    kind_of(found), self->name, found->snapshot_id);
    if (!found || (!moves && self->target_id != ABSENT))
        return OK;
    TRY(ref_require_head(found, request->if_head, err));
    return request->action == REF_ROLL_BACK ? check_rollback(self, table, err) : OK;
}

static void undo_setting(change_report *report, const char *option, int64_t before, int64_t after,
                         const char *unit) {
    if (before != after && before == ABSENT)
        change_undo_option(report, option, "default");
    else if (before != after)
        change_undo_number(report, option, before, unit);
}

static void describe(const ref_change *self) {
    change_report *report = self->report;
    const snapshot_ref *before = &self->before;
    snapshot_ref after = self->after;
    change_undo_command(report, "ref", self->table, self->name);
    if (before->snapshot_id == ABSENT) {
        buf_format(&report->what, "create the %s %s at snapshot %" PRId64, kind_of(&after),
                   self->name, after.snapshot_id);
        change_undo_word(report, "--drop");
        return;
    }
    if (after.snapshot_id == ABSENT) {
        buf_format(&report->what, "drop the %s %s", kind_of(before), self->name);
        buf_format(&report->undo, " --%s", kind_of(before));
        after = branch_moved(NULL, self->name, ABSENT);
    } else if (after.snapshot_id != before->snapshot_id) {
        buf_format(&report->what, "move %s to snapshot %" PRId64, self->name, after.snapshot_id);
        change_undo_number(report, "if-head", after.snapshot_id, "");
    }
    if (after.snapshot_id != before->snapshot_id) {
        change_undo_number(report, "to", before->snapshot_id, "");
        buf_format(&report->warning, "the undo works until snapshot %" PRId64 " expires",
                   before->snapshot_id);
    }
    if (after.snapshot_id != ABSENT && !same_retention(before, &after))
        buf_format(change_clause(&report->what), "change the retention of %s", self->name);
    undo_setting(report, "max-age", before->max_ref_age_ms, after.max_ref_age_ms, "ms");
    undo_setting(report, "older-than", before->max_snapshot_age_ms, after.max_snapshot_age_ms,
                 "ms");
    undo_setting(report, "retain-last", before->min_snapshots_to_keep, after.min_snapshots_to_keep,
                 "");
}

static status build(void *context, const resolved_table *table, commit_request *request,
                    error *err) {
    ref_change *self = context;
    change_report_clear(self->report);
    TRY(decide(self, table->metadata, err));
    if (self->before.snapshot_id == self->after.snapshot_id &&
        same_retention(&self->before, &self->after))
        return OK;
    describe(self);
    request_require_ref(request, self->name, self->before.snapshot_id);
    if (self->after.snapshot_id != ABSENT) {
        request_set_ref(request, &self->after);
        return OK;
    }
    request_update(request, "remove-snapshot-ref");
    request_set_text(request, "ref-name", self->name);
    const char *record = publish_record_key(request->scope, self->name);
    TRY_ALLOC(record, err);
    if (pairs_get(&table->metadata->properties, record))
        request_remove_properties(request, &(text_list){&record, 1, 1});
    return OK;
}

/* Writers may have added to a branch since it moved. It then descends from where it was sent, and
 * not by way of where it came from. */
static bool is_applied(void *context, const table_metadata *table) {
    const ref_change *self = context;
    const snapshot_ref *now = metadata_ref(table, self->name);
    if (!now || self->after.snapshot_id == ABSENT)
        return !now && self->after.snapshot_id == ABSENT;
    if (!same_retention(now, &self->after))
        return false;
    if (now->snapshot_id == self->after.snapshot_id ||
        self->before.snapshot_id == self->after.snapshot_id)
        return true;
    const snapshot *head = metadata_snapshot(table, now->snapshot_id);
    const snapshot *from = metadata_snapshot(table, self->before.snapshot_id);
    const snapshot *to = metadata_snapshot(table, self->after.snapshot_id);
    if (now->is_tag || !to || !snapshot_descends(table, head, to))
        return false;
    return !from || snapshot_descends(table, to, from) || !snapshot_descends(table, head, from);
}

static const metadata_operation ref_operation = {.name = "ref",
                                                 .build = build,
                                                 .is_applied = is_applied,
                                                 .once = true,
                                                 .needs_history = change_always_needs_history};

static status check_name(const ref_change *self, error *err) {
    ref_action action = self->request->action;
    bool creates = action == REF_NEW_BRANCH || action == REF_NEW_TAG;
    if (self->table->snapshot_id != ABSENT ||
        (creates && snapshot_time_parse(self->name, &(int64_t){0})))
        return FAIL(err, ERR_INVALID,
                    "after the @ comes the name of a branch or tag; give a snapshot or a time with "
                    "--to");
    if (text_equal(self->name, MAIN_BRANCH) &&
        (action == REF_NEW_TAG || action == REF_DROP || self->request->max_ref_age_ms > 0))
        return FAIL(err, ERR_INVALID, "main is always a branch, and is never dropped or expired");
    return OK;
}

/* A lookup like a reader's, so that no ref is set to a snapshot whose manifest list is gone. */
static status find_target(arena *scope, client *from, const resolved_table *table, const char *to,
                          int64_t *out, error *err) {
    resolved_table target;
    const char *text = text_format(scope, "%s@%s", table->name, to + (*to == '@'));
    TRY_ALLOC(text, err);
    TRY(resolve_text(scope, from, slice_of(text), &(resolve_options){0}, &target, err));
    if (!target.snapshot)
        return FAIL(err, ERR_NOT_FOUND,
                    "%s: main has no snapshot yet; a first commit to %s@NAME creates that branch",
                    table->name, table->name);
    *out = target.snapshot->id;
    return OK;
}

status manage_ref(arena *scope, client *from, const table_ref *table, const ref_request *request,
                  ref_move *out, change_report *report, error *err) {
    ref_change self = {.request = request,
                       .table = table,
                       .name = table->ref ? table->ref : MAIN_BRANCH,
                       .target_id = ABSENT,
                       .report = report};
    resolved_table loaded;
    TRY(check_name(&self, err));
    TRY(change_load(scope, from, table, true, &loaded, err));
    TRY_IN(catalog_require(loaded.catalog, FEATURE_REFS, err), err, "%s", loaded.name);
    if (request->to || request->action == REF_NEW_BRANCH || request->action == REF_NEW_TAG) {
        TRY(find_target(scope, from, &loaded, request->to ? request->to : MAIN_BRANCH,
                        &self.target_id, err));
        if (!metadata_snapshot(loaded.metadata, self.target_id)) /* it was committed just now */
            TRY(change_load(scope, from, table, true, &loaded, err));
    }
    TRY(change_commit(scope, from, &loaded, &ref_operation, &self, request->dry_run, NULL, err));
    *out = (ref_move){self.before.snapshot_id, self.after.snapshot_id};
    return OK;
}
