/* Enforces R4 (Monotonic), as decided by mark.c.
 *
 * 1. A reply is judged against the mark as it was before the request went out. Whatever other
 *    processes saw since then was concurrent with this call, and may be newer without anyone's
 * fault.
 * 2. The mark moves only under its lock, and only to a state that is known to be later: by proof,
 * or because the mark has not moved since before the request.
 * 3. A state is on disk before it is returned. One that can be neither recorded nor shown to be
 *    older than the mark is asked for again. */
#include "table/monotonic.h"

#include "table/verify.h"

status fence_open(arena *scope, const mark_file *file, bool locked, deadline due, fence *out,
                  error *err) {
    *out = (fence){.file = *file, .locked = locked};
    if (locked)
        TRY(mark_file_lock(scope, file, due, err));
    return mark_file_read(scope, file, &out->before, err);
}

static status refuse(const fence *gate, error *err) {
    error_advise(err, "if this was a deliberate restore, run: icefence fence %s --reset",
                 gate->file.table);
    return ERR_FENCED;
}

status fence_check(const fence *gate, const table_state *state, error *err) {
    state_order order = mark_compare(gate->before, state, err);
    return order == STATE_OLDER || order == STATE_FORKED ? refuse(gate, err) : OK;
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

static status pass_under_lock(fence *gate, const table_state *state, bool checks_storage,
                              resolved_table *table, error *err) {
    SCRATCH(scope);
    const mark *now = gate->before;
    if (!gate->locked) {
        TRY(mark_file_lock(&scope, &gate->file, table->store.due, err));
        TRY(mark_file_read(&scope, &gate->file, &now, err));
    }
    state_order order = mark_compare(now, state, err);
    bool is_unordered = order == STATE_UNORDERED || !now->uuid; /* the latter: it was just reset */
    gate->must_repeat = order == STATE_FORKED || (is_unordered && has_moved(gate->before, now));
    if (gate->must_repeat)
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
    return changed ? mark_file_write(&gate->file, &next, err)
                   : mark_file_settle(&gate->file, now, err);
}

status fence_pass(fence *gate, const table_state *state, resolved_table *table, error *err) {
    bool checks_storage =
        !text_equal(pairs_get(catalog_settings(table->catalog), "verify"), "catalog");
    const storage_verdict *verdict =
        checks_storage ? mark_verdict(gate->before, verification_subject(table)) : NULL;
    if (mark_compare(gate->before, state, err) != STATE_SAME || (checks_storage && !verdict))
        return pass_under_lock(gate, state, checks_storage, table, err);
    apply(verdict, table);
    return mark_file_settle(&gate->file, gate->before, err);
}
