/* A merge takes the smallest manifests, and a larger one only while it is no larger than what was
 * taken so far. An entry is thus rewritten a logarithmic number of times, where merging everything
 * below the target size would rewrite megabytes on every hundredth commit. */
#include "commit/merge.h"

#include <stdlib.h>

enum {
    DEFAULT_MIN_COUNT = 100,
    DEFAULT_TARGET_BYTES = 8 * 1024 * 1024,
    MOST_TARGET_BYTES = 64 * 1024 * 1024,
    /* What one commit reads at most, so that a neglected table catches up in steps. */
    MOST_MERGED_MANIFESTS = 2000,
    MOST_MERGED_BYTES = 2 * MOST_TARGET_BYTES,
};

typedef struct {
    const manifest_file *row;
    const manifest *loaded;
} candidate;

typedef struct {
    arena *scope;
    const commit_base *base;
    const manifest_list *kept;
    int64_t target_bytes;
    VECTOR(candidate) chosen;
    bool *replaced; /* per row of `kept` */
    manifest_rows *rows;
    new_files *files;
} merge;

static int64_t live_files(const manifest_file *row) {
    return (int64_t)((uint64_t)row->added_files + (uint64_t)row->existing_files);
}

static int order(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int by_size(const void *left, const void *right) {
    const manifest_file *a = ((const candidate *)left)->row;
    const manifest_file *b = ((const candidate *)right)->row;
    int difference = order(live_files(a), live_files(b));
    return difference ? difference : order(a - b, 0);
}

/* Readers may take a file's column names from its manifest's schema, so schemas are kept apart. */
static int compare_layouts(const candidate *a, const candidate *b) {
    int difference = order(a->row->spec_id, b->row->spec_id);
    return difference ? difference : order(a->loaded->schema_id, b->loaded->schema_id);
}

static int by_layout(const void *left, const void *right) {
    const candidate *a = left;
    const candidate *b = right;
    int difference = compare_layouts(a, b);
    return difference ? difference : order(a->row - b->row, 0);
}

static status choose(merge *job, int64_t min_count, error *err) {
    const manifest_list *list = job->kept;
    for (size_t i = 0; i < list->count; i++) {
        const manifest_file *row = &list->files[i];
        if (row->content != MANIFEST_DATA || row->key_metadata.data || row->length < 0 ||
            row->length > job->target_bytes / 2)
            continue;
        candidate *next = VECTOR_PUSH(job->scope, &job->chosen);
        TRY_ALLOC(next, err);
        next->row = row;
    }
    size_t count = job->chosen.count;
    job->chosen.count = 0;
    if (count < 2 || (int64_t)count + 1 < min_count) /* the commit's own manifest counts too */
        return OK;
    qsort(job->chosen.items, count, sizeof(candidate), by_size);
    size_t may_stay = min_count > 2 ? (size_t)(min_count - 2) / 2 : 0;
    uint64_t files = 0;
    int64_t bytes = 0;
    for (size_t i = 0; i < count && i < MOST_MERGED_MANIFESTS && bytes < MOST_MERGED_BYTES; i++) {
        const manifest_file *row = job->chosen.items[i].row;
        if (i >= 2 && count - i <= may_stay && (uint64_t)live_files(row) > files)
            break;
        files += (uint64_t)live_files(row);
        bytes += row->length;
        job->chosen.count++;
    }
    return OK;
}

static status load_chosen(merge *job, arena *work, error *err) {
    manifest_file *rows = NEW_ARRAY(work, manifest_file, job->chosen.count);
    TRY_ALLOC(rows, err);
    for (size_t i = 0; i < job->chosen.count; i++)
        rows[i] = *job->chosen.items[i].row;
    const manifest *loaded = NULL;
    TRY(manifests_load(work, &job->base->source, &(manifest_list){rows, job->chosen.count},
                       MANIFEST_WHOLE, &loaded, err));
    for (size_t i = 0; i < job->chosen.count; i++)
        job->chosen.items[i].loaded = &loaded[i];
    return OK;
}

static status write_bin(merge *job, const candidate *bin, size_t count, error *err) {
    const table_metadata *table = job->base->metadata;
    const partition_spec *spec = metadata_spec(table, bin->row->spec_id);
    const schema *columns = metadata_schema(table, bin->loaded->schema_id);
    if (count < 2 || !spec || !columns)
        return OK;
    SCRATCH(work);
    VECTOR(manifest_entry) entries = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < bin[i].loaded->count; k++) {
            if (bin[i].loaded->entries[k].status == ENTRY_DELETED)
                continue;
            manifest_entry *entry = VECTOR_PUSH(&work, &entries);
            TRY_ALLOC(entry, err);
            *entry = bin[i].loaded->entries[k];
            entry->status = ENTRY_EXISTING;
        }
    }
    if (entries.count > 0) {
        status written = base_new_manifest(job->scope, job->base, columns, spec, entries.items,
                                           entries.count, job->files, job->rows, err);
        if (written == ERR_UNSUPPORTED)
            return OK; /* a spec that we cannot write stays in the manifests that it has */
        TRY(written);
    }
    for (size_t i = 0; i < count; i++)
        job->replaced[bin[i].row - job->kept->files] = true;
    return OK;
}

static status write_bins(merge *job, error *err) {
    SCRATCH(work);
    TRY(load_chosen(job, &work, err));
    const candidate *chosen = job->chosen.items;
    qsort(job->chosen.items, job->chosen.count, sizeof(candidate), by_layout);
    for (size_t first = 0, end = 0; first < job->chosen.count; first = end) {
        int64_t bytes = 0;
        while (end < job->chosen.count && compare_layouts(&chosen[first], &chosen[end]) == 0 &&
               (bytes += chosen[end].row->length) <= job->target_bytes)
            end++;
        TRY(write_bin(job, &chosen[first], end - first, err));
    }
    return OK;
}

status merge_carry_over(arena *scope, const commit_base *base, const manifest_list *kept, bool all,
                        manifest_rows *rows, new_files *files, error *err) {
    const pairs *properties = &base->metadata->properties;
    int64_t target =
        pairs_int(properties, "commit.manifest.target-size-bytes", DEFAULT_TARGET_BYTES);
    merge job = {.scope = scope,
                 .base = base,
                 .kept = kept,
                 .target_bytes = target < 0                   ? 0
                                 : target < MOST_TARGET_BYTES ? target
                                                              : MOST_TARGET_BYTES,
                 .replaced = NEW_ARRAY(scope, bool, kept->count + 1),
                 .rows = rows,
                 .files = files};
    TRY_ALLOC(job.replaced, err);
    if (all)
        TRY(choose(&job, 2, err));
    else if (pairs_bool(properties, "commit.manifest-merge.enabled", true))
        TRY(choose(&job,
                   pairs_int(properties, "commit.manifest.min-count-to-merge", DEFAULT_MIN_COUNT),
                   err));
    if (job.chosen.count > 0)
        TRY_IN(write_bins(&job, err), err, "cannot merge manifests");
    for (size_t i = 0; i < kept->count; i++) {
        if (job.replaced[i])
            continue;
        manifest_file *row = VECTOR_PUSH(scope, rows);
        TRY_ALLOC(row, err);
        *row = kept->files[i];
    }
    return OK;
}
