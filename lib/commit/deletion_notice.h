/* Keeps the deletion of unreachable data files from racing a commit that registers one of them, on
 * this host or another.
 *
 * The deleter posts a notice: a table property that says how old the files are that it may delete.
 * Each side announces itself and then looks for the other, so at least one sees the other:
 *
 *   deleter  commits a notice to the table's properties; lists the metadata folder for manifests of
 *            commits in flight; loads the table again; deletes what neither of these names
 *   writer   writes its manifest; loads the table again; if there is a notice, or one has gone
 *            since it read the footers, examines its files again; sends the commit
 *
 * A writer waits while a notice covers one of its files. Newer files are not held up.
 *
 * Assumed: listings show every finished write; a commit from another host is not in flight for
 * longer than gc's grace period, after which its manifest counts as an orphan; clocks agree within
 * NOTICE_CLOCK_MARGIN_MS; hosts agree on the owned staging prefixes; and the writer is icefence. */
#ifndef ICEFENCE_COMMIT_DELETION_NOTICE_H
#define ICEFENCE_COMMIT_DELETION_NOTICE_H

#include "base/map.h"
#include "table/resolve.h"

enum {
    NOTICE_LEASE_MS = 15 * 60 * 1000, /* after which the notice of a dead deleter is void */
    NOTICE_CLOCK_MARGIN_MS = 5 * 60 * 1000,
};

typedef struct {
    client *client;
    const char *key; /* of the notice */
    deadline due;    /* no deletion may run past this: put it on the storage */
} deletion_notice;

/* Step 1: announces the deletion of files last modified no later than `newest_modified_ms`, by the
 * store's clock. After a failure, delete nothing. */
status notice_post(arena *scope, client *from, const resolved_table *table,
                   int64_t newest_modified_ms, deletion_notice *out, error *err);

/* Step 2: adds as keys of `keep` the normalised URIs of the data files named by manifests in the
 * metadata folder, and of all that journal_unsettled_files gives. Manifests whose URI is a key of
 * `known` are not read: pass those already found reachable, and those about to be deleted.
 *
 * Step 3 is the caller's: load the table again, and also keep what has become reachable. */
status notice_files_in_flight(arena *scope, const client *from, const resolved_table *table,
                              const map *known, map *keep, error *err);

/* Step 4, once no deletion can still take effect. Without it, the notice runs out by itself. */
status notice_withdraw(const resolved_table *table, const deletion_notice *begun, error *err);

/* The writer's side. `before` is the table as loaded before the footers were read, and `now` as
 * loaded after the manifest was written. A file under a notice is ERR_CONFLICT, and one that is
 * gone ERR_NOT_FOUND. */
status notice_check(const table_metadata *before, const table_metadata *now, const storage *store,
                    const location_list *files, error *err);

#endif
