/* Reads and writes gc's record of orphans. Each pass replaces it whole, so a file that one pass
 * finds reachable starts its grace period anew.
 *
 * Stored form:
 *     {"version": 1, "table": NAME, "orphans": [[URI, SIZE, MODIFIED-MS, FOUND-MS]...]} */
#include "upkeep/gc_record.h"

#include "base/map.h"
#include "json/state_file.h"

static const state_format record_format = {"the list of orphans", 1, 1024 * MIB};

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
    json *root = NULL;
    status result = state_file_read(&work, &record_format, path, &root, err);
    if (result == ERR_UNSUPPORTED)
        error_advise(err, "or remove the file");
    if (result != OK)
        return result == ERR_NOT_FOUND || result == ERR_MALFORMED ? OK : result;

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
    buf out;
    json_writer to = state_begin(&work, &record_format, &out);
    json_put_text(&to, "table", table);
    json_begin_array(&to, "orphans");
    for (size_t i = 0; i < orphans->count; i++) {
        const orphan *file = &orphans->items[i];
        if (file->state == ORPHAN_DELETED)
            continue;
        json_break_line(&to);
        json_begin_array(&to, NULL);
        json_put_text(&to, NULL, file->uri);
        json_put_int(&to, NULL, file->size);
        json_put_int(&to, NULL, file->modified_ms);
        json_put_int(&to, NULL, file->found_ms);
        json_end_array(&to);
    }
    json_end_array(&to);
    return state_file_write(&to, &record_format, path, err);
}
