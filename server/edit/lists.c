/* The members of a draft that updates add to and remove from. Each is indexed when first needed and
 * written back once, so an update costs the same however long its list is. */
#include "server/edit/actions.h"

static const struct {
    const char *name;
    const char *id; /* NULL for an object */
    json_type id_type;
} lists[] = {
    [LIST_SCHEMAS] = {"schemas", "schema-id", JSON_INTEGER},
    [LIST_SPECS] = {"partition-specs", "spec-id", JSON_INTEGER},
    [LIST_ORDERS] = {"sort-orders", "order-id", JSON_INTEGER},
    [LIST_VIEW_VERSIONS] = {"versions", "version-id", JSON_INTEGER},
    [LIST_STATISTICS] = {"statistics", "snapshot-id", JSON_INTEGER},
    [LIST_PARTITION_STATISTICS] = {"partition-statistics", "snapshot-id", JSON_INTEGER},
    [LIST_ENCRYPTION_KEYS] = {"encryption-keys", "key-id", JSON_STRING},
    [LIST_PROPERTIES] = {"properties", NULL, JSON_NULL},
    [LIST_REFS] = {"refs", NULL, JSON_NULL},
};

status draft_list(metadata_edit *edit, edit_list which, keyed **list, error *err) {
    *list = &edit->lists[which];
    if ((*list)->scope)
        return OK;
    const json *node = json_get(edit->draft.root, lists[which].name);
    return lists[which].id ? keyed_elements(edit->scope, node, lists[which].id,
                                            lists[which].id_type, *list, err)
                           : keyed_members(edit->scope, node, *list, err);
}

status draft_push(metadata_edit *edit, edit_list which, json *element, error *err) {
    keyed *list = NULL;
    TRY(draft_list(edit, which, &list, err));
    TRY_ALLOC(draft_array(edit, lists[which].name) && keyed_push(list, element), err);
    return OK;
}

status draft_remove(metadata_edit *edit, edit_list which, slice key, error *err) {
    keyed *list = NULL;
    TRY(draft_list(edit, which, &list, err));
    keyed_remove(list, key);
    return OK;
}

void draft_store_lists(metadata_edit *edit) {
    for (size_t i = 0; i < LIST_COUNT; i++)
        if (edit->lists[i].changed)
            keyed_store(&edit->lists[i], json_get(edit->draft.root, lists[i].name));
}
