/* Stores and replays the outcome of a request that has an Idempotency-Key. The record holds a
 * digest of the request, the status, and the reply's body or the metadata file that it showed. */
#include "server/idempotency.h"

#include "base/os.h"
#include "server/versions.h"

enum {
    MOST_KEY_BYTES = 128,
    KEPT_MS = 35 * 60 * 1000 /* the advertised lifetime, and some more for clocks that differ */
};

static row_key record_key(const call *c) {
    return (row_key){"requests", c->request_key};
}

status idempotency_read_key(call *c, error *err) {
    const server_request *request = c->request;
    const char *key = call_header(c, "Idempotency-Key"), *pinned = call_header(c, "If-Match");
    if (!key)
        return OK;
    if (!*key || strlen(key) > MOST_KEY_BYTES || !utf8_valid(slice_of(key)))
        return FAIL(err, ERR_INVALID, "Idempotency-Key must be text of 1 to %d bytes",
                    MOST_KEY_BYTES);
    const char *target = text_format(c->scope, "%s %s?%s\n%s", request->method, request->path,
                                     request->query ? request->query : "", pinned ? pinned : "");
    digest sum;
    TRY_ALLOC(target && hmac_sha256(slice_of(target), request->body, &sum), err);
    c->request_digest = digest_hex(&sum);
    c->request_key = text_format(c->scope, "%s/%s", c->caller ? c->caller->name : "", key);
    TRY_ALLOC(c->request_key, err);
    return OK;
}

status idempotency_add_record(call *c, error *err) {
    if (!c->request_key)
        return OK;
    buf out = buf_make(c->scope, MOST_REPLY_BYTES);
    json_writer to = {.out = &out};
    json_begin_object(&to, NULL);
    json_put_text(&to, "digest", c->request_digest.text);
    json_put_int(&to, "status", c->reply.code);
    if (c->reply.code == 200 && c->reply_location) {
        json_put_text(&to, "file", c->reply_location);
    } else if (c->reply.part_count > 0) {
        json_put_key(&to, "body");
        for (size_t i = 0; i < c->reply.part_count; i++)
            buf_slice(&out, c->reply.parts[i]);
    }
    json_end_object(&to);
    row_change insert = {ROW_INSERT, record_key(c), .due_ms = os->wall_ms() + KEPT_MS};
    TRY(our_fault(buf_finish(&out, "the reply", &insert.value, err), err));
    return call_change(c, insert, err);
}

/* Shows the file that the first reply showed or, if that has been deleted since, the newest. */
static status replay_metadata(call *c, const char *file, error *err) {
    const version *shown = NULL;
    status result = version_read(c, file, &shown, err);
    if (result == ERR_NOT_FOUND && c->object.shown)
        result = version_require(c, &c->object, &shown, err);
    c->error_code = 0; /* the request succeeded, so no 4xx may come of this */
    TRY_IN(our_fault(result, err), err, "the request succeeded earlier, but cannot be shown");
    version_reply(c, shown, false);
    return OK;
}

status idempotency_replay(call *c, error *err) {
    const char *stored = NULL;
    json *record = NULL;
    if (c->request_key)
        TRY(call_get(c, record_key(c), &stored, err));
    if (!stored)
        return OK;
    c->replayed = true;
    TRY(our_fault(json_parse(c->scope, slice_of(stored), &record, err), err));
    if (!text_equal(json_text(json_get(record, "digest")), c->request_digest.text))
        return FAIL(err, ERR_INVALID, "this Idempotency-Key was used for a different request");
    c->server->metrics.replays++;
    if (json_text(json_get(record, "file")))
        return replay_metadata(c, json_text(json_get(record, "file")), err);
    if (json_get(record, "body")) {
        buf body = buf_make(c->scope, MOST_REPLY_BYTES);
        json_write(&body, json_get(record, "body"));
        TRY(call_reply_json(c, &body, err));
    }
    c->reply.code = (int)member_int(record, "status", 500);
    return OK;
}
