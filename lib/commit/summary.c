/* One table gives the summary's keys for each count: added, removed and total. Partitions are kept
 * in a set, so that each changed one counts once. */
#include "commit/summary.h"

#include <inttypes.h>

static const struct {
    const char *added;
    const char *removed;
    const char *total; /* or NULL */
} keys[TALLY_COUNT] = {
    [TALLY_DATA_FILES] = {"added-data-files", "deleted-data-files", "total-data-files"},
    [TALLY_RECORDS] = {"added-records", "deleted-records", "total-records"},
    [TALLY_BYTES] = {"added-files-size", "removed-files-size", "total-files-size"},
    [TALLY_DELETE_FILES] = {"added-delete-files", "removed-delete-files", "total-delete-files"},
    [TALLY_POSITION_DELETES] = {"added-position-deletes", "removed-position-deletes",
                                "total-position-deletes"},
    [TALLY_EQUALITY_DELETES] = {"added-equality-deletes", "removed-equality-deletes",
                                "total-equality-deletes"},
    [TALLY_POSITION_DELETE_FILES] = {"added-position-delete-files", "removed-position-delete-files",
                                     NULL},
    [TALLY_EQUALITY_DELETE_FILES] = {"added-equality-delete-files", "removed-equality-delete-files",
                                     NULL},
    [TALLY_DELETION_VECTORS] = {"added-dvs", "removed-dvs", NULL},
};

static status add_partition(arena *scope, map *partitions, int32_t spec_id, const data_file *file,
                            error *err) {
    buf key = buf_make(scope, 16 * MIB);
    buf_append(&key, &spec_id, sizeof spec_id);
    for (size_t i = 0; i < file->partition_count; i++) {
        slice value = file->partition[i].value;
        size_t size = value.data ? value.size : SIZE_MAX;
        buf_append(&key, &size, sizeof size);
        if (value.data)
            buf_slice(&key, value);
    }
    TRY(buf_check(&key, "a partition", err));
    TRY_ALLOC(map_insert(scope, partitions, buf_contents(&key)), err);
    return OK;
}

status tally_add(arena *scope, file_tally *tally, int32_t spec_id, const data_file *file,
                 error *err) {
    bool is_vector = file->content_offset != ABSENT;
    int64_t counts[TALLY_COUNT] = {[TALLY_BYTES] = is_vector ? file->content_size : file->size,
                                   [TALLY_DELETE_FILES] = file->content != CONTENT_DATA};
    if (file->content == CONTENT_DATA) {
        counts[TALLY_DATA_FILES] = 1;
        counts[TALLY_RECORDS] = file->record_count;
    } else if (file->content == CONTENT_POSITION_DELETES) {
        counts[is_vector ? TALLY_DELETION_VECTORS : TALLY_POSITION_DELETE_FILES] = 1;
        counts[TALLY_POSITION_DELETES] = file->record_count;
    } else {
        counts[TALLY_EQUALITY_DELETE_FILES] = 1;
        counts[TALLY_EQUALITY_DELETES] = file->record_count;
    }
    for (size_t i = 0; i < TALLY_COUNT; i++)
        if (__builtin_add_overflow(tally->counts[i], counts[i], &tally->counts[i]))
            return FAIL(err, ERR_LIMIT, "the files claim more rows than a table can hold");
    return add_partition(scope, &tally->partitions, spec_id, file, err);
}

static bool add_number(arena *scope, pairs *summary, const char *key, int64_t number) {
    return pairs_add(scope, summary, key, text_format(scope, "%" PRId64, number));
}

static int64_t changed_partitions(const file_tally *added, const file_tally *removed) {
    size_t count = added->partitions.entries.count;
    for (size_t i = 0; i < removed->partitions.entries.count; i++)
        count += !map_find(&added->partitions, removed->partitions.entries.items[i].key);
    return (int64_t)count;
}

status summary_write(arena *scope, const char *operation, const snapshot *parent,
                     const file_tally *added, const file_tally *removed, pairs *summary,
                     error *err) {
    pairs before = {0};
    if (parent)
        TRY(snapshot_summary(scope, parent, &before, err));
    TRY_ALLOC(pairs_add(scope, summary, "operation", operation) &&
                  add_number(scope, summary, "changed-partition-count",
                             changed_partitions(added, removed)),
              err);
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        if (added->counts[i] != 0 || i <= TALLY_BYTES)
            TRY_ALLOC(add_number(scope, summary, keys[i].added, added->counts[i]), err);
        if (removed->counts[i] != 0)
            TRY_ALLOC(add_number(scope, summary, keys[i].removed, removed->counts[i]), err);
        if (!keys[i].total)
            continue;
        int64_t total = parent ? pairs_int(&before, keys[i].total, ABSENT) : 0;
        if (total >= 0 && !__builtin_add_overflow(total, added->counts[i], &total) &&
            !__builtin_sub_overflow(total, removed->counts[i], &total) && total >= 0)
            TRY_ALLOC(add_number(scope, summary, keys[i].total, total), err);
    }
    return OK;
}
