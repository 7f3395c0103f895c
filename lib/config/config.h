/* The INI configuration. Every key is declared, and checked when the file is read, so that looking
 * a value up (with pairs_text, pairs_int and pairs_bool) cannot fail. */
#ifndef ICEFENCE_CONFIG_CONFIG_H
#define ICEFENCE_CONFIG_CONFIG_H

#include "base/pairs.h"

enum {
    CONFIG_MOST_BYTES = 1024 * 1024,
    CONFIG_MOST_ENTRIES = 4096 /* sections, and keys in one section */
};

typedef enum {
    CONFIG_TEXT,
    CONFIG_SECRET, /* never shown; may also be given as KEY.file = PATH or KEY.env = NAME */
    CONFIG_URL,    /* http or https; stored without a trailing slash */
    CONFIG_PATH,   /* a relative one is taken from the config file's folder */
    CONFIG_NUMBER, /* a whole number from 0 */
    CONFIG_SIZE,   /* bytes, or KiB, MiB or GiB; stored as bytes */
    CONFIG_BOOL,   /* stored as true or false */
    CONFIG_CHOICE, /* stored in lower case */
} config_type;

/* A folder declares its keys in an array that ends with `{0}`, which api/open.c lists. */
typedef struct {
    const char *section; /* "icefence" for [icefence]; "catalog." for any [catalog.NAME] */
    const char *key;     /* a final * stands for any rest */
    config_type type;
    const char *choices; /* for CONFIG_CHOICE, as in "storage|catalog" */
} config_key;

/* A file as it was just before it was read. */
typedef struct {
    const char *path;
    int64_t size; /* -1 if it could not be examined */
    int64_t modified_ms;
} file_stamp;

file_stamp file_stamp_of(const char *path);
bool file_has_changed(const file_stamp *seen);

typedef struct {
    const char *kind; /* lower case, without the dot */
    const char *name; /* as written; NULL in a section that takes none */
    int line;
    pairs values; /* keys are in lower case; a key with an empty value is left out */
    VECTOR(file_stamp) secret_files;
} config_section;

typedef struct {
    const char *path;
    VECTOR(config_section) sections;
} config;

/* `declared` ends with NULL. Errors are ERR_CONFIG, and give the path and line. */
status config_load(arena *scope, const char *path, const config_key *const *declared, config *out,
                   error *err);
status config_parse(arena *scope, const char *path, slice text, const config_key *const *declared,
                    config *out, error *err);

/* Whether a file that a secret came from has changed since it was read. */
bool config_secrets_changed(const config *settings);

/* The declaration of the lower-case key `name`, or NULL. `section` is as in config_key. */
const config_key *config_find_key(const config_key *const *declared, const char *section,
                                  const char *name);

/* The values of a section, whose name is compared in any case; empty if there is no such section.
 */
const pairs *config_values(const config *settings, const char *kind, const char *name);

#endif
