/* A writer creates a draft under a name of its own, deletes every other draft of the same target,
 * reads the target, and renames its draft over it. Of two writers, at least one sees the other's
 * draft. That draft is then either renamed before the target is read, or deleted and never renamed.
 * So no update is lost, whoever is paused and for how long.
 *
 * The lock only keeps writers from deleting each other's drafts in vain. One that is held for too
 * long is deleted, which leaves its holder with a lock on a file that nobody else opens. */
#include "base/draft.h"

#include "base/random.h"
#include "base/trace.h"

#include <errno.h>
#include <inttypes.h>

enum {
    PATIENCE_MS = 500
};

static status wait_for_turn(arena *holder, const char *lock, deadline due, error *err) {
    int64_t half_ms = deadline_left_ms(due) / 2;
    status result = file_lock(holder, lock, true,
                              deadline_in(half_ms < PATIENCE_MS ? half_ms : PATIENCE_MS), err);
    if (result != ERR_TIMEOUT)
        return result;
    TRACE("state", "overtaking the holder of %s", lock);
    os->remove(lock);
    result = file_lock(holder, lock, true, deadline_in(0), err);
    return result == ERR_TIMEOUT ? OK : result;
}

static void discard(void *own) {
    const char *path = ((draft *)own)->path;
    if (path)
        os->remove(path);
}

typedef struct {
    const char *folder;
    const char *prefix;
    const char *own_name;
    status result;
    error *err;
} rival_search;

static bool delete_rival(void *context, const char *name, const file_info *info) {
    (void)info;
    rival_search *search = context;
    if (!text_starts_with(name, search->prefix) || text_equal(name, search->own_name))
        return true;
    SCRATCH(scope);
    const char *path = text_format(&scope, "%s/%s", search->folder, name);
    int removed = path ? os->remove(path) : 0;
    search->result = path
                         ? file_check(removed == -ENOENT ? 0 : removed, "remove", path, search->err)
                         : FAIL(search->err, ERR_MEMORY, "out of memory");
    return search->result == OK;
}

status draft_begin(arena *holder, const draft_paths *paths, deadline due, draft **out, error *err) {
    TRY(wait_for_turn(holder, paths->lock, due, err));
    const char *prefix = text_format(holder, "%s.", strrchr(paths->target, '/') + 1);
    const char *path =
        prefix ? text_format(holder, "%s/%s%016" PRIx64, paths->drafts, prefix, random_u64())
               : NULL;
    draft *own = *out = NEW(holder, draft);
    TRY_ALLOC(path && own, err);
    *own = (draft){.target = paths->target, .path = path};
    TRY_ALLOC(arena_defer(holder, discard, own), err);
    status result = file_open(holder, path, OPEN_CREATE, &own->file, err);
    if (result == ERR_NOT_FOUND) {
        TRY(file_make_parents(path, err));
        result = file_open(holder, path, OPEN_CREATE, &own->file, err);
    }
    TRY(result);
    rival_search search = {paths->drafts, prefix, strrchr(path, '/') + 1, OK, err};
    int listed = os->list(paths->drafts, delete_rival, &search);
    TRY(search.result);
    return file_check(listed, "list", paths->drafts, err);
}

status draft_publish(draft *own, slice contents, error *err) {
    TRY(file_write_at(own->file, own->path, contents, 0, err));
    TRY(file_check(os->sync(own->file), "sync", own->path, err));
    int renamed = os->rename(own->path, own->target);
    if (renamed == -ENOENT)
        return FAIL(err, ERR_CONFLICT, "another process is replacing %s", own->target);
    TRY(file_check(renamed, "replace", own->target, err));
    own->path = NULL;
    return file_sync_parent(own->target, err);
}
