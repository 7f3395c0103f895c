/* Deletes the files of a table that has just been dropped. */
#ifndef ICEFENCE_SERVER_PURGE_H
#define ICEFENCE_SERVER_PURGE_H

#include "server/call.h"

/* A file goes only if the table's last metadata leads to it, it lies in the table's own folders,
 * and no neighbour leads to it. When in doubt, files stay. */
status purge_table(call *c, const char *metadata_file, error *err);

#endif
