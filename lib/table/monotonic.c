/* Enforces R4 (Monotonic), as decided by mark.c.
 *
 * 1. A reply is judged against the mark as it was before the request went out. Whatever other
 *    processes saw since then was concurrent with this call, and may rightly be newer.
 * 2. The mark moves only from the value that was read (base/draft.h), and only to a state that is
 *    known to be later: by proof, or because the mark has not moved since before the request.
 * 3. A state is on disk before it is returned. One that can be neither recorded nor shown to be
 *    older than the mark is asked for again.
 *
 * Nothing is held while the catalog or storage is asked, so no lookup waits for another's. */
#include "table/monotonic.h"

#include "table/verify.h"

enum {
    FIRST_BACKOFF_MS = 5,
    LONGEST_BACKOFF_MS = 500
};

status monotonic_begin(arena *scope, const mark_file *file, monotonic_guard *out, error *err) {
    *out = (monotonic_guard){.file = *file};
    return mark_file_read(scope, file, &out->before, err);
}

static status refuse(const monotonic_guard *guard, error *err) {
    error_advise(err, "if this was a deliberate restore, run: icefence fence %s --reset",
                 guard->file.table);
    return ERR_FENCED;
}

status monotonic_check(const monotonic_guard *guard, const table_state *state, error *err) {
    state_order order = mark_compare(guard->before, state, err);
    return order == STATE_OLDER || order == STATE_FORKED ? refuse(guard, err) : OK;
}

static bool has_moved(const mark *before, const mark *now) {
    return !text_equal(before->uuid, now->uuid) || !text_equal(before->location, now->location) ||
           before->sequence_number != now->sequence_number;
}

static void apply(const storage_verdict *verdict, resolved_table *table) {
    table->verified = !verdict                    ? VERIFIED_CATALOG
                      : verdict->contents_checked ? VERIFIED_STORAGE
                                                  : VERIFIED_EXISTS;
    table->stored_head_differs = !verdict || verdict->head_differs;
}

/* `verdict` is NULL if storage is not checked. */
static status record(monotonic_guard *guard, const table_state *state,
                     const storage_verdict *verdict, deadline due, error *err) {
    SCRATCH(scope);
    draft *update = NULL;
    const mark *now = NULL;
    TRY(mark_file_begin_update(&scope, &guard->file, due, &update, err));
    TRY(mark_file_read(&scope, &guard->file, &now, err));
    state_order order = mark_compare(now, state, err);
    /* A mark without a uuid may have just been reset, and proves no order. */
    bool is_unordered = order == STATE_UNORDERED || !now->uuid;
    guard->must_repeat = order == STATE_FORKED || (is_unordered && has_moved(guard->before, now));
    if (guard->must_repeat)
        return OK;

    mark next = *now;
    bool changed = order == STATE_NEWER || order == STATE_UNORDERED;
    if (changed)
        TRY(mark_advance(&scope, now, state, &next, err));
    if (verdict && !mark_verdict(&next, verdict->subject)) {
        TRY(mark_add_verdict(&scope, &next, *verdict, &next, err));
        changed = true;
    }
    return changed ? mark_file_write(&guard->file, update, &next, err)
                   : mark_file_settle(&guard->file, now, err);
}

status monotonic_accept(monotonic_guard *guard, const table_state *state, resolved_table *table,
                        error *err) {
    SCRATCH(scope);
    const mark *seen = guard->before;
    const storage_verdict *verdict = NULL;
    storage_verdict fresh;
    if (!text_equal(pairs_get(catalog_settings(table->catalog), "verify"), "catalog")) {
        fingerprint subject = verification_subject(table);
        if (!mark_verdict(seen, subject)) /* another process may have checked since */
            TRY(mark_file_read(&scope, &guard->file, &seen, err));
        if (!(verdict = mark_verdict(seen, subject))) {
            TRY(verify_storage(table, seen, &fresh, err));
            verdict = &fresh;
        }
    }
    apply(verdict, table);
    if (verdict != &fresh && mark_compare(seen, state, err) == STATE_SAME)
        return mark_file_settle(&guard->file, seen, err);

    for (int attempt = 0;; attempt += attempt < 30) {
        status result = record(guard, state, verdict, table->store.due, err);
        if (result != ERR_CONFLICT)
            return result;
        if (!sleep_before(table->store.due,
                          backoff_ms(attempt, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS)))
            return FAIL(err, ERR_TIMEOUT,
                        "timed out while writing the mark %s; check the disk of state-dir",
                        guard->file.path);
    }
}
