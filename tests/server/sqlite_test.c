/* C4 for the pointer: SQLite's log is synced before a change is reported. */
#include "server/store/store.h"
#include "support.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int log_syncs;

/* These two take the place of the C library's, also for SQLite. */
int fsync(int fd) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && text_ends_with(path, "-wal"))
        log_syncs++;
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes) {
    return fsync(fildes);
}

Test(sqlite, every_change_syncs_the_log) {
    catalog_store *store = NULL;
    const char *path = text_format(&test_scope, "%s/catalog.db", test_folder());
    ASSERT_OK(sqlite_store_open(&test_scope, path, &store, &test_error));
    for (int i = 0; i < 3; i++) {
        row_change insert = {.key = {"folder", text_format(&test_scope, "%d", i)}, .value = "v"};
        int before = log_syncs;
        ASSERT_OK(store->apply(store, &insert, 1, &test_error));
        cr_assert_gt(log_syncs, before);
    }
}
