/* The table of update actions, the simple ones among them, and the end of an edit.
 *
 * Enforces C3 (Linear): every new version names its predecessor in metadata-log. */
#include "server/edit/actions.h"

#include "base/random.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

enum {
    DEFAULT_TABLE_VERSION = 2,
    NEWEST_TABLE_VERSION = 3,
    VIEW_VERSION = 1,
    DEFAULT_LOG_LENGTH = 100
};

int64_t draft_int(const metadata_edit *edit, const char *key, int64_t fallback) {
    return member_int(edit->draft.root, key, fallback);
}

status draft_set_int(metadata_edit *edit, const char *key, int64_t number, error *err) {
    TRY_ALLOC(json_set(edit->draft.root, key, json_new_int(edit->scope, number)), err);
    return OK;
}

status draft_raise(metadata_edit *edit, const char *key, int64_t at_least, error *err) {
    return draft_int(edit, key, INT64_MIN) < at_least ? draft_set_int(edit, key, at_least, err)
                                                      : OK;
}

static status draft_set_text(metadata_edit *edit, const char *key, const char *text, error *err) {
    TRY_ALLOC(json_set(edit->draft.root, key, json_new_text(edit->scope, text)), err);
    return OK;
}

json *draft_array(metadata_edit *edit, const char *key) {
    if (!json_get(edit->draft.root, key))
        json_set(edit->draft.root, key, json_new(edit->scope, JSON_ARRAY));
    return json_get(edit->draft.root, key);
}

json *log_entry_new(arena *scope, const char *id_key, int64_t id, int64_t timestamp_ms) {
    json *entry = json_new(scope, JSON_OBJECT);
    bool built = json_set(entry, "timestamp-ms", json_new_int(scope, timestamp_ms)) &&
                 json_set(entry, id_key, json_new_int(scope, id));
    return built ? entry : NULL;
}

static bool is_uuid(const char *text) {
    for (size_t i = 0; i < 36; i++)
        if (i == 8 || i == 13 || i == 18 || i == 23 ? text[i] != '-'
                                                    : !isxdigit((unsigned char)text[i]))
            return false;
    return text[36] == '\0';
}

static status set_uuid(metadata_edit *edit, const char *uuid, error *err) {
    return draft_set_text(edit, edit->is_view ? "view-uuid" : "table-uuid",
                          text_lower(edit->scope, slice_of(uuid)), err);
}

static status assign_uuid(metadata_edit *edit, const json *update, error *err) {
    const char *uuid = NULL, *assigned = document_uuid(&edit->draft);
    TRY(json_get_text(update, "uuid", JSON_REQUIRED, &uuid, err));
    if (!is_uuid(uuid))
        return FAIL(err, ERR_INVALID, "'%s' is not a UUID", uuid);
    if (assigned && strcasecmp(assigned, uuid) != 0)
        return FAIL(err, ERR_INVALID, "Cannot reassign uuid %s", assigned);
    return assigned ? OK : set_uuid(edit, uuid, err);
}

static status upgrade_format_version(metadata_edit *edit, const json *update, error *err) {
    int64_t version = 0, current = draft_int(edit, "format-version", 1);
    int newest = edit->is_view ? VIEW_VERSION : NEWEST_TABLE_VERSION;
    TRY(json_get_int64(update, "format-version", JSON_REQUIRED, &version, err));
    if (version < 1 || version > newest)
        return FAIL(err, ERR_INVALID, "format version %" PRId64 " is unknown; the newest is %d",
                    version, newest);
    if (version < current)
        return FAIL(err, ERR_INVALID, "Cannot downgrade v%" PRId64 " table to v%" PRId64, current,
                    version);
    return draft_set_int(edit, "format-version", version, err);
}

static status set_location(metadata_edit *edit, const json *update, error *err) {
    const char *text = NULL;
    TRY(json_get_text(update, "location", JSON_REQUIRED, &text, err));
    slice trimmed = slice_of(text);
    while (trimmed.size > 1 && trimmed.data[trimmed.size - 1] == '/')
        trimmed.size--;
    return draft_set_text(edit, "location", slice_copy(edit->scope, trimmed), err);
}

status edit_check_properties(const json *properties, error *err) {
    if (properties && properties->type != JSON_OBJECT)
        return FAIL(err, ERR_MALFORMED, "the properties are not an object");
    if (json_count(properties) > EDIT_MOST_PROPERTIES)
        return FAIL(err, ERR_LIMIT, "there are over %d properties", EDIT_MOST_PROPERTIES);
    JSON_EACH (property, properties)
        if (property->type != JSON_STRING || strlen(property->key) != property->key_size)
            return FAIL(err, ERR_MALFORMED, "the property '%s' is not plain text", property->key);
    return OK;
}

status edit_merge_properties(keyed *properties, const json *updates, error *err) {
    TRY(edit_check_properties(updates, err));
    JSON_EACH (property, updates)
        TRY_ALLOC(keyed_set(properties, property->key, json_clone(properties->scope, property)),
                  err);
    if (properties->count > EDIT_MOST_PROPERTIES)
        return FAIL(err, ERR_LIMIT, "there would be over %d properties", EDIT_MOST_PROPERTIES);
    return OK;
}

static status set_properties(metadata_edit *edit, const json *update, error *err) {
    json *updates = NULL;
    keyed *properties = NULL;
    const char *member = json_get(update, "updated") ? "updated" : "updates";
    TRY(json_get_object(update, member, JSON_REQUIRED, &updates, err));
    TRY(draft_list(edit, LIST_PROPERTIES, &properties, err));
    return edit_merge_properties(properties, updates, err);
}

static status remove_properties(metadata_edit *edit, const json *update, error *err) {
    json *removals = NULL;
    const char *member = json_get(update, "removed") ? "removed" : "removals";
    TRY(json_get_array(update, member, JSON_REQUIRED, &removals, err));
    if (json_count(removals) > EDIT_MOST_PROPERTIES)
        return FAIL(err, ERR_LIMIT, "there are over %d removals", EDIT_MOST_PROPERTIES);
    JSON_EACH (key, removals) {
        if (!json_text(key))
            return FAIL(err, ERR_MALFORMED, "'%s' holds something other than names", member);
        TRY(draft_remove(edit, LIST_PROPERTIES, key->text, err));
    }
    return OK;
}

static status add_encryption_key(metadata_edit *edit, const json *update, error *err) {
    json *key = NULL;
    keyed *keys = NULL;
    const char *id = NULL, *text = NULL;
    TRY(json_get_object(update, "encryption-key", JSON_REQUIRED, &key, err));
    TRY(json_get_text(key, "key-id", JSON_REQUIRED, &id, err));
    TRY(json_get_text(key, "encrypted-key-metadata", JSON_REQUIRED, &text, err));
    TRY(json_get_text(key, "encrypted-by-id", JSON_OPTIONAL, &text, err));
    TRY(edit_check_properties(json_get(key, "properties"), err));
    TRY(draft_list(edit, LIST_ENCRYPTION_KEYS, &keys, err));
    if (keyed_find(keys, slice_of(id)))
        return OK;
    key = json_clone(edit->scope, key);
    remove_null_members(key);
    return draft_push(edit, LIST_ENCRYPTION_KEYS, key, err);
}

static status remove_encryption_key(metadata_edit *edit, const json *update, error *err) {
    const char *id = NULL;
    TRY(json_get_text(update, "key-id", JSON_REQUIRED, &id, err));
    return draft_remove(edit, LIST_ENCRYPTION_KEYS, slice_of(id), err);
}

enum {
    TABLES = 1,
    VIEWS = 2
};

static const struct {
    const char *name;
    edit_action *run;
    int applies_to;
} actions[] = {
    {"add-snapshot", do_add_snapshot, TABLES},
    {"set-snapshot-ref", do_set_snapshot_ref, TABLES},
    {"remove-snapshots", do_remove_snapshots, TABLES},
    {"remove-snapshot-ref", do_remove_snapshot_ref, TABLES},
    {"set-properties", set_properties, TABLES | VIEWS},
    {"remove-properties", remove_properties, TABLES | VIEWS},
    {"assign-uuid", assign_uuid, TABLES | VIEWS},
    {"upgrade-format-version", upgrade_format_version, TABLES | VIEWS},
    {"set-location", set_location, TABLES | VIEWS},
    {"add-schema", do_add_schema, TABLES | VIEWS},
    {"set-current-schema", do_set_current_schema, TABLES},
    {"remove-schemas", do_remove_schemas, TABLES},
    {"add-spec", do_add_spec, TABLES},
    {"set-default-spec", do_set_default_spec, TABLES},
    {"remove-partition-specs", do_remove_partition_specs, TABLES},
    {"add-sort-order", do_add_sort_order, TABLES},
    {"set-default-sort-order", do_set_default_sort_order, TABLES},
    {"set-statistics", do_set_statistics, TABLES},
    {"remove-statistics", do_remove_statistics, TABLES},
    {"set-partition-statistics", do_set_partition_statistics, TABLES},
    {"remove-partition-statistics", do_remove_partition_statistics, TABLES},
    {"add-encryption-key", add_encryption_key, TABLES},
    {"remove-encryption-key", remove_encryption_key, TABLES},
    {"add-view-version", do_add_view_version, VIEWS},
    {"set-current-view-version", do_set_current_view_version, VIEWS},
};

static status find_action(const json *update, bool is_view, size_t *index, error *err) {
    const char *name = NULL;
    TRY_IN(json_get_text(update, "action", JSON_REQUIRED, &name, err), err, "an update");
    for (*index = 0; *index < COUNT_OF(actions); ++*index)
        if (strcasecmp(actions[*index].name, name) == 0)
            return actions[*index].applies_to & (is_view ? VIEWS : TABLES)
                       ? OK
                       : FAIL(err, ERR_INVALID, "%s does not apply to a %s", name,
                              is_view ? "view" : "table");
    return FAIL(err, ERR_INVALID, "the update action '%s' is unknown", name);
}

status edit_check_actions(const json *updates, bool is_view, error *err) {
    if (json_count(updates) > EDIT_MOST_UPDATES)
        return FAIL(err, ERR_LIMIT, "the commit has over %d updates", EDIT_MOST_UPDATES);
    size_t index = 0;
    JSON_EACH (update, updates)
        TRY(find_action(update, is_view, &index, err));
    return OK;
}

/* A new table starts at the first version asked for, so that asking for v1 is no downgrade. */
static int64_t first_version(const json *updates) {
    JSON_EACH (update, updates)
        if (text_equal(json_text(json_get(update, "action")), "upgrade-format-version"))
            return member_int(update, "format-version", DEFAULT_TABLE_VERSION);
    return DEFAULT_TABLE_VERSION;
}

static status start_empty(metadata_edit *edit, const json *updates, error *err) {
    const char *text = edit->is_view ? "{\"format-version\":1,\"properties\":{},\"version-log\":[]}"
                                     : "{\"format-version\":0,\"properties\":{},\"refs\":{}}";
    edit->draft = (document){.is_view = edit->is_view};
    TRY(json_parse(edit->scope, slice_of(text), &edit->draft.root, err));
    return edit->is_view ? OK : draft_set_int(edit, "format-version", first_version(updates), err);
}

status edit_apply(metadata_edit *edit, const json *updates, error *err) {
    TRY(edit->base ? document_copy(edit->scope, edit->base, &edit->draft, err)
                   : start_empty(edit, updates, err));
    edit->old_snapshot_count = edit->draft.snapshots.count;
    for (size_t i = 0; i < LIST_PARTS; i++)
        edit->parts[i].last_added = ABSENT;
    JSON_EACH (update, updates) {
        size_t index = 0;
        TRY(find_action(update, edit->is_view, &index, err));
        status result = actions[index].run(edit, update, err);
        if (result == ERR_MALFORMED)
            error_prefix(err, "%s", actions[index].name);
        TRY(result);
    }
    draft_store_lists(edit);
    return OK;
}

/* The members that a table's format version adds, drops or spells differently. */
static status conform_to_version(metadata_edit *edit, error *err) {
    arena *scope = edit->scope;
    json *root = edit->draft.root;
    int64_t version = draft_int(edit, "format-version", 0);
    int64_t head = document_ref(&edit->draft, MAIN_BRANCH);
    TRY_ALLOC(json_set(root, "current-snapshot-id",
                       head == ABSENT && version >= 3 ? json_new(scope, JSON_NULL)
                                                      : json_new_int(scope, head)),
              err);
    if (version == 1) {
        const json *fields = json_get(part_current(edit, LIST_SPECS), "fields");
        TRY_ALLOC(json_set(root, "schema", json_clone(scope, part_current(edit, LIST_SCHEMAS))) &&
                      json_set(root, "partition-spec", json_clone(scope, fields)),
                  err);
        return OK;
    }
    json_remove(root, "schema");
    json_remove(root, "partition-spec");
    TRY(draft_raise(edit, "last-sequence-number", 0, err));
    return version >= 3 ? draft_raise(edit, "next-row-id", 0, err) : OK;
}

static status log_predecessor(metadata_edit *edit, error *err) {
    arena *scope = edit->scope;
    document_list *log = &edit->draft.metadata_log;
    json *entry = json_new(scope, JSON_OBJECT);
    int64_t updated_ms = member_int(edit->base->root, "last-updated-ms", edit->now_ms);
    TRY_ALLOC(json_set(entry, "timestamp-ms", json_new_int(scope, updated_ms)) &&
                  json_set(entry, "metadata-file", json_new_text(scope, edit->base_location)),
              err);
    TRY(document_append(scope, log, entry, err));

    int64_t wanted =
        document_number(&edit->draft, "write.metadata.previous-versions-max", DEFAULT_LOG_LENGTH);
    size_t kept = wanted < 1 ? 1 : (size_t)wanted;
    size_t dropped = log->count > kept ? log->count - kept : 0;
    edit->dropped_log = (document_list){.items = log->items, .count = dropped};
    *log = (document_list){.items = log->items + dropped, .count = log->count - dropped};
    return OK;
}

static status finish_table(metadata_edit *edit, error *err) {
    TRY(finish_layout(edit, err));
    TRY(finish_snapshots(edit, err));
    TRY(conform_to_version(edit, err));
    /* Never backwards, even if this server's clock is behind the last one's. */
    TRY(draft_raise(edit, "last-updated-ms", edit->now_ms, err));
    return edit->base ? log_predecessor(edit, err) : OK;
}

status edit_finish(metadata_edit *edit, error *err) {
    edit->changed = !edit->base || edit->snapshots_removed ||
                    edit->draft.snapshots.count != edit->old_snapshot_count ||
                    !json_equal(edit->base->root, edit->draft.root);
    if (!edit->changed)
        return OK;
    if (!document_uuid(&edit->draft))
        TRY(set_uuid(edit, uuid_v4().text, err));
    if (!document_location(&edit->draft))
        TRY(draft_set_text(edit, "location", edit->default_location, err));
    return edit->is_view ? finish_view(edit, err) : finish_table(edit, err);
}
