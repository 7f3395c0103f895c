/* Reads the config file line by line. Each section and key is checked against the declared ones,
 * and a secret given as KEY.file or KEY.env is fetched here. */
#include "config/config.h"

#include "base/file.h"
#include "config/ini.h"
#include "config/value.h"

#include <strings.h>

typedef struct {
    arena *scope;
    config *out;
    const config_key *const *declared;
    const char *section_key; /* the current section, as config_key spells it */
} reader;

#define EACH_KEY(key, declared)                                                                    \
    for (const config_key *const *table_ = (declared); *table_; table_++)                          \
        for (const config_key *(key) = *table_; (key)->section; (key)++)

static status find_section_kind(reader *from, const config_section *section, error *err) {
    const char *nearest = NULL;
    size_t nearness = 0, size = strlen(section->kind);
    EACH_KEY (key, from->declared) {
        bool same_kind = strncmp(key->section, section->kind, size) == 0;
        if (same_kind && text_equal(key->section + size, section->name ? "." : "")) {
            from->section_key = key->section;
            return OK;
        }
    }
    EACH_KEY (key, from->declared)
        if (text_is_nearer(section->kind, key->section, &nearness))
            nearest = key->section;
    error_set(err, ERR_CONFIG, "unknown section [%s%s%s]", section->kind, section->name ? "." : "",
              section->name ? section->name : "");
    if (nearest)
        error_advise(err, "did you mean [%s%s]?", nearest,
                     text_ends_with(nearest, ".") ? "NAME" : "");
    return ERR_CONFIG;
}

static status open_section(reader *from, const ini_line *line, error *err) {
    slice text = line->section;
    const char *dot = memchr(text.data, '.', text.size);
    size_t kind_size = dot ? (size_t)(dot - text.data) : text.size;
    config_section section = {.line = line->number};
    TRY_ALLOC(section.kind = text_lower(from->scope, slice_trim((slice){text.data, kind_size})),
              err);
    slice name = dot ? slice_trim((slice){dot + 1, text.size - kind_size - 1}) : (slice){0};
    if (name.size)
        TRY_ALLOC(section.name = slice_copy(from->scope, name), err);
    TRY(find_section_kind(from, &section, err));
    for (size_t i = 0; i < from->out->sections.count; i++) {
        const config_section *other = &from->out->sections.items[i];
        if (text_equal(other->kind, section.kind) && text_equal(other->name, section.name))
            return FAIL(err, ERR_CONFIG, "the section [%.*s] is already on line %d",
                        SLICE_ARGS(text), other->line);
    }
    if (from->out->sections.count == CONFIG_MOST_ENTRIES)
        return FAIL(err, ERR_CONFIG, "there are over %d sections", CONFIG_MOST_ENTRIES);
    config_section *slot = VECTOR_PUSH(from->scope, &from->out->sections);
    TRY_ALLOC(slot, err);
    *slot = section;
    return OK;
}

static bool key_covers(const config_key *key, const char *name) {
    size_t size = strlen(key->key) - 1;
    if (key->key[size] == '*')
        return strncmp(key->key, name, size) == 0 && name[size];
    return text_equal(key->key, name);
}

const config_key *config_find_key(const config_key *const *declared, const char *section,
                                  const char *name) {
    EACH_KEY (key, declared)
        if (text_equal(key->section, section) && key_covers(key, name))
            return key;
    return NULL;
}

static const config_key *find_key(const reader *from, const char *name) {
    return config_find_key(from->declared, from->section_key, name);
}

static status refuse_key(const reader *from, const char *name, error *err) {
    const char *nearest = NULL, *home = NULL;
    size_t nearness = 0;
    EACH_KEY (key, from->declared) {
        if (key_covers(key, name))
            home = key->section;
        if (text_equal(key->section, from->section_key) &&
            text_is_nearer(name, key->key, &nearness))
            nearest = key->key;
    }
    error_set(err, ERR_CONFIG, "unknown key '%.64s'", name);
    if (home)
        error_advise(err, "it belongs in [%s%s]", home, text_ends_with(home, ".") ? "NAME" : "");
    else if (nearest)
        error_advise(err, "did you mean '%s'?", nearest);
    return ERR_CONFIG;
}

/* Cuts .file or .env off `name` if what remains is a secret's key. */
static value_source take_source(const reader *from, char *name) {
    char *dot = strrchr(name, '.');
    if (!dot || (!text_equal(dot, ".file") && !text_equal(dot, ".env")))
        return VALUE_INLINE;
    *dot = '\0';
    const config_key *key = find_key(from, name);
    if (key && key->type == CONFIG_SECRET)
        return dot[1] == 'f' ? VALUE_FROM_FILE : VALUE_FROM_ENVIRONMENT;
    *dot = '.';
    return VALUE_INLINE;
}

file_stamp file_stamp_of(const char *path) {
    file_info info = {0};
    return os->stat(path, &info) == 0 ? (file_stamp){path, info.size, info.modified_ms}
                                      : (file_stamp){path, -1, 0};
}

bool file_has_changed(const file_stamp *seen) {
    file_stamp now = file_stamp_of(seen->path);
    return now.size != seen->size || now.modified_ms != seen->modified_ms;
}

bool config_secrets_changed(const config *settings) {
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        for (size_t j = 0; j < section->secret_files.count; j++)
            if (file_has_changed(&section->secret_files.items[j]))
                return true;
    }
    return false;
}

static status note_secret_file(reader *from, const char *text, error *err) {
    config_section *section = &from->out->sections.items[from->out->sections.count - 1];
    const char *path = config_anchor(from->scope, text, from->out->path);
    file_stamp *slot = VECTOR_PUSH(from->scope, &section->secret_files);
    TRY_ALLOC(path && slot, err);
    *slot = file_stamp_of(path);
    return OK;
}

static status add_value(reader *from, const ini_line *line, error *err) {
    char *name = text_lower(from->scope, line->key);
    TRY_ALLOC(name, err);
    value_source source = take_source(from, name);
    const config_key *key = find_key(from, name);
    if (!key)
        return refuse_key(from, name, err);

    pairs *values = &from->out->sections.items[from->out->sections.count - 1].values;
    if (pairs_get(values, name))
        return FAIL(err, ERR_CONFIG, "'%s' is set twice in this section", name);
    if (values->count == CONFIG_MOST_ENTRIES)
        return FAIL(err, ERR_CONFIG, "the section has over %d keys", CONFIG_MOST_ENTRIES);
    bool is_secret = key->type == CONFIG_SECRET && source == VALUE_INLINE;
    const char *text = slice_copy(from->scope, ini_value(line->value, !is_secret)), *value = NULL;
    TRY_ALLOC(text, err);
    if (*text == '\0')
        return OK;
    if (source == VALUE_FROM_FILE)
        TRY(note_secret_file(from, text, err));
    TRY_IN(config_value(from->scope, key, source, text, from->out->path, &value, err), err, "%s",
           name);
    TRY_ALLOC(pairs_add(from->scope, values, name, value), err);
    return OK;
}

static status on_line(void *context, const ini_line *line, error *err) {
    return line->section.data ? open_section(context, line, err) : add_value(context, line, err);
}

static status as_config_error(status result, error *err) {
    return result == OK || result == ERR_MEMORY ? result : (err->code = ERR_CONFIG);
}

status config_parse(arena *scope, const char *path, slice text, const config_key *const *declared,
                    config *out, error *err) {
    *out = (config){.path = text_copy(scope, path)};
    TRY_ALLOC(out->path, err);
    reader from = {scope, out, declared, NULL};
    return as_config_error(ini_walk(path, text, on_line, &from, err), err);
}

status config_load(arena *scope, const char *path, const config_key *const *declared, config *out,
                   error *err) {
    SCRATCH(work);
    slice text;
    status result = file_read(&work, path, CONFIG_MOST_BYTES, &text, err);
    if (result == OK)
        return config_parse(scope, path, text, declared, out, err);
    error_prefix(err, "the config file");
    if (result == ERR_NOT_FOUND)
        error_advise(err, "run icefence setup, or name another with --config or ICEFENCE_CONFIG");
    if (result == ERR_DENIED)
        error_advise(err,
                     "run this as ClickHouse's user, as with 'sudo -u clickhouse', or as root");
    return as_config_error(result, err);
}

const pairs *config_values(const config *settings, const char *kind, const char *name) {
    static const pairs none;
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        bool same_name =
            name && section->name ? strcasecmp(name, section->name) == 0 : name == section->name;
        if (same_name && text_equal(section->kind, kind))
            return &section->values;
    }
    return &none;
}
