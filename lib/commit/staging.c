/* Staging prefixes come from the config's [table.NAME] sections. Files under an owned prefix may be
 * deleted, so such a prefix must not overlap another table's. The data and metadata folders come
 * from the table's properties, or else lie under its location. */
#include "commit/staging.h"

#include <inttypes.h>
#include <xxhash.h>

typedef struct {
    const config_section *section;
    bool ours;
    table_staging staging;
} table_section;

static status same_table(arena *scope, const client *from, const table_ref *a, const table_ref *b,
                         bool *same, error *err) {
    catalog *of_a = NULL;
    catalog *of_b = NULL;
    TRY(client_catalog(from, a->catalog, &of_a, err));
    TRY(client_catalog(from, b->catalog, &of_b, err));
    const char *name_a = table_id_text(scope, &a->id);
    const char *name_b = table_id_text(scope, &b->id);
    TRY_ALLOC(name_a && name_b, err);
    *same = of_a == of_b && text_equal(name_a, name_b);
    return OK;
}

static status read_writers(arena *scope, const char *text, table_staging *out, error *err) {
    text_list items = {0};
    out->limits_writers = text != NULL;
    if (text && strcasecmp(text, "none") != 0)
        TRY_ALLOC(text_split(scope, text, ',', &items), err);
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        size_t size = strcspn(item, "=");
        sql_writer *next = VECTOR_PUSH(scope, &out->writers);
        TRY_ALLOC(next && (next->name = slice_copy(scope, slice_trim((slice){item, size}))), err);
        const char *star = strchr(next->name, '*');
        if (!*next->name || (star && star[1]) || strpbrk(next->name, " \t"))
            return FAIL(
                err, ERR_CONFIG,
                "sql-writers has '%s'; write NAME, NAME* or NAME=FOLDER, with commas between",
                item);
        if (!item[size])
            continue;
        const char *folder = slice_copy(scope, slice_trim(slice_of(item + size + 1)));
        TRY_ALLOC(folder, err);
        TRY_IN(location_parse(scope, folder, &next->folder, err), err, "sql-writers");
    }
    return OK;
}

static status read_section(arena *scope, const client *from, const table_ref *table,
                           table_section *out, error *err) {
    const pairs *values = &out->section->values;
    table_ref named;
    TRY(table_ref_parse(scope, slice_of(out->section->name), &named, err));
    if (named.ref || named.snapshot_id != ABSENT)
        return FAIL(err, ERR_CONFIG, "a section is for a whole table; leave out the @ part");
    TRY(same_table(scope, from, table, &named, &out->ours, err));
    out->staging.owned = pairs_bool(values, "staging-owned", false);
    out->staging.may_replace = pairs_bool(values, "sql-replace-partitions", false);
    TRY(read_writers(scope, pairs_get(values, "sql-writers"), &out->staging, err));
    return location_parse_list(scope, pairs_text(values, "staging-prefix", ""),
                               &out->staging.prefixes, err);
}

static bool holds_any(const table_staging *outer, const table_staging *inner) {
    for (size_t i = 0; i < inner->prefixes.count; i++)
        if (staging_holds(outer, &inner->prefixes.items[i]))
            return true;
    return false;
}

static status check_apart(const table_section *ours, const table_section *other, error *err) {
    const table_staging *a = &ours->staging;
    const table_staging *b = &other->staging;
    if (other->ours)
        return FAIL(err, ERR_CONFIG, "[table.%s] and [table.%s] name the same table; merge them",
                    ours->section->name, other->section->name);
    if ((a->owned || b->owned) && (holds_any(a, b) || holds_any(b, a)))
        return FAIL(err, ERR_CONFIG,
                    "the staging prefixes of [table.%s] and [table.%s] overlap, and one is owned; "
                    "give each table a prefix of its own",
                    ours->section->name, other->section->name);
    return OK;
}

status staging_of(arena *scope, const client *from, const table_ref *table, table_staging *out,
                  error *err) {
    *out = (table_staging){0};
    VECTOR(table_section) sections = {0};
    size_t ours = SIZE_MAX;
    for (size_t i = 0; i < from->settings.sections.count; i++) {
        const config_section *section = &from->settings.sections.items[i];
        if (!text_equal(section->kind, "table"))
            continue;
        table_section *next = VECTOR_PUSH(scope, &sections);
        TRY_ALLOC(next, err);
        next->section = section;
        status result = read_section(scope, from, table, next, err);
        if (result != OK) {
            error_prefix(err, "%s:%d: [table.%s]", from->settings.path, section->line,
                         section->name);
            return err->code = result == ERR_MEMORY ? result : ERR_CONFIG;
        }
        ours = next->ours ? sections.count - 1 : ours;
    }
    if (ours >= sections.count)
        return OK;
    for (size_t i = 0; i < sections.count; i++)
        if (i != ours)
            TRY(check_apart(&sections.items[ours], &sections.items[i], err));
    *out = sections.items[ours].staging;
    return OK;
}

bool staging_holds(const table_staging *staging, const location *file) {
    for (size_t i = 0; i < staging->prefixes.count; i++)
        if (location_below(&staging->prefixes.items[i], file))
            return true;
    return false;
}

static bool writer_matches(const sql_writer *allowed, const char *writer) {
    size_t size = strcspn(allowed->name, "*");
    return allowed->name[size] ? strncmp(allowed->name, writer, size) == 0
                               : text_equal(allowed->name, writer);
}

/* A worker is not told who calls it. The right to write to a folder is what tells users apart. */
status staging_check_writer(const table_staging *staging, const char *writer,
                            const location_list *files, error *err) {
    if (!staging->limits_writers)
        return OK;
    const char *stray = NULL;
    for (size_t i = 0; i < staging->writers.count; i++) {
        const sql_writer *allowed = &staging->writers.items[i];
        if (!writer_matches(allowed, writer))
            continue;
        stray = NULL;
        for (size_t k = 0; allowed->folder.uri && k < files->count; k++)
            if (!location_below(&allowed->folder, &files->items[k]))
                stray = files->items[k].uri;
        if (!stray)
            return OK;
    }
    if (stray)
        return FAIL(err, ERR_DENIED,
                    "%s is outside the folder that sql-writers gives to writer %s; write it there",
                    stray, writer);
    return FAIL(err, ERR_DENIED,
                "SQL may not commit as writer %s; add it to the table's sql-writers, or use a "
                "free-form batch id",
                writer);
}

status staging_record(arena *scope, const table_staging *staging, const table_metadata *table,
                      const location_list *files, pairs *properties, error *err) {
    for (size_t i = 0; staging->owned && i < staging->prefixes.count; i++) {
        const location *prefix = &staging->prefixes.items[i];
        const char *key = text_format(scope, STAGING_PROPERTY_PREFIX "%016" PRIx64,
                                      (uint64_t)XXH3_64bits(prefix->uri, strlen(prefix->uri)));
        TRY_ALLOC(key, err);
        bool used = false;
        for (size_t k = 0; !used && k < files->count; k++)
            used = location_below(prefix, &files->items[k]) != NULL;
        if (used && !pairs_get(&table->properties, key))
            TRY_ALLOC(pairs_set(scope, properties, key, prefix->uri), err);
    }
    return OK;
}

static status folder_of(arena *scope, const table_reply *table, const char *property,
                        const char *name, location *out, error *err) {
    const char *chosen = pairs_get(&table->metadata.properties, property);
    if (!chosen)
        return location_join(scope, &table->table_folder, name, out, err);
    TRY_IN(location_parse(scope, chosen, out, err), err, "the table property %s", property);
    return OK;
}

status table_folders_of(arena *scope, const table_reply *table, table_folders *out, error *err) {
    TRY(folder_of(scope, table, "write.data.path", "data", &out->data, err));
    return folder_of(scope, table, "write.metadata.path", "metadata", &out->metadata, err);
}
