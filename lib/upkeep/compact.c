/* Chooses what to compact. A file is a candidate if it is well below the target size, or if enough
 * delete files apply to it. Candidates are grouped by partition, and a group is rewritten if it has
 * enough files, or one with enough deletes. */
#include "upkeep/compact.h"

enum {
    /* A file stays out of its group while it is this many times as large as all the others. Its
     * rows would otherwise be copied again for every few small files that arrive. */
    MOST_OUTWEIGHING = 4,
    /* Under this share of the target size, copying it costs too little to matter. */
    NEGLIGIBLE_SHARE = 64,
    SMALL_MANIFEST_BYTES = 4 * 1024 * 1024,
};

static status has_enough_deletes(const rewrite_choice *choice, const compact_thresholds *thresholds,
                                 const table_file *file, bool *out, error *err) {
    size_t count = 0;
    TRY(delete_index_find(&choice->deletes, file, NULL, &count, err));
    *out = (int64_t)count >= thresholds->min_deletes;
    return OK;
}

static double bytes_of(const table_files *files) {
    double bytes = 0;
    for (size_t i = 0; i < files->count; i++)
        bytes += (double)files->items[i].file->size;
    return bytes;
}

static void leave_out_large(table_files *group, int64_t target_bytes) {
    while (group->count > 1) {
        table_file *largest = group->items;
        for (table_file *each = largest; each != group->items + group->count; each++)
            largest = each->file->size > largest->file->size ? each : largest;
        double size = (double)largest->file->size;
        if (largest->file->size < target_bytes / NEGLIGIBLE_SHARE ||
            size <= MOST_OUTWEIGHING * (bytes_of(group) - size))
            return;
        group->count--;
        memmove(largest, largest + 1,
                (size_t)(group->items + group->count - largest) * sizeof *largest);
    }
}

static status is_worth_rewriting(const rewrite_choice *choice, const compact_thresholds *thresholds,
                                 table_files *group, bool *out, error *err) {
    *out = false;
    for (size_t i = 0; i < group->count && !*out; i++)
        TRY(has_enough_deletes(choice, thresholds, &group->items[i], out, err));
    if (*out)
        return OK;
    leave_out_large(group, choice->target_bytes);
    *out = group->count > 1 && (int64_t)group->count >= thresholds->min_files;
    return OK;
}

/* Manifests of different specs or schemas are never merged, so those are no surplus. Nor is
 * what a compaction itself leaves: one each for its added, its removed and the other files. */
static status count_surplus_manifests(const rewrite_choice *choice, int64_t *surplus, error *err) {
    SCRATCH(work);
    const resolved_table *table = &choice->reading.table;
    const pairs *properties = &table->metadata->properties;
    int64_t small = pairs_int(properties, "commit.manifest.target-size-bytes", INT64_MAX) / 2;
    small = small < SMALL_MANIFEST_BYTES ? small : SMALL_MANIFEST_BYTES;
    manifest_source source = manifest_source_of(choice->reading.client, table);
    manifest_list list;
    TRY(manifest_list_load(&work, &source, table->snapshot, &list, err));
    map layouts = {0};
    *surplus = 0;
    for (const manifest_file *row = list.files; row != list.files + list.count; row++) {
        if (row->content != MANIFEST_DATA || row->length > small)
            continue;
        manifest loaded;
        TRY(manifest_load(&work, &source, row, MANIFEST_NO_STATS, &loaded, err));
        slice key = slice_of(text_format(&work, "%d %d", row->spec_id, loaded.schema_id));
        TRY_ALLOC(key.data, err);
        *surplus += map_find(&layouts, key) && metadata_schema(table->metadata, loaded.schema_id);
        TRY_ALLOC(map_insert(&work, &layouts, key), err);
    }
    *surplus = *surplus > 2 * (int64_t)layouts.entries.count ? *surplus : 0;
    return OK;
}

static status choose(const void *context, const rewrite_options *options, rewrite_choice *choice,
                     error *err) {
    (void)options;
    const compact_thresholds *thresholds = context;
    table_files candidates = {0};
    for (size_t i = 0; i < choice->live.files.count; i++) {
        const table_file *file = &choice->live.files.items[i];
        bool wanted = file->file->size < choice->target_bytes / 4 * 3;
        if (!wanted)
            TRY(has_enough_deletes(choice, thresholds, file, &wanted, err));
        TRY_ALLOC(!wanted || table_files_add(choice->scope, &candidates, file), err);
    }
    rewrite_groups *groups = &choice->groups;
    TRY(group_files(choice->scope, choice->reading.table.metadata, &candidates,
                    choice->target_bytes, groups, err));
    size_t taken = 0;
    double bytes = 0;
    for (size_t i = 0; i < groups->count; i++) {
        bool is_worth = false;
        TRY(is_worth_rewriting(choice, thresholds, &groups->items[i], &is_worth, err));
        double more = bytes_of(&groups->items[i]);
        if (!is_worth || (taken > 0 && bytes + more > (double)thresholds->most_bytes))
            continue;
        bytes += more;
        groups->items[taken++] = groups->items[i];
    }
    groups->count = taken;
    int64_t surplus = 0;
    if (taken == 0 && !choice->where)
        TRY(count_surplus_manifests(choice, &surplus, err));
    bool has_idle_deletes =
        !choice->where && choice->live.deletes.count == 0 && choice->live.all_deletes.count > 0;
    choice->merges_manifests = taken > 0 || surplus >= thresholds->min_files || has_idle_deletes;
    return OK;
}

status compact_table(client *from, const table_ref *table, const compact_thresholds *thresholds,
                     const rewrite_options *options, rewrite_report *report, error *err) {
    return rewrite_table(from, table, &(rewrite_kind){false, choose, thresholds}, options, report,
                         err);
}
