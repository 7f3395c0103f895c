#include "disk.h"

#include "base/map.h"
#include "checks.h"

#include <errno.h>

enum {
    MOST_OPEN_FILES = 256
};

typedef enum {
    UNLOCKED,
    SHARED,
    EXCLUSIVE
} lock_kind;

typedef struct {
    const process *owner;
    disk_entry *entry;
    inode *node; /* NULL while the slot is free */
    lock_kind lock;
} descriptor;

static map entries;
static descriptor descriptors[MOST_OPEN_FILES];
static size_t descriptors_used;

static disk_entry *entry_at(slice path) {
    map_entry *known = map_find(&entries, path);
    if (known)
        return known->value;
    UNOBSERVED;
    disk_entry *entry = NEW(&world.scope, disk_entry);
    entry->path = slice_copy(&world.scope, path);
    map_insert(&world.scope, &entries, (slice){entry->path, path.size})->value = entry;
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    if (slash) {
        entry->parent = entry_at((slice){path.data, (size_t)(slash - path.data)});
        entry->sibling = entry->parent->first_child;
        entry->parent->first_child = entry;
    }
    return entry;
}

disk_entry *disk_find(const char *uri) {
    const char *colon = uri[0] == '/' ? NULL : strchr(uri, ':');
    slice path = slice_of(colon ? colon + strspn(colon + 1, "/") : uri);
    while (path.size > 0 && path.data[path.size - 1] == '/')
        path.size--;
    return entry_at(path);
}

static inode *new_inode(bool is_folder) {
    UNOBSERVED;
    inode *node = NEW(&world.scope, inode);
    *node = (inode){.is_folder = is_folder,
                    .contents = buf_make(&world.scope, 16 * MIB),
                    .modified_ms = os->wall_ms()};
    return node;
}

void disk_reset(void) {
    entries = (map){0};
    descriptors_used = 0;
    disk_entry *root = disk_find("/");
    root->node = root->synced_node = new_inode(true);
}

bool disk_is_durable(const disk_entry *file) {
    return file->node && file->node == file->synced_node && !file->node->is_dirty &&
           (!file->parent || disk_is_durable(file->parent));
}

static void sync_contents(inode *node) {
    UNOBSERVED;
    if (node->is_dirty)
        node->synced =
            (slice){slice_copy(&world.scope, buf_contents(&node->contents)), node->contents.size};
    node->is_dirty = false;
}

disk_entry *disk_put(const char *uri, slice contents) {
    UNOBSERVED;
    disk_entry *file = disk_find(uri);
    check_creation(file);
    for (disk_entry *folder = file->parent; folder; folder = folder->parent)
        folder->synced_node = folder->node = folder->node ? folder->node : new_inode(true);
    file->node = file->synced_node = new_inode(false);
    buf_slice(&file->node->contents, contents);
    file->node->is_dirty = true;
    sync_contents(file->node);
    return file;
}

void disk_delete(disk_entry *file) {
    if (file->node)
        check_deletion(file);
    file->node = file->synced_node = NULL;
}

void disk_visit_files(disk_entry *folder, void (*visit)(void *, disk_entry *), void *context) {
    for (disk_entry *child = folder->first_child; child; child = child->sibling) {
        if (child->node && !child->node->is_folder)
            visit(context, child);
        disk_visit_files(child, visit, context);
    }
}

/* Only a file that was never synced is torn; a rewrite in place is kept or lost whole. */
static void lose_contents(inode *node) {
    size_t torn = node->synced.size ? 0 : (size_t)sim_between(0, (int64_t)node->contents.size);
    if (node->is_dirty && sim_chance(700)) {
        buf_truncate(&node->contents, torn);
        buf_slice(&node->contents, node->synced);
    }
    sync_contents(node);
}

static void lose_below(disk_entry *folder) {
    for (disk_entry *child = folder->first_child; child; child = child->sibling) {
        if (child->node != child->synced_node && sim_chance(700))
            child->node = child->synced_node;
        child->synced_node = child->node = folder->node ? child->node : NULL;
        if (child->node)
            lose_contents(child->node);
        lose_below(child);
    }
}

void disk_lose_unsynced(int host) {
    UNOBSERVED;
    lose_below(disk_find(host == EVERY_HOST ? "/" : TEXT("/host%d", host)));
    check_live_files();
}

void disk_drop_locks(const process *owner) {
    for (size_t i = 0; i < descriptors_used; i++)
        if (descriptors[i].owner == owner)
            descriptors[i].lock = UNLOCKED;
}

size_t disk_open_files(void) {
    size_t count = 0;
    for (size_t i = 0; i < descriptors_used; i++)
        count += descriptors[i].node != NULL;
    return count;
}

#define BEGIN_IO(fate)                                                                             \
    fault fate = io_begin(world.rates.storage);                                                    \
    if ((fate) == FAULT_BEFORE) {                                                                  \
        trace("I/O FAILS in %s", __func__);                                                        \
        return -EIO;                                                                               \
    }

static disk_entry *reach(const char *path) {
    check_access(path);
    return disk_find(path);
}

static int sim_open(const char *path, open_mode mode) {
    BEGIN_IO(fate)
    disk_entry *entry = reach(path);
    if (entry->node && mode == OPEN_CREATE)
        return -EEXIST;
    if (!entry->node && (mode == OPEN_READ || !entry->parent->node))
        return -ENOENT;
    /* The caller of a failed open cannot know that it made a file. */
    if (fate == FAULT_AFTER)
        return -EMFILE;
    if (!entry->node) {
        check_creation(entry);
        entry->node = new_inode(false);
    }
    if (!io_end(fate))
        return -EIO;
    size_t file = 0;
    while (file < descriptors_used && descriptors[file].node)
        file++;
    CHECK(file < MOST_OPEN_FILES, "memory", "too many files are open");
    descriptors_used += file == descriptors_used;
    descriptors[file] = (descriptor){task_process(), entry, entry->node, UNLOCKED};
    return (int)file;
}

static void sim_close(int file) {
    descriptors[file] = (descriptor){0};
}

static int64_t sim_read(int file, void *data, size_t size, int64_t offset) {
    slice all = buf_contents(&descriptors[file].node->contents);
    if ((size_t)offset >= all.size && !(task_process() && task_process()->dead))
        return 0;
    BEGIN_IO(fate)
    all = buf_contents(&descriptors[file].node->contents);
    size_t left = (size_t)offset < all.size ? all.size - (size_t)offset : 0;
    size = size < left ? size : left;
    if (size > 0)
        memcpy(data, all.data + offset, size);
    return io_end(fate) ? (int64_t)size : -EIO;
}

static int64_t sim_write(int file, const void *data, size_t size, int64_t offset) {
    BEGIN_IO(fate)
    UNOBSERVED;
    inode *node = descriptors[file].node;
    if (fate != FAULT_NONE)
        size = (size_t)sim_between(0, (int64_t)size);
    size_t end = (size_t)offset + size;
    if (end > node->contents.size) {
        size_t more = end - node->contents.size;
        memset(buf_reserve(&node->contents, more), 0, more);
        buf_advance(&node->contents, more);
    }
    if (size > 0)
        memcpy(node->contents.data + offset, data, size);
    node->is_dirty = true;
    node->modified_ms = os->wall_ms();
    return io_end(fate) ? (int64_t)size : -ENOSPC;
}

static int sim_sync(int file) {
    BEGIN_IO(fate)
    sync_contents(descriptors[file].node);
    for (disk_entry *child = descriptors[file].entry->first_child; child; child = child->sibling)
        child->synced_node = child->node;
    return io_end(fate) ? 0 : -EIO;
}

static int sim_try_lock(int file, bool exclusive) {
    if (task_process() && task_process()->dead)
        return -EIO;
    for (size_t i = 0; i < descriptors_used; i++)
        if (i != (size_t)file && descriptors[i].node == descriptors[file].node &&
            descriptors[i].lock > (exclusive ? UNLOCKED : SHARED))
            return -EWOULDBLOCK;
    descriptors[file].lock = exclusive ? EXCLUSIVE : SHARED;
    return 0;
}

static file_info describe(const inode *node) {
    return (file_info){(int64_t)node->contents.size, node->modified_ms, node->is_folder, false};
}

static int sim_stat(const char *path, file_info *info) {
    BEGIN_IO(fate)
    const inode *node = reach(path)->node;
    if (node)
        *info = describe(node);
    return !io_end(fate) ? -EIO : node ? 0 : -ENOENT;
}

static int sim_rename(const char *from, const char *to) {
    BEGIN_IO(fate)
    disk_entry *source = reach(from), *target = reach(to);
    if (!source->node)
        return -ENOENT;
    target->node = source->node;
    source->node = NULL;
    return io_end(fate) ? 0 : -EIO;
}

static int remove_entry(const char *path) {
    BEGIN_IO(fate)
    disk_entry *entry = reach(path);
    if (!entry->node)
        return -ENOENT;
    for (const disk_entry *child = entry->first_child; child; child = child->sibling)
        if (child->node)
            return -ENOTEMPTY;
    check_deletion(entry);
    entry->node = NULL;
    return io_end(fate) ? 0 : -EIO;
}

static int sim_remove(const char *path) {
    int result = remove_entry(path);
    world.deletion_failed |= result == -EIO && !task_process()->dead;
    return result;
}

static int sim_make_folder(const char *path) {
    BEGIN_IO(fate)
    disk_entry *entry = disk_find(path);
    if (entry->node || !entry->parent->node)
        return entry->node ? -EEXIST : -ENOENT;
    entry->node = new_inode(true);
    return io_end(fate) ? 0 : -EIO;
}

static int sim_list(const char *path, folder_visitor visit, void *context) {
    BEGIN_IO(fate)
    const disk_entry *folder = reach(path);
    if (!folder->node)
        return -ENOENT;
    for (const disk_entry *child = folder->first_child; child; child = child->sibling) {
        file_info info = child->node ? describe(child->node) : (file_info){0};
        if (child->node && !visit(context, strrchr(child->path, '/') + 1, &info))
            break;
    }
    return io_end(fate) ? 0 : -EIO;
}

void disk_install(os_interface *into) {
    into->open = sim_open;
    into->close = sim_close;
    into->read = sim_read;
    into->write = sim_write;
    into->sync = sim_sync;
    into->try_lock = sim_try_lock;
    into->stat = sim_stat;
    into->rename = sim_rename;
    into->remove = sim_remove;
    into->make_folder = sim_make_folder;
    into->list = sim_list;
}
