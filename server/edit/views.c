/* The update actions that apply only to views: adding a version and making one current. Finishing
 * an edit also brings the view's version log up to date. */
#include "server/edit/actions.h"

#include <strings.h>

enum {
    DEFAULT_VERSIONS_KEPT = 10,
    MOST_REPRESENTATIONS = 100
};

static const json *with_dialect(const json *version, const char *dialect) {
    JSON_EACH (representation, json_get(version, "representations")) {
        const char *other = json_text(json_get(representation, "dialect"));
        if (other && strcasecmp(other, dialect) == 0)
            return representation;
    }
    return NULL;
}

static status check_representations(const json *version, error *err) {
    json *list = NULL;
    TRY(json_get_array(version, "representations", JSON_REQUIRED, &list, err));
    if (json_count(list) == 0 || json_count(list) > MOST_REPRESENTATIONS)
        return FAIL(err, ERR_INVALID, "a view version needs 1 to %d representations",
                    MOST_REPRESENTATIONS);
    JSON_EACH (representation, list) {
        const char *text = NULL;
        TRY(json_get_text(representation, "type", JSON_REQUIRED, &text, err));
        if (strcasecmp(text, "sql") != 0)
            continue;
        TRY(json_get_text(representation, "sql", JSON_REQUIRED, &text, err));
        TRY(json_get_text(representation, "dialect", JSON_REQUIRED, &text, err));
        if (with_dialect(version, text) != representation)
            return FAIL(err, ERR_INVALID,
                        "Invalid view version: Cannot add multiple queries for dialect %s", text);
    }
    return OK;
}

static status check_version(const json *version, error *err) {
    json *member = NULL;
    const char *catalog = NULL;
    int64_t time_ms = 0;
    TRY(json_get_int64(version, "timestamp-ms", JSON_REQUIRED, &time_ms, err));
    TRY(json_get_text(version, "default-catalog", JSON_OPTIONAL, &catalog, err));
    TRY(json_get_object(version, "summary", JSON_REQUIRED, &member, err));
    TRY_IN(edit_check_properties(member, err), err, "the summary");
    TRY(json_get_array(version, "default-namespace", JSON_REQUIRED, &member, err));
    JSON_EACH (level, member)
        if (!json_text(level))
            return FAIL(err, ERR_MALFORMED, "'default-namespace' holds something other than names");
    return check_representations(version, err);
}

static void identify_version(buf *out, const json *version) {
    static const char *const keys[] = {"schema-id", "summary", "representations", "default-catalog",
                                       "default-namespace"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        identity_write(out, json_get(version, keys[i]));
}

status do_add_view_version(metadata_edit *edit, const json *update, error *err) {
    json *version = NULL;
    int32_t named = 0;
    TRY(json_get_object(update, "view-version", JSON_REQUIRED, &version, err));
    TRY(check_version(version, err));
    TRY(json_get_int32(version, "schema-id", JSON_REQUIRED, &named, err));
    int64_t schema_id = named;
    TRY(part_resolve(edit, LIST_SCHEMAS, &schema_id, err));
    version = json_clone(edit->scope, version);
    remove_null_members(version);
    TRY_ALLOC(json_set(version, "schema-id", json_new_int(edit->scope, schema_id)), err);
    edit->added_view_versions++;
    return part_add(edit, LIST_VIEW_VERSIONS, version, identify_version, err);
}

status do_set_current_view_version(metadata_edit *edit, const json *update, error *err) {
    return part_select(edit, LIST_VIEW_VERSIONS, update, err);
}

static status check_dialects_kept(const json *before, const json *after, error *err) {
    SCRATCH(work);
    map kept = {0};
    JSON_EACH (representation, json_get(after, "representations")) {
        const char *dialect = json_text(json_get(representation, "dialect"));
        if (dialect)
            TRY_ALLOC((dialect = text_lower(&work, slice_of(dialect))) &&
                          map_insert(&work, &kept, slice_of(dialect)),
                      err);
    }
    JSON_EACH (representation, json_get(before, "representations")) {
        const char *dialect = json_text(json_get(representation, "dialect"));
        if (!dialect)
            continue;
        const char *lower = text_lower(&work, slice_of(dialect));
        TRY_ALLOC(lower, err);
        if (!map_find(&kept, slice_of(lower)))
            return FAIL(err, ERR_INVALID,
                        "Cannot replace view due to loss of view dialects "
                        "(replace.drop-dialect.allowed=false): %s",
                        dialect);
    }
    return OK;
}

static status log_new_version(metadata_edit *edit, const json *current, error *err) {
    const json *old_root = edit->base ? edit->base->root : NULL;
    const json *old_versions = json_get(old_root, "versions");
    int64_t id = member_int(current, "version-id", 0);
    int64_t old_id = member_int(old_root, "current-version-id", ABSENT);
    if (id == old_id)
        return OK;
    if (!document_flag(&edit->draft, "replace.drop-dialect.allowed", false))
        TRY(check_dialects_kept(element_with_id(old_versions, "version-id", old_id), current, err));
    bool is_new = !element_with_id(old_versions, "version-id", id);
    int64_t time_ms = is_new ? member_int(current, "timestamp-ms", 0) : edit->now_ms;
    TRY_ALLOC(json_push(draft_array(edit, "version-log"),
                        log_entry_new(edit->scope, "version-id", id, time_ms)),
              err);
    return OK;
}

typedef struct {
    size_t count;
    const json *spared;
} oldest;

static bool is_past_oldest(const json *child, void *context) {
    oldest *dropping = context;
    if (dropping->count == 0 || child == dropping->spared)
        return true;
    dropping->count--;
    return false;
}

static status expire_versions(metadata_edit *edit, const json *current, size_t kept, error *err) {
    json *versions = json_get(edit->draft.root, "versions");
    json *log = json_get(edit->draft.root, "version-log");
    if (json_count(versions) <= kept)
        return OK;
    json_filter(versions, is_past_oldest, &(oldest){json_count(versions) - kept, current});
    keyed left;
    TRY(keyed_elements(edit->scope, versions, "version-id", JSON_INTEGER, &left, err));
    size_t position = 0, last_hole = 0;
    JSON_EACH (entry, log) {
        position++;
        int64_t id = member_int(entry, "version-id", ABSENT);
        if (!keyed_find(&left, keyed_id(&id)))
            last_hole = position;
    }
    json_filter(log, is_past_oldest, &(oldest){last_hole, NULL});
    return OK;
}

status finish_view(metadata_edit *edit, error *err) {
    const json *current = part_current(edit, LIST_VIEW_VERSIONS);
    if (!current)
        return FAIL(err, ERR_INVALID, "a view needs a current version");
    int64_t kept =
        document_number(&edit->draft, "version.history.num-entries", DEFAULT_VERSIONS_KEPT);
    if (kept < 1)
        return FAIL(err, ERR_INVALID, "version.history.num-entries must be positive");
    TRY(log_new_version(edit, current, err));
    size_t added = edit->added_view_versions;
    return expire_versions(edit, current, (size_t)kept > added ? (size_t)kept : added, err);
}
