/* The catalog's store, in memory. It keeps every version, for stale replicas to serve. */
#ifndef ICEFENCE_SIM_STORE_H
#define ICEFENCE_SIM_STORE_H

#include "server/store/store.h"

void store_reset(void);
catalog_store *primary_store(void);

/* A read-only view that is a few changes behind, by another amount after each call. */
catalog_store *lagging_store(void);

#endif
