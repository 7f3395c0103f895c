/* Local files, through the `os` table. A write counts as durable only once the file, its name and
 * the folders above it have been synced, so that a crash cannot lose a file that a commit names. */
#include "base/file.h"

#include <errno.h>
#include <inttypes.h>

enum {
    FIRST_READ = 16 * 1024,
    SHORTEST_LOCK_WAIT_US = 100,
    LONGEST_LOCK_WAIT_US = 10000
};

status file_check(int64_t result, const char *verb, const char *path, error *err) {
    if (result >= 0)
        return OK;
    int number = (int)-result;
    status code = number == ENOENT                      ? ERR_NOT_FOUND
                  : number == EEXIST                    ? ERR_EXISTS
                  : number == EACCES || number == EPERM ? ERR_DENIED
                                                        : ERR_IO;
    char reason[128];
    return FAIL(err, code, "cannot %s %s: %s", verb, path,
                strerror_r(number, reason, sizeof reason));
}

static void close_file(void *file) {
    os->close((int)(intptr_t)file);
}

status file_open(arena *scope, const char *path, open_mode mode, int *file, error *err) {
    *file = os->open(path, mode);
    TRY(file_check(*file, mode == OPEN_READ ? "open" : "create", path, err));
    TRY_ALLOC(arena_defer(scope, close_file, (void *)(intptr_t)*file), err);
    return OK;
}

/* Appends up to `size` bytes, stopping early only at the end of the file. */
static status read_into(buf *out, int file, const char *path, int64_t offset, size_t size,
                        error *err) {
    char *end = buf_reserve(out, size);
    TRY(buf_check(out, path, err));
    for (size_t done = 0; done < size;) {
        int64_t got = os->read(file, end + done, size - done, offset + (int64_t)done);
        TRY(file_check(got, "read", path, err));
        if (got == 0)
            break;
        done += (size_t)got;
        buf_advance(out, (size_t)got);
    }
    return OK;
}

status file_read(arena *scope, const char *path, size_t limit, slice *contents, error *err) {
    SCRATCH(descriptor);
    int file = -1;
    TRY(file_open(&descriptor, path, OPEN_READ, &file, err));
    buf out = buf_make(scope, SIZE_MAX / 4);
    for (size_t wanted = FIRST_READ;;) {
        TRY(read_into(&out, file, path, (int64_t)out.size, wanted - out.size, err));
        file_info info = {0};
        if (out.size == wanted)
            TRY(file_check(os->stat(path, &info), "examine", path, err));
        size_t size = (size_t)info.size > out.size ? (size_t)info.size : out.size;
        if (size > limit)
            return FAIL(err, ERR_LIMIT, "%s is over the size limit of %zu bytes", path, limit);
        if (out.size < wanted)
            break;
        wanted = size + FIRST_READ;
    }
    *contents = buf_contents(&out);
    return OK;
}

status file_read_range(arena *scope, const char *path, int64_t offset, size_t size, slice *contents,
                       error *err) {
    SCRATCH(descriptor);
    int file = -1;
    TRY(file_open(&descriptor, path, OPEN_READ, &file, err));
    buf out = buf_make(scope, size);
    TRY(read_into(&out, file, path, offset, size, err));
    *contents = buf_contents(&out);
    return OK;
}

typedef struct {
    int file;
    const char *path;
    int64_t offset;
} file_position;

static status read_exactly(void *context, int64_t offset, char *into, size_t size, error *err) {
    const file_position *start = context;
    offset += start->offset;
    for (size_t done = 0; done < size;) {
        int64_t got = os->read(start->file, into + done, size - done, offset + (int64_t)done);
        TRY(file_check(got, "read", start->path, err));
        if (got == 0)
            return FAIL(err, ERR_MALFORMED, "%s ends before byte %" PRId64, start->path,
                        offset + (int64_t)size);
        done += (size_t)got;
    }
    return OK;
}

status file_as_source(arena *scope, const char *path, int64_t offset, int64_t size,
                      byte_source *out, error *err) {
    file_position *start = NEW(scope, file_position);
    TRY_ALLOC(start, err);
    *start = (file_position){.path = path, .offset = offset};
    *out = (byte_source){read_exactly, start, size};
    return file_open(scope, path, OPEN_READ, &start->file, err);
}

status file_write_at(int file, const char *path, slice data, int64_t offset, error *err) {
    for (size_t done = 0; done < data.size;) {
        int64_t put = os->write(file, data.data + done, data.size - done, offset + (int64_t)done);
        TRY(file_check(put == 0 ? -ENOSPC : put, "write", path, err));
        done += (size_t)put;
    }
    return OK;
}

static const char *parent_of(arena *scope, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : slice_copy(scope, (slice){path, (size_t)(slash - path)});
}

status file_sync_parent(const char *path, error *err) {
    SCRATCH(scope);
    const char *parent = parent_of(&scope, path);
    TRY_ALLOC(parent, err);
    int folder = -1;
    TRY(file_open(&scope, parent, OPEN_READ, &folder, err));
    return file_check(os->sync(folder), "sync", parent, err);
}

static bool note_entry(void *found, const char *name, const file_info *info) {
    (void)name, (void)info;
    *(bool *)found = true;
    return false;
}

/* Nothing is put into a folder before its own name is durable, so one with an entry needs no sync.
 * An empty one may come from a process that died before it could sync. */
status file_make_parents(const char *path, error *err) {
    SCRATCH(scope);
    const char *parent = parent_of(&scope, path);
    TRY_ALLOC(parent, err);
    bool has_entry = false;
    int listed = os->list(parent, note_entry, &has_entry);
    if (has_entry || listed == -EACCES || text_equal(parent, path))
        return OK;
    TRY(file_make_parents(parent, err));
    int made = listed == 0 ? -EEXIST : os->make_folder(parent);
    TRY(file_check(made == -EEXIST ? 0 : made, "make the folder", parent, err));
    status synced = file_sync_parent(parent, err);
    return made == -EEXIST && synced == ERR_DENIED ? OK : synced;
}

static status open_making_parents(arena *scope, const char *path, open_mode mode, int *file,
                                  error *err) {
    TRY(file_make_parents(path, err));
    return file_open(scope, path, mode, file, err);
}

static status append(void *context, slice bytes, error *err) {
    file_position *end = context;
    TRY(file_write_at(end->file, end->path, bytes, end->offset, err));
    end->offset += (int64_t)bytes.size;
    return OK;
}

/* Writes `source`, or `contents` if that is NULL. */
static status write_new(const char *path, slice contents, const byte_source *source, error *err) {
    SCRATCH(scope);
    int file = -1;
    status result = open_making_parents(&scope, path, OPEN_CREATE, &file, err);
    file_position end = {file, path, 0};
    if (result == OK)
        result = source ? stream_copy(source, (byte_sink){append, &end}, err)
                        : append(&end, contents, err);
    if (result == OK)
        result = file_check(os->sync(file), "sync", path, err);
    if (result != OK && file >= 0)
        os->remove(path);
    return result;
}

static status sync_name_or_remove(const char *path, error *err) {
    status result = file_sync_parent(path, err);
    if (result != OK)
        os->remove(path);
    return result;
}

status file_create(const char *path, slice contents, error *err) {
    TRY(write_new(path, contents, NULL, err));
    return sync_name_or_remove(path, err);
}

status file_create_from(const char *path, const byte_source *contents, error *err) {
    TRY(write_new(path, (slice){0}, contents, err));
    return sync_name_or_remove(path, err);
}

status file_replace(const char *path, slice contents, error *err) {
    SCRATCH(scope);
    const char *temporary = text_format(&scope, "%s.new", path);
    TRY_ALLOC(temporary, err);
    os->remove(temporary); /* left by a crash */
    TRY(write_new(temporary, contents, NULL, err));
    TRY(file_check(os->rename(temporary, path), "replace", path, err));
    return file_sync_parent(path, err);
}

status file_lock(arena *holder, const char *path, bool exclusive, deadline due, error *err) {
    SCRATCH(attempt);
    int file = -1;
    if (file_open(&attempt, path, OPEN_READ, &file, err) != OK)
        TRY(open_making_parents(&attempt, path, OPEN_LOCK, &file, err));
    int result = 0;
    for (int64_t wait_us = SHORTEST_LOCK_WAIT_US;
         (result = os->try_lock(file, exclusive)) == -EWOULDBLOCK;) {
        if (deadline_left_ms(due) == 0)
            return FAIL(err, ERR_TIMEOUT, "another process holds the lock %s", path);
        os->sleep_us(wait_us);
        if (wait_us < LONGEST_LOCK_WAIT_US)
            wait_us += wait_us / 4;
    }
    TRY(file_check(result, "lock", path, err));
    arena_adopt(holder, &attempt);
    return OK;
}
