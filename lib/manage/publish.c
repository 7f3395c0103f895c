/* A fast-forward is a metadata operation, and a replay a snapshot operation. Both assert main and
 * the branch, so only the head that was looked at is published, and expiry cannot take its files
 * meanwhile. Both write the branch's record (unpublished.h) in the same commit. */
#include "manage/publish.h"

#include "commit/ancestry.h"
#include "commit/snapshot_commit.h"
#include "manage/export_positions.h"
#include "plan/table_files.h"
#include "rest/features.h"

#include <inttypes.h>

typedef struct {
    const char *branch;
    snapshot head; /* the branch's; only its numbers last */
    publish_result *result;
    bool needs_replay;
    size_t snapshots; /* replayed */
    size_t files;
    int64_t rows;
} publication;

static status find_head(const publication *self, const table_metadata *table, int64_t expected,
                        const snapshot **out, error *err) {
    const snapshot_ref *branch = metadata_ref(table, self->branch);
    if (!branch || !(*out = metadata_snapshot(table, branch->snapshot_id)))
        return FAIL(err, ERR_NOT_FOUND, "there is no branch '%s'", self->branch);
    if (branch->is_tag)
        return FAIL(err, ERR_INVALID, "'%s' is a tag; publish takes a branch", self->branch);
    return ref_require_head(branch, expected, err);
}

static status build_fast_forward(void *context, const resolved_table *loaded,
                                 commit_request *request, error *err) {
    publication *self = context;
    const table_metadata *table = loaded->metadata;
    const snapshot *head = NULL, *main_head = loaded->snapshot;
    TRY(find_head(self, table, self->head.id, &head, err));
    int64_t main_id = main_head ? main_head->id : ABSENT;
    *self->result = (publish_result){PUBLISH_NOTHING, {main_id, main_id}};
    self->needs_replay = main_head && !snapshot_descends(table, head, main_head);
    if (self->needs_replay || head == main_head)
        return OK;
    *self->result = (publish_result){PUBLISH_FAST_FORWARD, {main_id, head->id}};
    snapshot_ref moved = branch_moved(loaded->named_ref, MAIN_BRANCH, head->id);
    pairs record = {0};
    TRY_ALLOC(pairs_add(request->scope, &record, publish_record_key(request->scope, self->branch),
                        publish_record(request->scope, head->id, head->id, head->sequence_number)),
              err);
    request_require_ref(request, MAIN_BRANCH, main_id);
    request_require_ref(request, self->branch, head->id);
    request_set_ref(request, &moved);
    request_set_properties(request, &record);
    return OK;
}

static bool is_fast_forwarded(void *context, const table_metadata *table) {
    const publication *self = context;
    return snapshot_descends(table, metadata_snapshot(table, table->current_snapshot_id),
                             &self->head);
}

static const metadata_operation fast_forward_operation = {.name = "publish",
                                                          .build = build_fast_forward,
                                                          .is_applied = is_fast_forwarded,
                                                          .once = true,
                                                          .needs_history =
                                                              change_always_needs_history};

/* Anything but an append was decided on rows that main may no longer have. `*added` is the number
 * of rows that the summaries state. */
static status require_appends(const publication *self, const snapshot_chain *chain, int64_t *added,
                              error *err) {
    for (size_t i = 0; i < chain->count; i++) {
        SCRATCH(work);
        pairs summary;
        TRY(snapshot_summary(&work, chain->items[i], &summary, err));
        if (!text_equal(pairs_get(&summary, "operation"), "append"))
            return FAIL(err, ERR_FENCED,
                        "main has moved since '%s' left it, and the branch's snapshot %" PRId64
                        " (%s) cannot be replayed, as only appends can; redo the work on a new "
                        "branch",
                        self->branch, chain->items[i]->id,
                        pairs_text(&summary, "operation", "of no stated operation"));
        if (__builtin_add_overflow(*added, pairs_int(&summary, "added-records", 0), added))
            return FAIL(err, ERR_LIMIT, "the branch has too many rows");
    }
    return OK;
}

/* The head has every file that the chain added, each under the id of the snapshot that did. */
static status find_files(arena *scope, const commit_base *base, const snapshot *head,
                         const snapshot_chain *chain, table_files *out, error *err) {
    map ids = {0};
    manifest_list all;
    manifest_rows rows = {0};
    const manifest *loaded = NULL;
    for (size_t i = 0; i < chain->count; i++)
        TRY_ALLOC(
            map_insert(scope, &ids, (slice){(const char *)&chain->items[i]->id, sizeof(int64_t)}),
            err);
    TRY(manifest_list_load(scope, &base->source, head, &all, err));
    for (const manifest_file *row = all.files; row != all.files + all.count; row++) {
        if (row->content != MANIFEST_DATA ||
            row->sequence_number < chain->items[chain->count - 1]->sequence_number)
            continue;
        manifest_file *slot = VECTOR_PUSH(scope, &rows);
        TRY_ALLOC(slot, err);
        *slot = *row;
    }
    TRY(manifests_load(scope, &base->source, &(manifest_list){rows.items, rows.count},
                       MANIFEST_WHOLE, &loaded, err));
    for (const manifest *in = loaded; in != loaded + rows.count; in++) {
        for (const manifest_entry *entry = in->entries; entry != in->entries + in->count; entry++) {
            if (entry->status == ENTRY_DELETED ||
                !map_find(&ids, (slice){(const char *)&entry->snapshot_id, sizeof(int64_t)}))
                continue;
            table_file *file = VECTOR_PUSH(scope, out);
            TRY_ALLOC(file, err);
            *file = (table_file){.file = &entry->file,
                                 .spec = metadata_spec(base->metadata, in->spec_id)};
            if (!file->spec)
                return FAIL(err, ERR_MALFORMED, "the partition spec %d is missing", in->spec_id);
            TRY(storage_locate(scope, base->source.store, entry->file.path, &file->where, err));
        }
    }
    return OK;
}

/* A file that was also registered on main is not added a second time. */
static status add_files(publication *self, const commit_base *base, const table_files *files,
                        int64_t stated_rows, snapshot_change *change, error *err) {
    map live = {0};
    for (size_t i = 0; i < files->count; i++)
        TRY_ALLOC(map_insert(change->scope, &live, slice_of(files->items[i].where.uri)), err);
    TRY(path_index_find(&base->index, &base->manifests, &live, err));
    for (size_t i = 0; i < files->count; i++) {
        const table_file *each = &files->items[i];
        int64_t rows = each->file->record_count;
        if (__builtin_sub_overflow(stated_rows, rows, &stated_rows))
            return FAIL(err, ERR_LIMIT, "the branch has too many rows");
        if (map_find(&live, slice_of(each->where.uri))->value)
            continue;
        TRY(change_add_file(change, each->spec, each->file, ABSENT, err));
        self->files++;
        if (__builtin_add_overflow(self->rows, rows, &self->rows))
            return FAIL(err, ERR_LIMIT, "the branch has too many rows");
    }
    if (stated_rows > 0)
        return FAIL(err, ERR_FENCED,
                    "the head of '%s' lacks %" PRId64 " of the rows that its appends added",
                    self->branch, stated_rows);
    return OK;
}

static status record_sources(const publication *self, const commit_base *base,
                             const snapshot_chain *chain, commit_plan *plan, error *err) {
    snapshot_change *change = &plan->change;
    arena *scope = change->scope;
    buf ids = buf_make(scope, 16 * MIB);
    buf_text(&ids, "v1");
    for (size_t i = 0; i < chain->count; i++)
        buf_format(&ids, " %" PRId64, chain->items[i]->id);
    TRY(buf_check(&ids, "the list of snapshots", err));
    plan->witness = publish_record_key(scope, self->branch);
    plan->needed_without_files = true;
    TRY_ALLOC(pairs_add(scope, &change->summary, REPLAYED_SNAPSHOTS_KEY, ids.data) &&
                  pairs_add(scope, &change->summary, "source-snapshot-id",
                            text_format(scope, "%" PRId64, chain->items[0]->id)) &&
                  pairs_add(scope, &plan->properties, plan->witness,
                            publish_record(scope, self->head.id, change->snapshot_id,
                                           base->metadata->last_sequence_number + 1)),
              err);
    return OK;
}

static status plan_on(publication *self, const commit_base *base, commit_plan *plan, error *err) {
    arena *scope = plan->change.scope;
    const snapshot *head = NULL;
    snapshot_chain chain;
    table_files files = {0};
    int64_t stated_rows = 0;
    TRY(find_head(self, base->metadata, self->head.id, &head, err));
    int64_t main_id = base->parent ? base->parent->id : ABSENT;
    *self->result = (publish_result){PUBLISH_NOTHING, {main_id, main_id}};
    TRY(unpublished_find(scope, base->metadata, self->branch, head, &chain, err));
    if (chain.count == 0)
        return OK;
    self->result->method = PUBLISH_REPLAY;
    self->snapshots = chain.count;
    self->files = 0;
    self->rows = 0;
    TRY(require_appends(self, &chain, &stated_rows, err));
    TRY(export_positions_carry(scope, base->metadata, head, &chain, &plan->change.summary, err));
    TRY(find_files(scope, base, head, &chain, &files, err));
    TRY(add_files(self, base, &files, stated_rows, &plan->change, err));
    return record_sources(self, base, &chain, plan, err);
}

static status plan_replay(snapshot_commit *commit, commit_plan *plan, error *err) {
    return plan_on(commit->context, &commit->base, plan, err);
}

static void require_branch(snapshot_commit *commit, commit_request *request) {
    const publication *self = commit->context;
    request_require_ref(request, self->branch, self->head.id);
}

static const snapshot_operation replay_operation = {
    .name = "append", .plan = plan_replay, .require = require_branch};

static status rehearse_replay(arena *scope, client *from, const resolved_table *table,
                              publication *self, error *err) {
    commit_base base;
    TRY(base_load(scope, from, table, &base, err));
    return plan_on(self, &base, &(commit_plan){.change = change_make(scope, &base)}, err);
}

static status replay(arena *scope, client *from, const resolved_table *table, bool dry_run,
                     publication *self, error *err) {
    snapshot_commit commit = {.operation = &replay_operation,
                              .context = self,
                              .needs_history = true,
                              .snapshot_id = ABSENT};
    status result = dry_run ? rehearse_replay(scope, from, table, self, err)
                            : snapshot_commit_run(scope, from, &table->ref, &commit, err);
    if (result != OK && !commit.run.error_names_table)
        error_prefix(err, "%s", table->name);
    if (self->result->method == PUBLISH_REPLAY)
        self->result->main.after_id = commit.snapshot_id;
    return result;
}

static void describe(const publication *self, const table_ref *table, change_report *report) {
    const publish_result *result = self->result;
    if (result->method == PUBLISH_NOTHING)
        return;
    if (result->method == PUBLISH_FAST_FORWARD)
        buf_format(&report->what, "move main to snapshot %" PRId64 ", the head of %s",
                   self->head.id, self->branch);
    else
        buf_format(&report->what,
                   "add to main what %s appended: commits %zu, files %zu, rows %" PRId64,
                   self->branch, self->snapshots, self->files, self->rows);
    if (result->main.before_id == ABSENT) {
        buf_text(&report->warning, "main had no snapshot to roll back to");
        return;
    }
    change_undo_command(report, "rollback", table, NULL);
    change_undo_number(report, "to", result->main.before_id, "");
    if (result->main.after_id != ABSENT)
        change_undo_number(report, "if-head", result->main.after_id, "");
}

status manage_publish(arena *scope, client *from, const table_ref *table,
                      const publish_request *request, publish_result *out, change_report *report,
                      error *err) {
    if (!table->ref || text_equal(table->ref, MAIN_BRANCH))
        return FAIL(err, ERR_INVALID,
                    "name the branch to publish to main, as in shop.orders@audit");
    publication self = {.branch = table->ref, .result = out};
    resolved_table loaded;
    const snapshot *head = NULL;
    TRY(change_load(scope, from, table, true, &loaded, err));
    TRY_IN(catalog_require(loaded.catalog, FEATURE_REFS, err), err, "%s", loaded.name);
    TRY_IN(find_head(&self, loaded.metadata, request->if_head, &head, err), err, "%s", loaded.name);
    self.head = *head;
    TRY(change_commit(scope, from, &loaded, &fast_forward_operation, &self, request->dry_run, NULL,
                      err));
    if (self.needs_replay)
        TRY(replay(scope, from, &loaded, request->dry_run, &self, err));
    describe(&self, table, report);
    return OK;
}
