/* Writes a list of files before deleting them, and reads the lists that are left. A list runs
 * out by the age of its file, and whoever next reads the folder removes it. */
#include "ingest/pending_deletions.h"

#include "base/file.h"
#include "base/random.h"
#include "base/trace.h"
#include "commit/deletion_notice.h"
#include "commit/journal.h"
#include "json/state_file.h"

#include <errno.h>

static const state_format list_format = {"the list of files to delete", 1, JOURNAL_MOST_BYTES};

static status write_list(const char *path, const map *files, error *err) {
    SCRATCH(scope);
    buf text;
    json_writer to = state_begin(&scope, &list_format, &text);
    json_begin_array(&to, "files");
    for (size_t i = 0; i < files->entries.count; i++)
        json_put_slice(&to, NULL, files->entries.items[i].key);
    json_end_array(&to);
    return state_file_write(&to, &list_format, path, err);
}

status pending_deletions_send(const char *state_dir, const storage *store, const map *files,
                              error *err) {
    SCRATCH(scope);
    location_list parsed = {0};
    bool any_remote = false;
    for (size_t i = 0; i < files->entries.count; i++) {
        location *file = VECTOR_PUSH(&scope, &parsed);
        TRY_ALLOC(file, err);
        TRY(location_parse(&scope, files->entries.items[i].key.data, file, err));
        any_remote |= file->store != STORE_FILE;
    }
    const char *path = text_format(&scope, "%s/doomed/%s.json", state_dir, uuid_v4().text);
    TRY_ALLOC(path, err);
    if (any_remote)
        TRY(write_list(path, files, err));
    for (size_t i = 0; i < parsed.count; i++) {
        TRACE("commit", "deleting %s, which was handed over and refused", parsed.items[i].uri);
        TRY(storage_delete(store, &parsed.items[i], err));
    }
    if (any_remote)
        os->remove(path); /* if this fails, the list runs out by itself */
    return OK;
}

typedef struct {
    arena *scope;
    map *uris;
    const char *folder;
    status result;
    error *err;
} search;

static status read_list(const search *found, const char *name, int64_t modified_ms, error *err) {
    const char *path = text_format(found->scope, "%s/%s", found->folder, name);
    TRY_ALLOC(path, err);
    if (os->wall_ms() - modified_ms > NOTICE_LEASE_MS) {
        os->remove(path);
        return OK;
    }
    if (!text_ends_with(name, ".json"))
        return OK; /* it was never finished, so nothing was sent */
    json *root = NULL;
    status result = state_file_read(found->scope, &list_format, path, &root, err);
    if (result != OK)
        return result == ERR_NOT_FOUND ? OK : result;
    JSON_EACH (file, json_get(root, "files"))
        TRY_ALLOC(map_insert(found->scope, found->uris, slice_of(json_text(file))), err);
    return OK;
}

static bool visit_list(void *context, const char *name, const file_info *info) {
    search *found = context;
    found->result = read_list(found, name, info->modified_ms, found->err);
    return found->result == OK;
}

status pending_deletions_list(arena *scope, const char *state_dir, map *uris, error *err) {
    const char *folder = text_format(scope, "%s/doomed", state_dir);
    TRY_ALLOC(folder, err);
    search found = {scope, uris, folder, OK, err};
    int listed = os->list(folder, visit_list, &found);
    TRY(found.result);
    return file_check(listed == -ENOENT ? 0 : listed, "list", folder, err);
}
