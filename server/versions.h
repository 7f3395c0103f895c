/* A pointer is the row that names the current metadata file of a table or view. A version is
 * that file's contents, parsed and ready to send.
 *
 * A pointer is always read from the store. Only versions are cached, each under the pointer's
 * random tag, which no other state of any table ever has. */
#ifndef ICEFENCE_SERVER_VERSIONS_H
#define ICEFENCE_SERVER_VERSIONS_H

#include "server/call.h"
#include "server/edit/document.h"

enum {
    TAG_BYTES = 25
};

/* A row's value: "table TAG LOCATION" or "view TAG LOCATION". */
typedef struct {
    const char *value; /* NULL if there is no such row */
    bool is_view;
    char tag[TAG_BYTES + 1];
    const char *location;
} pointer;

/* A pending row made in advance for a version's successor. See pending.h. */
typedef struct {
    const char *location; /* NULL if there is none */
    int64_t usable_until_ms;
    atomic_bool *taken;
} reservation;

typedef struct {
    pointer at;
    rendered_document metadata;
    slice opening; /* what a reply has before the metadata */
    reservation next;
} version;

/* What the values of one kind start with. */
const char *pointer_prefix(bool is_view);

status pointer_parse(const char *value, pointer *out, error *err);
status pointer_get(call *c, const object_name *name, pointer *out, error *err);

/* The same, with a 404 unless it is of the call's kind. */
status pointer_require(call *c, const object_name *name, pointer *out, error *err);

/* A 409 if the name is in use, by either kind. */
status pointer_require_absent(call *c, const object_name *name, error *err);

/* ERR_NOT_FOUND if its file is local and gone. Looking costs next to nothing, so neither the cache
 * nor a 304 hides such a loss. */
status pointer_check_file(call *c, const pointer *at, error *err);

/* A new pointer to `file`, to follow `old`, which may be without a value. */
status pointer_next(call *c, const pointer *old, const char *file, pointer *out, error *err);

/* The version at `at`, or a later one if that has just been replaced. */
status version_follow(call *c, const object_name *name, pointer at, const version **out,
                      error *err);

/* pointer_require, then version_follow. */
status version_require(call *c, const object_name *name, const version **out, error *err);

/* Reads any file of the call's kind, past the cache. Statuses are those of reading and parsing. */
status version_read(call *c, const char *file, const version **out, error *err);

/* Renders and caches the version that `at` is about to point to. */
status version_prepare(call *c, const object_name *name, const pointer *at, const document *draft,
                       const reservation *next, const version **out, error *err);

/* Drops a version that is not, or is no longer, current. */
void version_forget(call *c, const object_name *name, const pointer *at);

/* Sets a 200 reply that shows the version. */
void version_reply(call *c, const version *shown, bool refs_only);

/* NULL when memory runs out. */
const char *pointer_etag(arena *scope, const pointer *at, bool refs_only);

#endif
