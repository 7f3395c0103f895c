/* Storage credentials that a catalog vends: when we want them, and keeping them current. */
#ifndef ICEFENCE_REST_VENDING_H
#define ICEFENCE_REST_VENDING_H

#include "rest/table_reply.h"

/* Whether requests should carry the header that asks for them. */
bool vending_is_requested(const catalog *from);

/* Whether those in a reply take the place of our own, for that kind of store. */
bool vending_is_accepted(const catalog *from, store_kind kind);

/* Makes the grants of `table`, which is `id` in `from`, renew themselves for as long as `owner`
 * lasts. Call it before the reply is shared. */
status vending_keep_fresh(arena *owner, catalog *from, const table_id *id, table_reply *table,
                          error *err);

#endif
