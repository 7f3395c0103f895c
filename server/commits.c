/* The routes that write a metadata file: create, commit and transaction. For each table, a
 * handler reads the current version, checks the requirements and applies the updates to a copy.
 * swap.c then writes the files and moves the pointers. */
#include "base/os.h"
#include "base/random.h"
#include "server/handlers.h"
#include "server/requirements.h"
#include "server/swap.h"

#include <xxhash.h>

enum {
    MOST_TABLES_IN_TRANSACTION = 100
};

/* Never used before, so that a renamed or re-created table shares its folder with no other. */
static status default_location(call *c, const object_name *name, const char **out, error *err) {
    json *properties = NULL;
    location folder = c->server->settings.warehouse;
    TRY(namespace_require(c, &name->space, &properties, err));
    const char *chosen = json_text(json_get(properties, "location"));
    if (chosen)
        TRY(call_locate(c, chosen, &folder, err));
    buf text = buf_make(c->scope, LOCATION_MOST_BYTES);
    buf_text(&text, folder.uri);
    for (size_t i = 0; !chosen && i < name->space.levels.count; i++)
        name_as_segment(&text, name->space.levels.items[i]);
    name_as_segment(&text, name->key.name);
    uint64_t unique = random_u64();
    buf_char(&text, '-');
    buf_hex(&text, &unique, sizeof unique);
    return buf_finish(&text, "the location", out, err);
}

static status confine_if_new(call *c, const char *text, const char *before, error *err) {
    location unused;
    return !text || text_equal(text, before) ? OK : call_locate(c, text, &unused, err);
}

status confine_folders(call *c, const document *draft, const document *base, error *err) {
    static const char *const keys[] = {"write.metadata.path", "write.data.path",
                                       "write.object-storage.path", "write.folder-storage.path"};
    TRY(confine_if_new(c, document_location(draft), base ? document_location(base) : NULL, err));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        TRY(confine_if_new(c, document_property(draft, keys[i]),
                           base ? document_property(base, keys[i]) : NULL, err));
    return OK;
}

static status confine(call *c, const metadata_edit *edit, error *err) {
    TRY(confine_folders(c, &edit->draft, edit->base, err));
    for (size_t i = 0; i < edit->named_files.count; i++)
        TRY(confine_if_new(c, edit->named_files.items[i], NULL, err));
    return OK;
}

static status run_edit(call *c, const commit_body *commit, table_swap *swap, error *err) {
    const version *base = swap->base;
    metadata_edit *edit = &swap->edit;
    *edit = (metadata_edit){.scope = c->scope,
                            .base = base ? &base->metadata.parts : NULL,
                            .base_location = base ? base->at.location : NULL,
                            .is_view = c->is_view,
                            .allow_stale_sequence_numbers = commit->replaces,
                            .now_ms = os->wall_ms()};
    if (!base)
        TRY(default_location(c, &swap->name, &edit->default_location, err));
    status applied = edit_apply(edit, commit->updates, err);
    /* Java expects this type of a view. Of a table, it would stop Java from deleting its files. */
    if (applied == ERR_INVALID && c->is_view) {
        c->error_code = 400;
        c->error_type = "IllegalArgumentException";
    }
    TRY(applied);
    TRY(requirements_check_ref_moves(commit, edit, err));
    TRY(edit_finish(edit, err));
    return confine(c, edit, err);
}

/* Also completes the log entry made last. */
static status prepare(call *c, table_swap *swap, error *err) {
    TRY(swap_prepare(c, swap, err));
    c->audit.items[c->audit.count - 1].new_location = swap->result->at.location;
    return OK;
}

status handle_create(call *c, error *err) {
    json *updates = NULL;
    bool staged = false;
    TRY(object_in(c->scope, &c->space, json_text(json_get(c->body, "name")), &c->object, err));
    TRY(json_get_bool(c->body, "stage-create", JSON_OPTIONAL, &staged, err));
    TRY(edit_creation_updates(c->scope, c->body, c->is_view, &updates, err));
    TRY(pointer_require_absent(c, &c->object, err));
    TRY(call_audit(c, c->object.shown, NULL, NULL, err));

    table_swap swap = {.name = c->object};
    TRY(run_edit(c, &(commit_body){.updates = updates}, &swap, err));
    staged &= !c->is_view;
    TRY(staged ? version_prepare(c, NULL, &(pointer){0}, &swap.edit.draft, NULL, &swap.result, err)
               : prepare(c, &swap, err));
    version_reply(c, swap.result, false);
    return staged ? OK : swap_all(c, &swap, 1, err);
}

/* If-Match holds the base's location, quoted or not, or one of its ETags. */
static status check_if_match(call *c, const version *base, error *err) {
    const char *header = call_header(c, "If-Match");
    if (!header)
        return OK;
    slice pin = slice_of(header);
    if (pin.size >= 2 && header[0] == '"' && header[pin.size - 1] == '"')
        pin = (slice){header + 1, pin.size - 2};
    bool is_etag = base && pin.size >= TAG_BYTES && text_starts_with(pin.data, base->at.tag);
    if (base &&
        (is_etag || text_equal(header, "*") || slice_equal(pin, slice_of(base->at.location))))
        return OK;
    return FAIL(err, ERR_CONFLICT, "Requirement failed: metadata location changed: %s != %s",
                header, base ? base->at.location : "none");
}

static status find_base(call *c, const commit_body *commit, table_swap *swap, error *err) {
    pointer at;
    if (!commit->creates)
        return version_require(c, &swap->name, &swap->base, err);
    TRY(pointer_get(c, &swap->name, &at, err));
    if (at.value && at.is_view)
        TRY(pointer_require_absent(c, &swap->name, err));
    return at.value && !at.is_view ? version_follow(c, &swap->name, at, &swap->base, err) : OK;
}

static status evaluate(call *c, const commit_body *commit, table_swap *swap, error *err) {
    TRY(find_base(c, commit, swap, err));
    const version *base = swap->base;
    TRY(call_audit(c, swap->name.shown, base ? base->at.location : NULL, NULL, err));
    TRY(check_if_match(c, base, err));
    if (base)
        TRY(requirements_check(commit, &base->metadata.parts, err));
    TRY(run_edit(c, commit, swap, err));
    return prepare(c, swap, err);
}

static void unlock(void *mutex) {
    pthread_mutex_unlock(mutex);
}

/* Always in one order, so that transactions cannot deadlock. */
static status lock_tables(call *c, arena *holder, const table_swap *swaps, size_t count,
                          error *err) {
    bool wanted[COMMIT_LOCKS] = {0};
    for (size_t i = 0; i < count; i++) {
        slice folder = slice_of(swaps[i].name.key.folder), name = slice_of(swaps[i].name.key.name);
        uint64_t seed = XXH3_64bits(folder.data, folder.size);
        wanted[XXH3_64bits_withSeed(name.data, name.size, seed) % COMMIT_LOCKS] = true;
    }
    for (size_t i = 0; os->threads && i < COMMIT_LOCKS; i++) {
        if (!wanted[i])
            continue;
        pthread_mutex_lock(&c->server->commit_locks[i]);
        TRY_ALLOC(arena_defer(holder, unlock, &c->server->commit_locks[i]), err);
    }
    return OK;
}

status handle_commit(call *c, error *err) {
    SCRATCH(locks);
    commit_body commit;
    table_swap swap = {.name = c->object};
    TRY(commit_body_read(c->body, c->is_view, c->server->settings.strict, &commit, err));
    TRY(lock_tables(c, &locks, &swap, 1, err));
    TRY(evaluate(c, &commit, &swap, err));
    version_reply(c, swap.result, false);
    return swap_all(c, &swap, 1, err);
}

static status read_changes(call *c, const json *changes, commit_body *commits, table_swap *swaps,
                           error *err) {
    size_t count = 0;
    JSON_EACH (change, changes) {
        object_name *name = &swaps[count].name;
        TRY_IN(object_from_json(c->scope, json_get(change, "identifier"), name, err), err,
               "'identifier'");
        TRY(commit_body_read(change, false, c->server->settings.strict, &commits[count], err));
        for (size_t i = 0; i < count; i++)
            if (same_row(swaps[i].name.key, name->key))
                return FAIL(err, ERR_INVALID, "the transaction names %s twice", name->shown);
        count++;
    }
    return OK;
}

status handle_transaction(call *c, error *err) {
    SCRATCH(locks);
    json *changes = NULL;
    TRY(json_get_array(c->body, "table-changes", JSON_REQUIRED, &changes, err));
    size_t count = json_count(changes);
    if (count == 0 || count > MOST_TABLES_IN_TRANSACTION)
        return FAIL(err, ERR_INVALID, "a transaction changes 1 to %d tables",
                    MOST_TABLES_IN_TRANSACTION);
    if (call_header(c, "If-Match"))
        return FAIL(err, ERR_INVALID, "If-Match does not apply to a transaction");
    commit_body *commits = NEW_ARRAY(c->scope, commit_body, count);
    table_swap *swaps = NEW_ARRAY(c->scope, table_swap, count);
    TRY_ALLOC(commits && swaps, err);
    TRY(read_changes(c, changes, commits, swaps, err));
    TRY(lock_tables(c, &locks, swaps, count, err));
    for (size_t i = 0; i < count; i++)
        TRY(evaluate(c, &commits[i], &swaps[i], err));
    return swap_all(c, swaps, count, err);
}
