/* What the drivers of object stores share. S3, GCS and Azure all read with GET and HEAD, write with
 * PUT, and list and complain in XML, so the operations are written once. An object_protocol
 * supplies what differs. Callers have checked that the location is allowed. */
#ifndef ICEFENCE_STORAGE_OBJECT_H
#define ICEFENCE_STORAGE_OBJECT_H

#include "storage/driver.h"

typedef enum {
    CALL_OTHER,
    CALL_READ,   /* of an object's bytes or size */
    CALL_CREATE, /* makes an object, or begins an upload in parts */
    CALL_PART,   /* sends a part */
    CALL_FINISH, /* joins the parts */
} call_purpose;

typedef struct {
    const char *method;
    call_purpose purpose;
    const char *query; /* already encoded, or NULL */
    const char *range; /* a Range header, or NULL */
    slice body;
    const byte_source *streamed_body;
    const char *body_md5; /* in base64, for the store to check; or NULL */
    const byte_sink *reply_sink;
    size_t reply_limit;
    bool on_bucket; /* address the object's bucket instead of the object */
} object_call;

typedef struct {
    char text[32];
} region_name;

/* The tries of one request. Set the first two members. */
typedef struct {
    const storage *store;
    const location *object;
    const object_store *service; /* these two are of the latest try */
    region_name region;
    int failures;
    bool moved;
} object_tries;

typedef struct {
    const char *key;
    int64_t size;
    int64_t modified_ms;
    bool is_folder;
} listed_object;

typedef struct {
    arena *scope;
    VECTOR(listed_object) objects;
    listed_object current;
    const char *next_token;
    bool truncated;
    bool encoded; /* the keys are URL-encoded */
    bool complete;
} listing_page;

typedef struct {
    const storage *store;
    const location *file;
    int64_t size;
    size_t parts;
    const char *id;     /* if the store gives one */
    const char **etags; /* of each part; NULL where the store gave none */
} object_upload;

struct object_protocol {
    /* Sets the request's URL, and signs it. */
    status (*address)(arena *scope, object_tries *tries, const object_call *call,
                      const credentials *keys, http_request *request, error *err);
    /* Learns from a refusal where the bucket is, and says whether that is news. Optional. */
    bool (*relocate)(const object_tries *tries, const http_response *refusal);

    /* Writes a listing's query. `token` is NULL for the first page. */
    void (*write_listing_query)(buf *query, const char *prefix, const char *token);
    /* An xml_visitor that fills a listing_page. */
    status (*read_listing)(void *page, const char *path, const char *text, error *err);

    status (*begin_upload)(arena *scope, object_upload *upload, error *err); /* optional */
    void (*write_part_query)(buf *query, const object_upload *upload, size_t part);
    status (*finish_upload)(const object_upload *upload, error *err);
    status (*abort_upload)(const object_upload *upload, error *err); /* optional */
};

static inline const object_protocol *protocol_of(const location *object) {
    return storage_drivers[object->store]->protocol;
}

/* Signs and sends one try, with current credentials. Any reply is OK, whatever its code. */
status object_try(arena *scope, object_tries *tries, const object_call *call,
                  http_response *response, error *err);

/* Whether that outcome is worth another try, in which case this has waited as long as is due. */
bool object_should_retry(object_tries *tries, status result, const http_response *response);

/* Whether a store's error code, such as SlowDown, names a failure that passes. */
bool object_error_is_temporary(const char *code);

/* Turns a reply that is not a success into an error. */
status object_explain(const http_response *response, error *err);

/* Sends and retries. A reply outside 2xx, other than 416 to a range, becomes an error. */
status object_send(arena *scope, const storage *store, const location *object,
                   const object_call *call, http_response *response, error *err);

/* The same, with a checksum of the call's body. */
status object_send_checked(arena *scope, const storage *store, const location *object,
                           object_call call, http_response *response, error *err);

/* Adds `page->current` to the page. */
status listing_add_current(listing_page *page, error *err);

status object_read(arena *scope, const storage *store, const location *file, size_t limit,
                   slice *contents, error *err);
status object_read_tail(arena *scope, const storage *store, const location *file, size_t size,
                        slice *contents, int64_t *file_size, error *err);
status object_read_range(const storage *store, const location *file, int64_t offset, int64_t size,
                         byte_sink sink, error *err);
status object_stat(const storage *store, const location *file, stored_file *info, error *err);
status object_create(const storage *store, const location *file, slice contents, error *err);
status object_create_from(const storage *store, const location *file, const byte_source *contents,
                          error *err);
status object_remove(const storage *store, const location *file, error *err);
status object_list(const storage *store, const location *folder, storage_visitor visit,
                   void *context, error *err);

/* The members of a storage_driver that are the same for every object store. */
#define OBJECT_OPERATIONS                                                                          \
    .read = object_read, .read_range = object_read_range, .stat = object_stat,                     \
    .create = object_create, .create_from = object_create_from, .remove = object_remove,           \
    .list = object_list

#endif
