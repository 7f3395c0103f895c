#include "rig.h"

#include <inttypes.h>

server *first, *second;
swap_hook on_next_swap;
os_interface rigged_os;
bool (*may_allocate)(void);

static arena owner;
static catalog_store *real_store;
static server_settings settings;
static bool in_request;
static struct {
    const row_change *changes;
    size_t count;
    error *err;
} held;

static status get(catalog_store *store, arena *scope, row_key key, const char **value, error *err) {
    (void)store;
    return real_store->get(real_store, scope, key, value, err);
}

static status list(catalog_store *store, arena *scope, row_key after, const char *prefix,
                   int64_t limit, row_list *rows, error *err) {
    (void)store;
    return real_store->list(real_store, scope, after, prefix, limit, rows, err);
}

static status list_due(catalog_store *store, arena *scope, int64_t now_ms, int64_t limit,
                       row_list *rows, error *err) {
    (void)store;
    return real_store->list_due(real_store, scope, now_ms, limit, rows, err);
}

static status apply_held(void) {
    return real_store->apply(real_store, held.changes, held.count, held.err);
}

static status apply(catalog_store *store, const row_change *changes, size_t count, error *err) {
    (void)store;
    swap_hook hook = on_next_swap;
    if (!hook || !text_starts_with(changes->key.folder, "objects/"))
        return real_store->apply(real_store, changes, count, err);
    on_next_swap = NULL;
    held.changes = changes;
    held.count = count;
    held.err = err;
    error_set(err, ERR_UNAVAILABLE, "injected");
    return hook(apply_held);
}

static void *reallocate(void *memory, size_t size) {
    return in_request && may_allocate && !may_allocate() ? NULL
                                                         : os_native.reallocate(memory, size);
}

void rig_start(void) {
    static catalog_store hooked = {get, list, list_due, apply, NULL};
    rigged_os = os_native;
    rigged_os.reallocate = reallocate;
    os = &rigged_os;

    const char *folder = test_folder();
    const char *db = text_format(&test_scope, "%s/db", folder);
    const char *warehouse = text_format(&test_scope, "%s/warehouse", folder);
    settings = server_defaults();
    ASSERT_OK(sqlite_store_open(&owner, db, &real_store, &test_error));
    ASSERT_OK(location_parse_list(&owner, warehouse, &settings.files.allowed, &test_error));
    settings.warehouse = settings.files.allowed.items[0];
    settings.store = &hooked;
    ASSERT_OK(server_open(&owner, &settings, &first, &test_error));
    settings.store = real_store;
    ASSERT_OK(server_open(&owner, &settings, &second, &test_error));
    ASSERT_OK(server_sweep(second, true, &test_error));

    const char *table = "{'name':'t','schema':{'type':'struct','fields':[]}}";
    cr_assert_eq(ask(first, "POST", "/v1/namespaces", "{'namespace':['n']}", NULL).code, 200);
    cr_assert_eq(ask(first, "POST", "/v1/namespaces/n/tables", table, NULL).code, 200);
}

void rig_stop(void) {
    arena_free(&owner);
}

answer ask(server *catalog, const char *method, const char *path, const char *body,
           const char *key) {
    SCRATCH(work);
    buf sent = buf_make(&work, MIB), received = buf_make(&test_scope, 16 * MIB);
    if (body)
        json_write(&sent, test_json(body));
    server_request request = {method, path, "", .body = buf_contents(&sent)};
    cr_assert(!key || pairs_add(&work, &request.headers, "Idempotency-Key", key));

    server_reply reply;
    in_request = true;
    server_handle(catalog, &work, &request, &reply);
    in_request = false;
    for (size_t i = 0; i < reply.part_count; i++)
        buf_slice(&received, reply.parts[i]);
    return (answer){reply.code, buf_contents(&received).data};
}

const char *append_body(int64_t id, int64_t parent) {
    const char *head = parent ? text_format(&test_scope, "%" PRId64, parent) : "null";
    return text_format(
        &test_scope,
        "{'requirements':[{'type':'assert-ref-snapshot-id','ref':'main','snapshot-id':%s}],"
        "'updates':[{'action':'add-snapshot','snapshot':{'snapshot-id':%" PRId64
        ",'parent-snapshot-id':%s,'sequence-number':%" PRId64
        ",'timestamp-ms':1,'manifest-list':'%s/list.avro'}},"
        "{'action':'set-snapshot-ref','ref-name':'main','type':'branch','snapshot-id':%" PRId64
        "}]}",
        head, id, head, id, settings.warehouse.uri, id);
}

int append(server *catalog, int64_t id, int64_t parent) {
    return ask(catalog, "POST", TABLE_PATH, append_body(id, parent), NULL).code;
}

int64_t head_on(server *catalog) {
    answer loaded = ask(catalog, "GET", TABLE_PATH, NULL, NULL);
    cr_assert_eq(loaded.code, 200, "%s", loaded.text);
    int64_t id =
        json_get(json_get(test_json(loaded.text), "metadata"), "current-snapshot-id")->integer;
    return id < 0 ? 0 : id;
}

static status count_file(void *count, const stored_file *file, error *err) {
    (void)file, (void)err;
    ++*(size_t *)count;
    return OK;
}

size_t file_count(void) {
    size_t count = 0;
    ASSERT_OK(storage_list(&settings.files, &settings.warehouse, count_file, &count, &test_error));
    return count;
}
