/* Snapshots, refs, the snapshot log and statistics files.
 *
 * Enforces C2 (Monotonic) in take_sequence_number and take_row_ids. A removed snapshot stays in the
 * list, with an empty text, until the edit ends. */
#include "server/edit/actions.h"

#include <inttypes.h>

enum {
    SCANS_BEFORE_INDEX = 16
};

/* Gaps are legal, but one careless writer must not be able to use up a counter. */
static const int64_t largest_gap = INT64_C(1) << 40;
static const int64_t most_added_rows = INT64_C(1) << 50;

static bool index_snapshots(metadata_edit *edit) {
    map *index = &edit->snapshot_positions;
    for (size_t i = index->entries.count; i < edit->draft.snapshots.count; i++) {
        int64_t *id = NEW(edit->scope, int64_t);
        if (id)
            *id = edit->draft.snapshots.items[i].id;
        if (!id || !map_insert(edit->scope, index, (slice){(const char *)id, sizeof *id}))
            return false;
    }
    return true;
}

/* Also finds a removed one. An ordinary commit looks for a few recent snapshots, which a scan from
 * the end does faster than building an index. */
static document_entry *find_snapshot(metadata_edit *edit, int64_t id) {
    document_list *list = &edit->draft.snapshots;
    if (++edit->snapshot_scans > SCANS_BEFORE_INDEX && index_snapshots(edit)) {
        const map *index = &edit->snapshot_positions;
        const map_entry *found = map_find(index, (slice){(const char *)&id, sizeof id});
        return found ? &list->items[found - index->entries.items] : NULL;
    }
    for (size_t i = list->count; i-- > 0;)
        if (list->items[i].id == id)
            return &list->items[i];
    return NULL;
}

static bool is_live(const document_entry *entry) {
    return entry && entry->text.size > 0;
}

bool edit_added_snapshot(metadata_edit *edit, int64_t id) {
    const document_entry *entry = find_snapshot(edit, id);
    return entry && entry >= edit->draft.snapshots.items + edit->old_snapshot_count;
}

status edit_descends_from(metadata_edit *edit, int64_t id, int64_t ancestor_id, bool *descends,
                          error *err) {
    /* Counted, since a client can make parents form a loop. */
    for (size_t steps = 0; id != ancestor_id && steps <= edit->draft.snapshots.count; steps++) {
        if (++edit->ancestors_visited > EDIT_MOST_ANCESTORS)
            return FAIL(
                err, ERR_LIMIT,
                "the commit's branches move by over %d snapshots in all; move fewer at once",
                EDIT_MOST_ANCESTORS);
        const document_entry *entry = find_snapshot(edit, id);
        if (!entry)
            break;
        id = entry->parent_id;
    }
    *descends = id == ancestor_id;
    return OK;
}

static status take_sequence_number(metadata_edit *edit, int64_t number, error *err) {
    int64_t last = draft_int(edit, "last-sequence-number", 0);
    if (draft_int(edit, "format-version", 0) == 1)
        return number == 0 ? OK : FAIL(err, ERR_INVALID, "a v1 snapshot has no sequence number");
    if (number < 0 || (number > last && number - last > largest_gap))
        return FAIL(err, ERR_INVALID, "the sequence number %" PRId64 " is out of range", number);
    if (number <= last && !edit->allow_stale_sequence_numbers)
        return FAIL(err, ERR_CONFLICT,
                    "Cannot add snapshot with sequence number %" PRId64
                    " older than last sequence number %" PRId64,
                    number, last);
    /* Even a replacement must number its own snapshots upwards, or readers refuse the table. */
    if (edit->allow_stale_sequence_numbers && number <= edit->added_sequence_number)
        return FAIL(err, ERR_CONFLICT, "the sequence numbers of a commit must rise, from 1");
    edit->added_sequence_number = number;
    return draft_raise(edit, "last-sequence-number", number, err);
}

static status take_row_ids(metadata_edit *edit, const snapshot *added, error *err) {
    int64_t next = draft_int(edit, "next-row-id", 0), end = 0;
    if (draft_int(edit, "format-version", 0) < 3)
        return OK;
    if (added->first_row_id < 0 || added->added_rows < 0)
        return FAIL(err, ERR_INVALID, "a v3 snapshot needs first-row-id and added-rows, from 0");
    if (added->first_row_id < next)
        return FAIL(err, ERR_CONFLICT,
                    "Cannot add a snapshot, first-row-id is behind table next-row-id: %" PRId64
                    " < %" PRId64,
                    added->first_row_id, next);
    if (added->first_row_id - next > largest_gap || added->added_rows > most_added_rows ||
        __builtin_add_overflow(added->first_row_id, added->added_rows, &end))
        return FAIL(err, ERR_INVALID, "the row ids from %" PRId64 " are out of range",
                    added->first_row_id);
    return draft_raise(edit, "next-row-id", end, err);
}

/* PyIceberg cannot load a table that has a snapshot with any other operation. */
static status check_summary(const json *summary, error *err) {
    static const char *const operations[] = {"append", "replace", "overwrite", "delete"};
    TRY(edit_check_properties(summary, err));
    const json *operation = json_get(summary, "operation");
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (!operation || text_equal(json_text(operation), operations[i]))
            return OK;
    return FAIL(err, ERR_INVALID, "the operation '%s' is unknown", operation->text.data);
}

static status check_snapshot(metadata_edit *edit, const snapshot *added, error *err) {
    int64_t schema_id = added->schema_id;
    if (added->id < 0 || added->id == added->parent_id)
        return FAIL(err, ERR_INVALID, "the snapshot id %" PRId64 " is out of range", added->id);
    if (find_snapshot(edit, added->id))
        return FAIL(err, ERR_INVALID, "Snapshot already exists for id: %" PRId64, added->id);
    if (added->timestamp_ms < 0 || added->timestamp_ms > edit->now_ms + CLOCK_TOLERANCE_MS)
        return FAIL(err, ERR_INVALID,
                    "the snapshot's time %" PRId64 " is negative or over a minute ahead of the "
                    "catalog's clock (%" PRId64 ")",
                    added->timestamp_ms, edit->now_ms);
    if (!added->manifest_list && draft_int(edit, "format-version", 0) > 1)
        return FAIL(err, ERR_MALFORMED, "'manifest-list' is missing");
    if (schema_id != ABSENT)
        TRY(part_resolve(edit, LIST_SCHEMAS, &schema_id, err));
    TRY_IN(check_summary(json_get(added->source, "summary"), err), err, "the summary");
    return OK;
}

static status note_file(metadata_edit *edit, const json *path, error *err) {
    if (!json_text(path))
        return FAIL(err, ERR_MALFORMED, "a file's location is missing or is not text");
    TRY_ALLOC(text_list_add(edit->scope, &edit->named_files, json_text(path)), err);
    return OK;
}

status do_add_snapshot(metadata_edit *edit, const json *update, error *err) {
    json *node = NULL;
    snapshot added;
    TRY(json_get_object(update, "snapshot", JSON_REQUIRED, &node, err));
    TRY(snapshot_parse(node, &added, err));
    TRY(check_snapshot(edit, &added, err));
    TRY(take_sequence_number(edit, added.sequence_number, err));
    TRY(take_row_ids(edit, &added, err));
    if (added.manifest_list)
        TRY(note_file(edit, json_get(node, "manifest-list"), err));
    JSON_EACH (manifest, json_get(node, "manifests"))
        TRY(note_file(edit, manifest, err));

    TRY_ALLOC(node = json_clone(edit->scope, node), err);
    remove_null_members(node);
    if (added.parent_id == ABSENT)
        json_remove(node, "parent-snapshot-id");
    return document_append(edit->scope, &edit->draft.snapshots, node, err);
}

static status copy_retention(arena *scope, const json *update, bool is_tag, json *ref, error *err) {
    static const struct {
        const char *key;
        int64_t most;
        bool for_tags;
    } settings[] = {{"max-ref-age-ms", INT64_MAX, true},
                    {"max-snapshot-age-ms", INT64_MAX, false},
                    {"min-snapshots-to-keep", INT32_MAX, false}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *key = settings[i].key;
        if (!json_get(update, key))
            continue;
        int64_t value = member_int(update, key, 0);
        if (value <= 0 || value > settings[i].most)
            return FAIL(err, ERR_INVALID, "'%s' must be a positive integer in range", key);
        if (is_tag && !settings[i].for_tags)
            return FAIL(err, ERR_INVALID, "a tag cannot have '%s'", key);
        TRY_ALLOC(json_set(ref, key, json_new_int(scope, value)), err);
    }
    return OK;
}

status do_set_snapshot_ref(metadata_edit *edit, const json *update, error *err) {
    const char *name = NULL, *type = NULL;
    keyed *refs = NULL;
    int64_t id = 0;
    TRY(json_get_text(update, "ref-name", JSON_REQUIRED, &name, err));
    TRY(json_get_text(update, "type", JSON_REQUIRED, &type, err));
    TRY(json_get_int64(update, "snapshot-id", JSON_REQUIRED, &id, err));
    TRY_ALLOC(type = text_lower(edit->scope, slice_of(type)), err);
    bool is_tag = text_equal(type, "tag");
    if (!*name || (!text_equal(type, "branch") && (!is_tag || text_equal(name, MAIN_BRANCH))))
        return FAIL(err, ERR_INVALID, "there can be no ref '%s' of type '%s'", name, type);
    if (!is_live(find_snapshot(edit, id)))
        return FAIL(err, ERR_INVALID, "Cannot set %s to unknown snapshot: %" PRId64, name, id);

    json *ref = json_new(edit->scope, JSON_OBJECT);
    TRY_ALLOC(json_set(ref, "snapshot-id", json_new_int(edit->scope, id)) &&
                  json_set(ref, "type", json_new_text(edit->scope, type)),
              err);
    TRY(copy_retention(edit->scope, update, is_tag, ref, err));
    TRY(draft_list(edit, LIST_REFS, &refs, err));
    TRY_ALLOC(keyed_set(refs, name, ref), err);
    return OK;
}

status do_remove_snapshot_ref(metadata_edit *edit, const json *update, error *err) {
    const char *name = NULL;
    TRY(json_get_text(update, "ref-name", JSON_REQUIRED, &name, err));
    return draft_remove(edit, LIST_REFS, slice_of(name), err);
}

status do_remove_snapshots(metadata_edit *edit, const json *update, error *err) {
    json *ids = NULL;
    TRY(json_get_array(update, "snapshot-ids", JSON_REQUIRED, &ids, err));
    JSON_EACH (id, ids) {
        if (id->type != JSON_INTEGER)
            return FAIL(err, ERR_MALFORMED, "'snapshot-ids' holds something other than ids");
        document_entry *entry = find_snapshot(edit, id->integer);
        if (!is_live(entry))
            continue;
        entry->text.size = 0;
        edit->snapshots_removed = true;
        TRY(draft_remove(edit, LIST_STATISTICS, keyed_id(&id->integer), err));
        TRY(draft_remove(edit, LIST_PARTITION_STATISTICS, keyed_id(&id->integer), err));
    }
    return OK;
}

static status set_statistics_file(metadata_edit *edit, const json *update, const char *member,
                                  edit_list list, error *err) {
    json *file = NULL;
    int64_t id = 0, size = 0;
    TRY(json_get_object(update, member, JSON_REQUIRED, &file, err));
    TRY(json_get_int64(file, "snapshot-id", JSON_REQUIRED, &id, err));
    TRY(json_get_int64(file, "file-size-in-bytes", JSON_REQUIRED, &size, err));
    TRY(note_file(edit, json_get(file, "statistics-path"), err));
    file = json_clone(edit->scope, file);
    remove_null_members(file);
    JSON_EACH (blob, json_get(file, "blob-metadata"))
        remove_null_members(blob);
    TRY(draft_remove(edit, list, keyed_id(&id), err));
    return draft_push(edit, list, file, err);
}

static status remove_statistics_file(metadata_edit *edit, const json *update, edit_list list,
                                     error *err) {
    int64_t id = 0;
    TRY(json_get_int64(update, "snapshot-id", JSON_REQUIRED, &id, err));
    return draft_remove(edit, list, keyed_id(&id), err);
}

status do_set_statistics(metadata_edit *edit, const json *update, error *err) {
    json *file = NULL, *list = NULL;
    const char *text = NULL;
    int64_t number = 0;
    TRY(json_get_object(update, "statistics", JSON_REQUIRED, &file, err));
    TRY(json_get_int64(file, "file-footer-size-in-bytes", JSON_REQUIRED, &number, err));
    TRY(json_get_array(file, "blob-metadata", JSON_REQUIRED, &list, err));
    JSON_EACH (blob, list) {
        json *fields = NULL;
        TRY(json_get_text(blob, "type", JSON_REQUIRED, &text, err));
        TRY(json_get_int64(blob, "snapshot-id", JSON_REQUIRED, &number, err));
        TRY(json_get_int64(blob, "sequence-number", JSON_REQUIRED, &number, err));
        TRY(json_get_array(blob, "fields", JSON_REQUIRED, &fields, err));
    }
    return set_statistics_file(edit, update, "statistics", LIST_STATISTICS, err);
}

status do_remove_statistics(metadata_edit *edit, const json *update, error *err) {
    return remove_statistics_file(edit, update, LIST_STATISTICS, err);
}

status do_set_partition_statistics(metadata_edit *edit, const json *update, error *err) {
    return set_statistics_file(edit, update, "partition-statistics", LIST_PARTITION_STATISTICS,
                               err);
}

status do_remove_partition_statistics(metadata_edit *edit, const json *update, error *err) {
    return remove_statistics_file(edit, update, LIST_PARTITION_STATISTICS, err);
}

/* Only the final head is logged: readers never saw main anywhere else. */
static status log_new_head(metadata_edit *edit, error *err) {
    document_list *log = &edit->draft.snapshot_log;
    int64_t head = document_ref(&edit->draft, MAIN_BRANCH);
    if (head == ABSENT || (edit->base && head == document_ref(edit->base, MAIN_BRANCH)))
        return OK;
    const document_entry *added =
        edit_added_snapshot(edit, head) ? find_snapshot(edit, head) : NULL;
    int64_t time_ms = added ? added->timestamp_ms : edit->now_ms;
    int64_t previous_ms = log->count ? log->items[log->count - 1].timestamp_ms : 0;
    if (time_ms + CLOCK_TOLERANCE_MS < previous_ms)
        time_ms = previous_ms;
    json *entry = log_entry_new(edit->scope, "snapshot-id", head, time_ms);
    TRY_ALLOC(entry, err);
    return document_append(edit->scope, log, entry, err);
}

/* The log must have no holes, or time travel would give the wrong snapshot. */
static void prune_log(metadata_edit *edit) {
    document_list *log = &edit->draft.snapshot_log;
    size_t first = log->count;
    while (first > 0 && is_live(find_snapshot(edit, log->items[first - 1].id)))
        first--;
    *log = (document_list){.items = log->items + first, .count = log->count - first};
}

status finish_snapshots(metadata_edit *edit, error *err) {
    TRY(log_new_head(edit, err));
    if (!edit->snapshots_removed)
        return OK;
    prune_log(edit);
    document_list *list = &edit->draft.snapshots;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (is_live(&list->items[i]))
            list->items[kept++] = list->items[i];
    list->count = kept;
    return OK;
}

bool edit_has_snapshot(metadata_edit *edit, int64_t id) {
    return is_live(find_snapshot(edit, id));
}
