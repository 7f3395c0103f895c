/* Keeps one catalog from filling the pool of workers that ClickHouse has for a function. A worker
 * needs one of the catalog's seats while it works on that catalog's tables. */
#ifndef ICEFENCE_UDF_SEATS_H
#define ICEFENCE_UDF_SEATS_H

#include "table/client.h"

/* Holds a seat until `holder` ends. If none is free it waits, unless the catalog has stalled: then
 * it fails at once, which frees this worker for the queries of other catalogs. */
status seat_take(arena *holder, const client *from, const catalog *in, const char *function,
                 int64_t began_us, error *err);

#endif
