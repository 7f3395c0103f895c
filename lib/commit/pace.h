/* Spaces out the commits of a host that always has more to commit, so that other writers get in.
 * It costs no throughput, since what arrives meanwhile goes into the next commit. Nothing else
 * depends on it, so a pace that cannot be read or written is ignored. */
#ifndef ICEFENCE_COMMIT_PACE_H
#define ICEFENCE_COMMIT_PACE_H

#include "commit/base.h"

/* Of one host and one table. */
typedef struct {
    const char *path;
    int64_t host;    /* a random name */
    deadline resume; /* the next paced commit starts no earlier */
    int64_t hosts;   /* that stream to the branch, this one included; set by pace_sign */
} commit_pace;

commit_pace pace_read(arena *scope, const client *from, const table_ref *table);

/* Whether the config or the table's `properties` name a room. A caller that commits one batch at a
 * time loses throughput by pausing, so it pauses only then. */
bool pace_is_asked_for(const catalog *in, const pairs *properties);

/* Adds to a new snapshot's summary the hosts that have lately made paced commits, and this one. */
status pace_sign(arena *scope, commit_pace *pace, const commit_base *base, pairs *summary,
                 error *err);

/* Call it once a signed commit has landed. `exchange_ms` is how long it took to load the table and
 * to send the commit. `properties` are the table's. */
void pace_leave_room(const commit_pace *pace, const catalog *in, const pairs *properties,
                     int64_t exchange_ms);

#endif
