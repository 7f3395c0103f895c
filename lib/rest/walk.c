/* Goes down one level of namespaces at a time, and lists those of a level side by side. */
#include "rest/walk.h"

#include "base/map.h"
#include "base/parallel.h"

#include <strings.h>

enum {
    LISTINGS_AT_ONCE = 8,
    MOST_NAMESPACES = 100 * 1000
};

typedef struct {
    table_id_list namespaces;
    table_id_list tables;
} contents;

typedef struct {
    catalog *from;
    const catalog_walk *walk;
    bool is_root;
    const table_id *parents;
    contents *found; /* one for each parent */
} level;

static deadline next_deadline(const catalog_walk *walk) {
    deadline own = deadline_in(walk->timeout_ms);
    return walk->limit.at_us ? deadline_earlier(walk->limit, own) : own;
}

static status list_one(void *context, size_t index, arena *scope, error *err) {
    const level *job = context;
    const table_id *parent = &job->parents[index];
    contents *out = &job->found[index];
    bool is_top = parent->levels.count == 0;
    status result = catalog_list_namespaces(scope, job->from, parent, next_deadline(job->walk),
                                            &out->namespaces, err);
    /* It was dropped meanwhile, or the catalog has only one level. */
    if (is_top || (result != OK && result != ERR_NOT_FOUND && result != ERR_INVALID))
        return result;
    result =
        catalog_list_tables(scope, job->from, parent, next_deadline(job->walk), &out->tables, err);
    return result == ERR_NOT_FOUND && !job->is_root ? OK : result;
}

static bool is_below(const table_id *root, const table_id *id) {
    bool below = id->levels.count >= root->levels.count;
    for (size_t i = 0; below && i < root->levels.count; i++)
        below = strcasecmp(id->levels.items[i], root->levels.items[i]) == 0;
    return below;
}

/* A catalog without nested namespaces may ignore `parent`, and give the top level again. */
static status add_new(arena *scope, const table_id *root, const table_id_list *found, map *seen,
                      table_id_list *all, error *err) {
    for (size_t i = 0; i < found->count; i++) {
        const char *name = table_id_text(scope, &found->items[i]);
        TRY_ALLOC(name, err);
        if (!is_below(root, &found->items[i]) || map_find(seen, slice_of(name)))
            continue;
        table_id *slot = VECTOR_PUSH(scope, all);
        TRY_ALLOC(slot && map_insert(scope, seen, slice_of(name)), err);
        *slot = found->items[i];
    }
    return OK;
}

status catalog_walk_tables(arena *scope, catalog *from, const catalog_walk *walk,
                           table_id_list *out, error *err) {
    table_id root = walk->root;
    table_id_list namespaces = {0};
    map seen_namespaces = {0}, seen_tables = {0};
    *out = (table_id_list){0};
    TRY(add_new(scope, &root, &(table_id_list){&root, 1, 1}, &seen_namespaces, &namespaces, err));
    for (size_t done = 0, count = 1; count > 0; done += count, count = namespaces.count - done) {
        if (namespaces.count > MOST_NAMESPACES + 1)
            return FAIL(err, ERR_LIMIT, "the catalog has over %d namespaces", MOST_NAMESPACES);
        level job = {from, walk, done == 0, namespaces.items + done,
                     NEW_ARRAY(scope, contents, count)};
        TRY_ALLOC(job.found, err);
        TRY(parallel_for(scope, count, LISTINGS_AT_ONCE, list_one, &job, err));
        for (size_t i = 0; i < count; i++) {
            TRY(add_new(scope, &root, &job.found[i].namespaces, &seen_namespaces, &namespaces,
                        err));
            TRY(add_new(scope, &root, &job.found[i].tables, &seen_tables, out, err));
        }
    }
    return OK;
}
