/* icefence: verified reads and exactly-once commits for Apache Iceberg REST catalogs.
 *
 * A handle may be used from several threads at once. Functions that can fail return a status, and
 * describe the failure in `failure` unless that is NULL. The library allocates every result, so
 * that later releases can add fields at the end; release each with icefence_free. */
#ifndef ICEFENCE_H
#define ICEFENCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ICEFENCE_API __attribute__((visibility("default")))

typedef enum {
    ICEFENCE_OK = 0,
    ICEFENCE_INVALID = 1,      /* an argument is wrong */
    ICEFENCE_CONFIG = 2,       /* the configuration is wrong */
    ICEFENCE_NOT_FOUND = 3,    /* no such table, ref or file */
    ICEFENCE_EXISTS = 4,       /* it is already there */
    ICEFENCE_DENIED = 5,       /* not authenticated, not permitted or not in an allowed location */
    ICEFENCE_UNAVAILABLE = 6,  /* a server is unreachable or failing */
    ICEFENCE_TIMEOUT = 7,      /* the deadline passed */
    ICEFENCE_MALFORMED = 8,    /* a reply or a file does not parse, or contradicts itself */
    ICEFENCE_LIMIT = 9,        /* input is past a stated limit */
    ICEFENCE_UNSUPPORTED = 10, /* valid, but not something that can be handled correctly */
    ICEFENCE_FENCED = 11,      /* an older state, a fork or a superseded writer */
    ICEFENCE_CONFLICT = 12,    /* another commit won */
    ICEFENCE_UNKNOWN = 13,     /* a commit may or may not have landed */
    ICEFENCE_IO = 14,          /* a local file operation failed */
    ICEFENCE_MEMORY = 15
} icefence_status;

typedef struct {
    icefence_status status;
    char message[1024]; /* one line of UTF-8: the table, the cause and the remedy */
} icefence_error;

typedef struct icefence icefence;

/* As in "1.2.3". */
ICEFENCE_API const char *icefence_version(void);

/* Reads the config file: `config_path`, or if that is NULL $ICEFENCE_CONFIG, or else
 * /etc/icefence/icefence.ini. No server is contacted yet. */
ICEFENCE_API icefence_status icefence_open(const char *config_path, icefence **handle,
                                           icefence_error *failure);

/* No call on the handle may be running. Results stay valid. Both accept NULL. */
ICEFENCE_API void icefence_close(icefence *handle);
ICEFENCE_API void icefence_free(void *result);

typedef struct {
    const char *metadata_location;
    const char *table_uuid;
    const char *ref;      /* "" if a snapshot id was named */
    const char *verified; /* "storage", "exists" or "catalog" */
    int32_t format_version;
    bool has_snapshot; /* false on an empty table, where the next three are 0 */
    int64_t snapshot_id;
    int64_t sequence_number;
    int64_t committed_at_ms;
    int64_t total_records; /* -1 where deletes or a missing summary make it inexact */
} icefence_head_info;

/* Asks the catalog for the verified head of `table`, which is
 * [catalog:]namespace.table[@branch | @tag | @snapshot-id]. */
ICEFENCE_API icefence_status icefence_head(icefence *handle, const char *table,
                                           icefence_head_info **info, icefence_error *failure);

/* A ClickHouse SELECT that reads that head. */
ICEFENCE_API icefence_status icefence_attach(icefence *handle, const char *table, char **select,
                                             icefence_error *failure);

enum {
    ICEFENCE_UPLOAD = 1,   /* the files are local, and are copied into the table */
    ICEFENCE_OWN = 2,      /* delete the registered files if the catalog refuses the commit */
    ICEFENCE_CREATE = 4,   /* create a missing table, with the schema of the files */
    ICEFENCE_CREATE_V3 = 8 /* the same, in format version 3 rather than 2 */
};

typedef enum {
    ICEFENCE_COMMITTED = 1,
    ICEFENCE_ALREADY_COMMITTED = 2, /* a replay of its batch id; nothing was added */
    ICEFENCE_EMPTY = 3              /* no rows and no batch id, so no snapshot was made */
} icefence_outcome;

typedef struct {
    icefence_outcome outcome;
    int64_t snapshot_id; /* where the batch landed; -1 if nowhere, or if that is no longer known */
    int64_t added_files;
    int64_t added_records;
    /* After ICEFENCE_ALREADY_COMMITTED: 1 if the branch has been rolled back or replaced since, and
     * so lacks the batch's rows; -1 if its history no longer tells. Otherwise 0. */
    int32_t rolled_back;
    const char *warning; /* "", or one line: that rollback, or how a reader mishandles the files */
} icefence_commit_info;

/* Commits Parquet or ORC files to `table`, or to table@branch, all or none. Each of `files` is a
 * URI, an absolute path or a pattern. The batch's `id` is NULL, any text, or
 * writer=NAME,batch=NUMBER[,epoch=NUMBER]. `flags` combines ICEFENCE_UPLOAD and the like.
 *
 * After ICEFENCE_UNKNOWN the files may be in the table: keep them, and repeat the call with the
 * same batch id. After any other failure no row was added. `info` may be NULL. */
ICEFENCE_API icefence_status icefence_commit(icefence *handle, const char *table,
                                             const char *const *files, size_t file_count,
                                             const char *id, unsigned flags,
                                             icefence_commit_info **info, icefence_error *failure);

/* Settles the commits that writers on this host left behind, in `table` or, if that is NULL, in
 * every table. ICEFENCE_UNKNOWN means that some are still unsettled. */
ICEFENCE_API icefence_status icefence_recover(icefence *handle, const char *table,
                                              icefence_error *failure);

#ifdef __cplusplus
}
#endif

#endif
