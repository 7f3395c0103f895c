/* Fits the shipped XML files to a host by replacing text in them: the config file's path in
 * commands, keys in collections, and the names that an older server has for settings. */
#include "cli/setup/xml_files.h"

#include "base/pairs.h"
#include "config/ini.h"

#include <stdlib.h>

static const pair shipped[] = {
#include "xml_config.inc"
};

const profile_setting profile_settings[] = {
    {EVAL_SETTING, ENGINE_WITH_EVAL, false, NULL, 0},
    {"allow_insert_into_iceberg", 2602, true, "allow_experimental_insert_into_iceberg", 2507},
    {"allow_experimental_iceberg_compaction", 2508, true, NULL, 0},
    {"allow_experimental_cleanup_old_data_files_compaction", 2605, true, NULL, 0},
    {"allow_experimental_expire_snapshots", 2603, true, NULL, 0},
    {"allow_iceberg_remove_orphan_files", 2604, true, NULL, 0},
    {"iceberg_delete_data_on_drop", 2509, true, NULL, 0},
    {0},
};

bool engine_version_parse(const char *text, engine_version *out) {
    char *dot = NULL, *end = NULL;
    long year = strtol(text, &dot, 10);
    long month = *dot == '.' ? strtol(dot + 1, &end, 10) : 0;
    if (year < 1 || year > 98 || month < 1 || month > 99)
        return false;
    *out = (engine_version)(year * 100 + month);
    return true;
}

const char *profile_setting_name(const profile_setting *setting, engine_version version) {
    if (version >= setting->since)
        return setting->name;
    return version >= setting->former_since ? setting->former_name : NULL;
}

status xml_file_text(const char *name, const char **text, error *err) {
    for (size_t i = 0; i < COUNT_OF(shipped); i++) {
        if (text_equal(shipped[i].key, name)) {
            *text = shipped[i].value;
            return OK;
        }
    }
    return FAIL(err, ERR_NOT_FOUND, "this build has no %s", name);
}

static void write_replacing(buf *out, slice text, const char *old, const char *new) {
    for (const char *at; (at = memmem(text.data, text.size, old, strlen(old)));) {
        buf_append(out, text.data, (size_t)(at - text.data));
        buf_text(out, new);
        at += strlen(old);
        text = (slice){at, text.size - (size_t)(at - text.data)};
    }
    buf_slice(out, text);
}

/* XML has no way to write the others, not even as a reference. */
static bool is_xml_character(const char *at, size_t width) {
    if (width == 1)
        return (unsigned char)*at >= ' ' || strchr("\t\n\r", *at);
    return width > 1 && !text_starts_with(at, "\xef\xbf\xbe") &&
           !text_starts_with(at, "\xef\xbf\xbf");
}

/* `text` may be a secret, so an error names only `what` it is. */
static status xml_escaped(arena *scope, const char *what, const char *text, const char **escaped,
                          error *err) {
    buf out = buf_make(scope, MIB);
    for (size_t at = 0, size = strlen(text), width = 0; at < size; at += width) {
        width = utf8_width(text + at, size - at);
        if (!is_xml_character(text + at, width))
            return FAIL(err, ERR_INVALID,
                        "%s cannot be written to ClickHouse's XML: byte %zu is a control character "
                        "or is not UTF-8 text",
                        what, at + 1);
        /* A parser would turn a plain CR into LF. */
        if (strchr("<>&\r", text[at]))
            buf_format(&out, "&#%d;", text[at]);
        else
            buf_append(&out, text + at, width);
    }
    return buf_finish(&out, what, escaped, err);
}

status xml_file_functions(arena *scope, const char *name, const char *config_path,
                          const char **text, error *err) {
    TRY(xml_file_text(name, text, err));
    if (!config_path)
        return OK;
    if (strpbrk(config_path, " \t\r\n"))
        return FAIL(
            err, ERR_INVALID,
            "ClickHouse splits a function's command at spaces, so it cannot name the config "
            "file '%s'; choose a path without any",
            config_path);
    const char *path = NULL;
    TRY(xml_escaped(scope, "the config file's path", config_path, &path, err));
    const char *ending = text_format(scope, " --config %s</command>", path);
    TRY_ALLOC(ending, err);
    buf out = buf_make(scope, MIB);
    write_replacing(&out, slice_of(*text), "</command>", ending);
    return buf_finish(&out, name, text, err);
}

static void write_profile_line(buf *out, slice line, engine_version version) {
    const profile_setting *setting = profile_settings;
    while (setting->name && !memmem(line.data, line.size, setting->name, strlen(setting->name)))
        setting++;
    const char *known_as = setting->name ? profile_setting_name(setting, version) : NULL;
    if (!setting->name)
        buf_slice(out, line);
    else if (known_as)
        write_replacing(out, line, setting->name, known_as);
    else
        return;
    buf_char(out, '\n');
}

status xml_file_profile(arena *scope, engine_version version, const char **text, error *err) {
    TRY(xml_file_text(XML_PROFILE, text, err));
    buf out = buf_make(scope, MIB);
    for (slice rest = slice_of(*text); rest.size > 0;)
        write_profile_line(&out, text_take_line(&rest), version);
    return buf_finish(&out, XML_PROFILE, text, err);
}

static status fill_key(arena *scope, const char *element, const char *value, const char **text,
                       error *err) {
    const char *opening = text_format(scope, "<%s ", element);
    TRY_ALLOC(opening, err);
    TRY(xml_escaped(scope, element, value, &value, err));
    const char *start = strstr(*text, opening), *end = start ? strstr(start, "/>") : NULL;
    if (!end)
        return FAIL(err, ERR_MALFORMED, "the shipped collection has no empty element %s", element);
    TRY_ALLOC(*text = text_format(scope, "%.*s%soverridable=\"false\">%s</%s>%s",
                                  (int)(start - *text), *text, opening, value, element, end + 2),
              err);
    return OK;
}

status xml_file_collection(arena *scope, const char *name, const char *access_key,
                           const char *secret_key, const char **text, error *err) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    if (name[strspn(name, plain)] || (name[0] >= '0' && name[0] <= '9'))
        return FAIL(err, ERR_INVALID,
                    "the named collection '%s' needs a name of letters, digits and _", name);
    TRY(xml_file_text(XML_COLLECTION, text, err));
    const char *tag_end = text_format(scope, "%s>", name), *root = strstr(*text, "<clickhouse>");
    TRY_ALLOC(tag_end, err);
    buf out = buf_make(scope, MIB);
    buf_text(&out, "<!-- Written by icefence setup. These keys should only read and list. -->\n");
    write_replacing(&out, slice_of(root), DEFAULT_COLLECTION ">", tag_end);
    TRY(buf_finish(&out, XML_COLLECTION, text, err));
    TRY(fill_key(scope, "access_key_id", access_key, text, err));
    return fill_key(scope, "secret_access_key", secret_key, text, err);
}

status xml_file_gateway(arena *scope, const char *access_key, const char *secret_key,
                        const char **text, error *err) {
    TRY(xml_file_text(XML_GATEWAY, text, err));
    *text =
        text_format(scope, "<!-- Written by icefence setup, from [gateway] in its config. -->\n%s",
                    strstr(*text, "<clickhouse>"));
    TRY_ALLOC(*text, err);
    TRY(fill_key(scope, "access_key_id", access_key, text, err));
    return fill_key(scope, "secret_access_key", secret_key, text, err);
}
