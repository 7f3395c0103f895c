/* The newest position among a branch's own snapshots counts. The property stands in for its
 * snapshot, and is believed only while the branch can be shown to descend from that. So an expiry
 * moves it to a snapshot that stays. */
#include "export/position.h"

#include "commit/ancestry.h"
#include "manage/export_positions.h"
#include "json/state_file.h"

#include <inttypes.h>

static const state_format position_format = {"the export's position", 1, 64 * KIB};

const char *position_value(const export_position *position) {
    return position->range_count ? position->ranges[position->range_count - 1].upto
                                 : position->after;
}

/* Merges the two neighbours that are smallest beside all that came after them. */
void position_advance(export_position *position, cursor_range range) {
    cursor_range *ranges = position->ranges;
    ranges[position->range_count++] = range;
    if (position->range_count <= POSITION_MOST_RANGES)
        return;
    size_t best = 0;
    double later = 1, least = 0;
    for (size_t i = POSITION_MOST_RANGES - 1; i-- > 0;) {
        later += (double)ranges[i + 2].rows;
        double share = ((double)ranges[i].rows + (double)ranges[i + 1].rows) / later;
        if (i == POSITION_MOST_RANGES - 2 || share <= least) {
            best = i;
            least = share;
        }
    }
    ranges[best + 1].rows += ranges[best].rows;
    memmove(ranges + best, ranges + best + 1, (--position->range_count - best) * sizeof *ranges);
}

static status parse(arena *scope, const char *text, export_position *out, error *err) {
    json *root = NULL, *ranges = NULL;
    *out = (export_position){0};
    TRY(state_parse(scope, &position_format, slice_of(text), &root, err));
    TRY(json_get_text(root, "cursor", JSON_REQUIRED, &out->cursor, err));
    TRY(json_get_text(root, "after", JSON_OPTIONAL, &out->after, err));
    TRY(json_get_int64(root, "snapshot", JSON_REQUIRED, &out->snapshot_id, err));
    TRY(json_get_int64(root, "sequence", JSON_REQUIRED, &out->sequence_number, err));
    TRY(json_get_int64(root, "first-sequence", JSON_REQUIRED, &out->first_sequence_number, err));
    TRY(json_get_array(root, "ranges", JSON_REQUIRED, &ranges, err));
    if (json_count(ranges) == 0 || json_count(ranges) > POSITION_MOST_RANGES)
        return FAIL(err, ERR_MALFORMED, "it has %zu ranges", json_count(ranges));
    JSON_EACH (each, ranges) {
        cursor_range *range = &out->ranges[out->range_count++];
        TRY(json_get_text(each, "upto", JSON_REQUIRED, &range->upto, err));
        TRY(json_get_int64(each, "rows", JSON_REQUIRED, &range->rows, err));
        if (range->rows < 0 || range->rows > INT64_MAX / 1024)
            return FAIL(err, ERR_MALFORMED, "a range has %" PRId64 " rows", range->rows);
    }
    return OK;
}

/* Looks at the snapshots with a sequence number above `floor`. `*oldest` is the last of them. */
static status find_in_history(arena *scope, const table_metadata *table, const snapshot *head,
                              int64_t floor, const char *key, export_position *out,
                              const snapshot **oldest, error *err) {
    for (const snapshot *each = head; each && each->sequence_number > floor;
         each = snapshot_parent(table, each)) {
        SCRATCH(work);
        pairs summary = {0};
        *oldest = each;
        TRY(snapshot_summary(&work, each, &summary, err));
        const char *text = pairs_get(&summary, key);
        if (text)
            TRY_IN(parse(scope, text, out, err), err, "%s in snapshot %" PRId64, key, each->id);
        if (text)
            break;
    }
    return OK;
}

status position_find(arena *scope, const table_metadata *table, const snapshot *head,
                     const char *writer, int64_t trusted_id, export_position *out, error *err) {
    const char *key = text_format(scope, EXPORT_POSITION_PREFIX "%s", writer);
    TRY_ALLOC(key, err);
    const char *text = pairs_get(&table->properties, key);
    export_position latest = {
        .snapshot_id = ABSENT, .sequence_number = ABSENT, .first_sequence_number = ABSENT};
    *out = latest;
    ancestry standing = ANCESTRY_LEFT;
    if (text) {
        TRY_IN(parse(scope, text, &latest, err), err, "the table property %s", key);
        TRY(ancestry_of(table, head, latest.snapshot_id, latest.sequence_number, &standing, err));
    }
    bool holds = standing == ANCESTRY_HELD ||
                 (standing == ANCESTRY_UNKNOWN && latest.snapshot_id == trusted_id);
    if (holds)
        *out = latest;
    const snapshot *oldest = NULL;
    TRY(find_in_history(scope, table, head, out->sequence_number, key, out, &oldest, err));
    if (text)
        out->first_sequence_number = latest.first_sequence_number;
    if (out->cursor || !text || !oldest || oldest->sequence_number < latest.first_sequence_number)
        return OK;
    error_set(err, ERR_FENCED,
              "the snapshots that would show how far the export has got have expired; it last "
              "exported up to %s",
              position_value(&latest));
    if (standing == ANCESTRY_UNKNOWN)
        error_advise(err, "if the branch was not rolled back since, set resume-from = %" PRId64,
                     latest.snapshot_id);
    error_advise(err, "after a rollback, give the job a new `writer`, and `start-after`");
    return ERR_FENCED;
}

static status format(arena *scope, const export_position *position, int64_t snapshot_id,
                     int64_t sequence, const char **text, error *err) {
    int64_t first = position->first_sequence_number;
    buf out;
    json_writer to = state_begin(scope, &position_format, &out);
    json_put_text(&to, "cursor", position->cursor);
    json_put_optional_text(&to, "after", position->after);
    json_put_int(&to, "snapshot", snapshot_id);
    json_put_int(&to, "sequence", sequence);
    json_put_int(&to, "first-sequence", first == ABSENT ? sequence : first);
    json_begin_array(&to, "ranges");
    for (size_t i = 0; i < position->range_count; i++) {
        json_begin_object(&to, NULL);
        json_put_text(&to, "upto", position->ranges[i].upto);
        json_put_int(&to, "rows", position->ranges[i].rows);
        json_end_object(&to);
    }
    json_end_array(&to);
    return state_end(&to, &position_format, text, err);
}

status position_plan(const export_position *position, const char *writer, const commit_base *base,
                     commit_plan *plan, error *err) {
    arena *scope = plan->change.scope;
    const char *text = NULL, *key = text_format(scope, EXPORT_POSITION_PREFIX "%s", writer);
    TRY(format(scope, position, plan->change.snapshot_id, base->metadata->last_sequence_number + 1,
               &text, err));
    TRY_ALLOC(pairs_add(scope, &plan->change.summary, key, text) &&
                  pairs_add(scope, &plan->properties, key, text),
              err);
    plan->witness = key;
    plan->needed_without_files = true;
    return OK;
}

status positions_move_to(arena *scope, const table_metadata *table, const snapshot *kept,
                         pairs *properties, error *err) {
    for (size_t i = 0; i < table->properties.count; i++) {
        const pair *property = &table->properties.items[i];
        export_position latest;
        ancestry standing = ANCESTRY_LEFT;
        const char *text = NULL;
        if (!text_starts_with(property->key, EXPORT_POSITION_PREFIX) ||
            parse(scope, property->value, &latest, err) != OK ||
            latest.sequence_number >= kept->sequence_number)
            continue;
        TRY(ancestry_of(table, kept, latest.snapshot_id, latest.sequence_number, &standing, err));
        if (standing != ANCESTRY_HELD)
            continue;
        TRY(format(scope, &latest, kept->id, kept->sequence_number, &text, err));
        TRY_ALLOC(pairs_add(scope, properties, property->key, text), err);
    }
    return OK;
}
