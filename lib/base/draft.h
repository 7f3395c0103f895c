/* Reads, changes and replaces a file that several processes share, so that no update is lost and no
 * paused process holds up the others. Call draft_begin, read the file, and call draft_publish. */
#ifndef ICEFENCE_BASE_DRAFT_H
#define ICEFENCE_BASE_DRAFT_H

#include "base/file.h"

typedef struct {
    const char *target;
    const char *lock;
    const char *drafts; /* a folder on the target's file system; targets' names must differ in it */
} draft_paths;

typedef struct {
    const char *target;
    const char *path;
    int file;
} draft;

/* Waits briefly for other writers, and then overtakes them: once this returns, no update that began
 * earlier can be published any more. The draft ends with `holder`. */
status draft_begin(arena *holder, const draft_paths *paths, deadline due, draft **out, error *err);

/* Replaces the target, atomically and durably. ERR_CONFLICT means that another writer has overtaken
 * this one, and that nothing was changed; begin again. */
status draft_publish(draft *own, slice contents, error *err);

#endif
