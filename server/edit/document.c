/* Copies and changes a metadata document (document.h), and writes it out as JSON. */
#include "server/edit/document.h"

#include "json/writer.h"

#include <stdlib.h>
#include <strings.h>

enum {
    SPARE_ENTRIES = 4,
    FRAME_BYTES = 64 /* the names and brackets of the three lists */
};

int64_t member_int(const json *object, const char *key, int64_t fallback) {
    const json *member = json_get(object, key);
    return json_is(member, JSON_INTEGER) ? member->integer : fallback;
}

json *element_with_id(const json *array, const char *key, int64_t id) {
    JSON_EACH (element, array) {
        const json *member = json_get(element, key);
        if (json_is(member, JSON_INTEGER) && member->integer == id)
            return element;
    }
    return NULL;
}

static bool is_not_null(const json *child, void *context) {
    (void)context;
    return child->type != JSON_NULL;
}

void remove_null_members(json *object) {
    json_filter(object, is_not_null, NULL);
}

const char *document_uuid(const document *in) {
    return json_text(json_get(in->root, in->is_view ? "view-uuid" : "table-uuid"));
}

const char *document_location(const document *in) {
    return json_text(json_get(in->root, "location"));
}

const char *document_property(const document *in, const char *key) {
    return json_text(json_get(json_get(in->root, "properties"), key));
}

int64_t document_ref(const document *in, const char *name) {
    return member_int(json_get(json_get(in->root, "refs"), name), "snapshot-id", ABSENT);
}

bool document_flag(const document *in, const char *key, bool fallback) {
    const char *value = document_property(in, key);
    return value ? strcasecmp(value, "true") == 0 : fallback;
}

int64_t document_number(const document *in, const char *key, int64_t fallback) {
    int64_t number = 0;
    return slice_to_int64(slice_of(document_property(in, key)), &number) ? number : fallback;
}

status document_append(arena *scope, document_list *list, const json *node, error *err) {
    buf text = buf_make(scope, DOCUMENT_MOST_BYTES);
    json_write(&text, node);
    TRY(buf_check(&text, "the metadata", err));
    document_entry *entry = VECTOR_PUSH(scope, list);
    TRY_ALLOC(entry, err);
    *entry = (document_entry){member_int(node, "snapshot-id", ABSENT),
                              member_int(node, "parent-snapshot-id", ABSENT),
                              member_int(node, "timestamp-ms", 0), buf_contents(&text)};
    return OK;
}

status document_texts(arena *scope, const document_list *list, const char *member, text_list *out,
                      error *err) {
    for (size_t i = 0; i < list->count; i++) {
        SCRATCH(work);
        json *entry = NULL;
        TRY(json_parse(&work, list->items[i].text, &entry, err));
        const char *text = json_text(json_get(entry, member));
        TRY_ALLOC(!text || text_list_add(scope, out, text_copy(scope, text)), err);
    }
    return OK;
}

static bool copy_list(arena *scope, const document_list *in, document_list *out) {
    *out = (document_list){.count = in->count, .capacity = in->count + SPARE_ENTRIES};
    out->items = arena_alloc(scope, out->capacity * sizeof *out->items);
    if (out->items && in->count)
        memcpy(out->items, in->items, in->count * sizeof *in->items);
    return out->items;
}

static bool copy_lists(arena *scope, const document *in, document *out) {
    out->is_view = in->is_view;
    return copy_list(scope, &in->snapshots, &out->snapshots) &&
           copy_list(scope, &in->snapshot_log, &out->snapshot_log) &&
           copy_list(scope, &in->metadata_log, &out->metadata_log);
}

status document_copy(arena *scope, const document *in, document *out, error *err) {
    TRY_ALLOC((out->root = json_clone(scope, in->root)) && copy_lists(scope, in, out), err);
    return OK;
}

static size_t list_size(const document_list *list) {
    size_t size = 0;
    for (size_t i = 0; i < list->count; i++)
        size += list->items[i].text.size + 1;
    return size;
}

/* Points the entries at their copies, so `out` must already have all the room it needs. */
static slice write_list(json_writer *to, const char *key, document_list *list) {
    json_begin_array(to, key);
    buf *out = to->out;
    size_t start = out->size;
    for (size_t i = 0; i < list->count; i++) {
        slice text = list->items[i].text;
        json_put_key(to, NULL);
        list->items[i].text.data = out->data + out->size;
        buf_slice(out, text);
    }
    slice elements = {out->data + start, out->size - start};
    json_end_array(to);
    return elements;
}

static int compare_ids(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static status select_ref_snapshots(arena *scope, const document *in, slice *selected, error *err) {
    const json *refs = json_get(in->root, "refs");
    int64_t *ids = NEW_ARRAY(scope, int64_t, json_count(refs));
    TRY_ALLOC(ids, err);
    size_t count = 0;
    JSON_EACH (ref, refs)
        ids[count++] = member_int(ref, "snapshot-id", ABSENT);
    qsort(ids, count, sizeof *ids, compare_ids);

    buf out = buf_make(scope, DOCUMENT_MOST_BYTES);
    json_writer to = {.out = &out};
    for (size_t i = 0; i < in->snapshots.count; i++) {
        const document_entry *entry = &in->snapshots.items[i];
        if (bsearch(&entry->id, ids, count, sizeof *ids, compare_ids))
            json_put_raw(&to, NULL, entry->text);
    }
    *selected = buf_contents(&out);
    return buf_check(&out, "the metadata", err);
}

status document_render(arena *scope, const document *in, rendered_document *out, error *err) {
    *out = (rendered_document){0};
    document *parts = &out->parts;
    buf text = buf_make(scope, DOCUMENT_MOST_BYTES);
    json_write(&text, in->root);
    TRY(buf_check(&text, "the metadata", err));
    TRY(json_parse_padded(scope, buf_contents(&text), NULL, &parts->root, err));
    TRY_ALLOC(copy_lists(scope, in, parts), err);
    if (!in->is_view) {
        buf_reserve(&text, list_size(&in->snapshots) + list_size(&in->snapshot_log) +
                               list_size(&in->metadata_log) + FRAME_BYTES);
        TRY(buf_check(&text, "the metadata", err));
        buf_truncate(&text, text.size - 1); /* opens the root again, to add the lists */
        json_writer to = {.out = &text, .needs_comma = true};
        out->all_snapshots = write_list(&to, "snapshots", &parts->snapshots);
        write_list(&to, "snapshot-log", &parts->snapshot_log);
        write_list(&to, "metadata-log", &parts->metadata_log);
        json_end_object(&to);
    }
    out->text = buf_contents(&text);
    return select_ref_snapshots(scope, parts, &out->ref_snapshots, err);
}
