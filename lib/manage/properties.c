/* A name mapping only ever grows. Files without field ids keep their old column names, so a rename
 * adds the new name beside the old, and a name is never moved to another field. */
#include "manage/properties.h"

#include "iceberg/name_mapping.h"
#include "ingest/file_binding.h"
#include "manage/export_positions.h"

/* Catalogs derive these from the metadata, and do not store them. */
static const char *const reserved_keys[] = {
    "format-version",           "uuid",
    "snapshot-count",           "current-snapshot-id",
    "current-snapshot-summary", "current-snapshot-timestamp-ms",
    "current-schema",           "default-partition-spec",
    "default-sort-order"};

/* Exactly-once commits and safe deletions rest on these. */
static const char *const record_prefixes[] = {"icefence.writer.",        "icefence.staging.",
                                              "icefence.sweep.",         "icefence.published.",
                                              "icefence.recent-commits", EXPORT_POSITION_PREFIX};

static const char *const setting_prefixes[] = {"write.", "read.", "commit.", "history.",
                                               "icefence."};
static const char *const number_suffixes[] = {"-ms", "-bytes", ".min-snapshots-to-keep",
                                              ".num-retries", ".previous-versions-max"};

/* A column's path follows each. */
static const char *const column_prefixes[] = {
    "write.metadata.metrics.column.", "write.parquet.bloom-filter-enabled.column.",
    "write.parquet.bloom-filter-fpp.column.", "write.parquet.stats-enabled.column."};

#define MATCHING(test, key, list) matching(test, key, list, COUNT_OF(list))

static const char *matching(bool (*test)(const char *, const char *), const char *key,
                            const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (test(key, list[i]))
            return list[i];
    return NULL;
}

/* Opens a table of one column with this property alone, as a commit would. */
static status check_as_writer(const char *key, const char *value, error *err) {
    SCRATCH(work);
    const char *prefix = MATCHING(text_starts_with, key, column_prefixes);
    schema_field column = {.id = 1, .name = prefix ? key + strlen(prefix) : "c"};
    schema columns = {.columns = {.kind = TYPE_STRUCT, .fields = &column, .field_count = 1}};
    table_metadata table = {.current_schema = &columns, .default_spec = &(partition_spec){0}};
    file_binder *binder = NULL;
    name_mapping *mapping = NULL;
    TRY_ALLOC(pairs_add(&work, &table.properties, key, value), err);
    if (text_equal(key, NAME_MAPPING_PROPERTY))
        TRY_IN(name_mapping_parse(&work, value, &mapping, err), err, "the property %s", key);
    return file_binder_open(&work, &table, &binder, err);
}

status property_check(const char *key, const char *value, error *err) {
    if (MATCHING(text_equal, key, reserved_keys))
        return FAIL(err, ERR_INVALID, "Iceberg reserves the property %s%s", key,
                    text_equal(key, "format-version") ? "; use --format-version" : "");
    if (MATCHING(text_starts_with, key, record_prefixes))
        return FAIL(err, ERR_INVALID,
                    "the property %.200s is a record of icefence's own, and changing it could "
                    "repeat or lose rows",
                    key);
    if (!value && text_equal(key, NAME_MAPPING_PROPERTY))
        return FAIL(err, ERR_INVALID,
                    "without the property %s, files that have no field ids would read as NULL",
                    key);
    if (!value)
        return OK;
    int64_t number = 0;
    if (MATCHING(text_starts_with, key, setting_prefixes) &&
        MATCHING(text_ends_with, key, number_suffixes) &&
        !MATCHING(text_starts_with, key, column_prefixes) &&
        (!slice_to_int64(slice_of(value), &number) || number < 0))
        return FAIL(err, ERR_INVALID,
                    "the property %.200s needs a whole number from 0, not '%.60s'", key, value);
    return check_as_writer(key, value, err);
}

status property_assign(arena *scope, const char *text, pairs *properties, error *err) {
    const char *sign = strchr(text, '=');
    slice name = slice_trim((slice){text, sign ? (size_t)(sign - text) : 0});
    if (!sign || name.size == 0 || !utf8_valid(slice_of(text)))
        return FAIL(err, ERR_INVALID, "write a property as KEY=VALUE in UTF-8, not '%.60s'", text);
    const char *key = slice_copy(scope, name);
    const char *value = slice_copy(scope, slice_trim(slice_of(sign + 1)));
    TRY_ALLOC(pairs_set(scope, properties, key, value), err);
    return property_check(key, value, err);
}

const char *property_shown(const pair *property) {
    static const char *const secret_words[] = {
        "secret",      "password",          "credential",  "token",  "account-key",
        "account.key", "connection-string", "private-key", "sse.key"};
    for (size_t i = 0; i < COUNT_OF(secret_words); i++)
        if (strcasestr(property->key, secret_words[i]) &&
            !MATCHING(text_starts_with, property->key, setting_prefixes))
            return "***";
    return property->value;
}

static const schema_field *find_path(const data_type *parent, const char *path) {
    const schema_field *found = type_child_by_name(parent, path);
    for (size_t i = 0; !found && i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        if (text_starts_with(path, field->name) && path[strlen(field->name)] == '.')
            found = find_path(&field->type, path + strlen(field->name) + 1);
    }
    return found;
}

static status move_column_settings(arena *scope, const data_type *before, table_definition *altered,
                                   error *err) {
    pairs moved = {0};
    for (size_t i = 0; i < altered->properties.count; i++) {
        pair each = altered->properties.items[i];
        const char *prefix = MATCHING(text_starts_with, each.key, column_prefixes);
        const schema_field *field = prefix ? find_path(before, each.key + strlen(prefix)) : NULL;
        if (field) {
            buf key = buf_make(scope, 64 * MIB);
            buf_text(&key, prefix);
            if (!type_write_path(&key, &altered->schema.columns, field->id, false))
                continue;
            TRY(buf_finish(&key, "a property's name", &each.key, err));
        }
        TRY_ALLOC(pairs_set(scope, &moved, each.key, each.value), err);
    }
    altered->properties = moved;
    return OK;
}

static const char *find_shadowed(const name_mapping *level, const data_type *parent,
                                 const data_type *before) {
    const char *found = NULL;
    for (size_t i = 0; !found && i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i], *old = type_find_id(before, field->id);
        const mapped_field *entry = name_mapping_find(level, field->name);
        if (name_mapping_id(entry) == field->id)
            found = find_shadowed(name_mapping_children(entry), &field->type, before);
        else if (!old || !text_equal(old->name, field->name))
            found = field->name;
    }
    return found;
}

status properties_follow_columns(arena *scope, const data_type *before, table_definition *altered,
                                 const char **shadowed, error *err) {
    *shadowed = NULL;
    TRY(move_column_settings(scope, before, altered, err));
    const char *text = pairs_get(&altered->properties, NAME_MAPPING_PROPERTY);
    if (!text)
        return OK;
    name_mapping *mapping = NULL;
    bool changed = false;
    TRY_IN(name_mapping_parse(scope, text, &mapping, err), err,
           "the table property " NAME_MAPPING_PROPERTY " is damaged");
    TRY(name_mapping_extend(scope, mapping, &altered->schema.columns, &changed, err));
    *shadowed = find_shadowed(mapping, &altered->schema.columns, before);
    if (!changed)
        return OK;
    buf grown = buf_make(scope, 16 * MIB);
    json_write(&grown, mapping->source);
    TRY(buf_finish(&grown, "the name mapping", &text, err));
    TRY_ALLOC(pairs_set(scope, &altered->properties, NAME_MAPPING_PROPERTY, text), err);
    return OK;
}
