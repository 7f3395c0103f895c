/* On Azure, one container has several names, and locations keep the one that they were written
 * with. Code that decides what may be deleted must see through that. */
#ifndef ICEFENCE_STORAGE_ALIAS_H
#define ICEFENCE_STORAGE_ALIAS_H

#include "storage/location.h"

static inline bool location_is_on_azure(const location *file) {
    return file->store == STORE_ABFS || file->store == STORE_WASB;
}

/* Spells `file` as `like` is spelled, if both are in one container. Otherwise leaves it alone. */
status location_respell(arena *scope, const location *like, location *file, error *err);

/* A key that is equal for all spellings of one file. Off Azure, it is the normalised URI. Text that
 * is no location is its own key. */
status location_key(arena *scope, const char *text, const char **key, error *err);

#endif
