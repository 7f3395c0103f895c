/* Checks a commit's requirements against a table or view, for C1 (Atomic). The table `known`
 * says how each type of requirement is read and what it is compared with.
 *
 * Enforces C5 (No blind moves) in requirements_check_ref_moves, by comparing the refs before and
 * after the updates. */
#include "server/requirements.h"

#include <inttypes.h>
#include <strings.h>

typedef enum {
    ASSERT_CREATE,
    ASSERT_UUID,
    ASSERT_REF,
    ASSERT_NUMBER
} assertion;

typedef struct {
    const char *type;
    assertion kind;
    bool for_views;
    const char *member;
    const char *metadata_member;
    const char *noun; /* clients' tests match these words */
} requirement;

static const requirement known[] = {
    {"assert-table-uuid", ASSERT_UUID, false, "uuid", NULL, "UUID"},
    {"assert-ref-snapshot-id", ASSERT_REF, false, "snapshot-id", NULL, NULL},
    {"assert-create", ASSERT_CREATE, false, NULL, NULL, NULL},
    {"assert-current-schema-id", ASSERT_NUMBER, false, "current-schema-id", "current-schema-id",
     "current schema"},
    {"assert-default-spec-id", ASSERT_NUMBER, false, "default-spec-id", "default-spec-id",
     "default partition spec"},
    {"assert-default-sort-order-id", ASSERT_NUMBER, false, "default-sort-order-id",
     "default-sort-order-id", "default sort order"},
    {"assert-last-assigned-field-id", ASSERT_NUMBER, false, "last-assigned-field-id",
     "last-column-id", "last assigned field id"},
    {"assert-last-assigned-partition-id", ASSERT_NUMBER, false, "last-assigned-partition-id",
     "last-partition-id", "last assigned partition id"},
    {"assert-last-assigned-sequence-number", ASSERT_NUMBER, false, "last-assigned-sequence-number",
     "last-sequence-number", "last assigned sequence number"},
    {"assert-view-uuid", ASSERT_UUID, true, "uuid", NULL, "view UUID"},
};

static const requirement *identify(const json *node) {
    const char *type = json_text(json_get(node, "type"));
    for (size_t i = 0; type && i < COUNT_OF(known); i++)
        if (strcasecmp(known[i].type, type) == 0)
            return &known[i];
    return NULL;
}

static status check_shape(const json *node, bool is_view, error *err) {
    const requirement *rule = identify(node);
    const char *text = NULL;
    int64_t wide = 0;
    int32_t narrow = 0;
    TRY(json_get_text(node, "type", JSON_REQUIRED, &text, err));
    if (!rule || rule->for_views != is_view)
        return FAIL(err, ERR_INVALID, "'%s' is unknown for a %s", text, is_view ? "view" : "table");
    switch (rule->kind) {
    case ASSERT_UUID:
        return json_get_text(node, rule->member, JSON_REQUIRED, &text, err);
    case ASSERT_REF:
        TRY(json_get_text(node, "ref", JSON_REQUIRED, &text, err));
        return json_get_int64(node, rule->member, JSON_OPTIONAL, &wide, err);
    case ASSERT_NUMBER:
        return text_ends_with(rule->member, "-id")
                   ? json_get_int32(node, rule->member, JSON_REQUIRED, &narrow, err)
                   : json_get_int64(node, rule->member, JSON_REQUIRED, &wide, err);
    default:
        return OK;
    }
}

/* Any assertion of this kind, or with `ref` the one on that ref. */
static bool asserts(const commit_body *commit, assertion kind, const char *ref) {
    JSON_EACH (node, commit->requirements)
        if (identify(node)->kind == kind &&
            (!ref || text_equal(json_text(json_get(node, "ref")), ref)))
            return true;
    return false;
}

/* Main is removed before any snapshot is added, the first of which has no parent. */
static bool is_replacement(const commit_body *commit) {
    bool main_removed = false;
    JSON_EACH (update, commit->updates) {
        const char *action = json_text(json_get(update, "action"));
        if (text_equal(action, "remove-snapshot-ref"))
            main_removed |= text_equal(json_text(json_get(update, "ref-name")), MAIN_BRANCH);
        if (text_equal(action, "add-snapshot"))
            return main_removed &&
                   member_int(json_get(update, "snapshot"), "parent-snapshot-id", ABSENT) == ABSENT;
        if (text_equal(action, "set-snapshot-ref"))
            return false;
    }
    return main_removed;
}

status commit_body_read(const json *body, bool is_view, bool strict, commit_body *out, error *err) {
    json *requirements = NULL, *updates = NULL;
    TRY(json_get_array(body, "requirements", JSON_OPTIONAL, &requirements, err));
    TRY(json_get_array(body, "updates", JSON_REQUIRED, &updates, err));
    if (json_count(requirements) > MOST_REQUIREMENTS)
        return FAIL(err, ERR_LIMIT, "the commit has over %d requirements", MOST_REQUIREMENTS);
    JSON_EACH (node, requirements)
        TRY_IN(check_shape(node, is_view, err), err, "Invalid requirement");
    TRY(edit_check_actions(updates, is_view, err));

    *out = (commit_body){requirements, updates, is_view, strict, false, false};
    out->creates = asserts(out, ASSERT_CREATE, NULL);
    out->replaces = !strict && !asserts(out, ASSERT_REF, MAIN_BRANCH) && is_replacement(out);
    JSON_EACH (node, out->creates ? requirements : NULL)
        if (identify(node)->kind != ASSERT_CREATE)
            return FAIL(err, ERR_INVALID, "assert-create cannot go with other requirements");
    if (strict && !out->creates && !asserts(out, ASSERT_UUID, NULL))
        return FAIL(err, ERR_INVALID, "this catalog is strict: a commit must have assert-%s-uuid",
                    is_view ? "view" : "table");
    return OK;
}

static const char *type_of(const json *ref) {
    return text_equal(json_text(json_get(ref, "type")), "tag") ? "tag" : "branch";
}

static status check_ref(const json *node, const keyed *refs, error *err) {
    const char *name = json_text(json_get(node, "ref"));
    const json *expected = json_get(node, "snapshot-id");
    keyed_slot *slot = keyed_slot_of(refs, slice_of(name));
    const json *ref = slot && slot->node->type != JSON_NULL ? slot->node : NULL;
    if (ref && !slot->note)
        slot->note = json_get(ref, "snapshot-id"); /* the assertion may come thousands of times */
    const json *head = ref ? slot->note : NULL;
    int64_t actual = json_is(head, JSON_INTEGER) ? head->integer : ABSENT;
    if (!expected)
        return ref ? FAIL(err, ERR_CONFLICT, "%s %s was created concurrently", type_of(ref), name)
                   : OK;
    if (!ref)
        return FAIL(err, ERR_CONFLICT, "branch or tag %s is missing, expected %" PRId64, name,
                    expected->integer);
    if (actual != expected->integer)
        return FAIL(err, ERR_CONFLICT, "%s %s has changed: expected id %" PRId64 " != %" PRId64,
                    type_of(ref), name, expected->integer, actual);
    return OK;
}

static status check_requirement(const json *node, const document *current, const keyed *refs,
                                error *err) {
    const requirement *rule = identify(node);
    if (rule->kind == ASSERT_CREATE)
        return FAIL(err, ERR_CONFLICT, "table already exists");
    if (rule->kind == ASSERT_REF)
        return check_ref(node, refs, err);
    const json *expected = json_get(node, rule->member);
    if (rule->kind == ASSERT_UUID) {
        const char *uuid = document_uuid(current) ? document_uuid(current) : "none";
        return strcasecmp(uuid, json_text(expected)) == 0
                   ? OK
                   : FAIL(err, ERR_CONFLICT, "%s does not match: expected %s != %s", rule->noun,
                          json_text(expected), uuid);
    }
    int64_t actual = member_int(current->root, rule->metadata_member, 0);
    return actual == expected->integer
               ? OK
               : FAIL(err, ERR_CONFLICT, "%s changed: expected id %" PRId64 " != %" PRId64,
                      rule->noun, expected->integer, actual);
}

status requirements_check(const commit_body *commit, const document *current, error *err) {
    SCRATCH(work);
    keyed refs;
    TRY(keyed_members(&work, json_get(current->root, "refs"), &refs, err));
    JSON_EACH (node, commit->requirements)
        TRY_IN(check_requirement(node, current, &refs, err), err, "Requirement failed");
    return OK;
}

static status check_move(const commit_body *commit, const map *asserted, metadata_edit *edit,
                         const json *before, const json *after, error *err) {
    const char *name = before->key;
    int64_t from = member_int(before, "snapshot-id", ABSENT);
    int64_t to = member_int(after, "snapshot-id", ABSENT);
    bool is_main = text_equal(name, MAIN_BRANCH);
    /* No client asserts a ref that it drops, but without main the table is empty. */
    if (from == to || (is_main ? commit->replaces : !after))
        return OK;
    if (!map_find(asserted, slice_of(name)))
        return FAIL(err, ERR_CONFLICT,
                    "the ref %s exists, so changing it needs assert-ref-snapshot-id", name);
    bool descends = true;
    if (after && text_equal(type_of(before), "branch") && edit_added_snapshot(edit, to))
        TRY(edit_descends_from(edit, to, from, &descends, err));
    if (!descends)
        return FAIL(err, ERR_CONFLICT,
                    "snapshot %" PRId64 " does not descend from %" PRId64 ", the head of %s", to,
                    from, name);
    return OK;
}

static status index_asserted_refs(arena *scope, const commit_body *commit, map *asserted,
                                  error *err) {
    JSON_EACH (node, commit->requirements)
        if (identify(node)->kind == ASSERT_REF)
            TRY_ALLOC(map_insert(scope, asserted, json_get(node, "ref")->text), err);
    return OK;
}

status requirements_check_ref_moves(const commit_body *commit, metadata_edit *edit, error *err) {
    const json *refs = json_get(edit->draft.root, "refs");
    SCRATCH(work);
    map asserted = {0};
    keyed by_name;
    TRY(index_asserted_refs(&work, commit, &asserted, err));
    TRY(keyed_members(&work, refs, &by_name, err));
    JSON_EACH (before, edit->base ? json_get(edit->base->root, "refs") : NULL) {
        const json *after = keyed_find(&by_name, (slice){before->key, before->key_size});
        TRY(check_move(commit, &asserted, edit, before, after, err));
    }
    JSON_EACH (ref, edit->snapshots_removed ? refs : NULL) {
        int64_t id = member_int(ref, "snapshot-id", ABSENT);
        if (!edit_has_snapshot(edit, id))
            return FAIL(err, ERR_CONFLICT, "snapshot %" PRId64 " cannot be removed: %s holds it",
                        id, ref->key);
    }
    return OK;
}
