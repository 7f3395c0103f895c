/* As much of S3 as the product uses, over the warehouse's disk. */
#include "base/url.h"
#include "base/xml.h"
#include "checks.h"
#include "network.h"

#include <inttypes.h>

enum {
    KEYS_PER_PAGE = 10
};

typedef struct {
    const char *prefix;
    const char *after;
    text_list keys;
} listing;

static const char *parameter(const char *query, const char *name) {
    const char *start = strstr(query, name);
    buf value = buf_make(&world.scope, MIB);
    if (start)
        url_decode(&value, (slice){start + strlen(name), strcspn(start + strlen(name), "&")},
                   false);
    return buf_contents(&value).data;
}

static void consider(void *context, disk_entry *file) {
    listing *found = context;
    const char *key = file->path + strlen("/lake/");
    if (!text_starts_with(key, found->prefix) || strcmp(key, found->after) <= 0)
        return;
    text_list_add(&world.scope, &found->keys, key);
    const char **slot = &found->keys.items[found->keys.count - 1];
    for (; slot > found->keys.items && strcmp(slot[-1], key) > 0; slot--)
        slot[0] = slot[-1];
    *slot = key;
}

static slice list_objects(const char *query) {
    listing found = {parameter(query, "prefix="), parameter(query, "continuation-token="), {0}};
    disk_visit_files(disk_find("/lake"), consider, &found);
    buf xml = buf_make(&world.scope, MIB);
    buf_text(&xml, "<ListBucketResult>");
    for (size_t i = 0; i < found.keys.count && i < KEYS_PER_PAGE; i++) {
        const inode *node = disk_find(TEXT("/lake/%s", found.keys.items[i]))->node;
        buf_format(&xml,
                   "<Contents><Key>%s</Key><Size>%zu</Size><LastModified>%s</LastModified>"
                   "</Contents>",
                   found.keys.items[i], node->contents.size, time_to_iso(node->modified_ms).text);
    }
    if (found.keys.count > KEYS_PER_PAGE)
        buf_format(&xml,
                   "<IsTruncated>true</IsTruncated>"
                   "<NextContinuationToken>%s</NextContinuationToken>",
                   found.keys.items[KEYS_PER_PAGE - 1]);
    buf_text(&xml, "</ListBucketResult>");
    return buf_contents(&xml);
}

static void read_object(const message *incoming, const inode *node, http_response *reply) {
    slice all = buf_contents(&node->contents);
    pairs *headers = &reply->headers;
    pairs_add(&world.scope, headers, "Content-Length", TEXT("%zu", all.size));
    pairs_add(&world.scope, headers, "Last-Modified",
              text_copy(&world.scope, time_to_iso(node->modified_ms).text));
    if (text_equal(incoming->request.method, "HEAD"))
        return;
    reply->body = all;
    const char *range = pairs_get(&incoming->request.headers, "Range");
    int64_t tail = 0;
    if (!range || !slice_to_int64(slice_of(range + strlen("bytes=-")), &tail))
        return;
    size_t start = (size_t)tail < all.size ? all.size - (size_t)tail : 0;
    reply->code = 206;
    reply->body = (slice){all.data + start, all.size - start};
    pairs_add(&world.scope, headers, "Content-Range",
              TEXT("bytes %zu-%zu/%zu", start, all.size - 1, all.size));
}

static status delete_listed(void *reply, const char *path, const char *key, error *err) {
    (void)err;
    if (text_equal(path, "Delete/Object/Key")) {
        disk_delete(disk_find(TEXT("/lake/%s", key)));
        buf_format(reply, "<Deleted><Key>%s</Key></Deleted>", key);
    }
    return OK;
}

static slice delete_objects(slice request) {
    buf reply = buf_make(&world.scope, MIB);
    buf_text(&reply, "<DeleteResult>");
    MUST(xml_walk(request, delete_listed, &reply, &sim_error));
    buf_text(&reply, "</DeleteResult>");
    return buf_contents(&reply);
}

void object_store_handle(message *incoming) {
    UNOBSERVED;
    task_notes_of_self()->operation = incoming->sender;
    const char *method = incoming->request.method;
    http_response *reply = &incoming->response;
    disk_entry *object = disk_find(incoming->path);
    reply->code = 200;
    if (text_equal(method, "POST"))
        reply->body = delete_objects(incoming->request.body);
    else if (*incoming->query)
        reply->body = list_objects(incoming->query);
    else if (text_equal(method, "PUT"))
        disk_put(incoming->path, incoming->request.body);
    else if (text_equal(method, "DELETE"))
        disk_delete(object);
    else if (object->node && !object->node->is_folder)
        read_object(incoming, object->node, reply);
    else
        reply->code = 404;
}
