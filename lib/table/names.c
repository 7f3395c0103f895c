/* Walks the catalog's namespaces (rest/walk.h). No table is loaded. */
#include "table/names.h"

#include "rest/walk.h"

#include <stdlib.h>

static status parse_place(arena *scope, slice text, table_ref *out, error *err) {
    *out = (table_ref){.snapshot_id = ABSENT};
    text = slice_trim(text);
    if (text.size == 0)
        return OK;
    if (text.data[text.size - 1] != ':')
        return namespace_ref_parse(scope, text, out, err);
    TRY(namespace_ref_parse(scope, (slice){text.data, text.size - 1}, out, err));
    if (out->catalog || out->id.levels.count != 1)
        return FAIL(err, ERR_INVALID, "bad namespace reference; write [catalog:][namespace]");
    out->catalog = out->id.levels.items[--out->id.levels.count];
    return OK;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

status table_names(arena *scope, client *from, slice place, const resolve_options *options,
                   text_list *out, error *err) {
    table_ref named;
    catalog *in = NULL;
    table_id_list found;
    TRY(parse_place(scope, place, &named, err));
    TRY(client_catalog(from, named.catalog, &in, err));
    const char *patterns =
        options->for_sql ? pairs_text(catalog_settings(in), "sql.tables", "") : "*";
    if (!*patterns)
        return FAIL(err, ERR_DENIED, "SQL may name no table; set sql.tables in [catalog.%s]",
                    catalog_name(in));
    catalog_walk walk = {.root = named.id, .timeout_ms = client_timeout_ms(from, in)};
    if (options->began_us)
        walk.limit = (deadline){options->began_us + walk.timeout_ms * 1000};
    *out = (text_list){0};
    status result = catalog_walk_tables(scope, in, &walk, &found, err);
    /* SQL is not told whether a namespace outside sql.tables exists. */
    if (result != OK)
        return result == ERR_NOT_FOUND && options->for_sql ? OK : result;
    for (size_t i = 0; i < found.count; i++) {
        bool allowed = false;
        named.id = found.items[i];
        TRY(table_id_matches(patterns, &named.id, &allowed, err));
        TRY_ALLOC(!allowed || text_list_add(scope, out, table_ref_text(scope, &named)), err);
    }
    if (out->count > 1)
        qsort((void *)out->items, out->count, sizeof *out->items, compare_names);
    return OK;
}
