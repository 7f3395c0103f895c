/* Remembers the metadata files that tables were registered from.
 *
 * Such a file is usually the current one of two tables, and either may stay on it while the other
 * commits. So write.metadata.delete-after-commit.enabled leaves it when it drops out of a log, and
 * `icefence gc`, which looks for other tables, deletes it later. */
#ifndef ICEFENCE_SERVER_REGISTERED_H
#define ICEFENCE_SERVER_REGISTERED_H

#include "server/call.h"

/* Adds the record to the call's changes, unless it exists. */
status registered_add(call *c, const location *file, error *err);

status registered_contains(call *c, const location *file, bool *found, error *err);

#endif
