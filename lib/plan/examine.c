/* Enforces R8 (Faithful), with clickhouse/faults.c: no snapshot reaches ClickHouse's reader before
 * it has been examined. The one exception is a snapshot whose manifests cannot be read from here,
 * and whose metadata gives no ground for doubt. */
#include "plan/examine.h"

#include "base/parallel.h"
#include "plan/file_layout.h"

#include <inttypes.h>

typedef struct {
    const manifest_source *source;
    const table_metadata *table;
    manifest_list rows;
    const manifest_facts **facts; /* one per row */
    VECTOR(size_t) missed;
} facts_job;

static slice facts_key(arena *work, const facts_job *job, const manifest_file *row) {
    return slice_of(text_format(work, "facts %d %" PRId64 " %s %s %s", row->spec_id,
                                row->sequence_number, job->table->uuid, job->table->location,
                                row->path));
}

static status load_facts(void *context, size_t position, arena *scope, error *err) {
    const facts_job *job = context;
    size_t index = job->missed.items[position];
    const manifest_file *row = &job->rows.files[index];
    SCRATCH(work);
    SCRATCH(kept);
    manifest contents;
    TRY(manifest_load(&work, &(manifest_source){.store = job->source->store}, row, MANIFEST_WHOLE,
                      &contents, err));
    manifest_facts *facts = NEW(&kept, manifest_facts);
    slice key = facts_key(&work, job, row);
    TRY_ALLOC(facts && key.data, err);
    TRY(manifest_facts_of(&kept, &contents, job->table->location, facts, err));
    TRY_ALLOC(cache_put(job->source->parsed, key, &kept, facts, scope), err);
    job->facts[index] = facts;
    return OK;
}

static status judge_manifests(arena *kept, const manifest_source *source, const reader_subject *of,
                              reader_findings *out, error *err) {
    SCRATCH(work);
    facts_job job = {.source = source, .table = of->metadata};
    TRY(manifest_list_load(&work, source, of->snapshot, &job.rows, err));
    TRY_ALLOC(job.facts = NEW_ARRAY(&work, const manifest_facts *, job.rows.count), err);
    for (size_t i = 0; i < job.rows.count; i++) {
        slice key = facts_key(&work, &job, &job.rows.files[i]);
        TRY_ALLOC(key.data, err);
        if ((job.facts[i] = cache_get(source->parsed, key, &work)))
            continue;
        size_t *index = VECTOR_PUSH(&work, &job.missed);
        TRY_ALLOC(index, err);
        *index = i;
    }
    TRY(parallel_for(&work, job.missed.count, PARALLEL_MOST_THREADS, load_facts, &job, err));
    return faults_find(kept, of, job.facts, job.rows.count, out, err);
}

status whole_history_of(arena *scope, client *from, const resolved_table *table,
                        const table_metadata **out, error *err) {
    int64_t timeout_us = client_timeout_ms(from, table->catalog) * 1000;
    resolve_options all = {.all_snapshots = true, .began_us = table->store.due.at_us - timeout_us};
    resolved_table whole;
    TRY(resolve_table(scope, from, &table->ref, &all, &whole, err));
    bool same = text_equal(whole.metadata->uuid, table->metadata->uuid);
    *out = same ? whole.metadata : table->metadata;
    return OK;
}

static status judge_footers(arena *kept, client *from, const resolved_table *table,
                            const reader_subject *of, reader_findings *findings, error *err) {
    SCRATCH(work);
    manifest_source source = manifest_source_of(from, table);
    const table_metadata *history = NULL;
    live_files live;
    table_files files = {0};
    const file_layout **layouts = NULL;
    TRY(live_files_load(&work, &source, of->metadata, of->snapshot, NULL, MANIFEST_NO_STATS, &live,
                        err));
    for (size_t i = 0; i < live.files.count; i++) {
        if (text_equal(live.files.items[i].file->format, "AVRO")) /* it has no footer */
            continue;
        table_file *slot = VECTOR_PUSH(&work, &files);
        TRY_ALLOC(slot, err);
        *slot = live.files.items[i];
    }
    TRY(file_layouts_load(&work, &source, files.items, files.count, &layouts, err));
    TRY(whole_history_of(&work, from, table, &history, err));
    /* Once its snapshot and its first manifest are gone, nothing tells an Avro file's names. */
    for (size_t i = 0; i < live.files.count; i++) {
        const table_file *file = &live.files.items[i];
        if (text_equal(file->file->format, "AVRO") && file->entry->status != ENTRY_ADDED &&
            !metadata_snapshot(history, file->entry->snapshot_id) &&
            !findings->subjects[FAULT_COLUMN_NAMES])
            TRY_ALLOC(findings->subjects[FAULT_COLUMN_NAMES] = text_copy(kept, file->where.uri),
                      err);
    }
    for (size_t i = 0; i < files.count; i++) {
        const table_file *file = &files.items[i];
        const snapshot *added_by = metadata_snapshot(history, file->entry->snapshot_id);
        int32_t schema_id = added_by ? added_by->schema_id : file->manifest_schema_id;
        reader_file seen = {file->where.uri, &layouts[i]->sample, file->spec,
                            metadata_schema(of->metadata, schema_id)};
        TRY(faults_of_file(kept, of, &seen, findings, err));
    }
    findings->needs_footers = false;
    return OK;
}

static status has_any(const snapshot *of, const char *total, bool *answer, error *err) {
    SCRATCH(work);
    pairs summary;
    TRY(snapshot_summary(&work, of, &summary, err));
    *answer = pairs_int(&summary, total, 0) != 0;
    return OK;
}

/* `*is_final` is false if the findings rest on a failure that may pass. */
static status judge(arena *kept, client *from, const resolved_table *table, reader_findings *out,
                    bool *is_final, error *err) {
    reader_subject of = {table->metadata, table->snapshot, &table->schema->columns};
    reader_findings estimate;
    bool deletes = false, files = false;
    TRY(faults_estimate(kept, &of, &estimate, err));
    TRY(has_any(table->snapshot, "total-delete-files", &deletes, err));
    TRY(has_any(table->snapshot, "total-data-files", &files, err));
    bool in_doubt = estimate.needs_footers || faults_refuse(&estimate, err) != OK;
    *out = estimate;
    *is_final = true;
    if (table->verified == VERIFIED_CATALOG && !in_doubt)
        return OK;

    in_doubt |= deletes;
    resolved_table hurried = *table;
    /* Any table may hold ORC files, which are read by name. So a slow store is waited for. */
    bool must_wait = in_doubt || names_may_differ(&of);
    if (!must_wait) /* leaves time to answer without the manifests */
        hurried.store.due = deadline_in(deadline_left_ms(table->store.due) / 2);
    manifest_source source = manifest_source_of(from, &hurried);
    status result = judge_manifests(kept, &source, &of, out, err);
    if (result == OK && out->needs_footers && faults_refuse(out, err) == OK) {
        in_doubt = true;
        result = judge_footers(kept, from, table, &of, out, err);
    }
    if (result == ERR_TIMEOUT)
        error_advise(err, "the next call goes on from what was read");
    /* The reader would take a manifest that was cut off for a whole one. */
    in_doubt |= result == ERR_MALFORMED && files;
    bool may_pass = result == ERR_TIMEOUT || result == ERR_UNAVAILABLE;
    if (result == OK || result == ERR_MEMORY || in_doubt || (must_wait && may_pass))
        return result;
    *out = estimate;
    *is_final = !may_pass;
    return OK;
}

status examine_snapshot(arena *scope, client *from, const resolved_table *table,
                        const reader_findings **out, error *err) {
    SCRATCH(kept);
    slice key =
        slice_of(text_format(scope, "findings %" PRId64 " %d %s %s", table->snapshot->id,
                             table->schema->id, table->metadata->uuid, table->metadata_file.uri));
    TRY_ALLOC(key.data, err);
    if ((*out = cache_get(from->manifests, key, scope)))
        return OK;
    reader_findings *findings = NEW(&kept, reader_findings);
    bool is_final = false;
    TRY_ALLOC(*out = findings, err);
    TRY_IN(judge(&kept, from, table, findings, &is_final, err), err,
           "cannot tell whether ClickHouse would read it rightly");
    if (is_final)
        TRY_ALLOC(cache_put(from->manifests, key, &kept, findings, scope), err);
    else
        arena_adopt(scope, &kept);
    return OK;
}
