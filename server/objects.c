/* The routes for tables and views that write no metadata file: list, load, drop, rename and
 * register. They only read or change pointers (versions.h). An "object" is a table or a view. */
#include "server/handlers.h"
#include "server/pending.h"
#include "server/purge.h"
#include "server/registered.h"
#include "server/swap.h"
#include "storage/alias.h"

#include <strings.h>

static void write_identifier(json_writer *to, const namespace_name *space, const char *name) {
    json_begin_object(to, NULL);
    namespace_write(to, "namespace", space, NULL);
    json_put_text(to, "name", name);
    json_end_object(to);
}

status handle_list(call *c, error *err) {
    TRY(namespace_require(c, &c->space, NULL, err));
    return call_reply_listing(c, "identifiers", c->space.object_folder, pointer_prefix(c->is_view),
                              write_identifier, err);
}

/* Reads a parameter that is one of two words, and `no` if absent. */
static status read_choice(call *c, const char *name, const char *yes, const char *no, bool *flag,
                          error *err) {
    const char *word = pairs_text(&c->parameters, name, no);
    *flag = strcasecmp(word, yes) == 0;
    return *flag || strcasecmp(word, no) == 0
               ? OK
               : FAIL(err, ERR_INVALID, "the parameter %s must be %s or %s", name, yes, no);
}

status handle_load(call *c, error *err) {
    bool refs_only = false;
    pointer at;
    TRY(read_choice(c, "snapshots", "refs", "all", &refs_only, err));
    TRY(pointer_require(c, &c->object, &at, err));

    const char *known = call_header(c, "If-None-Match");
    const char *etag = known ? pointer_etag(c->scope, &at, refs_only) : NULL;
    if (etag && strstr(known, etag) && pointer_check_file(c, &at, err) == OK) {
        c->reply = (server_reply){.code = 304, .etag = etag};
        return OK;
    }
    const version *current = NULL;
    TRY(version_follow(c, &c->object, at, &current, err));
    version_reply(c, current, refs_only);
    return OK;
}

status handle_exists(call *c, error *err) {
    pointer at;
    return pointer_require(c, &c->object, &at, err);
}

/* Reports are counted in the metrics and otherwise discarded. */
status handle_report(call *c, error *err) {
    const char *type = NULL;
    TRY(json_get_text(c->body, "report-type", JSON_REQUIRED, &type, err));
    return handle_exists(c, err);
}

static status remove_pointer(call *c, const object_name *name, const pointer *at, error *err) {
    TRY(call_audit(c, name->shown, at->location, NULL, err));
    version_forget(c, name, at);
    return call_change(c, (row_change){ROW_DELETE, name->key, .expected = at->value}, err);
}

status handle_drop(call *c, error *err) {
    bool purging = false;
    pointer at;
    TRY(read_choice(c, "purgeRequested", "true", "false", &purging, err));
    TRY(pointer_require(c, &c->object, &at, err));
    TRY(remove_pointer(c, &c->object, &at, err));
    TRY(call_commit(c, err));
    if (purging && !c->is_view && purge_table(c, at.location, err) != OK)
        server_log(c->server, "purge", err->message);
    return OK;
}

static status read_identifier(call *c, const char *member, object_name *out, error *err) {
    TRY_IN(object_from_json(c->scope, json_get(c->body, member), out, err), err, "'%s'", member);
    return OK;
}

status handle_rename(call *c, error *err) {
    object_name target;
    pointer at, taken;
    TRY(read_identifier(c, "source", &c->object, err));
    TRY(read_identifier(c, "destination", &target, err));
    TRY(pointer_require(c, &c->object, &at, err));
    TRY(namespace_require(c, &target.space, NULL, err));
    TRY(pointer_get(c, &target, &taken, err));
    if (same_row(c->object.key, target.key))
        return OK;
    if (taken.value)
        return REFUSE(c, err, 409, "AlreadyExistsException",
                      "Cannot rename %s to %s. %s already exists", c->object.shown, target.shown,
                      taken.is_view ? "View" : "Table");
    TRY(remove_pointer(c, &c->object, &at, err));
    TRY(call_audit(c, target.shown, NULL, at.location, err));
    TRY(call_change(c, (row_change){ROW_INSERT, target.key, .value = at.value}, err));
    TRY(call_change(c, (row_change){ROW_HOLD, .key = target.space.key}, err));
    return call_commit(c, err);
}

static status read_registered(call *c, const char *file, const version **incoming, error *err) {
    location where;
    TRY(call_locate(c, file, &where, err));
    TRY(pending_require_none(c, where.uri, err));
    TRY(registered_add(c, &where, err));
    status result = version_read(c, file, incoming, err);
    if (result == ERR_NOT_FOUND)
        return FAIL(err, ERR_INVALID, "the metadata file %s does not exist", file);
    TRY(result == ERR_DENIED ? our_fault(result, err) : result);
    return confine_folders(c, &(*incoming)->metadata.parts, NULL, err);
}

/* Registering over a table must not wind that same table back. Dropping it first still can. */
static status check_not_older(call *c, const pointer *old, const version *incoming, error *err) {
    static const char *const counters[] = {"last-sequence-number", "next-row-id"};
    const version *current = NULL;
    status result = version_read(c, old->location, &current, err);
    if (result == ERR_NOT_FOUND || result == ERR_MALFORMED)
        return OK; /* a repair */
    TRY(our_fault(result, err));
    const document *before = &current->metadata.parts, *after = &incoming->metadata.parts;
    text_list earlier = {0};
    TRY(document_texts(c->scope, &before->metadata_log, "metadata-file", &earlier, err));
    bool is_older = false;
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        is_older |=
            member_int(after->root, counters[i], 0) < member_int(before->root, counters[i], 0);
    const char *wanted = NULL, *logged = NULL;
    TRY(location_key(c->scope, incoming->at.location, &wanted, err));
    for (size_t i = 0; i < earlier.count; i++) {
        TRY(location_key(c->scope, earlier.items[i], &logged, err));
        is_older |= text_equal(logged, wanted);
    }
    if (is_older && text_equal(document_uuid(before), document_uuid(after)))
        return FAIL(err, ERR_CONFLICT,
                    "%s is an older state of %s; drop the table to go back to it",
                    incoming->at.location, c->object.shown);
    return OK;
}

status handle_register(call *c, error *err) {
    const char *file = NULL;
    bool overwrite = false;
    TRY(object_in(c->scope, &c->space, json_text(json_get(c->body, "name")), &c->object, err));
    TRY(json_get_text(c->body, "metadata-location", JSON_REQUIRED, &file, err));
    TRY(json_get_bool(c->body, "overwrite", JSON_OPTIONAL, &overwrite, err));
    TRY(namespace_require(c, &c->space, NULL, err));

    pointer old, at;
    const version *incoming = NULL, *result = NULL;
    TRY(pointer_get(c, &c->object, &old, err));
    if (!overwrite || !old.value || old.is_view != c->is_view) {
        TRY(pointer_require_absent(c, &c->object, err));
        old = (pointer){0};
    }
    TRY(read_registered(c, file, &incoming, err));
    if (old.value)
        TRY(check_not_older(c, &old, incoming, err));
    TRY(pointer_next(c, &old, file, &at, err));
    TRY(version_prepare(c, &c->object, &at, &incoming->metadata.parts, NULL, &result, err));

    row_change swap = {old.value ? ROW_REPLACE : ROW_INSERT, c->object.key, old.value, at.value, 0};
    TRY(call_change(c, swap, err));
    TRY(call_change(c, (row_change){ROW_HOLD, .key = c->space.key}, err));
    TRY(call_audit(c, c->object.shown, old.location, file, err));
    version_reply(c, result, false);
    return call_commit(c, err);
}
