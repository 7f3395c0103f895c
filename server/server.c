/* Takes one request from start to end. It identifies the caller, parses the body and runs the
 * route's handler. If another request changed the same rows first, it runs the handler again.
 * Then it counts and logs the outcome. */
#include "base/os.h"
#include "base/trace.h"
#include "server/auth.h"
#include "server/idempotency.h"
#include "server/routes.h"

enum {
    STORAGE_DEADLINE_MS = 30000,
    MOST_ATTEMPTS = 20,
    FIRST_BACKOFF_MS = 1,
    LONGEST_BACKOFF_MS = 50
};

server_settings server_defaults(void) {
    return (server_settings){
        .cache_bytes = 256 * MIB, .token_lifetime_s = 3600, .sweep_after_ms = 60000};
}

status server_open(arena *owner, const server_settings *settings, server **out, error *err) {
    server *catalog = *out = NEW(owner, server);
    TRY_ALLOC(catalog && (catalog->versions = cache_new(owner, settings->cache_bytes)), err);
    catalog->settings = *settings;
    for (size_t i = 0; i < COMMIT_LOCKS; i++)
        catalog->commit_locks[i] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < route_count; i++)
        catalog->metrics.routes[i].name = routes[i].name;
    return auth_start(owner, catalog, err);
}

void server_error_reply(arena *scope, int code, const char *type, const char *message,
                        server_reply *reply) {
    static const char no_memory[] = "{\"error\":{\"message\":\"out of memory\","
                                    "\"type\":\"ServiceFailureException\",\"code\":500}}";
    buf out = buf_make(scope, 8 * ERROR_MESSAGE_SIZE);
    json_writer to = {.out = &out};
    json_begin_object(&to, NULL);
    json_begin_object(&to, "error");
    json_put_text(&to, "message", message);
    json_put_text(&to, "type", type);
    json_put_int(&to, "code", code);
    json_end_object(&to);
    json_end_object(&to);
    bool built = out.failure == OK;
    *reply = (server_reply){built ? code : 500,
                            "application/json",
                            NULL,
                            {built ? buf_contents(&out) : slice_of(no_memory)},
                            1};
}

static void reply_with_error(call *c, status result, const error *err) {
    static const struct {
        int code;
        const char *type;
    } by_status[ERR_MEMORY + 1] = {[ERR_INVALID] = {400, "BadRequestException"},
                                   [ERR_MALFORMED] = {400, "BadRequestException"},
                                   [ERR_LIMIT] = {400, "BadRequestException"},
                                   [ERR_UNSUPPORTED] = {400, "BadRequestException"},
                                   [ERR_DENIED] = {403, "ForbiddenException"},
                                   [ERR_CONFLICT] = {409, "CommitFailedException"},
                                   [ERR_UNKNOWN] = {500, "CommitStateUnknownException"},
                                   [ERR_UNAVAILABLE] = {503, "ServiceUnavailableException"}};
    int code = c->error_code ? c->error_code : by_status[result].code;
    const char *type = c->error_code ? c->error_type : by_status[result].type;
    server_error_reply(c->scope, code ? code : 500, code ? type : "ServiceFailureException",
                       err->message, &c->reply);
}

static status admit(const route *found, call *c, error *err) {
    const server_request *request = c->request;
    if (!(found->flags & ROUTE_PUBLIC))
        TRY(auth_identify(c, err));
    TRY(route_read_names(found, c, err));
    if (found->flags & ROUTE_WRITES && c->caller && !c->caller->may_write)
        return FAIL(err, ERR_DENIED, "%s is read-only", c->caller->name);
    TRY(form_parse(c->scope, slice_of(request->query), &c->parameters, err));
    if (found->flags & ROUTE_JSON) {
        json *body = NULL;
        TRY_IN(json_parse_padded(c->scope, request->body, NULL, &body, err), err, "the body");
        if (body->type != JSON_OBJECT)
            return FAIL(err, ERR_MALFORMED, "the body is not a JSON object");
        c->body = body;
    }
    return found->flags & ROUTE_WRITES ? idempotency_read_key(c, err) : OK;
}

/* An outcome that changed nothing is recorded under its key too. If another copy of the request
 * has got there first, perhaps causing this very refusal, the next attempt replays that one. */
static status record_outcome(call *c, status outcome, error *err) {
    error recording;
    c->changes.count = 0;
    status result = call_commit(c, &recording);
    c->committed = false;
    if (result == OK)
        return outcome;
    /* Unrecorded, this refusal would not stop another copy from succeeding later. */
    *err = recording;
    c->error_code = 0;
    reply_with_error(c, ERR_UNKNOWN, err);
    return ERR_UNKNOWN;
}

static status attempt(const route *found, call *c, bool is_last, error *err) {
    status result = idempotency_replay(c, err);
    if (result == OK && !c->replayed)
        result = found->run(c, err);
    if (result != OK)
        reply_with_error(c, result, err);
    bool is_final = !c->raced || is_last;
    if (c->request_key && is_final && !c->committed && !c->replayed && c->reply.code < 500)
        return record_outcome(c, result, err);
    return result;
}

/* Each attempt has an arena of its own, of which only the last is kept. */
static status run(const route *found, call *c, error *err) {
    const call admitted = *c;
    for (int number = 1;; number++) {
        SCRATCH(work);
        c->scope = &work;
        c->files.due = deadline_in(STORAGE_DEADLINE_MS);
        status result = attempt(found, c, number == MOST_ATTEMPTS, err);
        if (!c->raced || number == MOST_ATTEMPTS) {
            c->scope = admitted.scope;
            arena_adopt(c->scope, &work);
            return result;
        }
        TRACE("server", "%s: attempt %d lost to another request", found->name, number);
        *c = admitted;
        c->server->metrics.lost_swaps++;
        os->sleep_us(1000 * backoff_ms(number - 1, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS));
    }
}

static const char *outcome_of(const call *c, status result) {
    int code = c->reply.code;
    if (result == OK)
        return c->replayed ? "replayed" : c->committed ? "committed" : "unchanged";
    if (code < 500)
        return code == 409 ? "conflict" : "refused";
    return result == ERR_UNKNOWN ? "unknown" : "failed";
}

void server_handle(server *catalog, arena *scope, const server_request *request,
                   server_reply *reply) {
    int64_t start_us = os->monotonic_us();
    const route *found = route_find(request);
    call c = {.server = catalog,
              .request = request,
              .is_view = found->flags & ROUTE_VIEW,
              .scope = scope,
              .files = catalog->settings.files,
              .reply.code = 204};
    error err;
    status result = admit(found, &c, &err);
    if (result == OK)
        result = run(found, &c, &err);
    else
        reply_with_error(&c, result, &err);
    *reply = c.reply;

    int64_t duration_us = os->monotonic_us() - start_us;
    metrics_count(&catalog->metrics.routes[found - routes], reply->code, duration_us);
    if (found->flags & ROUTE_WRITES || reply->code >= 500 || reply->code == 401)
        call_log(&c, found->name,
                 result == OK && reply->code == 401 ? "refused" : outcome_of(&c, result),
                 result == OK ? NULL : err.message, duration_us);
}

size_t server_body_limit(server *catalog, const server_request *request) {
    SCRATCH(work);
    call c = {.server = catalog, .request = request, .scope = &work};
    error err;
    status known = route_find(request)->flags & ROUTE_PUBLIC ? ERR_DENIED : auth_identify(&c, &err);
    return known == OK || known == ERR_MEMORY ? SERVER_MOST_BODY_BYTES
                                              : SERVER_MOST_ANONYMOUS_BODY_BYTES;
}
