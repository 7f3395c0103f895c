/* What a storage back end provides. storage.c checks that a location is allowed, and then calls the
 * driver of its scheme; storage.h says what each operation promises.
 *
 * To add a back end, define a storage_driver in a file of its own, name it in STORAGE_DRIVERS
 * (location.h), and declare its config keys in storage_keys.c. */
#ifndef ICEFENCE_STORAGE_DRIVER_H
#define ICEFENCE_STORAGE_DRIVER_H

#include "storage/storage.h"

/* Iceberg's names for a store's properties; NULL where it has no such thing. */
typedef struct {
    const char *endpoint;
    const char *regions[2]; /* the first that is set counts */
    const char *path_style;
    credentials configured;
    credentials vended;
    const char *vended_expiry; /* in milliseconds since the epoch */
} storage_property_names;

typedef struct object_protocol object_protocol; /* see object.h */

typedef struct {
    const char *scheme;           /* as locations are normalised: "s3://" */
    const char *const *spellings; /* the prefixes that it accepts; ends with NULL */
    bool has_buckets;             /* false for the local disk, which has no settings either */
    /* These two are for a store whose buckets have other than plain names. */
    bool (*is_bucket)(slice name);
    const char *bucket_form;
    /* The store's name, if the SQL that we write cannot read it. It then has no `write_url`. */
    const char *needs_gateway;

    storage_property_names properties;
    const credential_provider *const *providers;
    bool may_be_public; /* with no identity in the config, requests start unsigned */
    /* Fills in what the properties left open. Optional. */
    void (*set_defaults)(object_store *service);
    /* Rewrites what a catalog states for this table under the names in `properties`. Optional. */
    status (*localize)(arena *scope, const location *table_folder, pairs *stated, error *err);
    void (*write_url)(buf *out, const object_store *service, const location *object);
    const object_protocol *protocol;

    status (*read)(arena *scope, const storage *store, const location *file, size_t limit,
                   slice *contents, error *err);
    status (*read_tail)(arena *scope, const storage *store, const location *file, size_t size,
                        slice *contents, int64_t *file_size, error *err);
    status (*read_range)(const storage *store, const location *file, int64_t offset, int64_t size,
                         byte_sink sink, error *err);
    status (*stat)(const storage *store, const location *file, stored_file *info, error *err);
    status (*create)(const storage *store, const location *file, slice contents, error *err);
    status (*create_from)(const storage *store, const location *file, const byte_source *contents,
                          error *err);
    status (*remove)(const storage *store, const location *file, error *err);
    status (*list)(const storage *store, const location *folder, storage_visitor visit,
                   void *context, error *err);
    /* These two are optional. The first gets at most 1,000 files of one bucket and one service; it
     * flags those that it deleted, and may leave any to `remove`. */
    status (*remove_many)(const storage *store, const location *files, size_t count, bool *deleted,
                          error *err);
    status (*abort_unfinished)(const storage *store, const location *file, error *err);
} storage_driver;

#define DECLARE_DRIVER(kind, driver) extern const storage_driver driver;
STORAGE_DRIVERS(DECLARE_DRIVER)
#undef DECLARE_DRIVER

extern const storage_driver *const storage_drivers[STORE_KINDS];

/* Finds the driver for the scheme that `text` starts with, and gives the text after the scheme. */
bool storage_find_scheme(const char *text, store_kind *kind, const char **rest);

/* The grant with the longest prefix of `uri`, or NULL. */
const storage_grant *storage_grant_for(const storage *store, const char *uri);

/* Whether `name`, which is part of a NUL-terminated text, is safe in a host name. */
bool storage_is_host_name(slice name);

/* Reads a property such as s3.path-style-access. */
store_addressing storage_addressing(const pairs *properties, const char *path_style_key);

/* The endpoint and credentials for `object`: the grant with the longest prefix, or else our own. */
const object_store *storage_service_for(const storage *store, const location *object);

#endif
