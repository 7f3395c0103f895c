/* Memory, clocks, randomness, files and HTTP, behind one table that tests can replace. Nothing else
 * in lib/ calls the operating system for these. */
#ifndef ICEFENCE_BASE_OS_H
#define ICEFENCE_BASE_OS_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct arena;
struct http_request;
struct http_response;

typedef enum {
    OPEN_READ,   /* an existing file or folder */
    OPEN_CREATE, /* a new file, for writing; -EEXIST if the name is taken */
    OPEN_UPDATE, /* for reading and writing, created if missing */
    OPEN_LOCK,   /* only for locking, created if missing; works on another user's file */
} open_mode;

typedef struct {
    int64_t size;
    int64_t modified_ms;
    bool is_folder;
    bool is_link; /* only `list` reports links; `stat` follows them */
} file_info;

/* Returns false to stop the listing. */
typedef bool (*folder_visitor)(void *context, const char *name, const file_info *info);

/* File calls return a descriptor, a count or 0 on success, and -errno on failure. */
typedef struct {
    void *(*reallocate)(void *memory, size_t size); /* as realloc; size is never 0 */
    void (*release)(void *memory);

    int64_t (*wall_ms)(void);
    int64_t (*monotonic_us)(void);
    void (*sleep_us)(int64_t duration);
    void (*random)(void *bytes, size_t size); /* fit for keys */

    int (*open)(const char *path, open_mode mode);
    void (*close)(int file); /* also drops the lock */
    int64_t (*read)(int file, void *data, size_t size, int64_t offset);
    int64_t (*write)(int file, const void *data, size_t size, int64_t offset);
    int (*sync)(int file);
    int (*try_lock)(int file, bool exclusive); /* -EWOULDBLOCK while someone else holds it */
    int (*stat)(const char *path, file_info *info);
    int (*rename)(const char *from, const char *to);
    int (*remove)(const char *path); /* a file or an empty folder */
    int (*make_folder)(const char *path);
    int (*list)(const char *path, folder_visitor visit, void *context);

    /* One exchange, with no retry and no redirect. See http_send. */
    status (*http)(struct arena *scope, const struct http_request *request,
                   struct http_response *response, error *err);

    bool threads; /* false makes parallel_for run on the calling thread */
} os_interface;

extern const os_interface os_native;

/* Its `http`, which net/http_curl.c defines. */
status http_curl_exchange(struct arena *scope, const struct http_request *request,
                          struct http_response *response, error *err);

/* The table in use. Replace it only while no other thread runs library code. */
extern const os_interface *os;

#endif
