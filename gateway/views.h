/* From a table's name to a pin, and from a pin to the view of its snapshot. Any thread may call. */
#ifndef ICEFENCE_GATEWAY_VIEWS_H
#define ICEFENCE_GATEWAY_VIEWS_H

#include "gateway/derive/snapshot_view.h"

typedef struct {
    const char *secret;
    size_t cache_bytes;
    int64_t recheck_ms;  /* how long the catalog's word on a pin is good for */
    int64_t planning_ms; /* for reading a snapshot's manifests, or the first bytes of a file */
} view_settings;

typedef struct view_store view_store;

/* It ends with `owner`. NULL if memory runs out. */
view_store *view_store_new(arena *owner, client *from, const view_settings *settings);

/* Asks the catalog, as iceberg_head does. The results last as long as `scope`. */
status views_pin(view_store *views, arena *scope, const table_ref *ref, const pin **made,
                 const resolved_table **table, error *err);

/* Drops the pin's view if it was derived with another rendition, as before a format upgrade. */
void views_expect(view_store *views, const pin *of, const shown_table *shown);

typedef struct {
    const pin *pin;
    const snapshot_view *view;
    const storage *store; /* with this request's deadline */
    view_source source;
} open_view;

/* `folder` matters only if this gateway does not know the bucket yet. The result lasts as long as
 * `scope`. */
status views_open(view_store *views, arena *scope, slice bucket, slice folder, open_view *out,
                  error *err);

#endif
