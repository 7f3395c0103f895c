/* Builds the request that adds a produced snapshot and moves its branch. */
#ifndef ICEFENCE_COMMIT_SNAPSHOT_REQUEST_H
#define ICEFENCE_COMMIT_SNAPSHOT_REQUEST_H

#include "commit/producer.h"
#include "commit/request.h"

/* `properties` are set in the same commit. */
commit_request snapshot_request(arena *scope, const commit_base *base,
                                const produced_snapshot *made, const pairs *properties);

#endif
