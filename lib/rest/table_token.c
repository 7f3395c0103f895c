/* A catalog may send a `token` with a table, for the commits to that table. The newest one is kept
 * here. Loads go under our own login, which is also how a new token is had. */
#include "rest/internal.h"

static status parse_token(arena *scope, slice body, const char **token, error *err) {
    static const char *const raw_paths[] = {"metadata", NULL};
    static const char member[] = "\"token\"";
    json *root = NULL;
    if (body.size == 0 || !memmem(body.data, body.size, member, strlen(member)))
        return OK; /* the usual case, in which the reply is not parsed twice */
    status parsed = json_parse_padded(scope, body, raw_paths, &root, err);
    if (parsed != OK) /* whoever reads the reply reports it */
        return parsed == ERR_MEMORY ? parsed : OK;
    *token = json_text(json_get(json_get(root, "config"), "token"));
    return OK;
}

status table_token_note(catalog *from, const table_id *id, slice body, error *err) {
    SCRATCH(work);
    const char *token = NULL;
    TRY(parse_token(&work, body, &token, err));
    if (!token && !from->gives_table_tokens)
        return OK;
    from->gives_table_tokens = true;
    SCRATCH(kept);
    slice key = slice_of(table_id_text(&work, id));
    TRY_ALLOC(key.data && (token = text_copy(&kept, token ? token : "")) &&
                  cache_put(from->table_tokens, key, &kept, token, &work),
              err);
    return OK;
}

status table_token_get(arena *scope, catalog *from, const table_id *id, const char **token,
                       error *err) {
    slice key = slice_of(table_id_text(scope, id));
    TRY_ALLOC(key.data, err);
    *token = cache_get(from->table_tokens, key, scope);
    return OK;
}
