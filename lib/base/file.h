/* Whole local files: reading, durable writing and locking. Errors name the path; a missing file is
 * ERR_NOT_FOUND, a taken name ERR_EXISTS and a lack of permission ERR_DENIED. */
#ifndef ICEFENCE_BASE_FILE_H
#define ICEFENCE_BASE_FILE_H

#include "base/buf.h"
#include "base/clock.h"
#include "base/os.h"
#include "base/stream.h"

/* Turns the result of an os file call into a status; `verb` is as in "cannot <verb> <path>". */
status file_check(int64_t result, const char *verb, const char *path, error *err);

/* The descriptor is closed when `scope` ends. */
status file_open(arena *scope, const char *path, open_mode mode, int *file, error *err);

/* The contents are padded like a buf's. */
status file_read(arena *scope, const char *path, size_t limit, slice *contents, error *err);

/* Fewer than `size` bytes come back only at the end of the file. */
status file_read_range(arena *scope, const char *path, int64_t offset, size_t size, slice *contents,
                       error *err);

/* `size` bytes of a file from `offset`, readable until `scope` ends. Reading past the end of the
 * file is ERR_MALFORMED. */
status file_as_source(arena *scope, const char *path, int64_t offset, int64_t size,
                      byte_source *out, error *err);

status file_write_at(int file, const char *path, slice data, int64_t offset, error *err);

/* Writes a file that must not exist yet, making its folders. On success it and its name are on
 * stable storage; on failure it is removed. */
status file_create(const char *path, slice contents, error *err);
status file_create_from(const char *path, const byte_source *contents, error *err);

/* Replaces a file atomically and durably. Writers of one path must exclude each other. */
status file_replace(const char *path, slice contents, error *err);

/* Makes the folders above `path`, durably. */
status file_make_parents(const char *path, error *err);

/* Puts the folder entry of `path` on stable storage. */
status file_sync_parent(const char *path, error *err);

/* Holds a lock between processes and threads on `path`, which is created if missing, until `holder`
 * ends. It is tried at least once; ERR_TIMEOUT means that someone else still holds it. */
status file_lock(arena *holder, const char *path, bool exclusive, deadline due, error *err);

#endif
