/* The real operating system behind the `os` table: Linux system calls, and libcurl for HTTP. */
#include "base/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int64_t microseconds(struct timespec time) {
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static int64_t read_clock_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return microseconds(now);
}

static int64_t native_wall_ms(void) {
    return read_clock_us(CLOCK_REALTIME) / 1000;
}

static int64_t native_monotonic_us(void) {
    return read_clock_us(CLOCK_MONOTONIC);
}

static void native_sleep_us(int64_t duration) {
    struct timespec left = {duration / 1000000, duration % 1000000 * 1000};
    while (duration > 0 && nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

static void native_random(void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = getrandom((char *)bytes + done, size - done, 0);
        if (got < 0 && errno != EINTR)
            abort(); /* guessable ids and keys would be worse than stopping */
        done += got > 0 ? (size_t)got : 0;
    }
}

static int64_t or_errno(int64_t result) {
    return result < 0 ? -errno : result;
}

/* Whether root is about to create `path` in another user's folder. That user's service must be able
 * to use the file whatever the umask, so it is then made the owner.
 */
static bool belongs_to_service(const char *path, struct stat *parent) {
    char copy[PATH_MAX];
    if (geteuid() != 0)
        return false;
    snprintf(copy, sizeof copy, "%s", path);
    return stat(dirname(copy), parent) == 0 && parent->st_uid != 0;
}

/* Changes the owner only of a file that this call creates: an existing one may be a hard link to a
 * file of root's. */
static int create_for(const struct stat *parent, const char *path, int flags) {
    int file = (int)or_errno(TEMP_FAILURE_RETRY(open(path, flags | O_EXCL, 0666)));
    if (file < 0 || fchown(file, parent->st_uid, parent->st_gid) == 0 || errno == EPERM)
        return file;
    int failure = -errno;
    close(file);
    return failure;
}

static int native_open(const char *path, open_mode mode) {
    /* O_NONBLOCK keeps a FIFO from hanging the caller, and means nothing on a regular file. */
    static const int flags[] = {[OPEN_READ] = O_RDONLY | O_NONBLOCK,
                                [OPEN_CREATE] = O_WRONLY | O_CREAT | O_EXCL,
                                [OPEN_UPDATE] = O_RDWR | O_CREAT | O_NOFOLLOW,
                                [OPEN_LOCK] = O_RDONLY | O_CREAT | O_NOFOLLOW};
    struct stat parent;
    int file = mode != OPEN_READ && belongs_to_service(path, &parent)
                   ? create_for(&parent, path, flags[mode] | O_CLOEXEC)
                   : -EEXIST;
    if (file != -EEXIST)
        return file;
    return (int)or_errno(TEMP_FAILURE_RETRY(open(path, flags[mode] | O_CLOEXEC, 0666)));
}

static void native_close(int file) {
    close(file);
}

static int64_t native_read(int file, void *data, size_t size, int64_t offset) {
    return or_errno(TEMP_FAILURE_RETRY(pread(file, data, size, offset)));
}

static int64_t native_write(int file, const void *data, size_t size, int64_t offset) {
    return or_errno(TEMP_FAILURE_RETRY(pwrite(file, data, size, offset)));
}

static int native_sync(int file) {
    return (int)or_errno(fsync(file));
}

static int native_try_lock(int file, bool exclusive) {
    return (int)or_errno(flock(file, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB));
}

static file_info describe(const struct stat *found) {
    return (file_info){.size = found->st_size,
                       .modified_ms = microseconds(found->st_mtim) / 1000,
                       .is_folder = S_ISDIR(found->st_mode),
                       .is_link = S_ISLNK(found->st_mode)};
}

static int native_stat(const char *path, file_info *info) {
    struct stat found;
    if (stat(path, &found) != 0)
        return -errno;
    *info = describe(&found);
    return 0;
}

static int native_rename(const char *from, const char *to) {
    return (int)or_errno(rename(from, to));
}

static int native_remove(const char *path) {
    return (int)or_errno(remove(path));
}

static int native_make_folder(const char *path) {
    if (mkdir(path, 0777) != 0)
        return -errno;
    struct stat parent;
    if (!belongs_to_service(path, &parent))
        return 0;
    return lchown(path, parent.st_uid, parent.st_gid) == 0 || errno == EPERM ? 0 : -errno;
}

/* Returns 1 to go on, 0 if the visitor has had enough, or -errno. */
static int visit_entries(int folder, const char *entries, size_t size, folder_visitor visit,
                         void *context) {
    for (size_t at = 0; at < size; at += ((const struct dirent64 *)(entries + at))->d_reclen) {
        const char *name = entries + at + offsetof(struct dirent64, d_name);
        struct stat found;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        if (fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) != 0) {
            if (errno == ENOENT)
                continue;
            return -errno;
        }
        file_info info = describe(&found);
        if (!visit(context, name, &info))
            return 0;
    }
    return 1;
}

/* Reads a little at a time, unlike readdir, since every durable write asks whether a folder is
 * empty. */
static int native_list(const char *path, folder_visitor visit, void *context) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -errno;
    struct dirent64 entries[4];
    int result = 1;
    while (result > 0) {
        result = (int)or_errno(getdents64(folder, entries, sizeof entries - sizeof entries[0]));
        if (result > 0)
            result = visit_entries(folder, (const char *)entries, (size_t)result, visit, context);
    }
    close(folder);
    return result;
}

const os_interface os_native = {
    .reallocate = realloc,
    .release = free,
    .wall_ms = native_wall_ms,
    .monotonic_us = native_monotonic_us,
    .sleep_us = native_sleep_us,
    .random = native_random,
    .open = native_open,
    .close = native_close,
    .read = native_read,
    .write = native_write,
    .sync = native_sync,
    .try_lock = native_try_lock,
    .stat = native_stat,
    .rename = native_rename,
    .remove = native_remove,
    .make_folder = native_make_folder,
    .list = native_list,
    .http = http_curl_exchange,
    .threads = true,
};

const os_interface *os = &os_native;
