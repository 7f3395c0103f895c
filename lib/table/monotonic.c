/* Enforces R4 (Monotonic), as decided by mark.c.
 *
 * 1. A reply is judged against the mark as it was before the request went out. Whatever other
 *    processes saw since then was concurrent with this call, and may rightly be newer.
 * 2. The mark moves only under its lock, and only to a state that is known to be later: by proof,
 *    or because the mark has not moved since before the request.
 * 3. A state is on disk before it is returned. One that can be neither recorded nor shown to be
 *    older than the mark is asked for again. */
#include "table/monotonic.h"

#include "table/verify.h"

status monotonic_begin(arena *scope, const mark_file *file, bool locked, deadline due,
                       monotonic_guard *out, error *err) {
    *out = (monotonic_guard){.file = *file, .locked = locked};
    if (locked)
        TRY(mark_file_lock(scope, file, due, err));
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

static status accept_under_lock(monotonic_guard *guard, const table_state *state,
                                bool checks_storage, resolved_table *table, error *err) {
    SCRATCH(scope);
    const mark *now = guard->before;
    if (!guard->locked) {
        TRY(mark_file_lock(&scope, &guard->file, table->store.due, err));
        TRY(mark_file_read(&scope, &guard->file, &now, err));
    }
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
    const storage_verdict *verdict =
        checks_storage ? mark_verdict(&next, verification_subject(table)) : NULL;
    storage_verdict fresh;
    if (checks_storage && !verdict) {
        /* Under the lock, so that the other workers wait for this check instead of repeating it. */
        TRY(verify_storage(table, &next, &fresh, err));
        TRY(mark_add_verdict(&scope, &next, fresh, &next, err));
        verdict = &fresh;
        changed = true;
    }
    apply(verdict, table);
    return changed ? mark_file_write(&guard->file, &next, err)
                   : mark_file_settle(&guard->file, now, err);
}

status monotonic_accept(monotonic_guard *guard, const table_state *state, resolved_table *table,
                        error *err) {
    bool checks_storage =
        !text_equal(pairs_get(catalog_settings(table->catalog), "verify"), "catalog");
    const storage_verdict *verdict =
        checks_storage ? mark_verdict(guard->before, verification_subject(table)) : NULL;
    if (mark_compare(guard->before, state, err) != STATE_SAME || (checks_storage && !verdict))
        return accept_under_lock(guard, state, checks_storage, table, err);
    apply(verdict, table);
    return mark_file_settle(&guard->file, guard->before, err);
}
