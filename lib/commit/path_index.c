/* Looks paths up in the index, and adds the manifests that it lacks.
 *
 * The index is a run of records, one per manifest, in 64-bit words of this host's byte order:
 *
 *     checksum of the rest, key of the manifest, N, the N sorted hashes of its live paths
 *
 * Manifests never change, so a record is never out of date. A hit is confirmed by reading the
 * manifest, and a record that is missing or damaged is made again, so nothing here is synced. The
 * format's version is in the file's name. */
#include "commit/path_index.h"

#include "base/file.h"
#include "base/parallel.h"
#include "storage/alias.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    WORD_CHECKSUM,
    WORD_KEY,
    WORD_COUNT,
    HEADER_WORDS
};

static const size_t largest_index = 1024 * MIB;
static const size_t tolerated_waste = 32 * KIB;

typedef struct {
    const manifest_source *source;
    const manifest_list *list;
    const uint64_t **records; /* per row; NULL until found or made */
    VECTOR(size_t) missing;   /* rows */
} coverage;

static uint64_t hash_of(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static uint64_t key_of(const manifest_file *row) {
    return hash_of(row->path, (uint64_t)row->length);
}

static slice record_bytes(const uint64_t *record) {
    return (slice){(const char *)record, (HEADER_WORDS + record[WORD_COUNT]) * sizeof *record};
}

static uint64_t checksum_of(const uint64_t *record) {
    return XXH3_64bits(record + WORD_KEY, record_bytes(record).size - sizeof *record);
}

static int compare_words(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static status make_record(arena *scope, const manifest_file *row, const manifest_entry *entries,
                          size_t count, const uint64_t **out, error *err) {
    SCRATCH(work);
    uint64_t *record = NEW_ARRAY(scope, uint64_t, HEADER_WORDS + count);
    TRY_ALLOC(record, err);
    for (size_t i = 0; i < count; i++) {
        const char *uri = NULL;
        if (entries[i].status == ENTRY_DELETED)
            continue;
        TRY(location_key(&work, entries[i].file.path, &uri, err));
        record[HEADER_WORDS + record[WORD_COUNT]++] = hash_of(uri, 0);
    }
    qsort(record + HEADER_WORDS, record[WORD_COUNT], sizeof *record, compare_words);
    record[WORD_KEY] = key_of(row);
    record[WORD_CHECKSUM] = checksum_of(record);
    *out = record;
    return OK;
}

static status index_manifest(void *context, size_t index, arena *scope, error *err) {
    coverage *cover = context;
    size_t row = cover->missing.items[index];
    SCRATCH(work);
    manifest_source uncached = {.store = cover->source->store};
    manifest loaded;
    TRY(manifest_load(&work, &uncached, &cover->list->files[row], MANIFEST_NO_STATS, &loaded, err));
    return make_record(scope, &cover->list->files[row], loaded.entries, loaded.count,
                       &cover->records[row], err);
}

/* Sets `damaged` if records appended to the file would not be found. */
static status match_records(arena *scope, slice file, coverage *cover, bool *damaged, error *err) {
    const uint64_t *words = (const uint64_t *)(const void *)file.data;
    size_t count = file.size / sizeof *words;
    size_t at = 0;
    map by_key = {0};
    while (count - at >= HEADER_WORDS && words[at + WORD_COUNT] <= count - at - HEADER_WORDS) {
        slice key = {(const char *)&words[at + WORD_KEY], sizeof *words};
        map_entry *entry = map_insert(scope, &by_key, key);
        TRY_ALLOC(entry, err);
        entry->value = (void *)&words[at];
        at += HEADER_WORDS + words[at + WORD_COUNT];
    }
    *damaged = at * sizeof *words != file.size;
    for (size_t row = 0; row < cover->list->count; row++) {
        if (cover->list->files[row].content != MANIFEST_DATA)
            continue;
        uint64_t key = key_of(&cover->list->files[row]);
        const map_entry *entry = map_find(&by_key, (slice){(const char *)&key, sizeof key});
        const uint64_t *record = entry ? entry->value : NULL;
        if (record && record[WORD_CHECKSUM] == checksum_of(record)) {
            cover->records[row] = record;
            continue;
        }
        size_t *missing = VECTOR_PUSH(scope, &cover->missing);
        TRY_ALLOC(missing, err);
        *missing = row;
    }
    return OK;
}

static status store_records(const path_index *index, slice records, bool replace, error *err) {
    SCRATCH(scope);
    const char *lock = text_format(&scope, "%s.lock", index->path);
    TRY_ALLOC(lock, err);
    TRY(file_lock(&scope, lock, true, deadline_in(0), err));
    if (replace)
        os->remove(index->path);
    int file = -1;
    file_info info;
    TRY(file_open(&scope, index->path, OPEN_UPDATE, &file, err));
    TRY(file_check(os->stat(index->path, &info), "examine", index->path, err));
    return file_write_at(file, index->path, records, info.size, err);
}

static void save(const path_index *index, const coverage *cover, size_t file_size, bool damaged) {
    SCRATCH(scope);
    size_t live_size = 0;
    for (size_t row = 0; row < cover->list->count; row++)
        live_size += cover->records[row] ? record_bytes(cover->records[row]).size : 0;
    bool replace = damaged || file_size > 2 * live_size + tolerated_waste;
    buf out = buf_make(&scope, largest_index);
    for (size_t i = 0; i < (replace ? cover->list->count : cover->missing.count); i++) {
        const uint64_t *record = cover->records[replace ? i : cover->missing.items[i]];
        if (record)
            buf_slice(&out, record_bytes(record));
    }
    error ignored;
    if (out.failure == OK && (replace || out.size > 0))
        (void)store_records(index, buf_contents(&out), replace, &ignored);
}

static status manifest_find_files(const manifest_source *source, const manifest_file *row,
                                  map *files, error *err) {
    SCRATCH(scope);
    manifest loaded;
    TRY(manifest_load(&scope, source, row, MANIFEST_NO_STATS, &loaded, err));
    for (size_t i = 0; i < loaded.count; i++) {
        const char *uri = NULL;
        TRY(location_key(&scope, loaded.entries[i].file.path, &uri, err));
        map_entry *wanted = map_find(files, slice_of(uri));
        if (wanted && loaded.entries[i].status != ENTRY_DELETED)
            wanted->value = files;
    }
    return OK;
}

static bool holds_any(const uint64_t *record, const uint64_t *hashes, size_t count) {
    for (size_t i = 0; record && i < count; i++)
        if (bsearch(&hashes[i], record + HEADER_WORDS, record[WORD_COUNT], sizeof *record,
                    compare_words))
            return true;
    return false;
}

status path_index_find(const path_index *index, const manifest_list *list, map *files, error *err) {
    if (files->entries.count == 0 || list->count == 0)
        return OK;
    SCRATCH(scope);
    coverage cover = {.source = &index->source,
                      .list = list,
                      .records = NEW_ARRAY(&scope, const uint64_t *, list->count)};
    uint64_t *hashes = NEW_ARRAY(&scope, uint64_t, files->entries.count);
    const char **keys = NEW_ARRAY(&scope, const char *, files->entries.count);
    TRY_ALLOC(cover.records && hashes && keys, err);
    slice file = {0};
    bool damaged = false;
    status loaded = file_read(&scope, index->path, largest_index, &file, err);
    TRY(match_records(&scope, loaded == OK ? file : (slice){0}, &cover, &damaged, err));
    TRY(parallel_for(&scope, cover.missing.count, PARALLEL_MOST_THREADS, index_manifest, &cover,
                     err));
    save(index, &cover, file.size, damaged || loaded == ERR_LIMIT);

    map by_key = {0};
    for (size_t i = 0; i < files->entries.count; i++) {
        TRY(location_key(&scope, files->entries.items[i].key.data, &keys[i], err));
        TRY_ALLOC(map_insert(&scope, &by_key, slice_of(keys[i])), err);
        hashes[i] = hash_of(keys[i], 0);
    }
    for (size_t row = 0; row < list->count; row++)
        if (holds_any(cover.records[row], hashes, files->entries.count))
            TRY(manifest_find_files(&index->source, &list->files[row], &by_key, err));
    for (size_t i = 0; i < files->entries.count; i++)
        if (map_find(&by_key, slice_of(keys[i]))->value)
            files->entries.items[i].value = files;
    return OK;
}

void path_index_note(const path_index *index, const manifest_file *row,
                     const manifest_entry *entries, size_t count) {
    SCRATCH(scope);
    error ignored;
    const uint64_t *record = NULL;
    if (make_record(&scope, row, entries, count, &record, &ignored) == OK)
        (void)store_records(index, record_bytes(record), false, &ignored);
}

status path_index_open(arena *scope, const char *state_dir, const manifest_source *source,
                       const char *branch, path_index *out, error *err) {
    uint64_t name = hash_of(branch, hash_of(source->cache_space, 0));
    *out = (path_index){text_format(scope, "%s/paths/%016" PRIx64 ".v1", state_dir, name), *source};
    TRY_ALLOC(out->path, err);
    return OK;
}
