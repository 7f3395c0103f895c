/* Reads pointers from the store, and the metadata files that they name through a cache. A
 * version keeps its metadata as finished text, so a load copies and renders nothing. */
#include "server/versions.h"

#include "base/random.h"

#include <inttypes.h>
#include <stdio.h>

const char *pointer_prefix(bool is_view) {
    return is_view ? "view " : "table ";
}

static const char *kind_word(bool is_view) {
    return is_view ? "View" : "Table";
}

status pointer_parse(const char *value, pointer *out, error *err) {
    *out = (pointer){.value = value};
    if (!value)
        return OK;
    out->is_view = text_starts_with(value, pointer_prefix(true));
    const char *prefix = pointer_prefix(out->is_view);
    const char *tag = text_starts_with(value, prefix) ? value + strlen(prefix) : "";
    if (strcspn(tag, " ") != TAG_BYTES || !tag[TAG_BYTES])
        return FAIL(err, ERR_IO, "the store holds a damaged pointer: %s", value);
    memcpy(out->tag, tag, TAG_BYTES);
    out->location = tag + TAG_BYTES + 1;
    return OK;
}

status pointer_get(call *c, const object_name *name, pointer *out, error *err) {
    const char *value = NULL;
    TRY(call_get(c, name->key, &value, err));
    return pointer_parse(value, out, err);
}

status pointer_require(call *c, const object_name *name, pointer *out, error *err) {
    TRY(pointer_get(c, name, out, err));
    if (out->value && out->is_view == c->is_view)
        return OK;
    return REFUSE(c, err, 404, c->is_view ? "NoSuchViewException" : "NoSuchTableException",
                  "%s does not exist: %s", kind_word(c->is_view), name->shown);
}

status pointer_require_absent(call *c, const object_name *name, error *err) {
    pointer found;
    TRY(pointer_get(c, name, &found, err));
    if (!found.value)
        return OK;
    return REFUSE(c, err, 409, "AlreadyExistsException", "%s %salready exists: %s",
                  kind_word(found.is_view), found.is_view == c->is_view ? "" : "with same name ",
                  name->shown);
}

/* A tag's first letter alternates, and picks one of a table's two places in the cache. So a commit
 * can cache its version without evicting the current one, and old versions do not pile up. */
static char other_slot(const pointer *at) {
    return at->tag[0] == 'a' ? 'b' : 'a';
}

/* Empty when memory runs out. */
static slice cache_key(call *c, const object_name *name, char slot) {
    buf key = buf_make(c->scope, 4 * KIB);
    buf_char(&key, slot);
    buf_append(&key, name->key.folder, strlen(name->key.folder) + 1);
    buf_text(&key, name->key.name);
    return (slice){buf_contents(&key).data, key.failure == OK ? key.size : 0};
}

status pointer_next(call *c, const pointer *old, const char *file, pointer *out, error *err) {
    const char *value =
        text_format(c->scope, "%s%c%016" PRIx64 "%08" PRIx32 " %s", pointer_prefix(c->is_view),
                    other_slot(old), random_u64(), (uint32_t)random_u64(), file);
    TRY_ALLOC(value, err);
    return pointer_parse(value, out, err);
}

static status build(arena *scope, const pointer *at, const document *draft, version **out,
                    error *err) {
    version *built = *out = NEW(scope, version);
    TRY_ALLOC(built, err);
    built->at = *at;
    TRY_ALLOC(!at->value || (built->at.value = text_copy(scope, at->value)), err);
    buf opening = buf_make(scope, 8 * LOCATION_MOST_BYTES);
    TRY_ALLOC(!at->location || (built->at.location = text_copy(scope, at->location)), err);
    json_writer to = {.out = &opening};
    json_begin_object(&to, NULL);
    json_put_optional_text(&to, "metadata-location", at->location);
    json_put_key(&to, "metadata"); /* version_reply sends the value and the closing brace */
    TRY(buf_check(&opening, "the location", err));
    built->opening = buf_contents(&opening);
    return document_render(scope, draft, &built->metadata, err);
}

status version_prepare(call *c, const object_name *name, const pointer *at, const document *draft,
                       const reservation *next, const version **out, error *err) {
    SCRATCH(contents);
    version *built = NULL;
    TRY(build(&contents, at, draft, &built, err));
    if (next && next->location) {
        built->next = (reservation){text_copy(&contents, next->location), next->usable_until_ms,
                                    NEW(&contents, atomic_bool)};
        TRY_ALLOC(built->next.location && built->next.taken, err);
    }
    *out = built;
    if (!at->value) {
        arena_adopt(c->scope, &contents);
        return OK;
    }
    slice key = cache_key(c, name, at->tag[0]);
    TRY_ALLOC(key.size && cache_put(c->server->versions, key, &contents, built, c->scope), err);
    return OK;
}

void version_forget(call *c, const object_name *name, const pointer *at) {
    cache_remove(c->server->versions, cache_key(c, name, at->tag[0]));
}

static status read_version(call *c, const object_name *name, const pointer *at, const version **out,
                           error *err) {
    SCRATCH(work);
    location file;
    slice contents;
    document parsed;
    TRY(call_locate(c, at->location, &file, err));
    TRY(storage_read(&work, &c->files, &file, DOCUMENT_MOST_BYTES, &contents, err));
    TRY_IN(document_parse(&work, contents, at->is_view, &parsed, err), err, "%s", at->location);
    return version_prepare(c, name, at, &parsed, NULL, out, err);
}

status version_read(call *c, const char *file, const version **out, error *err) {
    return read_version(c, NULL, &(pointer){.is_view = c->is_view, .location = file}, out, err);
}

static const version *cached(call *c, const object_name *name, const pointer *at) {
    const version *found = cache_get(c->server->versions, cache_key(c, name, at->tag[0]), c->scope);
    return found && text_equal(found->at.value, at->value) ? found : NULL;
}

status pointer_check_file(call *c, const pointer *at, error *err) {
    location file;
    stored_file info;
    TRY(call_locate(c, at->location, &file, err));
    return file.store == STORE_FILE ? storage_stat(&c->files, &file, &info, err) : OK;
}

/* The commit that replaces a version evicts it and may delete its file, so the pointer is read
 * again both before a file is read and before it is called missing. */
status version_follow(call *c, const object_name *name, pointer at, const version **out,
                      error *err) {
    for (bool confirmed = false;;) {
        status result = ERR_NOT_FOUND;
        if ((*out = cached(c, name, &at))) {
            c->server->metrics.cache_hits++;
            result = pointer_check_file(c, &at, err);
        } else if (confirmed) {
            c->server->metrics.cache_misses++;
            cache_remove(c->server->versions, cache_key(c, name, other_slot(&at)));
            result = read_version(c, name, &at, out, err);
        }
        if (result != ERR_NOT_FOUND)
            return our_fault(result, err);

        pointer now;
        TRY(pointer_require(c, name, &now, err));
        if (confirmed && text_equal(now.value, at.value))
            return REFUSE(c, err, 404, "NotFoundException",
                          "Failed to open input stream for file: %s", at.location);
        if (deadline_left_ms(c->files.due) == 0)
            return FAIL(err, ERR_UNAVAILABLE, "%s changes faster than it can be read", name->shown);
        at = now;
        confirmed = true;
    }
}

status version_require(call *c, const object_name *name, const version **out, error *err) {
    pointer at;
    TRY(pointer_require(c, name, &at, err));
    return version_follow(c, name, at, out, err);
}

const char *pointer_etag(arena *scope, const pointer *at, bool refs_only) {
    char *etag = arena_alloc(scope, TAG_BYTES + sizeof "\"-refs\"");
    if (etag)
        stpcpy(stpcpy(stpcpy(etag, "\""), at->tag), refs_only ? "-refs\"" : "\"");
    return etag;
}

void version_reply(call *c, const version *shown, bool refs_only) {
    const rendered_document *metadata = &shown->metadata;
    slice text = metadata->text, cut = metadata->all_snapshots;
    server_reply *reply = &c->reply;
    *reply = (server_reply){200, "application/json", NULL, {shown->opening, text}, 2};
    if (refs_only && cut.data) {
        size_t before = (size_t)(cut.data - text.data);
        reply->parts[1].size = before;
        reply->parts[2] = metadata->ref_snapshots;
        reply->parts[3] = (slice){cut.data + cut.size, text.size - before - cut.size};
        reply->part_count = 4;
    }
    reply->parts[reply->part_count++] = slice_of("}");
    reply->etag = shown->at.value ? pointer_etag(c->scope, &shown->at, refs_only) : NULL;
    c->reply_location = shown->at.location;
}
