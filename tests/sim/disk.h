/* Files in memory. /lake is the shared warehouse, and /hostN the disk of one host. A power cut
 * keeps what was synced, and any part of the rest. */
#ifndef ICEFENCE_SIM_DISK_H
#define ICEFENCE_SIM_DISK_H

#include "base/buf.h"
#include "world.h"

typedef struct {
    bool is_folder;
    buf contents;
    slice synced;
    bool is_dirty;
    int64_t modified_ms;
} inode;

/* A name. Entries are never freed, so the checks can hold on to them. */
typedef struct disk_entry {
    const char *path;
    struct disk_entry *parent;
    struct disk_entry *first_child;
    struct disk_entry *sibling;
    inode *node;        /* NULL if there is no such file */
    inode *synced_node; /* what the name means on stable storage */

    size_t live_in;   /* the number of the latest committed state that needs the file */
    bool is_users;    /* it was never handed over */
    bool is_provided; /* the simulation wrote it */
} disk_entry;

void disk_install(os_interface *into);
void disk_reset(void);

/* Takes a path, or a location in either store; s3://lake/x is /lake/x. */
disk_entry *disk_find(const char *uri);

/* Whether the file would survive a power cut whole. */
bool disk_is_durable(const disk_entry *file);

/* These take effect at once and durably, as in an object store. */
disk_entry *disk_put(const char *uri, slice contents);
void disk_delete(disk_entry *file);

void disk_visit_files(disk_entry *folder, void (*visit)(void *, disk_entry *), void *context);

void disk_drop_locks(const process *owner);
void disk_lose_unsynced(int host);
size_t disk_open_files(void);

#endif
