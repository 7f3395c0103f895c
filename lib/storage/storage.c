/* The entry to storage: each operation checks its location, and then calls that scheme's driver.
 *
 * Enforces R7 (Confined) for files: nothing outside the allowed locations is read, written, listed
 * or deleted. Callers pass a location through storage_locate before they write it into SQL. */
#include "storage/driver.h"

#include "base/parallel.h"
#include "base/trace.h"

enum {
    FILES_PER_BATCH = 1000
};

#define DRIVER_ENTRY(kind, driver) [kind] = &(driver),
const storage_driver *const storage_drivers[STORE_KINDS] = {STORAGE_DRIVERS(DRIVER_ENTRY)};

static status confine(const storage *store, const location *file, error *err) {
    for (size_t i = 0; i < store->allowed.count; i++)
        if (location_below(&store->allowed.items[i], file))
            return OK;
    return FAIL(err, ERR_DENIED,
                "%s is outside the allowed locations; if it is trusted, add its folder to "
                "allowed-locations",
                file->uri);
}

status storage_locate(arena *scope, const storage *store, const char *text, location *out,
                      error *err) {
    TRY(location_parse(scope, text, out, err));
    return confine(store, out, err);
}

/* Checks an operation's location, and traces it. */
static status begin(const char *operation, const storage *store, const location *file, error *err) {
    TRY(confine(store, file, err));
    TRACE("storage", "%s %s", operation, file->uri);
    return OK;
}

const storage_grant *storage_grant_for(const storage *store, const char *uri) {
    const storage_grant *best = NULL;
    for (size_t i = 0; i < store->grants.count; i++) {
        const storage_grant *grant = &store->grants.items[i];
        if (text_starts_with(uri, grant->prefix) &&
            (!best || strlen(grant->prefix) >= strlen(best->prefix)))
            best = grant;
    }
    return best;
}

const object_store *storage_service_for(const storage *store, const location *object) {
    const storage_grant *grant = storage_grant_for(store, object->uri);
    return grant ? &grant->store : &store->services[object->store];
}

status storage_check_direct(const location *file, error *err) {
    const char *name = storage_drivers[file->store]->needs_gateway;
    if (!name)
        return OK;
    error_set(err, ERR_UNSUPPORTED, "%s is on %s, which ClickHouse reads only through the gateway",
              file->uri, name);
    error_advise(err,
                 "use iceberg_url(), or set plan = gateway; compact and delete need the table's "
                 "files in its own container, and clickhouse.named-collection");
    return ERR_UNSUPPORTED;
}

void object_store_url(buf *out, const object_store *service, const location *object) {
    storage_drivers[object->store]->write_url(out, service, object);
}

status storage_read(arena *scope, const storage *store, const location *file, size_t limit,
                    slice *contents, error *err) {
    TRY(begin("read", store, file, err));
    return storage_drivers[file->store]->read(scope, store, file, limit, contents, err);
}

status storage_read_tail(arena *scope, const storage *store, const location *file, size_t size,
                         slice *contents, int64_t *file_size, error *err) {
    TRY(begin("read the end of", store, file, err));
    return storage_drivers[file->store]->read_tail(scope, store, file, size, contents, file_size,
                                                   err);
}

status storage_read_range(const storage *store, const location *file, int64_t offset, int64_t size,
                          byte_sink sink, error *err) {
    TRY(begin("read a range of", store, file, err));
    if (offset < 0 || size < 0 || size > INT64_MAX - offset)
        return FAIL(err, ERR_INVALID, "the range to read from %s is not valid", file->uri);
    return size ? storage_drivers[file->store]->read_range(store, file, offset, size, sink, err)
                : OK;
}

status storage_stat(const storage *store, const location *file, stored_file *info, error *err) {
    TRY(begin("examine", store, file, err));
    return storage_drivers[file->store]->stat(store, file, info, err);
}

status storage_create(const storage *store, const location *file, slice contents, error *err) {
    TRY(begin("write", store, file, err));
    return storage_drivers[file->store]->create(store, file, contents, err);
}

status storage_create_from(const storage *store, const location *file, const byte_source *contents,
                           error *err) {
    TRY(begin("write", store, file, err));
    return storage_drivers[file->store]->create_from(store, file, contents, err);
}

status storage_delete(const storage *store, const location *file, error *err) {
    TRY(begin("delete", store, file, err));
    if (*file->path == '\0')
        return FAIL(err, ERR_INVALID, "%s is a bucket, not a file", file->uri);
    status result = storage_drivers[file->store]->remove(store, file, err);
    return result == ERR_NOT_FOUND ? OK : result;
}

typedef struct {
    const storage *store;
    const location *files;
    bool *deleted;
} deletions;

static status delete_if_left(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const deletions *job = context;
    if (!job->deleted[index])
        TRY(storage_delete(job->store, &job->files[index], err));
    job->deleted[index] = true;
    return OK;
}

static bool share_a_request(const storage *store, const location *a, const location *b) {
    return location_same_bucket(a, b) &&
           storage_service_for(store, a) == storage_service_for(store, b);
}

status storage_delete_many(const storage *store, const location *files, size_t count, bool *deleted,
                           error *err) {
    SCRATCH(scope);
    for (size_t i = 0; i < count; i++)
        TRY(confine(store, &files[i], err));
    for (size_t start = 0, size = 0; start < count; start += size) {
        const location *first = &files[start];
        for (size = 1; size < FILES_PER_BATCH && start + size < count; size++)
            if (!share_a_request(store, first, first + size))
                break;
        const storage_driver *driver = storage_drivers[first->store];
        if (size > 1 && driver->remove_many) {
            TRACE("storage", "delete %zu files, from %s", size, first->uri);
            TRY(driver->remove_many(store, first, size, deleted + start, err));
        }
    }
    return parallel_for(&scope, count, PARALLEL_MOST_THREADS, delete_if_left,
                        &(deletions){store, files, deleted}, err);
}

void storage_abort_unfinished(const storage *store, const location *file) {
    const storage_driver *driver = storage_drivers[file->store];
    error failure;
    if (driver->abort_unfinished && (begin("abort uploads of", store, file, &failure) != OK ||
                                     driver->abort_unfinished(store, file, &failure) != OK))
        TRACE("storage", "the parts of an upload may stay: %s", failure.message);
}

status storage_list(const storage *store, const location *folder, storage_visitor visit,
                    void *context, error *err) {
    TRY(begin("list", store, folder, err));
    return storage_drivers[folder->store]->list(store, folder, visit, context, err);
}
