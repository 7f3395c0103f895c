/* Decides R4 (Monotonic): a state is refused only on proof that it is older than the mark, or a
 * fork of it. Clocks, file names and gaps in the metadata log prove nothing. monotonic.c applies
 * the decision. */
#include "table/mark.h"

#include <inttypes.h>
#include <xxhash.h>

fingerprint fingerprint_of(const char *text) {
    return XXH3_64bits(text, strlen(text));
}

static const superseded_file *find_superseded(const mark *seen, fingerprint file) {
    for (size_t i = seen->superseded.count; i-- > 0;)
        if (seen->superseded.items[i].file == file)
            return &seen->superseded.items[i];
    return NULL;
}

static bool descends_from(const table_state *state, fingerprint file) {
    for (size_t i = state->log_size; i-- > 0;)
        if (state->log[i] == file)
            return true;
    return false;
}

static fingerprint successor_in(const table_state *state, size_t index) {
    return index + 1 < state->log_size ? state->log[index + 1] : fingerprint_of(state->location);
}

static state_order compare_other_table(const mark *seen, const table_state *state, error *proof) {
    for (size_t i = 0; i < seen->retired.count; i++) {
        const retired_table *old = &seen->retired.items[i];
        if (!text_equal(old->uuid, state->uuid))
            continue;
        bool moved_on =
            state->sequence_number > old->sequence_number ||
            (state->sequence_number == old->sequence_number && descends_from(state, old->file));
        if (moved_on)
            break;
        error_set(proof, ERR_FENCED,
                  "the catalog went back to an older table: uuid %s, which %s had replaced, has "
                  "returned with nothing new",
                  state->uuid, seen->uuid);
        return STATE_OLDER;
    }
    return STATE_UNORDERED;
}

/* Finds the newest metadata file that is in both histories. If each has another file after it, they
 * have forked. */
static bool has_forked(const mark *seen, const table_state *state) {
    for (size_t i = state->log_size; i-- > 0;) {
        const superseded_file *common = find_superseded(seen, state->log[i]);
        if (common)
            return common->successor != 0 && common->successor != successor_in(state, i);
    }
    return false;
}

state_order mark_compare(const mark *seen, const table_state *state, error *proof) {
    if (!seen->uuid)
        return STATE_NEWER;
    if (!text_equal(seen->uuid, state->uuid))
        return compare_other_table(seen, state, proof);
    if (state->sequence_number < seen->sequence_number) {
        error_set(proof, ERR_FENCED,
                  "the catalog went back to an older state: sequence number %" PRId64
                  " in %s, after this host had seen %" PRId64,
                  state->sequence_number, state->location, seen->sequence_number);
        return STATE_OLDER;
    }
    bool is_higher = state->sequence_number > seen->sequence_number;
    if (text_equal(seen->location, state->location))
        return is_higher ? STATE_NEWER : STATE_SAME;
    if (find_superseded(seen, fingerprint_of(state->location))) {
        error_set(proof, ERR_FENCED,
                  "the catalog went back to an older state: %s, which %s had superseded",
                  state->location, seen->location);
        return STATE_OLDER;
    }
    if (descends_from(state, fingerprint_of(seen->location)))
        return STATE_NEWER;
    if (has_forked(seen, state)) {
        error_set(proof, ERR_FENCED,
                  "the catalog's history has forked: %s does not descend from %s, which this host "
                  "had seen",
                  state->location, seen->location);
        return STATE_FORKED;
    }
    return is_higher ? STATE_NEWER : STATE_UNORDERED;
}

/* Gives `list` storage of its own, holding its newest `keep` items and room for `room` more. */
#define REHOME(scope, list, keep, room)                                                            \
    rehome(scope, &(list)->items, &(list)->count, &(list)->capacity, sizeof *(list)->items, keep,  \
           room)

static bool rehome(arena *scope, void *items, size_t *count, size_t *capacity, size_t item_size,
                   size_t keep, size_t room) {
    const char *old = NULL;
    memcpy(&old, items, sizeof old);
    keep = keep < *count ? keep : *count;
    char *fresh = arena_alloc(scope, (keep + room) * item_size);
    if (!fresh)
        return false;
    if (keep > 0)
        memcpy(fresh, old + (*count - keep) * item_size, keep * item_size);
    memcpy(items, &fresh, sizeof fresh);
    *count = keep;
    *capacity = keep + room;
    return true;
}

static void supersede(mark *out, fingerprint file, fingerprint successor) {
    if (file != fingerprint_of(out->location) && !find_superseded(out, file))
        out->superseded.items[out->superseded.count++] = (superseded_file){file, successor};
}

static bool retire(arena *scope, const mark *seen, mark *out) {
    if (!REHOME(scope, &out->retired, MARK_MOST_RETIRED - 1, 1))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < out->retired.count; i++)
        if (!text_equal(out->retired.items[i].uuid, out->uuid))
            out->retired.items[kept++] = out->retired.items[i];
    out->retired.items[kept] =
        (retired_table){seen->uuid, fingerprint_of(seen->location), seen->sequence_number};
    out->retired.count = kept + 1;
    out->superseded.count = 0; /* a re-created table may reuse file names */
    out->verdicts.count = 0;
    return true;
}

status mark_advance(arena *scope, const mark *seen, const table_state *state, mark *out,
                    error *err) {
    mark next = *seen;
    next.uuid = state->uuid;
    next.location = state->location;
    next.sequence_number = state->sequence_number;
    bool same_table = text_equal(seen->uuid, state->uuid);
    if (seen->uuid && !same_table)
        TRY_ALLOC(retire(scope, seen, &next), err);

    size_t first =
        state->log_size > MARK_MOST_SUPERSEDED ? state->log_size - MARK_MOST_SUPERSEDED : 0;
    TRY_ALLOC(REHOME(scope, &next.superseded, SIZE_MAX, state->log_size - first + 1), err);
    if (same_table && !descends_from(state, fingerprint_of(seen->location)))
        supersede(&next, fingerprint_of(seen->location), 0);
    for (size_t i = first; i < state->log_size; i++)
        supersede(&next, state->log[i], successor_in(state, i));
    TRY_ALLOC(REHOME(scope, &next.superseded, MARK_MOST_SUPERSEDED, 0), err);
    *out = next;
    return OK;
}

const storage_verdict *mark_verdict(const mark *seen, fingerprint subject) {
    for (size_t i = seen->verdicts.count; i-- > 0;)
        if (seen->verdicts.items[i].subject == subject)
            return &seen->verdicts.items[i];
    return NULL;
}

status mark_add_verdict(arena *scope, const mark *seen, storage_verdict verdict, mark *out,
                        error *err) {
    *out = *seen;
    TRY_ALLOC(REHOME(scope, &out->verdicts, MARK_MOST_VERDICTS - 1, 1), err);
    out->verdicts.items[out->verdicts.count++] = verdict;
    return OK;
}
