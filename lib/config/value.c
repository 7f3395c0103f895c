/* One check for each type of config value. Each stores the value in one spelling, so that its
 * readers need no checks of their own. */
#include "config/value.h"

#include "base/file.h"
#include "base/url.h"
#include "config/ini.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

static const int64_t largest_number = INT64_C(1) << 50;

/* The position of `word` among the |-separated `choices`, in any case; or -1. */
static int choice_index(const char *choices, const char *word) {
    for (int index = 0; *choices; index++) {
        size_t size = strcspn(choices, "|");
        if (size == strlen(word) && strncasecmp(choices, word, size) == 0)
            return index;
        choices += size + (choices[size] == '|');
    }
    return -1;
}

static status read_number(arena *scope, const char *text, bool is_size, const char **value,
                          error *err) {
    static const char blanks[] = " \t\xc2\xa0"; /* with the bytes of a no-break space */
    slice digits = {text, strspn(text, "0123456789")};
    const char *unit = text + digits.size + strspn(text + digits.size, blanks);
    int index = is_size ? choice_index("kib|kb|k|mib|mb|m|gib|gb|g", unit) : -1;
    int shift = index < 0 ? 0 : 10 * (index / 3 + 1);
    int64_t number = 0;
    if ((*unit && index < 0) || !slice_to_int64(digits, &number) ||
        number > largest_number >> shift)
        return FAIL(err, ERR_CONFIG, "'%s' is not %s", text,
                    is_size ? "a size such as 65536, 64 KiB or 256 MiB"
                            : "a whole number from 0 to 2^50");
    TRY_ALLOC(*value = text_format(scope, "%" PRId64, number << shift), err);
    return OK;
}

static status read_url(arena *scope, const char *text, const char **value, error *err) {
    SCRATCH(work);
    url_parts parts;
    status result = url_parse(&work, text, &parts, err);
    if (result != OK)
        return result == ERR_MEMORY ? result : (err->code = ERR_CONFIG);
    size_t size = strlen(parts.path);
    while (size > 0 && parts.path[size - 1] == '/')
        size--;
    TRY_ALLOC(*value = text_format(scope, "%s%.*s%s%s", parts.origin, (int)size, parts.path,
                                   *parts.query ? "?" : "", parts.query),
              err);
    return OK;
}

const char *config_anchor(arena *scope, const char *path, const char *config_path) {
    const char *slash = strrchr(config_path, '/');
    if (path[0] == '/' || !slash)
        return path;
    return text_format(scope, "%.*s/%s", (int)(slash - config_path), config_path, path);
}

static status read_secret_file(arena *scope, const char *path, const char **value, error *err) {
    SCRATCH(work);
    slice contents;
    TRY_ALLOC(path, err);
    TRY(file_read(&work, path, CONFIG_MOST_BYTES, &contents, err));
    TRY_IN(text_decode_file(&work, contents, &contents, err), err, "%s", path);
    TRY_ALLOC(*value = slice_copy(scope, slice_trim(contents)), err);
    return **value ? OK : FAIL(err, ERR_CONFIG, "%s is empty", path);
}

status config_value(arena *scope, const config_key *key, value_source source, const char *text,
                    const char *config_path, const char **value, error *err) {
    if (source == VALUE_FROM_FILE)
        return read_secret_file(scope, config_anchor(scope, text, config_path), value, err);
    if (source == VALUE_FROM_ENVIRONMENT) {
        TRY_ALLOC(*value = slice_copy(scope, slice_trim(slice_of(getenv(text)))), err);
        return **value ? OK : FAIL(err, ERR_CONFIG, "the environment variable %s is not set", text);
    }
    int index = 0;
    switch (key->type) {
    case CONFIG_URL:
        return read_url(scope, text, value, err);
    case CONFIG_NUMBER:
    case CONFIG_SIZE:
        return read_number(scope, text, key->type == CONFIG_SIZE, value, err);
    case CONFIG_BOOL:
        index = choice_index("true|false|yes|no|on|off|1|0", text);
        *value = index % 2 ? "false" : "true";
        return index >= 0 ? OK : FAIL(err, ERR_CONFIG, "'%s' is neither true nor false", text);
    case CONFIG_CHOICE:
        if (choice_index(key->choices, text) < 0)
            return FAIL(err, ERR_CONFIG, "'%s' is not one of %s", text, key->choices);
        *value = text_lower(scope, slice_of(text));
        break;
    case CONFIG_PATH:
        *value = config_anchor(scope, text, config_path);
        break;
    default:
        *value = text;
    }
    TRY_ALLOC(*value, err);
    return OK;
}
