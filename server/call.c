/* What every handler needs for a request: reading the store, collecting and committing its
 * changes, decoding parameters, and replying with JSON or one page of a listing. */
#include "server/call.h"

#include "base/assert.h"
#include "base/url.h"
#include "server/idempotency.h"

enum {
    DEFAULT_PAGE_SIZE = 1000,
    LARGEST_PAGE_SIZE = 10000
};

status call_get(call *c, row_key key, const char **value, error *err) {
    catalog_store *store = c->server->settings.store;
    return our_fault(store->get(store, c->scope, key, value, err), err);
}

status call_change(call *c, row_change change, error *err) {
    row_change *slot = VECTOR_PUSH(c->scope, &c->changes);
    TRY_ALLOC(slot, err);
    *slot = change;
    return OK;
}

status call_commit(call *c, error *err) {
    catalog_store *store = c->server->settings.store;
    ASSERT(!c->committed);
    TRY(idempotency_add_record(c, err));
    status result = store->apply(store, c->changes.items, c->changes.count, err);
    c->committed = result == OK;
    c->raced = result == ERR_CONFLICT;
    return c->committed || c->raced ? result : (err->code = ERR_UNKNOWN);
}

status call_audit(call *c, const char *name, const char *old_location, const char *new_location,
                  error *err) {
    audit_entry *entry = VECTOR_PUSH(c->scope, &c->audit);
    TRY_ALLOC(entry, err);
    *entry = (audit_entry){name, old_location, new_location};
    return OK;
}

const char *call_header(const call *c, const char *name) {
    return pairs_get_any_case(&c->request->headers, name);
}

status call_reply_json(call *c, const buf *body, error *err) {
    TRY(our_fault(buf_check(body, "the reply", err), err));
    c->reply = (server_reply){200, "application/json", NULL, {buf_contents(body)}, 1};
    return OK;
}

status call_locate(call *c, const char *text, location *out, error *err) {
    status result = storage_locate(c->scope, &c->files, text, out, err);
    if (result == ERR_DENIED)
        return FAIL(err, ERR_DENIED,
                    "%s is outside the warehouse and the server's --allow-location list", text);
    return result;
}

status percent_decode(arena *scope, slice text, const char **decoded, error *err) {
    buf out = buf_make(scope, text.size);
    bool valid = url_decode(&out, text, true);
    TRY(buf_finish(&out, "the URL", decoded, err));
    if (!valid || strlen(*decoded) != out.size || !utf8_valid(buf_contents(&out)))
        return FAIL(err, ERR_INVALID,
                    "a percent-escape is broken, or gives a NUL or invalid UTF-8");
    return OK;
}

status form_parse(arena *scope, slice text, pairs *out, error *err) {
    for (size_t at = 0; at < text.size;) {
        const char *start = text.data + at, *stop = memchr(start, '&', text.size - at);
        size_t size = stop ? (size_t)(stop - start) : text.size - at;
        const char *equals = memchr(start, '=', size), *key = NULL, *value = "";
        size_t key_size = equals ? (size_t)(equals - start) : size;
        TRY(percent_decode(scope, (slice){start, key_size}, &key, err));
        if (equals)
            TRY(percent_decode(scope, (slice){equals + 1, size - key_size - 1}, &value, err));
        TRY_ALLOC(pairs_add(scope, out, key, value), err);
        at += size + 1;
    }
    return OK;
}

/* A token is the last name of the page before, percent-encoded. Without one, all is one page. */
static status page_bounds(call *c, const char **after, int64_t *size, error *err) {
    const char *token = pairs_get(&c->parameters, "pageToken");
    const char *asked = pairs_get(&c->parameters, "pageSize");
    *size = DEFAULT_PAGE_SIZE;
    if (asked && (!slice_to_int64(slice_of(asked), size) || *size < 1))
        return FAIL(err, ERR_INVALID, "pageSize must be a positive integer");
    *size = !token ? INT32_MAX : *size < LARGEST_PAGE_SIZE ? *size : LARGEST_PAGE_SIZE;
    return percent_decode(c->scope, slice_of(token ? token : ""), after, err);
}

status call_reply_listing(call *c, const char *member, const char *folder, const char *prefix,
                          void (*write_item)(json_writer *, const namespace_name *, const char *),
                          error *err) {
    catalog_store *store = c->server->settings.store;
    row_key after = {folder, NULL};
    row_list rows = {0};
    int64_t size = 0;
    TRY(page_bounds(c, &after.name, &size, err));
    TRY(our_fault(store->list(store, c->scope, after, prefix, size + 1, &rows, err), err));

    buf out = buf_make(c->scope, MOST_REPLY_BYTES);
    json_writer to = {.out = &out};
    json_begin_object(&to, NULL);
    json_begin_array(&to, member);
    for (size_t i = 0; i < rows.count && i < (size_t)size; i++)
        write_item(&to, &c->space, rows.items[i].key.name);
    json_end_array(&to);
    if (rows.count > (size_t)size) {
        buf token = buf_make(c->scope, MOST_REPLY_BYTES);
        url_encode(&token, slice_of(rows.items[size - 1].key.name));
        TRY(our_fault(buf_check(&token, "the page token", err), err));
        json_put_slice(&to, "next-page-token", buf_contents(&token));
    }
    json_end_object(&to);
    return call_reply_json(c, &out, err);
}
