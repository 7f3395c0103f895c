/* Schemas, partition specs, sort orders and view versions are all numbered lists with one current
 * entry. This file adds to, selects from and removes from such a list. */
#include "server/edit/actions.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct {
    const char *noun;
    const char *list;
    const char *id;
    const char *current;
    const char *selector; /* the member of the update that makes one current */
    int64_t first_id;
} parts[] = {
    [LIST_SCHEMAS] = {"schema", "schemas", "schema-id", "current-schema-id", "schema-id", 0},
    [LIST_SPECS] = {"partition spec", "partition-specs", "spec-id", "default-spec-id", "spec-id",
                    0},
    [LIST_ORDERS] = {"sort order", "sort-orders", "order-id", "default-sort-order-id",
                     "sort-order-id", 1},
    [LIST_VIEW_VERSIONS] = {"view version", "versions", "version-id", "current-version-id",
                            "view-version-id", 1},
};

typedef struct part_version {
    const keyed_slot *slot;
    int64_t id;
} part_version;

status part_resolve(metadata_edit *edit, edit_list part, int64_t *id, error *err) {
    keyed *list = NULL;
    if (*id == -1 && edit->parts[part].last_added == ABSENT)
        return FAIL(err, ERR_INVALID, "-1 names the %s added last, but none has been added",
                    parts[part].noun);
    int64_t meant = *id == -1 ? edit->parts[part].last_added : *id;
    TRY(draft_list(edit, part, &list, err));
    if (!keyed_find(list, keyed_id(&meant)))
        return FAIL(err, ERR_INVALID, "there is no %s %" PRId64, parts[part].noun, *id);
    *id = meant;
    return OK;
}

status part_current_slot(metadata_edit *edit, edit_list part, keyed_slot **slot, error *err) {
    keyed *list = NULL;
    int64_t id = draft_int(edit, parts[part].current, ABSENT);
    TRY(draft_list(edit, part, &list, err));
    *slot = keyed_slot_of(list, keyed_id(&id));
    return OK;
}

json *part_current(const metadata_edit *edit, edit_list part) {
    return element_with_id(json_get(edit->draft.root, parts[part].list), parts[part].id,
                           draft_int(edit, parts[part].current, ABSENT));
}

static part_version *new_version(arena *scope, const keyed_slot *slot, int64_t id) {
    part_version *version = NEW(scope, part_version);
    if (version)
        *version = (part_version){slot, id};
    return version;
}

static bool push_version(arena *scope, part_state *state, part_version *version) {
    part_version **top = version ? VECTOR_PUSH(scope, &state->rising) : NULL;
    if (top)
        *top = version;
    return top;
}

static int compare_versions(const void *a, const void *b) {
    const part_version *x = *(part_version *const *)a, *y = *(part_version *const *)b;
    return (x->id > y->id) - (x->id < y->id);
}

static status index_versions(metadata_edit *edit, edit_list part, const keyed *list,
                             part_identity *identity, error *err) {
    part_state *state = &edit->parts[part];
    for (const keyed_slot *slot = list->first; slot; slot = slot->next) {
        if (!slot->node)
            continue;
        map_entry *entry = NULL;
        part_version *version =
            new_version(edit->scope, slot, member_int(slot->node, parts[part].id, 0));
        TRY_ALLOC(push_version(edit->scope, state, version), err);
        TRY(identity_entry(edit->scope, &state->by_identity, identity, slot->node, &entry, err));
        entry->value = entry->value ? entry->value : version;
    }
    if (state->rising.count > 0)
        qsort(state->rising.items, state->rising.count, sizeof(part_version *), compare_versions);
    state->indexed = true;
    return OK;
}

/* As in Java, the id of a removed version is free again if none is above it. */
static int64_t highest_id(part_state *state, int64_t at_least) {
    while (state->rising.count > 0 && !state->rising.items[state->rising.count - 1]->slot->node)
        state->rising.count--;
    int64_t id = state->rising.count ? state->rising.items[state->rising.count - 1]->id : at_least;
    return id > at_least ? id : at_least;
}

status part_add(metadata_edit *edit, edit_list part, json *node, part_identity *identity,
                error *err) {
    part_state *state = &edit->parts[part];
    keyed *list = NULL;
    map_entry *entry = NULL;
    TRY_ALLOC(node, err);
    TRY(draft_list(edit, part, &list, err));
    if (!state->indexed)
        TRY(index_versions(edit, part, list, identity, err));
    TRY(identity_entry(edit->scope, &state->by_identity, identity, node, &entry, err));
    const part_version *same = entry->value;
    if (same && same->slot->node) {
        state->last_added = same->id;
        return OK;
    }

    int64_t highest = highest_id(state, parts[part].first_id - 1);
    if (highest >= INT32_MAX)
        return FAIL(err, ERR_LIMIT, "no %s id is left", parts[part].noun);
    /* The id 0 is reserved for "unsorted". */
    bool is_unsorted = part == LIST_ORDERS && json_count(json_get(node, "fields")) == 0;
    int64_t id = state->last_added = is_unsorted ? 0 : highest + 1;
    TRY_ALLOC(json_set(node, parts[part].id, json_new_int(edit->scope, id)), err);
    TRY(draft_push(edit, part, node, err));
    TRY_ALLOC(entry->value = new_version(edit->scope, list->last, id), err);
    TRY_ALLOC(is_unsorted || push_version(edit->scope, state, entry->value), err);
    return OK;
}

status part_select(metadata_edit *edit, edit_list part, const json *update, error *err) {
    int32_t named = 0;
    TRY(json_get_int32(update, parts[part].selector, JSON_REQUIRED, &named, err));
    int64_t id = named;
    TRY(part_resolve(edit, part, &id, err));
    edit->layout_changed = true;
    return draft_set_int(edit, parts[part].current, id, err);
}

status do_set_current_schema(metadata_edit *edit, const json *update, error *err) {
    return part_select(edit, LIST_SCHEMAS, update, err);
}

status do_set_default_spec(metadata_edit *edit, const json *update, error *err) {
    return part_select(edit, LIST_SPECS, update, err);
}

status do_set_default_sort_order(metadata_edit *edit, const json *update, error *err) {
    return part_select(edit, LIST_ORDERS, update, err);
}

static status remove_parts(metadata_edit *edit, edit_list part, const json *update,
                           const char *member, error *err) {
    json *ids = NULL;
    int64_t current = draft_int(edit, parts[part].current, ABSENT);
    TRY(json_get_array(update, member, JSON_REQUIRED, &ids, err));
    JSON_EACH (id, ids) {
        if (id->type != JSON_INTEGER || id->integer < 0 || id->integer > INT32_MAX)
            return FAIL(err, ERR_MALFORMED, "'%s' holds something other than ids", member);
        if (id->integer == current)
            return FAIL(err, ERR_INVALID, "Cannot remove the current %s", parts[part].noun);
        TRY(draft_remove(edit, part, keyed_id(&id->integer), err));
    }
    return OK;
}

status do_remove_schemas(metadata_edit *edit, const json *update, error *err) {
    return remove_parts(edit, LIST_SCHEMAS, update, "schema-ids", err);
}

status do_remove_partition_specs(metadata_edit *edit, const json *update, error *err) {
    return remove_parts(edit, LIST_SPECS, update, "spec-ids", err);
}
