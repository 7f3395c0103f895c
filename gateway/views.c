/* Enforces G1 (One authority): a pin comes from resolve_table under sql.tables, and is served only
 * while the catalog has confirmed it within the last `recheck_ms`.
 *
 * Three things are cached. A pin is kept under its bucket, with the time of its last check. A view
 * is kept under its bucket too. A table's latest lookup is kept under its name, for the storage
 * keys and the partition specs; it never answers views_pin. */
#include "gateway/views.h"

#include "base/os.h"
#include "base/trace.h"
#include "rest/features.h"

#include <inttypes.h>

struct view_store {
    client *client;
    view_settings settings;
    cache *pins;
    cache *tables;
    cache *views;
    cache *groups;
};

typedef struct {
    pin pin;
    _Atomic int64_t good_until_us;
} checked_pin;

view_store *view_store_new(arena *owner, client *from, const view_settings *settings) {
    view_store *made = NEW(owner, view_store);
    if (!made)
        return NULL;
    size_t share = settings->cache_bytes / 16;
    *made = (view_store){.client = from,
                         .settings = *settings,
                         .pins = cache_new(owner, 2 * share),
                         .tables = cache_new(owner, share),
                         .views = cache_new(owner, 3 * share),
                         .groups = cache_new(owner, 10 * share)};
    return made->pins && made->tables && made->views && made->groups ? made : NULL;
}

/* Resolves `ref`, keeps the result as its table's latest, and gives the pin of what it names. */
static status look_up(view_store *views, arena *scope, const table_ref *ref,
                      resolve_options options, const resolved_table **out, pin *named, error *err) {
    SCRATCH(contents);
    resolved_table *table = NEW(&contents, resolved_table);
    const char *text = table_ref_text(scope, ref); /* parsed again, for a copy that lasts */
    TRY_ALLOC(table && text, err);
    options.wants_files = true;
    TRY(resolve_text(&contents, views->client, slice_of(text), &options, table, err));
    TRY(pin_make(scope, views->settings.secret, table, ABSENT, named, err));
    TRY_ALLOC(cache_put(views->tables, slice_of(named->table), &contents, table, scope), err);
    *out = table;
    return OK;
}

static status find_pin(view_store *views, arena *scope, slice bucket, slice folder,
                       checked_pin **out, error *err) {
    if ((*out = (checked_pin *)cache_get(views->pins, bucket, scope)))
        return OK;
    SCRATCH(contents);
    TRY_ALLOC(*out = NEW(&contents, checked_pin), err);
    TRY(pin_parse(&contents, views->settings.secret, bucket, folder, &(*out)->pin, err));
    TRY_ALLOC(cache_put(views->pins, bucket, &contents, *out, scope), err);
    return OK;
}

status views_pin(view_store *views, arena *scope, const table_ref *ref, const pin **made,
                 const resolved_table **table, error *err) {
    deadline good = deadline_in(views->settings.recheck_ms);
    pin named;
    checked_pin *known = NULL;
    TRY(look_up(views, scope, ref, (resolve_options){.for_sql = true}, table, &named, err));
    TRY(find_pin(views, scope, slice_of(named.bucket.text), slice_of(named.folder), &known, err));
    known->good_until_us = good.at_us;
    *made = &known->pin;
    return OK;
}

void views_expect(view_store *views, const pin *of, const shown_table *shown) {
    SCRATCH(held);
    const snapshot_view *view = cache_get(views->views, slice_of(of->bucket.text), &held);
    if (view && !text_equal(view->shown.rendition.text, shown->rendition.text))
        cache_remove(views->views, slice_of(of->bucket.text));
}

static bool has_snapshot(const resolved_table *table, const pin *of) {
    const snapshot *at = metadata_snapshot(table->metadata, of->snapshot_id);
    /* With `after` it takes every snapshot since. The bound on the steps ends a cycle. */
    for (size_t left = table->metadata->snapshot_count;
         at && of->after != ABSENT && at->parent_id != of->after; left--)
        at = left > 0 ? metadata_snapshot(table->metadata, at->parent_id) : NULL;
    return of->snapshot_id == ABSENT || at;
}

/* Whether a [job.NAME] section names the table or its namespace. A job makes its own URLs, also for
 * tables outside sql.tables. SQL cannot get such a URL, since views_pin refuses those tables. */
static bool is_named_by_job(const client *from, const table_ref *ref) {
    for (size_t i = 0; i < from->settings.sections.count; i++) {
        const config_section *section = &from->settings.sections.items[i];
        SCRATCH(work);
        error ignored;
        table_ref named;
        catalog *owner = NULL;
        const char *space = pairs_get(&section->values, "namespace");
        slice text = slice_of(space ? space : pairs_text(&section->values, "table", ""));
        if (!text_equal(section->kind, "job") ||
            (space ? namespace_ref_parse : table_ref_parse)(&work, text, &named, &ignored) != OK ||
            client_catalog(from, named.catalog, &owner, &ignored) != OK ||
            !text_equal(catalog_name(owner), ref->catalog))
            continue;
        named.id.name = space ? ref->id.name : named.id.name;
        const char *wanted = table_id_text(&work, &ref->id);
        if (wanted && text_equal(table_id_text(&work, &named.id), wanted))
            return true;
    }
    return false;
}

static status recheck(view_store *views, arena *scope, checked_pin *known,
                      const resolved_table **table, error *err) {
    const pin *wanted = &known->pin;
    deadline good = deadline_in(views->settings.recheck_ms);
    table_ref ref;
    pin head;
    TRY(table_ref_parse(scope, slice_of(wanted->table), &ref, err));
    resolve_options options = {.for_sql = !is_named_by_job(views->client, &ref)};
    TRY(look_up(views, scope, &ref, options, table, &head, err));
    options.all_snapshots = true;
    /* Most pins are of a head, which spares the catalog the whole history. */
    if (!has_snapshot(*table, wanted))
        TRY(look_up(views, scope, &ref, options, table, &head, err));
    TRY_IN(pin_check_table(wanted, (*table)->metadata, err), err, "%s", wanted->table);
    if (!has_snapshot(*table, wanted))
        TRY_IN(catalog_require((*table)->catalog, FEATURE_OLD_SNAPSHOTS, err), err, "%s",
               wanted->table);
    if (!has_snapshot(*table, wanted))
        return FAIL(err, ERR_NOT_FOUND, "%s: snapshot %" PRId64 " has expired", wanted->table,
                    wanted->snapshot_id);
    known->good_until_us = good.at_us;
    return OK;
}

/* Takes from the caches what they have. True if that is enough to go on without the catalog. */
static bool take_cached(view_store *views, arena *scope, const checked_pin *known, open_view *out) {
    error ignored;
    const pin *wanted = &known->pin;
    const resolved_table *table = cache_get(views->tables, slice_of(wanted->table), scope);
    out->source.table = table;
    out->view = cache_get(views->views, slice_of(wanted->bucket.text), scope);
    return os->monotonic_us() < known->good_until_us && table &&
           pin_check_table(wanted, table->metadata, &ignored) == OK &&
           (out->view || has_snapshot(table, wanted));
}

static status load_view(void *context, arena *contents, const void **value, error *err) {
    const open_view *wanted = context;
    snapshot_view *view = NEW(contents, snapshot_view);
    TRY_ALLOC(*value = view, err);
    TRACE("gateway", "deriving snapshot %" PRId64 " of %s", wanted->pin->snapshot_id,
          wanted->pin->table);
    status result = snapshot_view_make(contents, &wanted->source, wanted->pin, view, err);
    if (result == ERR_TIMEOUT)
        error_advise(err, "the next query goes on from the manifests that were read");
    return result;
}

status views_open(view_store *views, arena *scope, slice bucket, slice folder, open_view *out,
                  error *err) {
    checked_pin *known = NULL;
    storage *store = NEW(scope, storage);
    TRY_ALLOC(store, err);
    TRY(find_pin(views, scope, bucket, folder, &known, err));
    *out = (open_view){
        .pin = &known->pin,
        .store = store,
        .source = {.store = store, .manifests = views->client->manifests, .groups = views->groups}};
    deadline due = deadline_in(views->settings.planning_ms);
    if (!take_cached(views, scope, known, out))
        TRY(recheck(views, scope, known, &out->source.table, err));
    *store = out->source.table->store;
    store->due = due;
    const void *view = out->view;
    if (!view)
        TRY_IN(cache_load(views->views, bucket, load_view, out, due, scope, &view, err), err, "%s",
               known->pin.table);
    out->view = view;
    return OK;
}
