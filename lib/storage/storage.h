/* Local files, S3, GCS and Azure behind one interface. Errors name the file; a missing one is
 * ERR_NOT_FOUND. Temporary failures of an object store are retried within the deadline. */
#ifndef ICEFENCE_STORAGE_STORAGE_H
#define ICEFENCE_STORAGE_STORAGE_H

#include "auth/credentials.h"
#include "storage/location.h"

/* A larger file is uploaded in parts of this size, or of a multiple if there would be too many. */
#define STORAGE_PART_BYTES ((int64_t)16 << 20)

/* Where the bucket's name goes in a URL. */
typedef enum {
    ADDRESSING_DEFAULT, /* in the host name at Amazon, and elsewhere in the path */
    ADDRESSING_PATH,
    ADDRESSING_VIRTUAL_HOST,
} store_addressing;

typedef struct {
    const char *endpoint; /* NULL for the cloud's own */
    const char *region;
    credential_source credentials;
    store_addressing addressing;
    const char *refusal; /* if set, why no request may be sent */
} object_store;

/* Credentials that a catalog vended for everything whose URI starts with `prefix`. */
typedef struct {
    const char *prefix;
    object_store store;
    int64_t expires_at_ms; /* of the keys that it came with; 0 if the catalog did not say */
} storage_grant;

/* Plain settings: copy it freely, and share it between threads. */
typedef struct {
    object_store services[STORE_KINDS]; /* with our own credentials */
    VECTOR(storage_grant) grants;
    pairs properties;      /* our own */
    pairs stated;          /* what the catalog says of the table's storage */
    location_list allowed; /* nothing outside these can be touched */
    http_tls tls;
    deadline due; /* for every operation */
} storage;

typedef struct {
    location where;
    int64_t size;
    int64_t modified_ms;
} stored_file;

/* Reads the storage keys of `properties` (which may be NULL, and must outlive the result),
 * with the AWS_* environment variables as fallback. Nothing is allowed yet. */
storage storage_from_properties(const pairs *properties);

/* Lets a store without keys get them from its cloud: from a profile, a role or a metadata service.
 * They are fetched when first needed, and shared by all copies of `store` while `owner` lasts. */
status storage_add_identity(arena *owner, storage *store, error *err);

/* For properties that are all meant for storage: refuses a key or value that would be ignored.
 * `source` names them in the error. */
status storage_check_properties(const pairs *properties, const char *source, error *err);

bool storage_is_property(const char *key);

/* Parses `text` and refuses it, with ERR_DENIED, unless it is in an allowed location. Every
 * operation below makes the same check. */
status storage_locate(arena *scope, const storage *store, const char *text, location *out,
                      error *err);

/* Contents are padded like a buf's. */
status storage_read(arena *scope, const storage *store, const location *file, size_t limit,
                    slice *contents, error *err);

/* The last `size` bytes, or all of a shorter file, and the file's full size. */
status storage_read_tail(arena *scope, const storage *store, const location *file, size_t size,
                         slice *contents, int64_t *file_size, error *err);

/* Streams `size` bytes from `offset`. OK means that the sink got them all, in order and once each,
 * even across retries. A file that ends sooner, or changes meanwhile, is ERR_MALFORMED. */
status storage_read_range(const storage *store, const location *file, int64_t offset, int64_t size,
                          byte_sink sink, error *err);

status storage_stat(const storage *store, const location *file, stored_file *info, error *err);

/* Durably writes a file under a name that was never used before. */
status storage_create(const storage *store, const location *file, slice contents, error *err);

/* The same, without holding the contents in memory. They may be read more than once, and from
 * several threads. */
status storage_create_from(const storage *store, const location *file, const byte_source *contents,
                           error *err);

/* A file that is already gone is OK. */
status storage_delete(const storage *store, const location *file, error *err);

/* Deletes files side by side, or in batches where the store has those. It sets `deleted[i]` for
 * each that is known to be gone, also if it fails. */
status storage_delete_many(const storage *store, const location *files, size_t count, bool *deleted,
                           error *err);

/* Drops the parts that a process left if it died while uploading `file`. A store may not permit
 * that, so it cannot fail. */
void storage_abort_unfinished(const storage *store, const location *file);

/* `file` is valid during the call only. Anything but OK ends the listing with that status. */
typedef status (*storage_visitor)(void *context, const stored_file *file, error *err);

/* Visits the files at any depth below `folder`, in no order. A missing folder is empty. Symbolic
 * links below the folder are neither followed nor visited. */
status storage_list(const storage *store, const location *folder, storage_visitor visit,
                    void *context, error *err);

/* Refuses, with ERR_UNSUPPORTED, a file that ClickHouse can read only through the gateway. */
status storage_check_direct(const location *file, error *err);

/* Appends the percent-encoded http(s) URL of an object that has passed that check. */
void object_store_url(buf *out, const object_store *service, const location *object);

#endif
