/* Commits finished edits. It reserves a name for each new metadata file (pending.h), writes the
 * files, and moves the pointers by compare-and-swap. Afterwards it deletes the files that left
 * the metadata log, or the new files if the swap lost.
 *
 * Enforces C1 (Atomic): each pointer moves only from the very value that the requirements were
 * checked against, and all of them in one step of the store.
 *
 * Enforces C4 (Durable): every file is on stable storage before that step, which is itself
 * durable before the reply. */
#include "server/swap.h"

#include "base/assert.h"
#include "base/gzip.h"
#include "base/os.h"
#include "base/random.h"
#include "base/trace.h"
#include "server/pending.h"
#include "server/registered.h"

#include <inttypes.h>
#include <strings.h>

static const char plain_suffix[] = ".metadata.json", gzip_suffix[] = ".gz.metadata.json";

const char *metadata_folder(arena *scope, const document *in) {
    const char *chosen = document_property(in, "write.metadata.path");
    slice folder = slice_of(chosen ? chosen : document_location(in));
    while (folder.size > 0 && folder.data[folder.size - 1] == '/')
        folder.size--;
    return text_format(scope, "%.*s%s", SLICE_ARGS(folder), chosen ? "" : "/metadata");
}

/* The number that a file's name starts with, as in 00007-UUID or v7; -1 if it has none. */
static int64_t file_number(const char *file) {
    const char *slash = strrchr(file, '/'), *name = slash ? slash + 1 : file;
    name += *name == 'v';
    size_t digits = strspn(name, "0123456789");
    int64_t number = -1;
    if (digits <= 9 && (name[digits] == '-' || name[digits] == '.'))
        slice_to_int64((slice){name, digits}, &number);
    return number;
}

static bool wants_gzip(const document *in) {
    const char *codec = document_property(in, "write.metadata.compression-codec");
    return codec && strcasecmp(codec, "gzip") == 0;
}

static const char *new_file_name(arena *scope, const document *in, int64_t number) {
    const char *folder = metadata_folder(scope, in);
    return folder ? text_format(scope, "%s/%05" PRId64 "-%s%s", folder, number, uuid_v4().text,
                                wants_gzip(in) ? gzip_suffix : plain_suffix)
                  : NULL;
}

/* The name reserved with `base`, if it is unused, in time, and differs from `wanted` only in its
 * UUID. */
static const char *take_reservation(const version *base, const char *wanted, int64_t now_ms) {
    const reservation *ahead = base ? &base->next : NULL;
    if (!ahead || !ahead->location || now_ms > ahead->usable_until_ms)
        return NULL;
    size_t folder_size = (size_t)(strrchr(wanted, '/') - wanted);
    bool fits = strlen(ahead->location) == strlen(wanted) &&
                strncmp(ahead->location, wanted, folder_size + 1) == 0;
    return fits && !atomic_exchange(ahead->taken, true) ? ahead->location : NULL;
}

status swap_prepare(call *c, table_swap *swap, error *err) {
    const version *base = swap->result = swap->base;
    const document *draft = &swap->edit.draft;
    if (base && !swap->edit.changed)
        return OK;
    int64_t number = base ? file_number(base->at.location) + 1 : 0, now_ms = swap->edit.now_ms;
    const char *file = new_file_name(c->scope, draft, number);
    location where;
    TRY_ALLOC(file, err);
    TRY(call_locate(c, file, &where, err));
    const char *reserved = take_reservation(base, file, now_ms);
    swap->needs_reserving = !reserved;

    int64_t window_ms = c->server->settings.sweep_after_ms / 2;
    reservation next = {.usable_until_ms = now_ms + window_ms};
    if (base && now_ms - member_int(base->metadata.parts.root, "last-updated-ms", 0) < window_ms)
        TRY_ALLOC(next.location = new_file_name(c->scope, draft, number + 1), err);
    pointer at;
    TRY(pointer_next(c, base ? &base->at : &(pointer){0}, reserved ? reserved : file, &at, err));
    return version_prepare(c, &swap->name, &at, draft, &next, &swap->result, err);
}

static bool moves(const table_swap *swap) {
    return swap->result != swap->base;
}

static status reserve_files(call *c, const table_swap *swaps, size_t count, error *err) {
    catalog_store *store = c->server->settings.store;
    row_change *changes = NEW_ARRAY(c->scope, row_change, count);
    size_t needed = 0;
    TRY_ALLOC(changes, err);
    for (size_t i = 0; i < count; i++)
        if (swaps[i].needs_reserving)
            TRY(pending_reserve(c, swaps[i].result->at.location, &changes[needed++], err));
    return needed ? store->apply(store, changes, needed, err) : OK;
}

static status write_file(call *c, table_swap *swap, error *err) {
    SCRATCH(work);
    const rendered_document *metadata = &swap->result->metadata;
    slice contents = metadata->text;
    location file;
    TRY(call_locate(c, swap->result->at.location, &file, err));
    if (wants_gzip(&metadata->parts))
        TRY(gzip_wrap(&work, contents, &contents, err));
    swap->written = true; /* a failed write may leave a file too */
    return storage_create(&c->files, &file, contents, err);
}

static status add_changes(call *c, const table_swap *swap, error *err) {
    const version *result = swap->result;
    row_key key = swap->name.key;
    if (!moves(swap))
        return call_change(c, (row_change){ROW_HOLD, key, .expected = result->at.value}, err);
    row_change change = {swap->base ? ROW_REPLACE : ROW_INSERT, key,
                         swap->base ? swap->base->at.value : NULL, result->at.value, 0};
    TRY(call_change(c, change, err));
    if (!swap->base)
        TRY(call_change(c, (row_change){ROW_HOLD, .key = swap->name.space.key}, err));
    TRY(pending_commit(c, result->at.location, &change, err));
    TRY(call_change(c, change, err));
    if (!result->next.location)
        return OK;
    TRY(pending_reserve(c, result->next.location, &change, err));
    return call_change(c, change, err);
}

static status write_and_commit(call *c, table_swap *swaps, size_t count, error *err) {
    for (size_t i = 0; i < count; i++)
        TRY(add_changes(c, &swaps[i], err));
    TRY(our_fault(reserve_files(c, swaps, count, err), err));
    for (size_t i = 0; i < count; i++)
        if (moves(&swaps[i]))
            TRY(our_fault(write_file(c, &swaps[i], err), err));
    return call_commit(c, err);
}

/* A registered table's log may name anything, so only metadata files in its own folder go. */
static status delete_dropped_files(call *c, const table_swap *swap, error *err) {
    const document *draft = &swap->edit.draft;
    if (!document_flag(draft, "write.metadata.delete-after-commit.enabled", false))
        return OK;
    const char *folder_text = metadata_folder(c->scope, draft);
    text_list files = {0};
    location folder, file;
    TRY_ALLOC(folder_text, err);
    TRY(call_locate(c, folder_text, &folder, err));
    TRY(document_texts(c->scope, &swap->edit.dropped_log, "metadata-file", &files, err));
    for (size_t i = 0; i < files.count; i++) {
        if (call_locate(c, files.items[i], &file, err) != OK || !location_below(&folder, &file) ||
            !text_ends_with(file.uri, plain_suffix))
            continue;
        bool shared = false;
        TRY(registered_contains(c, &file, &shared, err));
        TRACE("server", "%s has left the metadata log: %s", file.uri,
              shared ? "kept, since a table was registered from it" : "deleting it");
        if (!shared)
            TRY(storage_delete(&c->files, &file, err));
    }
    return OK;
}

static void retire_base(call *c, const table_swap *swap) {
    error err;
    ASSERT(c->committed && swap->written);
    if (swap->base)
        version_forget(c, &swap->name, &swap->base->at);
    if (delete_dropped_files(c, swap, &err) != OK)
        server_log(c->server, "delete-after-commit", err.message);
}

static void withdraw_result(call *c, const table_swap *swap, status outcome) {
    const pointer *at = &swap->result->at;
    ASSERT(!c->committed);
    version_forget(c, &swap->name, at);
    if (outcome == ERR_UNKNOWN)
        pending_abandon(c, at->location);
    else if (swap->written)
        pending_discard(c, at->location);
}

status swap_all(call *c, table_swap *swaps, size_t count, error *err) {
    if (count == 1 && !moves(swaps))
        return OK;
    status outcome = write_and_commit(c, swaps, count, err);
    for (size_t i = 0; i < count; i++) {
        if (moves(&swaps[i]) && outcome == OK)
            retire_base(c, &swaps[i]);
        else if (moves(&swaps[i]))
            withdraw_result(c, &swaps[i], outcome);
    }
    return outcome;
}
