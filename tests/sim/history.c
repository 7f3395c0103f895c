#include "base/map.h"
#include "checks.h"
#include "iceberg/manifest/manifest.h"

static VECTOR(const committed_state *) states;
static map contents_by_path; /* of manifests and their lists, which never change */

void history_reset(void) {
    memset(&states, 0, sizeof states);
    contents_by_path = (map){0};
}

size_t history_length(void) {
    return states.count;
}

const committed_state *history_state(size_t number) {
    static const committed_state dropped;
    return number ? states.items[number - 1] : &dropped;
}

const committed_state *history_find(const char *uri) {
    for (size_t i = 0; i < states.count; i++)
        if (text_equal(states.items[i]->location, uri))
            return states.items[i];
    return NULL;
}

static slice read_needed(snapshot_contents *into, const char *path) {
    disk_entry *file = *VECTOR_PUSH(&world.scope, &into->files) = disk_find(path);
    CHECK(disk_is_durable(file), "W2", "%s is in a commit, but is missing or not synced", path);
    return buf_contents(&file->node->contents);
}

static void add_batches(snapshot_contents *into, batch_set batches) {
    into->repeats |= (into->batches & batches) != 0;
    into->batches |= batches;
}

/* Returns true if `*found` is new, and still to be filled. */
static bool look_up(const char *path, snapshot_contents **found) {
    map_entry *entry = map_find(&contents_by_path, slice_of(path));
    bool is_new = !entry;
    if (is_new) {
        entry =
            map_insert(&world.scope, &contents_by_path, slice_of(text_copy(&world.scope, path)));
        entry->value = NEW(&world.scope, snapshot_contents);
    }
    *found = entry->value;
    return is_new;
}

static const snapshot_contents *contents_of_manifest(const manifest_file *row) {
    snapshot_contents *found = NULL;
    if (!look_up(row->path, &found))
        return found;
    manifest parsed;
    MUST(manifest_parse(&world.scope, read_needed(found, row->path), row, MANIFEST_NO_STATS,
                        &parsed, &sim_error));
    for (size_t i = 0; i < parsed.count; i++) {
        if (parsed.entries[i].status == ENTRY_DELETED)
            continue;
        read_needed(found, parsed.entries[i].file.path);
        *VECTOR_PUSH(&world.scope, &found->entries) = &parsed.entries[i];
    }
    return found;
}

const snapshot_contents *contents_of(const snapshot *in) {
    static const snapshot_contents nothing;
    UNOBSERVED;
    snapshot_contents *found = NULL;
    if (!in || !look_up(in->manifest_list, &found))
        return in ? found : &nothing;
    SCRATCH(scope);
    manifest_list list;
    MUST(manifest_list_parse(&scope, read_needed(found, in->manifest_list), &list, &sim_error));
    for (size_t i = 0; i < list.count; i++) {
        const snapshot_contents *part = contents_of_manifest(&list.files[i]);
        for (size_t k = 0; k < part->entries.count; k++)
            *VECTOR_PUSH(&world.scope, &found->entries) = part->entries.items[k];
        for (size_t k = 0; k < part->files.count; k++)
            *VECTOR_PUSH(&world.scope, &found->files) = part->files.items[k];
    }
    for (size_t i = 0; i < found->entries.count; i++)
        if (found->entries.items[i]->file.content == CONTENT_DATA)
            add_batches(found, visible_batches(found->entries.items[i], &found->entries));
    return found;
}

void history_record(const char *uri) {
    trace("STATE %zu: %s", states.count + 1, uri ? uri : "dropped");
    const committed_state *before = history_state(states.count);
    committed_state *after = NEW(&world.scope, committed_state);
    after->number = states.count + 1;
    after->cause = task_notes_of_self()->handling;
    if (uri) {
        disk_entry *file = disk_find(uri);
        CHECK(disk_is_durable(file), "C4", "%s is the head, but is not on stable storage", uri);
        CHECK(!history_find(uri), "C3", "%s is used twice", uri);
        after->location = text_copy(&world.scope, uri);
        MUST(metadata_parse_file(&world.scope, buf_contents(&file->node->contents), MIB,
                                 &after->metadata, &sim_error));
        file->live_in = after->number;
    }
    /* A late copy of a creation brings a dropped table's uuid back, with none of its history. */
    for (size_t i = 0; !before->location && uri && i < states.count; i++)
        world.catalog_went_back |= text_equal(states.items[i]->metadata.uuid, after->metadata.uuid);
    *VECTOR_PUSH(&world.scope, &states) = after;
    if (before->location && uri)
        check_swap(before, after);
    if (uri)
        check_landing(before, after);
}

const json *find_update(const json *commit, const char *action) {
    JSON_EACH (update, json_get(commit, "updates"))
        if (text_equal(json_text(json_get(update, "action")), action))
            return update;
    return NULL;
}

const json *find_requirement(const json *commit, const char *type, const char *ref) {
    JSON_EACH (requirement, json_get(commit, "requirements"))
        if (text_equal(json_text(json_get(requirement, "type")), type) &&
            (!ref || text_equal(json_text(json_get(requirement, "ref")), ref)))
            return requirement;
    return NULL;
}
