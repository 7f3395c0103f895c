/* The mutex guards only the index. Files are read and written outside it, so a reader may find its
 * file just evicted, which is a miss like any other. */
#include "gateway/cache/disk.h"

#include "base/deploy.h"
#include "base/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#define NAME_FORMAT "%016" PRIx64 "%016" PRIx64 "-%016" PRIx64 ".block"

enum {
    NAME_SIZE = 55,
    /* A block used this recently is not replaced. Otherwise a repeated scan of more than the cache
     * holds would write every block, and evict each before its next use. */
    PROTECTED_MS = 60000,
    LEAST_COST = 64 * 1024,                /* bounds the number of files, and so the index */
    LEAST_FREE_BYTES = 1024 * 1024 * 1024, /* the disk may also hold the journal of commits */
};

typedef struct {
    char format[8];
    XXH64_canonical_t checksum;
} block_header;

typedef struct {
    index_entry entry;
    size_t cost;
    int64_t used_ms;
} disk_block;

typedef struct {
    char text[PATH_MAX];
} block_path;

static block_path path_of(const block_disk *disk, const block_key *key) {
    block_path path;
    snprintf(path.text, sizeof path.text, "%s/" NAME_FORMAT, disk->folder, key->file[0],
             key->file[1], key->number);
    return path;
}

/* Takes only the names that path_of makes, so nobody else's file is ever deleted. */
static bool key_of(const char *name, block_key *key) {
    if (strlen(name) != NAME_SIZE)
        return false;
    char text[NAME_SIZE + 1] = "";
    memcpy(text, name, 16);
    *key = (block_key){{strtoull(text, NULL, 16), strtoull(name + 16, NULL, 16)},
                       strtoull(name + 33, NULL, 16)};
    snprintf(text, sizeof text, NAME_FORMAT, key->file[0], key->file[1], key->number);
    return text_equal(text, name);
}

static block_header header_of(const block_key *key, slice data) {
    block_header header = {.format = {'I', 'F', 'B', 'L', 'O', 'C', 'K', 1}};
    XXH64_hash_t seed = XXH3_64bits(key, sizeof *key);
    XXH64_canonicalFromHash(&header.checksum, XXH3_64bits_withSeed(data.data, data.size, seed));
    return header;
}

static size_t cost_of(size_t file_size) {
    return file_size > LEAST_COST ? file_size : LEAST_COST;
}

static bool add(block_disk *disk, const disk_block *known) {
    disk_block *item = os->reallocate(NULL, sizeof *item);
    if (!item)
        return false;
    *item = *known;
    pthread_mutex_lock(&disk->mutex);
    index_add(&disk->index, &item->entry);
    disk->size += item->cost;
    pthread_mutex_unlock(&disk->mutex);
    return true;
}

static void forget(block_disk *disk, disk_block *item) {
    index_remove(&disk->index, &item->entry);
    disk->size -= item->cost;
    os->release(item);
}

/* Removes the least recently used block, if that use was no later than `used_by_ms`. */
static bool remove_oldest(block_disk *disk, int64_t used_by_ms) {
    pthread_mutex_lock(&disk->mutex);
    disk_block *item = (disk_block *)TAILQ_FIRST(&disk->index.by_use);
    bool goes = item && item->used_ms <= used_by_ms;
    block_key key = goes ? item->entry.key : (block_key){0};
    if (goes)
        forget(disk, item);
    pthread_mutex_unlock(&disk->mutex);
    if (goes)
        os->remove(path_of(disk, &key).text);
    return goes;
}

static bool make_room(block_disk *disk, size_t room, int64_t used_by_ms) {
    while (disk->size + room > disk->capacity)
        if (!remove_oldest(disk, used_by_ms))
            return false;
    return true;
}

void disk_remove_idle(block_disk *disk) {
    while (remove_oldest(disk, os->wall_ms() - disk->idle_ms)) {
    }
}

typedef struct {
    arena *scope;
    VECTOR(disk_block) blocks;
    bool out_of_memory;
} listing;

static bool note_file(void *context, const char *name, const file_info *info) {
    listing *found = context;
    block_key key;
    if (!key_of(name, &key))
        return true;
    disk_block *slot = VECTOR_PUSH(found->scope, &found->blocks);
    int64_t now = os->wall_ms();
    if (slot)
        *slot = (disk_block){.entry.key = key,
                             .cost = cost_of((size_t)info->size),
                             .used_ms = info->modified_ms < now ? info->modified_ms : now};
    found->out_of_memory = !slot;
    return slot != NULL;
}

static int by_use(const void *a, const void *b) {
    int64_t first = ((const disk_block *)a)->used_ms, second = ((const disk_block *)b)->used_ms;
    return (first > second) - (first < second);
}

static status load_index(block_disk *disk, error *err) {
    SCRATCH(scope);
    listing found = {.scope = &scope};
    TRY(file_check(os->list(disk->folder, note_file, &found), "list", disk->folder, err));
    TRY_ALLOC(!found.out_of_memory, err);
    if (found.blocks.count > 0)
        qsort(found.blocks.items, found.blocks.count, sizeof(disk_block), by_use);
    for (size_t i = 0; i < found.blocks.count; i++)
        TRY_ALLOC(add(disk, &found.blocks.items[i]), err);
    return OK;
}

static void close_disk(void *context) {
    block_disk *disk = context;
    index_entry *entry = NULL, *next = TAILQ_FIRST(&disk->index.by_use);
    while ((entry = next)) {
        next = TAILQ_NEXT(entry, by_use);
        os->release(entry);
    }
}

static status claim_folder(arena *owner, const char *folder, error *err) {
    const char *lock = text_format(owner, "%s/lock", folder);
    TRY_ALLOC(lock, err);
    if (strlen(folder) + 1 + NAME_SIZE >= PATH_MAX)
        return FAIL(err, ERR_CONFIG, "the path of the cache's folder is too long");
    file_rights owner_only;
    rights_for_user(NULL, 0700, &owner_only);
    TRY(deploy_folder(folder, &owner_only, err));
    status locked = file_lock(owner, lock, true, deadline_in(0), err);
    return locked == ERR_TIMEOUT
               ? FAIL(err, ERR_EXISTS,
                      "another gateway is using the cache in %s; to load a changed config, restart "
                      "that one, as with 'systemctl restart icefence-serve'",
                      folder)
               : locked;
}

status disk_open(arena *owner, const char *folder, size_t capacity, int64_t idle_ms,
                 block_disk *disk, error *err) {
    *disk = (block_disk){.folder = folder,
                         .capacity = folder ? capacity : 0,
                         .idle_ms = idle_ms,
                         .mutex = PTHREAD_MUTEX_INITIALIZER};
    TRY_ALLOC(index_init(owner, &disk->index, disk->capacity), err);
    TRY_ALLOC(arena_defer(owner, close_disk, disk), err);
    if (!folder)
        return OK;
    TRY(claim_folder(owner, folder, err));
    TRY(load_index(disk, err));
    make_room(disk, 0, INT64_MAX);
    disk_remove_idle(disk);
    return OK;
}

static bool find(block_disk *disk, const block_key *key, bool mark_used) {
    pthread_mutex_lock(&disk->mutex);
    disk_block *item = (disk_block *)index_find(&disk->index, key);
    if (item && mark_used) {
        item->used_ms = os->wall_ms();
        index_mark_used(&disk->index, &item->entry);
    }
    pthread_mutex_unlock(&disk->mutex);
    return item != NULL;
}

bool disk_has(block_disk *disk, const block_key *key) {
    return find(disk, key, false);
}

static bool read_checked(const char *path, const block_key *key, char *data, size_t size) {
    int file = os->open(path, OPEN_READ);
    if (file < 0)
        return false;
    block_header stored;
    bool is_whole = os->read(file, &stored, sizeof stored, 0) == (int64_t)sizeof stored &&
                    os->read(file, data, size, sizeof stored) == (int64_t)size;
    os->close(file);
    if (!is_whole)
        return false;
    block_header expected = header_of(key, (slice){data, size});
    return memcmp(&stored, &expected, sizeof stored) == 0;
}

bool disk_read(block_disk *disk, const block_key *key, char *data, size_t size) {
    if (!find(disk, key, true))
        return false;
    block_path path = path_of(disk, key);
    if (read_checked(path.text, key, data, size))
        return true;
    pthread_mutex_lock(&disk->mutex);
    disk_block *item = (disk_block *)index_find(&disk->index, key);
    if (item) { /* otherwise it was only evicted meanwhile */
        os->remove(path.text);
        forget(disk, item);
        disk->damaged_blocks++;
    }
    pthread_mutex_unlock(&disk->mutex);
    return false;
}

static bool write_file(const char *path, const block_key *key, slice data) {
    int file = os->open(path, OPEN_CREATE);
    if (file < 0)
        return false;
    block_header header = header_of(key, data);
    error err;
    bool written =
        file_write_at(file, path, (slice){(const char *)&header, sizeof header}, 0, &err) == OK &&
        file_write_at(file, path, data, sizeof header, &err) == OK;
    os->close(file);
    return written;
}

static bool is_nearly_full(const block_disk *disk) {
    struct statvfs space;
    if (statvfs(disk->folder, &space) != 0)
        return false;
    /* A small disk keeps a tenth of itself free instead. */
    return space.f_bavail * space.f_frsize < LEAST_FREE_BYTES &&
           space.f_bavail < space.f_blocks / 10;
}

void disk_write(block_disk *disk, const block_key *key, slice data) {
    disk_block item = {.entry.key = *key,
                       .cost = cost_of(sizeof(block_header) + data.size),
                       .used_ms = os->wall_ms()};
    if (item.cost > disk->capacity || disk_has(disk, key) ||
        !make_room(disk, item.cost, item.used_ms - PROTECTED_MS))
        return;
    block_path path = path_of(disk, key);
    if (!is_nearly_full(disk) && write_file(path.text, key, data) && add(disk, &item))
        return;
    os->remove(path.text);
    remove_oldest(disk, INT64_MAX); /* gives space back */
    disk->failed_writes++;
}
