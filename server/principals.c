/* Reads the credentials file and adds lines to it. The file holds only the SHA-256 of each
 * secret. */
#include "server/principals.h"

#include "base/file.h"

#include <strings.h>

enum {
    MOST_FILE_BYTES = 1024 * 1024,
    MOST_NAME_BYTES = 128,
    SECRET_BYTES = 32
};

static const char hash_prefix[] = "sha256:";
static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._@-";

const principal *principal_named(const principal_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].name, name))
            return &list->items[i];
    return NULL;
}

static status choose(const char *word, const char *yes, const char *no, bool *flag, error *err) {
    *flag = strcasecmp(word, yes) == 0;
    return *flag || strcasecmp(word, no) == 0 ? OK
                                              : FAIL(err, ERR_CONFIG, "expected %s or %s", yes, no);
}

static status parse_hash(arena *scope, const char *word, digest_text *out, error *err) {
    const char *lower = text_lower(scope, slice_of(word));
    TRY_ALLOC(lower, err);
    const char *hex = text_starts_with(lower, hash_prefix) ? lower + strlen(hash_prefix) : "";
    size_t size = sizeof out->text - 1;
    if (strlen(hex) != size || strspn(hex, "0123456789abcdef") != size)
        return FAIL(err, ERR_CONFIG, "a secret must be given as %s and 64 hex digits", hash_prefix);
    memcpy(out->text, hex, sizeof out->text);
    return OK;
}

static status parse_line(arena *scope, char *line, principal_list *out, error *err) {
    char *words[5], *rest = NULL;
    size_t count = 0;
    line[strcspn(line, "#")] = '\0';
    while (count < COUNT_OF(words) &&
           (words[count] = strtok_r(count ? NULL : line, " \t\r", &rest)))
        count++;
    if (count == 0)
        return OK;
    if (count != 4)
        return FAIL(err, ERR_CONFIG, "expected KIND NAME ROLE %sHEX", hash_prefix);
    principal who = {.name = words[1]};
    TRY(choose(words[0], "client", "token", &who.is_client, err));
    TRY(choose(words[2], "read-write", "read-only", &who.may_write, err));
    TRY(parse_hash(scope, words[3], &who.secret_hash, err));
    if (strlen(who.name) > MOST_NAME_BYTES || who.name[strspn(who.name, name_characters)])
        return FAIL(err, ERR_CONFIG, "a name is up to %d letters, digits and ._@-",
                    MOST_NAME_BYTES);
    if (principal_named(out, who.name))
        return FAIL(err, ERR_CONFIG, "the name %s is taken", who.name);
    principal *slot = VECTOR_PUSH(scope, out);
    TRY_ALLOC(slot, err);
    *slot = who;
    return OK;
}

status principals_parse(arena *scope, slice text, principal_list *out, error *err) {
    *out = (principal_list){0};
    char *rest = slice_copy(scope, text);
    TRY_ALLOC(rest, err);
    if (strlen(rest) != text.size)
        return FAIL(err, ERR_CONFIG, "it is not UTF-8 text");
    if (text_starts_with(rest, "\xef\xbb\xbf"))
        rest += 3;
    for (int number = 1; rest; number++)
        TRY_IN(parse_line(scope, strsep(&rest, "\n"), out, err), err, "line %d", number);
    return OK;
}

status principals_load(arena *scope, const char *path, principal_list *out, error *err) {
    slice text;
    TRY(file_read(scope, path, MOST_FILE_BYTES, &text, err));
    TRY_IN(principals_parse(scope, text, out, err), err, "%s", path);
    return out->count ? OK : FAIL(err, ERR_CONFIG, "%s names nobody", path);
}

static status new_secret(arena *scope, const char **secret, digest *hash, error *err) {
    uint8_t bytes[SECRET_BYTES];
    os->random(bytes, sizeof bytes);
    buf out = buf_make(scope, 2 * sizeof bytes);
    buf_hex(&out, bytes, sizeof bytes);
    TRY(buf_finish(&out, "the secret", secret, err));
    TRY_ALLOC(sha256(slice_of(*secret), hash), err);
    return OK;
}

/* Appends, so that the file keeps its owner and mode. */
status principals_add(arena *scope, const char *path, const char *kind, const char *name,
                      const char *role, const char **secret, error *err) {
    SCRATCH(work);
    slice old;
    digest hash;
    int file = -1;
    TRY(file_lock(&work, path, true, deadline_in(10000), err));
    TRY(file_read(&work, path, MOST_FILE_BYTES, &old, err));
    TRY(new_secret(scope, secret, &hash, err));
    bool ends_line = old.size == 0 || old.data[old.size - 1] == '\n';
    slice all =
        slice_of(text_format(&work, "%.*s%s%s %s %s %s%s\n", SLICE_ARGS(old), ends_line ? "" : "\n",
                             kind, name, role, hash_prefix, digest_hex(&hash).text));
    TRY_ALLOC(all.data, err);
    principal_list parsed;
    TRY_IN(principals_parse(&work, old, &parsed, err), err, "%s", path);
    TRY(principals_parse(&work, all, &parsed, err));
    if (!principal_named(&parsed, name))
        return FAIL(err, ERR_CONFIG, "'%s' cannot be a name", name);
    TRY(file_open(&work, path, OPEN_UPDATE, &file, err));
    slice added = {all.data + old.size, all.size - old.size};
    TRY(file_write_at(file, path, added, (int64_t)old.size, err));
    return file_check(os->sync(file), "sync", path, err);
}
