/* Follows parent ids from the head back to the cursor, and decides from each snapshot's operation
 * whether it adds rows, can be passed over, or calls for a rebuild. */
#include "plan/changes_range.h"

#include <inttypes.h>

static status refuse_cursor(const table_metadata *table, int64_t cursor, error *err) {
    return FAIL(err, ERR_CONFLICT, "snapshot %" PRId64 " %s; " HOW_TO_REBUILD, cursor,
                metadata_snapshot(table, cursor)
                    ? "is not a retained ancestor of the head: the branch was rolled back, or the "
                      "snapshots after it expired"
                    : "is not in the retained history: it expired, or the table was re-created");
}

static status classify(const changes_request *request, range_item *item, error *err) {
    SCRATCH(work);
    pairs summary;
    TRY(snapshot_summary(&work, item->of, &summary, err));
    const char *operation = pairs_text(&summary, "operation", "of an unknown kind");
    if (item->of->sequence_number == 0)
        return FAIL(err, ERR_CONFLICT,
                    "snapshot %" PRId64 " dates from format version 1; " HOW_TO_REBUILD,
                    item->of->id);
    if (text_equal(operation, "append")) {
        item->may_add_rows = pairs_int(&summary, "added-data-files", ABSENT) != 0;
        return OK;
    }
    bool removes_rows = text_equal(operation, "overwrite") || text_equal(operation, "delete");
    if (text_equal(operation, "replace") || (removes_rows && request->skip_deletes))
        return OK;
    return FAIL(
        err, ERR_CONFLICT, "snapshot %" PRId64 " is not an append but %s%.40s; %s%s", item->of->id,
        removes_rows ? *operation == 'o' ? "an " : "a " : "", operation, HOW_TO_REBUILD,
        removes_rows
            ? ", or use the option with-deletes, or pass over it with the option skip-deletes"
            : "");
}

/* Follows parents from `*at` until the id `goal`. `*at` is NULL afterwards if that snapshot has
 * expired. The bound on the steps ends a cycle. */
static bool walk(const table_metadata *table, const snapshot **at, int64_t goal, size_t *steps) {
    int64_t id = *at ? (*at)->id : ABSENT;
    for (*steps = 0; *at && id != goal && *steps <= table->snapshot_count; ++*steps) {
        id = (*at)->parent_id;
        *at = metadata_snapshot(table, id);
    }
    return id == goal && goal != ABSENT;
}

status changes_range_of(arena *scope, const table_metadata *table, const snapshot *head,
                        const changes_request *request, changes_range *out, error *err) {
    *out = (changes_range){0};
    const snapshot *last = head;
    if (request->until && (!walk(table, &last, request->until, &out->beyond) || !last))
        return refuse_cursor(table, request->until, err);
    const snapshot *cursor = last;
    if (request->after == 0)
        out->count = last != NULL;
    else if (!walk(table, &cursor, request->after, &out->count))
        return refuse_cursor(table, request->after, err);
    out->cursor_sequence_number = cursor ? cursor->sequence_number : 0;

    TRY_ALLOC(out->items = NEW_ARRAY(scope, range_item, out->count), err);
    for (size_t i = out->count; last && i-- > 0; last = metadata_snapshot(table, last->parent_id))
        out->items[i] = (range_item){last, request->after == 0};
    for (size_t i = 0; i < out->count && request->after != 0; i++)
        TRY(classify(request, &out->items[i], err));
    return OK;
}
