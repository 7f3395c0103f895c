/* Looks the batch ids up first, so that no footer is read for a replay. The batches are then judged
 * in order, each against the table and the batches accepted before it. Once a writer's batch is
 * refused, so are its later ones. */
#include "ingest/admit.h"

#include "base/random.h"
#include "base/trace.h"
#include "rest/features.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    arena *scope;
    const commit_base *base;
    batch_group *all;
    commit_plan *out;
    batch_ledger ledger;
    const char *name_mapping; /* to set, or NULL */
    table_metadata table;     /* the base, with the name mapping as it has grown */
    map live; /* by URI; the value is set if the table or this commit has the file */
    map stopped_writers;
} review;

/* Replays need no footers, and their files may be long gone. */
static status choose_wanted(review *job, error *err) {
    for (size_t i = 0; i < job->all->count; i++) {
        batch_files *item = &job->all->items[i];
        batch_history history = {0};
        error cause;
        if (item->refused)
            continue;
        const batch_id *id = &item->batch->id;
        if ((id->text && !id->writer &&
             catalog_require(job->base->table->catalog, FEATURE_FREE_FORM_IDS, &cause) != OK) ||
            ledger_find(&job->ledger, id, &item->identity, &history, &cause) != OK)
            TRY(batch_refuse(item, &cause, err));
        item->wanted = !item->refused && history.standing == BATCH_UNSEEN;
        if (item->refused || item->batch->upload || history.standing == BATCH_SEEN)
            continue;
        for (size_t k = 0; k < item->files.count; k++)
            TRY_ALLOC(map_insert(job->scope, &job->live, slice_of(item->files.items[k].uri)), err);
    }
    return OK;
}

/* How many of the batch's files are live; `example` gets one of them. */
static size_t count_live(const review *job, const batch_files *item, const char **example) {
    size_t count = 0;
    for (size_t i = 0; !item->batch->upload && i < item->files.count; i++) {
        const map_entry *entry = map_find(&job->live, slice_of(item->files.items[i].uri));
        if (entry && entry->value && count++ == 0)
            *example = item->files.items[i].uri;
    }
    return count;
}

static status name_copies(review *job, batch_files *item, error *err) {
    arena *scope = job->all->scope;
    TRY_ALLOC(item->copies = NEW_ARRAY(scope, location, item->files.count + 1), err);
    for (size_t i = 0; i < item->files.count; i++) {
        const char *name =
            text_format(scope, "%s.%s", uuid_v4().text, item->inspected[i].extension);
        TRY_ALLOC(name, err);
        TRY(location_join(scope, &job->base->folders.data, name, &item->copies[i], err));
    }
    return OK;
}

static status add_file(review *job, batch_files *item, size_t index, data_file file, error *err) {
    commit_plan *out = job->out;
    const location *where = item->batch->upload ? &item->copies[index] : &item->files.items[index];
    TRY_ALLOC(file.path = base_spell(job->scope, job->base, where), err);
    TRY(change_add_file(&out->change, job->table.default_spec, &file, ABSENT, err));
    item->batch->file_count++;
    if (__builtin_add_overflow(item->batch->row_count, file.record_count, &item->batch->row_count))
        item->batch->row_count = INT64_MAX; /* the commit is refused once the rows are summed */
    if (item->batch->upload) {
        new_file *copy = VECTOR_PUSH(job->scope, &out->uploads);
        TRY_ALLOC(copy, err);
        *copy = (new_file){.where = *where, .copy_of = &item->sources[index]};
        return OK;
    }
    location *registered = VECTOR_PUSH(job->scope, &out->registered);
    map_entry *live = map_insert(job->scope, &job->live, slice_of(where->uri));
    TRY_ALLOC(registered && live, err);
    *registered = *where;
    live->value = item;
    return OK;
}

static status grow_mapping(review *job, const char *mapping, error *err) {
    pairs properties = {0};
    TRY_ALLOC(pairs_merge(job->scope, &properties, &job->table.properties) &&
                  pairs_set(job->scope, &properties, NAME_MAPPING_PROPERTY, mapping),
              err);
    job->table.properties = properties;
    job->name_mapping = mapping;
    return OK;
}

static status accept(review *job, batch_files *item, const bound_files *bound, error *err) {
    /* Copies of a batch that missed an attempt may have been deleted, and no name is used twice. */
    if (item->batch->upload && !item->accepted)
        TRY(name_copies(job, item, err));
    for (size_t i = 0; i < bound->count; i++)
        if (bound->files[i].record_count > 0)
            TRY(add_file(job, item, i, bound->files[i], err));
    snprintf(item->batch->warning, sizeof item->batch->warning, "%s",
             bound->warning ? bound->warning : "");
    if (bound->name_mapping)
        TRY(grow_mapping(job, bound->name_mapping, err));
    bool recorded = item->batch->id.text && item->batch->id.number != ABSENT;
    item->batch->outcome = item->batch->file_count > 0 || recorded ? BATCH_COMMITTED : BATCH_EMPTY;
    return ledger_add(&job->ledger, &item->batch->id, &item->identity, err);
}

/* Fails with the reason to refuse the batch. */
static status judge(review *job, const batch_files *item, batch_history *history,
                    bound_files *bound, error *err) {
    const batch_id *id = &item->batch->id;
    if (id->writer && map_find(&job->stopped_writers, slice_of(id->writer)))
        return FAIL(
            err, ERR_INVALID,
            "an earlier batch of writer %s was refused, and could never land after this one",
            id->writer);
    TRY(ledger_find(&job->ledger, id, &item->identity, history, err));
    if (history->standing == BATCH_SEEN)
        return OK;
    const char *example = NULL;
    size_t live = count_live(job, item, &example);
    if (history->standing == BATCH_PASSED && live < item->files.count)
        return FAIL(err, ERR_FENCED,
                    "writer %s has gone past batch %" PRId64
                    ", and the table no longer tells whether it landed; only if its rows are "
                    "missing, send them under a higher number",
                    id->writer, id->number);
    if (history->standing == BATCH_PASSED)
        return OK;
    if (live > 0)
        return FAIL(err, ERR_EXISTS, "%s is already in the table", example);
    return inspect_bind(job->scope, &job->table, item->inspected, item->files.count, bound, err);
}

static void report_replay(batch *given, const batch_history *history) {
    given->outcome = BATCH_REPLAYED;
    given->snapshot_id = history->snapshot_id;
    /* A batch that its writer has passed counts as a replay only if its files are live. */
    given->in_branch = history->standing == BATCH_PASSED ? ANCESTRY_HELD : history->in_branch;
    if (given->in_branch == ANCESTRY_LEFT)
        snprintf(given->warning, sizeof given->warning,
                 "batch '%s' landed in snapshot %" PRId64
                 ", but the branch has been rolled back or "
                 "replaced since and no longer has its rows; to add them again, use a new batch id",
                 given->id.text, given->snapshot_id);
}

static status decide(review *job, batch_files *item, error *err) {
    batch *given = item->batch;
    given->outcome = BATCH_FAILED;
    given->snapshot_id = ABSENT;
    given->file_count = given->row_count = 0;
    given->in_branch = ANCESTRY_UNKNOWN;
    *given->warning = '\0';
    batch_history history = {0};
    bound_files bound = {0};
    error cause;
    if (!item->refused && judge(job, item, &history, &bound, &cause) != OK)
        TRY(batch_refuse(item, &cause, err));
    bool accepted = !item->refused && history.standing == BATCH_UNSEEN;
    if (accepted) {
        TRY(accept(job, item, &bound, err));
    } else if (!item->refused) {
        report_replay(given, &history);
        /* Any SQL user can replay a batch, so from SQL a replay must not fence out a writer. */
        if (!job->all->options->for_sql)
            TRY(ledger_take_over(&job->ledger, &given->id, err));
    } else if (given->id.writer) {
        TRY_ALLOC(map_insert(job->scope, &job->stopped_writers, slice_of(given->id.writer)), err);
    }
    job->out->change.adds_the_same &= accepted == item->accepted;
    item->accepted = accepted;
    TRACE("commit", "batch '%s': %s", given->id.text ? given->id.text : "",
          item->refused ? given->failure.message
          : accepted    ? "goes into this attempt"
                        : "has landed before");
    return OK;
}

status admit_batches(const commit_base *base, batch_group *all, commit_plan *plan, error *err) {
    arena *scope = plan->change.scope;
    review job = {
        .scope = scope,
        .base = base,
        .all = all,
        .out = plan,
        .ledger = {.scope = scope, .table = base->metadata, .branch = base->table->ref_name},
        .table = *base->metadata};
    plan->change.adds_the_same = true;
    TRY(choose_wanted(&job, err));
    TRY(path_index_find(&base->index, &base->manifests, &job.live, err));
    TRY(batch_group_read_footers(all, &base->table->store, err));
    for (size_t i = 0; i < all->count; i++)
        TRY(decide(&job, &all->items[i], err));

    TRY(ledger_write(&job.ledger, plan->change.snapshot_id, &plan->change.summary,
                     &plan->properties, err));
    plan->needed_without_files = job.ledger.changed;
    plan->witness = plan->properties.count > 0 ? plan->properties.items[0].key : NULL;
    if (job.name_mapping)
        TRY_ALLOC(pairs_add(scope, &plan->properties, NAME_MAPPING_PROPERTY, job.name_mapping),
                  err);
    return OK;
}
