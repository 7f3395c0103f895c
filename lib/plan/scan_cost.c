/* The pinned reader parses the metadata file on every query, and then opens only the files that the
 * query's filter leaves. A list parses nothing, but may have to look at every file. The query is
 * not known, so the rule takes the plan with the smaller worst loss: the pinned reader loses
 * `pinned_ms` on a full scan, and the list loses `list_ms - pinned_ms` on a query that needs one
 * file. `bench/scan.py --calibrate` measures the constants; only their ratios matter. */
#include "plan/scan_cost.h"

#include <inttypes.h>

static const double pinned_start_ms = 10;
static const double pinned_ms_per_kib = 0.12;
static const double remote_file_ms = 1;
static const double local_file_ms = 0.2;
static const double gzip_ratio = 10;

static status count_files(arena *scope, const manifest_source *source, const snapshot *of,
                          int64_t *files, error *err) {
    pairs summary;
    TRY(snapshot_summary(scope, of, &summary, err));
    if ((*files = pairs_int(&summary, "total-data-files", ABSENT)) >= 0)
        return OK;
    manifest_list list;
    TRY(manifest_list_load(scope, source, of, &list, err));
    *files = 0;
    for (const manifest_file *row = list.files; row != list.files + list.count; row++) {
        const int64_t counts[] = {row->added_files, row->existing_files};
        for (size_t i = 0; i < COUNT_OF(counts) && row->content == MANIFEST_DATA; i++)
            *files += counts[i] < 0 || counts[i] > MANIFEST_MOST_ENTRIES ? MANIFEST_MOST_ENTRIES
                                                                         : counts[i];
    }
    return OK;
}

/* The size of the stored metadata file, which is fetched once and cached. The catalog's reply is no
 * guide to it, since that may leave out old snapshots. */
static status measure_metadata(arena *scope, const manifest_source *source,
                               const resolved_table *table, double *kib, error *err) {
    const location *file = &table->metadata_file;
    slice key = slice_of(text_format(scope, "size %s %s", source->cache_space, file->uri));
    TRY_ALLOC(key.data, err);
    const stored_file *known = cache_get(source->parsed, key, scope);
    if (!known) {
        SCRATCH(contents);
        stored_file *found = NEW(&contents, stored_file);
        TRY_ALLOC(known = found, err);
        TRY(storage_stat(source->store, file, found, err));
        TRY_ALLOC(cache_put(source->parsed, key, &contents, found, scope), err);
    }
    bool is_gzip =
        text_ends_with(file->path, ".gz.metadata.json") || text_ends_with(file->path, ".gz");
    *kib = (double)known->size / (double)KIB * (is_gzip ? gzip_ratio : 1);
    return OK;
}

status scan_cost_of(arena *scope, const manifest_source *source, const resolved_table *table,
                    scan_cost *out, error *err) {
    int64_t files = 0;
    double kib = 0;
    TRY(count_files(scope, source, table->snapshot, &files, err));
    bool is_local = table->metadata_file.store == STORE_FILE;
    double list_ms = (double)files * (is_local ? local_file_ms : remote_file_ms);
    if (list_ms <= 2 * pinned_start_ms) {
        *out = (scan_cost){true, text_format(scope, "it has few data files: %" PRId64, files)};
    } else {
        TRY(measure_metadata(scope, source, table, &kib, err));
        double pinned_ms = pinned_start_ms + kib * pinned_ms_per_kib;
        *out = (scan_cost){list_ms <= 2 * pinned_ms,
                           text_format(scope,
                                       "a query spends up to %.0f ms on %" PRId64
                                       " listed files, or always %.0f ms on %.0f KiB of metadata; "
                                       "the list may cost twice as much",
                                       list_ms, files, pinned_ms, kib)};
    }
    TRY_ALLOC(out->reason, err);
    return OK;
}
