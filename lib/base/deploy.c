/* Creates the files, folders and links of an installation with the right owner and mode, and works
 * out what another user may read. `setup` and `doctor` use it. */
#include "base/deploy.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static status check(int result, const char *verb, const char *path, error *err) {
    return file_check(result < 0 ? -errno : 0, verb, path, err);
}

bool rights_for_user(const char *name, mode_t mode, file_rights *out) {
    *out = (file_rights){geteuid(), getegid(), mode};
    if (!name)
        return true;
    char strings[4096];
    struct passwd entry, *found = NULL;
    if (getpwnam_r(name, &entry, strings, sizeof strings, &found) != 0 || !found)
        return false;
    *out = (file_rights){entry.pw_uid, entry.pw_gid, mode};
    return true;
}

bool rights_of(const char *path, file_rights *out) {
    struct stat found;
    if (stat(path, &found) != 0)
        return false;
    *out = (file_rights){found.st_uid, found.st_gid, found.st_mode & ALLPERMS};
    return true;
}

static bool is_in_group(const file_rights *who, gid_t group) {
    char strings[4096];
    struct passwd entry, *found = NULL;
    gid_t groups[256];
    int count = COUNT_OF(groups);
    if (getpwuid_r(who->user, &entry, strings, sizeof strings, &found) != 0 || !found ||
        getgrouplist(entry.pw_name, who->group, groups, &count) < 0)
        return who->group == group;
    while (count > 0 && groups[count - 1] != group)
        count--;
    return count > 0;
}

bool rights_allow(const file_rights *file, const file_rights *who, int bits) {
    int shift = file->user == who->user ? 6 : is_in_group(who, file->group) ? 3 : 0;
    return who->user == 0 || (int)(file->mode >> shift & (mode_t)bits) == bits;
}

bool rights_reach(const char *path, const file_rights *who, int bits) {
    char resolved[PATH_MAX];
    if (who->user == geteuid())
        return access(path, bits) == 0;
    if (!realpath(path, resolved))
        return false;
    for (char *at = resolved; !text_equal(at, "/"); at = dirname(at), bits = X_OK) {
        file_rights found;
        if (!rights_of(at, &found) || !rights_allow(&found, who, bits))
            return false;
    }
    return true;
}

bool link_is_doubtful(const char *path) {
    char copy[PATH_MAX];
    struct stat link;
    file_rights folder, target;
    snprintf(copy, sizeof copy, "%s", path);
    return lstat(path, &link) == 0 && S_ISLNK(link.st_mode) && rights_of(path, &target) &&
           rights_of(dirname(copy), &folder) && folder.user != 0 && folder.user != geteuid() &&
           folder.user != target.user;
}

static status make_parents(const char *path, error *err) {
    SCRATCH(scope);
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return OK;
    const char *parent = slice_copy(&scope, (slice){path, (size_t)(slash - path)});
    TRY_ALLOC(parent, err);
    return deploy_folder(parent, &(file_rights){geteuid(), getegid(), 0755}, err);
}

status deploy_folder(const char *path, const file_rights *rights, error *err) {
    if (access(path, F_OK) == 0)
        return OK;
    TRY(make_parents(path, err));
    if (mkdir(path, 0700) != 0)
        return check(errno == EEXIST ? 0 : -1, "make the folder", path, err);
    TRY(check(lchown(path, rights->user, rights->group), "set the owner of", path, err));
    return check(chmod(path, rights->mode), "set the mode of", path, err);
}

static status fill(int file, const char *path, slice contents, const file_rights *rights,
                   error *err) {
    TRY(check(fchown(file, rights->user, rights->group), "set the owner of", path, err));
    TRY(check(fchmod(file, rights->mode), "set the mode of", path, err));
    for (size_t done = 0; done < contents.size;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(file, contents.data + done, contents.size - done));
        TRY(check((int)put, "write", path, err));
        done += (size_t)put;
    }
    return check(fsync(file), "sync", path, err);
}

static status move_into_place(status so_far, const char *temporary, const char *path, error *err) {
    status result = so_far == OK ? check(rename(temporary, path), "replace", path, err) : so_far;
    if (result != OK)
        unlink(temporary);
    return result;
}

status deploy_file(const char *path, slice contents, const file_rights *rights, error *err) {
    SCRATCH(scope);
    const char *target = path_resolve(&scope, path);
    path = target ? target : path;
    TRY(make_parents(path, err));
    char *temporary = text_format(&scope, "%s.XXXXXX", path);
    TRY_ALLOC(temporary, err);
    int file = mkostemp(temporary, O_CLOEXEC);
    TRY(check(file, "write", path, err));
    status result = fill(file, path, contents, rights, err);
    close(file);
    return move_into_place(result, temporary, path, err);
}

status deploy_link(const char *path, const char *target, error *err) {
    SCRATCH(scope);
    TRY(make_parents(path, err));
    const char *temporary = text_format(&scope, "%s.%ld", path, (long)getpid());
    TRY_ALLOC(temporary, err);
    TRY(check(symlink(target, temporary), "make the link", path, err));
    return move_into_place(OK, temporary, path, err);
}

const char *path_resolve(arena *scope, const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? text_copy(scope, resolved) : NULL;
}

status path_absolute(arena *scope, const char *path, const char **absolute, error *err) {
    char folder[PATH_MAX];
    *absolute = path;
    if (path[0] == '/')
        return OK;
    TRY(check(getcwd(folder, sizeof folder) ? 0 : -1, "find", "the current folder", err));
    TRY_ALLOC(*absolute = text_format(scope, "%s/%s", folder, path), err);
    return OK;
}
