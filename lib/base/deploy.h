/* Files with an owner and a mode, for setting up and examining a host. No protocol depends on
 * these, so they call the operating system directly instead of going through os.h. */
#ifndef ICEFENCE_BASE_DEPLOY_H
#define ICEFENCE_BASE_DEPLOY_H

#include "base/text.h"

#include <sys/types.h>

typedef struct {
    uid_t user;
    gid_t group;
    mode_t mode;
} file_rights;

/* The rights of a file that belongs to the named user, or to this process's if `name` is NULL.
 * Returns false if there is no such user. */
bool rights_for_user(const char *name, mode_t mode, file_rights *out);

/* Follows links. Returns false if the file cannot be examined. */
bool rights_of(const char *path, file_rights *out);

/* Whether the mode gives the user `who` all of `bits` (R_OK and so on). ACLs are not read. */
bool rights_allow(const file_rights *file, const file_rights *who, int bits);

/* Whether the file exists and allows that, and the folders above it let `who` through. */
bool rights_reach(const char *path, const file_rights *who, int bits);

/* Whether `path` is a link that another user, who owns its folder, may have pointed at a file that
 * is not theirs. */
bool link_is_doubtful(const char *path);

/* Makes a folder with these rights, and those above it open to all. One that exists is kept. */
status deploy_folder(const char *path, const file_rights *rights, error *err);

/* Puts a file in place atomically; at no moment does it have wider rights. If `path` is a link, its
 * target is replaced. */
status deploy_file(const char *path, slice contents, const file_rights *rights, error *err);

/* Makes `path` a symbolic link, atomically. */
status deploy_link(const char *path, const char *target, error *err);

/* The absolute path with every link resolved, or NULL if there is no such file. */
const char *path_resolve(arena *scope, const char *path);

/* `path`, taken from the current folder if it is relative. */
status path_absolute(arena *scope, const char *path, const char **absolute, error *err);

#endif
