/* Keeps a table's mark (mark.h) on disk, in state-dir/marks/HASH.json, where HASH comes from the
 * names of the catalog and the table. The file is replaced atomically, so reading needs no lock. */
#ifndef ICEFENCE_TABLE_MARK_FILE_H
#define ICEFENCE_TABLE_MARK_FILE_H

#include "base/draft.h"
#include "table/client.h"
#include "table/mark.h"

typedef struct {
    client *owner;
    const char *path;
    const char *table; /* catalog:namespace.table */
} mark_file;

status mark_file_of(arena *scope, client *owner, const catalog *in, const table_id *id,
                    mark_file *out, error *err);

/* Always reads the file. A missing one gives an empty mark; a damaged one is ERR_MALFORMED. */
status mark_file_read(arena *scope, const mark_file *file, const mark **out, error *err);

/* Makes sure that what mark_file_read found would survive a power cut: its writer may still be
 * syncing it, or may have died first. Costs a process one sync per version of the file. */
status mark_file_settle(const mark_file *file, const mark *found, error *err);

/* Call it before reading a mark in order to write or remove it. No update that began earlier can
 * land afterwards. */
status mark_file_begin_update(arena *holder, const mark_file *file, deadline due, draft **update,
                              error *err);

/* ERR_CONFLICT if a later update has overtaken this one. */
status mark_file_write(const mark_file *file, draft *update, const mark *newest, error *err);
status mark_file_remove(const mark_file *file, error *err);

#endif
