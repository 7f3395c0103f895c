/* Reads and writes gc's record of orphans. Each pass replaces it whole, so a file that one pass
 * finds reachable starts its grace period anew.
 *
 * Stored form: {"version": 1, "table": NAME, "orphans": [[URI, SIZE, MODIFIED-MS, FOUND-
 * MS]...]}. */
#include "upkeep/gc_record.h"

#include "base/file.h"
#include "base/map.h"

#include <inttypes.h>

enum {
    RECORD_VERSION = 1,
    RECORD_MOST_BYTES = 1024 * 1024 * 1024
};

static void recall(const json *row, const map *by_uri) {
    const char *uri = json_text(json_first(row));
    const map_entry *entry = uri && json_count(row) == 4 ? map_find(by_uri, slice_of(uri)) : NULL;
    if (!entry)
        return;
    orphan *file = entry->value;
    const json *size = row->first->next, *modified = size->next, *found = modified->next;
    if (json_is(size, JSON_INTEGER) && size->integer == file->size &&
        json_is(modified, JSON_INTEGER) && modified->integer == file->modified_ms &&
        json_is(found, JSON_INTEGER) && found->integer > 0 && found->integer < file->found_ms)
        file->found_ms = found->integer;
}

status gc_record_recall(const char *path, orphan_list *orphans, error *err) {
    SCRATCH(work);
    slice contents;
    json *root = NULL;
    int64_t version = 0;
    status result = file_read(&work, path, RECORD_MOST_BYTES, &contents, err);
    if (result == OK)
        result = json_parse_padded(&work, contents, NULL, &root, err);
    if (result == OK)
        result = json_get_int64(root, "version", JSON_REQUIRED, &version, err);
    if (result != OK)
        return result == ERR_NOT_FOUND || result == ERR_MALFORMED ? OK : result;
    if (version != RECORD_VERSION)
        return FAIL(err, ERR_UNSUPPORTED,
                    "%s has version %" PRId64 "; use the icefence that wrote it, or remove it",
                    path, version);

    map by_uri = {0};
    for (size_t i = 0; i < orphans->count; i++) {
        map_entry *entry = map_insert(&work, &by_uri, slice_of(orphans->items[i].uri));
        TRY_ALLOC(entry, err);
        entry->value = &orphans->items[i];
    }
    JSON_EACH (row, json_get(root, "orphans"))
        recall(row, &by_uri);
    return OK;
}

status gc_record_save(const char *path, const char *table, const orphan_list *orphans, error *err) {
    SCRATCH(work);
    buf out = buf_make(&work, RECORD_MOST_BYTES);
    buf_format(&out, "{\"version\":%d,\"table\":", RECORD_VERSION);
    json_write_string(&out, slice_of(table));
    buf_text(&out, ",\"orphans\":[");
    const char *separator = "\n";
    for (size_t i = 0; i < orphans->count; i++) {
        const orphan *file = &orphans->items[i];
        if (file->state == ORPHAN_DELETED)
            continue;
        buf_format(&out, "%s[", separator);
        json_write_string(&out, slice_of(file->uri));
        buf_format(&out, ",%" PRId64 ",%" PRId64 ",%" PRId64 "]", file->size, file->modified_ms,
                   file->found_ms);
        separator = ",\n";
    }
    buf_text(&out, "]}\n");
    TRY(buf_check(&out, "the list of orphans", err));
    return file_replace(path, buf_contents(&out), err);
}
