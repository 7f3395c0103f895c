/* Whether the gateway's caches could still hold erased rows. */
#ifndef ICEFENCE_CLI_CACHE_LEFTOVERS_H
#define ICEFENCE_CLI_CACHE_LEFTOVERS_H

#include "upkeep/leftovers.h"

/* Call it right after leftovers_in_lake. `where` is the filter's text. */
status leftovers_in_caches(leftover_search *search, slice where, error *err);

#endif
