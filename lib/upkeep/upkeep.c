/* Opens a table for expire or gc, and works out which folders are its own. Each later load must
 * show the same uuid, and gc.enabled must still allow deletions. */
#include "upkeep/upkeep.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/url.h"
#include "commit/staging.h"
#include "rest/features.h"

enum {
    MOST_RELOADS = 20
};

static status check_enabled(const resolved_table *table, error *err) {
    TRY_IN(catalog_require(table->catalog, FEATURE_DELETING_FILES, err), err, "%s", table->name);
    const pairs *properties = &table->metadata->properties;
    const char *enabled = pairs_get(properties, "gc.enabled");
    if (enabled && !pairs_bool(properties, "gc.enabled", false))
        return FAIL(
            err, ERR_DENIED,
            "%s: the table property gc.enabled is '%s', so other tables may share its files",
            table->name, enabled);
    return OK;
}

bool folders_contain(const location_list *folders, const location *file) {
    for (size_t i = 0; i < folders->count; i++)
        if (location_below(&folders->items[i], file))
            return true;
    return false;
}

bool upkeep_owns(const upkeep *on, const location *file) {
    return folders_contain(&on->folders, file) && !folders_contain(&on->unowned_staging, file);
}

static status add_folder(arena *scope, location_list *folders, const location *folder, error *err) {
    if (folders_contain(folders, folder))
        return OK;
    size_t kept = 0;
    for (size_t i = 0; i < folders->count; i++)
        if (!location_below(folder, &folders->items[i]))
            folders->items[kept++] = folders->items[i];
    folders->count = kept;
    location *slot = VECTOR_PUSH(scope, folders);
    TRY_ALLOC(slot, err);
    *slot = *folder;
    return OK;
}

static status find_unowned_staging(arena *scope, upkeep *on, error *err) {
    const config *settings = &on->client->settings;
    location_list prefixes = {0};
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        if (text_equal(section->kind, "table"))
            TRY(location_parse_list(scope, pairs_text(&section->values, "staging-prefix", ""),
                                    &prefixes, err));
    }
    for (size_t i = 0; i < prefixes.count; i++)
        if (!folders_contain(&on->owned_staging, &prefixes.items[i]))
            TRY(add_folder(scope, &on->unowned_staging, &prefixes.items[i], err));
    return OK;
}

static status find_folders(arena *scope, upkeep *on, error *err) {
    table_folders current;
    TRY(table_folders_of(scope, on->table.reply, &current, err));
    location folders[] = {current.data, current.metadata, {0}, {0}};
    TRY(location_join(scope, &on->table.reply->table_folder, "data", &folders[2], err));
    TRY(location_join(scope, &on->table.reply->table_folder, "metadata", &folders[3], err));
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        TRY(add_folder(scope, &on->folders, &folders[i], err));

    table_staging staging;
    TRY(staging_of(scope, on->client, &on->table.ref, &staging, err));
    if (staging.owned)
        on->owned_staging = staging.prefixes;
    for (size_t i = 0; i < on->owned_staging.count; i++)
        TRY(add_folder(scope, &on->folders, &on->owned_staging.items[i], err));
    return find_unowned_staging(scope, on, err);
}

const char *upkeep_state_file(arena *scope, const upkeep *on, const char *job, const char *suffix) {
    const char *subject = text_format(scope, "%s\n%s\n%s", catalog_name(on->table.catalog),
                                      on->table.metadata->uuid, on->table.reply->table_folder.uri);
    digest sum;
    if (!subject || !sha256(slice_of(subject), &sum))
        return NULL;
    return text_format(scope, "%s/%s/%.32s.%s", on->client->state_dir, job, digest_hex(&sum).text,
                       suffix);
}

static status lock_job(arena *scope, const upkeep *on, const char *job, error *err) {
    const char *path = upkeep_state_file(scope, on, job, "lock");
    TRY_ALLOC(path, err);
    TRY(file_make_parents(path, err));
    status result = file_lock(scope, path, true, deadline_in(0), err);
    if (result == ERR_TIMEOUT)
        return FAIL(err, ERR_CONFLICT, "another 'icefence %s' is running on this table", job);
    return result;
}

status upkeep_open(arena *scope, client *from, const table_ref *ref, const char *job, upkeep *out,
                   error *err) {
    *out = (upkeep){.client = from};
    if (ref->ref || ref->snapshot_id != ABSENT)
        return FAIL(err, ERR_INVALID, "%s works on a whole table; leave out the @ part", job);
    TRY(resolve_table(scope, from, ref, &(resolve_options){.all_snapshots = true}, &out->table,
                      err));
    if (!*out->table.metadata->uuid)
        return FAIL(err, ERR_UNSUPPORTED, "%s: the table has no uuid to tell it from others",
                    out->table.name);
    TRY(check_enabled(&out->table, err));
    TRY_IN(find_folders(scope, out, err), err, "%s", out->table.name);
    TRY_IN(lock_job(scope, out, job, err), err, "%s", out->table.name);
    return OK;
}

status upkeep_reload(arena *scope, const upkeep *on, bool all_snapshots, resolved_table *out,
                     error *err) {
    TRY(resolve_table(scope, on->client, &on->table.ref,
                      &(resolve_options){.all_snapshots = all_snapshots}, out, err));
    if (!text_equal(out->metadata->uuid, on->table.metadata->uuid))
        return FAIL(err, ERR_FENCED, "%s: another table has taken its name", out->name);
    return check_enabled(out, err);
}

manifest_source upkeep_source(const upkeep *on, const resolved_table *table) {
    return (manifest_source){&table->store, on->client->manifests, table->metadata->uuid, NULL};
}

status upkeep_add_reachable(arena *scope, const upkeep *on, resolved_table *table,
                            reachable_files *live, error *err) {
    for (int reloads = 0;; reloads++) {
        manifest_source source = upkeep_source(on, table);
        TRY(reachable_add(live, FILE_OTHER, table->metadata_file.uri, err));
        status result = reachable_add_table(live, &source, table->metadata, err);
        if (result != ERR_NOT_FOUND)
            return result;
        error missing = *err;
        const char *walked = table->metadata_file.uri;
        TRY(upkeep_reload(scope, on, true, table, err));
        if (reloads == MOST_RELOADS || text_equal(walked, table->metadata_file.uri))
            return FAIL(err, ERR_MALFORMED,
                        "%s; a snapshot still names it, so restore it or expire that snapshot",
                        missing.message);
    }
}

slice file_name_of(const location *file) {
    return slice_of(strrchr(file->uri, '/') + 1);
}

static status add_name(arena *scope, slice name, map *names, error *err) {
    TRY_ALLOC(map_insert(scope, names, name), err);
    buf decoded = buf_make(scope, name.size);
    if (!memchr(name.data, '%', name.size) || !url_decode(&decoded, name, false))
        return OK;
    TRY(buf_check(&decoded, "a file's name", err));
    TRY_ALLOC(map_insert(scope, names, buf_contents(&decoded)), err);
    return OK;
}

status upkeep_names_in_use(arena *scope, const upkeep *on, const reachable_files *live,
                           const map *listing, map *names, error *err) {
    for (size_t role = 0; role < COUNT_OF(live->files); role++) {
        for (size_t i = 0; i < live->files[role].entries.count; i++) {
            slice uri = live->files[role].entries.items[i].key;
            location file = {.uri = uri.data};
            if (listing ? !map_find(listing, uri) : !folders_contain(&on->folders, &file))
                TRY(add_name(scope, file_name_of(&file), names, err));
        }
    }
    return OK;
}
