/* Edits a config file line by line. It finds the section's lines, rewrites those whose values
 * differ, and adds new keys after the last of them. */
#include "cli/setup/config_file.h"

#include "config/ini.h"

#include <strings.h>

typedef struct {
    arena *scope;
    const char *header; /* kind.name */
    bool inside;
    int last_line;            /* of the section; 0 if the file lacks it */
    VECTOR(int) line_numbers; /* of `keys` */
    pairs keys;
} section_scan;

static status scan_line(void *context, const ini_line *line, error *err) {
    section_scan *scan = context;
    if (line->section.data)
        scan->inside = line->section.size == strlen(scan->header) &&
                       strncasecmp(line->section.data, scan->header, line->section.size) == 0;
    if (!scan->inside)
        return OK;
    scan->last_line = line->number;
    if (line->section.data)
        return OK;
    int *number = VECTOR_PUSH(scan->scope, &scan->line_numbers);
    TRY_ALLOC(number && pairs_add(scan->scope, &scan->keys, text_lower(scan->scope, line->key),
                                  slice_copy(scan->scope, line->value)),
              err);
    *number = line->number;
    return OK;
}

/* A secret is one setting whether it is written out, or comes from a file or a variable. */
static slice setting_of(const char *key) {
    size_t cut = text_ends_with(key, ".file")  ? strlen(".file")
                 : text_ends_with(key, ".env") ? strlen(".env")
                                               : 0;
    return (slice){key, strlen(key) - cut};
}

static const pair *find_setting(const pairs *list, const char *key) {
    for (size_t i = list->count; i-- > 0;)
        if (slice_equal(setting_of(list->items[i].key), setting_of(key)))
            return &list->items[i];
    return NULL;
}

static status put(buf *out, config_draft *draft, const pair *item, error *err) {
    draft->changed = true;
    return *item->value ? ini_write(out, item->key, item->value, err) : OK;
}

static status write_values(buf *out, config_draft *draft, const pairs *values, const pairs *except,
                           error *err) {
    for (size_t i = 0; i < values->count; i++) {
        const pair *item = &values->items[i];
        if (*item->value && find_setting(values, item->key) == item &&
            !find_setting(except, item->key))
            TRY(put(out, draft, item, err));
    }
    return OK;
}

static slice without_final_slash(slice url) {
    return (slice){url.data, url.size - (url.size > 0 && url.data[url.size - 1] == '/')};
}

/* Whether `old`, as it stands in the file, already says `new`. */
static bool says(const config_draft *draft, const char *section, const pair *old, const pair *new) {
    const config_key *key = config_find_key(draft->declared, section, old->key);
    slice value = ini_value(slice_of(old->value), !key || key->type != CONFIG_SECRET);
    slice wanted = {new->value, strlen(new->value)};
    if (key && key->type == CONFIG_URL)
        return slice_equal(without_final_slash(value), without_final_slash(wanted));
    return text_equal(old->key, new->key) && slice_equal(value, wanted);
}

static status note_lost(arena *scope, config_draft *draft, const char *key, error *err) {
    draft->lost_keys = draft->lost_keys ? text_format(scope, "%s, %s", draft->lost_keys, key) : key;
    TRY_ALLOC(draft->lost_keys, err);
    return OK;
}

static status rewrite(buf *out, config_draft *draft, const char *section, const section_scan *scan,
                      const pairs *values, error *err) {
    size_t next = 0;
    slice rest = draft->text;
    for (int number = 1; rest.size > 0; number++) {
        slice line = text_take_line(&rest);
        bool has_key = next < scan->keys.count && scan->line_numbers.items[next] == number;
        const pair *old = has_key ? &scan->keys.items[next++] : NULL;
        const pair *new = old ? find_setting(values, old->key) : NULL;
        if (!new || says(draft, section, old, new)) {
            buf_format(out, "%.*s\n", SLICE_ARGS(line));
        } else {
            if (*old->value)
                TRY(note_lost(scan->scope, draft, old->key, err));
            TRY(put(out, draft, new, err));
        }
        if (number == scan->last_line)
            TRY(write_values(out, draft, values, &scan->keys, err));
    }
    return OK;
}

typedef struct {
    arena *scope;
    size_t count;
    const char *name;
} catalog_census;

static status count_catalog(void *context, const ini_line *line, error *err) {
    static const char kind[] = "catalog.";
    catalog_census *census = context;
    size_t size = strlen(kind);
    if (line->section.size <= size || strncasecmp(line->section.data, kind, size) != 0)
        return OK;
    census->count++;
    census->name =
        slice_copy(census->scope, (slice){line->section.data + size, line->section.size - size});
    TRY_ALLOC(census->name, err);
    return OK;
}

status draft_usual_catalog(arena *scope, const config_draft *draft, const char **name, error *err) {
    catalog_census census = {.scope = scope};
    TRY(ini_walk(draft->path, draft->text, count_catalog, &census, err));
    *name = census.count == 1 ? census.name : "default";
    return OK;
}

status draft_has_catalog(arena *scope, const config_draft *draft, bool *has, error *err) {
    catalog_census census = {.scope = scope};
    TRY(ini_walk(draft->path, draft->text, count_catalog, &census, err));
    *has = census.count > 0;
    return OK;
}

status draft_set(arena *scope, config_draft *draft, const char *kind, const char *name,
                 const pairs *values, error *err) {
    if (values->count == 0)
        return OK;
    const char *section = name ? text_format(scope, "%s.", kind) : kind;
    section_scan scan = {scope, .header = name ? text_format(scope, "%s.%s", kind, name) : kind};
    TRY_ALLOC(section && scan.header, err);
    TRY(ini_walk(draft->path, draft->text, scan_line, &scan, err));
    buf out = buf_make(scope, CONFIG_MOST_BYTES);
    TRY(rewrite(&out, draft, section, &scan, values, err));
    if (!scan.last_line) {
        buf_format(&out, "%s[%s]\n", out.size ? "\n" : "", scan.header);
        TRY(write_values(&out, draft, values, &scan.keys, err));
    }
    draft->text = buf_contents(&out);
    return buf_check(&out, "the config file", err);
}
