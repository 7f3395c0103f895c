#include "network.h"

#include "checks.h"

typedef enum {
    FATE_DELIVERED,
    /* The request has no effect. */
    FATE_NO_CONNECTION,
    FATE_REQUEST_LOST,
    FATE_GATEWAY_ERROR,
    FATE_THROTTLED,
    FATE_FORBIDDEN,
    /* It has, or will. */
    FATE_REPLY_LOST,
    FATE_RESET,
    FATE_REPLY_REPLACED,
    FATE_REPEAT_REFUSED, /* a proxy sends it twice, and refuses the second copy */
    FATE_LATE,           /* it arrives after its sender has given up */
    FATE_LATE_ERROR,     /* or after a gateway has said 504 */
    FATE_REPEATED,       /* a proxy sends it twice, and passes on the second reply */
    FATE_ECHOED,         /* a second copy arrives much later */
    FATE_COUNT
} fate;

static const char *const fate_names[FATE_COUNT] = {
    "",          "NO CONNECTION", "REQUEST LOST", "GATEWAY ERROR",  "THROTTLED",
    "FORBIDDEN", "REPLY LOST",    "RESET",        "REPLY REPLACED", "REPEAT REFUSED",
    "LATE",      "LATE ERROR",    "REPEATED",     "ECHOED"};

static bool is_for_catalog(const message *sent) {
    return text_starts_with(sent->request.url, CATALOG_URL "/");
}

static message *make_message(const http_request *request) {
    UNOBSERVED;
    arena *scope = &world.scope;
    message *made = NEW(scope, message);
    made->sender = task_notes_of_self()->operation;
    made->request.method = text_copy(scope, request->method);
    made->request.url = text_copy(scope, request->url);
    for (const pair *header = request->headers.items;
         header < request->headers.items + request->headers.count; header++)
        if (!world.drops_idempotency_keys || !text_equal(header->key, "Idempotency-Key"))
            pairs_add(scope, &made->request.headers, text_copy(scope, header->key),
                      text_copy(scope, header->value));
    buf body = buf_make(scope, 16 * MIB);
    buf_slice(&body, request->body);
    made->request.body = buf_contents(&body);

    CHECK(is_for_catalog(made) || text_starts_with(request->url, STORE_URL "/"), "R7",
          "a request went to %s", request->url);
    char *path = text_copy(scope, strchr(request->url + strlen("http://"), '/'));
    made->path = strsep(&path, "?");
    made->query = path ? path : "";
    json *commit = NULL;
    if (text_equal(request->method, "POST") && text_ends_with(made->path, TABLE_PATH))
        MUST(json_parse_padded(scope, made->request.body, NULL, &commit, &sim_error));
    made->commit = commit;
    return made;
}

static void deliver(void *argument) {
    message *incoming = argument;
    if (is_for_catalog(incoming))
        servers_handle(incoming);
    else
        object_store_handle(incoming);
    task_become(NULL);
    task_sleep(sim_between(50, 2 * MS));
    incoming->finished = true;
    if (incoming->waiter)
        task_wake(incoming->waiter);
}

static message *launch(const message *original, int64_t delay_us) {
    UNOBSERVED;
    message *copy = NEW(&world.scope, message);
    *copy = *original;
    if (task_process()->host != SERVER_HOST)
        delay_us += world.latency_us;
    task_start(NULL, deliver, copy, delay_us + sim_between(50, 2 * MS));
    return copy;
}

/* The message, if it was answered in time. */
static const message *await(message *sent, deadline due) {
    sent->waiter = task_self();
    task_sleep(deadline_left_ms(due) * MS);
    sent->waiter = NULL;
    return sent->finished ? sent : NULL;
}

static fate choose_fate(fault injected, const message *sent) {
    if (injected == FAULT_BEFORE)
        return FATE_NO_CONNECTION;
    if (injected != FAULT_NONE)
        return FATE_RESET;
    /* Commits are rare among requests, and are where faults matter most. */
    if (!sim_chance(world.rates.network * (sent->commit ? 4 : 1)))
        return FATE_DELIVERED;
    fate chosen = (fate)sim_between(FATE_NO_CONNECTION, FATE_COUNT - 1);
    /* Outside what any client can survive: a refusal that is false, and a look that confirms it. */
    bool refusal_may_be_false = chosen == FATE_REPEATED || chosen == FATE_ECHOED;
    if (refusal_may_be_false && world.drops_idempotency_keys && world.rates.stale_reply)
        return FATE_DELIVERED;
    if (chosen == FATE_REPEAT_REFUSED && (world.rates.stale_reply || !sent->commit))
        return FATE_DELIVERED;
    return chosen;
}

static status travel(const message *sent, fate chosen, deadline due, http_response *response,
                     error *err) {
    static const int gateway_codes[] = {499, 500, 502, 503, 504}; /* 499 only for commits */
    int64_t patience_us = deadline_left_ms(due) * MS;
    const message *answered = NULL;
    response->sent = chosen != FATE_NO_CONNECTION;
    world.delivered_late |= chosen >= FATE_LATE || task_process()->dead;
    if (chosen == FATE_LATE || chosen == FATE_LATE_ERROR || chosen == FATE_ECHOED)
        launch(sent, (chosen == FATE_LATE ? patience_us : 0) +
                         sim_between(5 * MS, sim_chance(500) ? 50 * MS : 5 * SECOND));
    if (chosen == FATE_REPEATED)
        await(launch(sent, 0), due);
    if (chosen == FATE_DELIVERED || chosen == FATE_RESET || chosen == FATE_REPLY_LOST ||
        chosen == FATE_REPLY_REPLACED || chosen == FATE_REPEATED || chosen == FATE_ECHOED)
        answered = await(launch(sent, 0), due);
    if (chosen == FATE_REPEAT_REFUSED && await(launch(sent, 0), due))
        response->code = sim_chance(500) ? 429 : 403;

    if (chosen == FATE_THROTTLED || chosen == FATE_FORBIDDEN)
        response->code = chosen == FATE_THROTTLED ? 429 : 403;
    if (chosen == FATE_GATEWAY_ERROR || chosen == FATE_REPLY_REPLACED || chosen == FATE_LATE_ERROR)
        response->code = gateway_codes[sim_between(!sent->commit, COUNT_OF(gateway_codes) - 1)];
    if (response->code)
        return OK;
    if (chosen == FATE_NO_CONNECTION || chosen == FATE_RESET ||
        (answered && answered->response.code == 0))
        return FAIL(err, ERR_UNAVAILABLE, "the connection failed");
    if (!answered || chosen == FATE_REPLY_LOST) {
        world.delivered_late = true;
        task_sleep(deadline_left_ms(due) * MS);
        return FAIL(err, ERR_TIMEOUT, "timed out");
    }
    *response = answered->response;
    response->sent = true;
    return OK;
}

/* A catalog that contradicts itself, or names a file that is missing or outside the warehouse. */
static void falsify(http_response *response) {
    UNOBSERVED;
    const struct {
        const char *member, *value, *rest;
    } lies[] =
        {
            {"\"metadata-location\":\"", FORBIDDEN_FOLDER "/1-false.metadata.json", "\""},
            {"\"manifest-list\":\"", TEXT("%s/false.avro", warehouse_uri()), "\""},
            {"\"current-snapshot-id\":", "7", ",}"},
        },
      *lie = &lies[sim_between(0, COUNT_OF(lies) - 1)];
    const char *value = strstr(response->body.data, lie->member);
    if (!value)
        return;
    value += strlen(lie->member);
    buf body = buf_make(&world.scope, 16 * MIB);
    buf_append(&body, response->body.data, (size_t)(value - response->body.data));
    buf_format(&body, "%s%s", lie->value, strpbrk(value, lie->rest));
    response->body = buf_contents(&body);
    response->headers = (pairs){0};
    trace("FALSE REPLY");
}

static status hand_over(arena *scope, const http_request *request, http_response *response,
                        error *err) {
    buf body = buf_make(scope, request->reply_limit);
    buf_slice(&body, response->body);
    response->body = buf_contents(&body);
    return buf_check(&body, "the reply", err);
}

status network_send(arena *scope, const http_request *request, http_response *response,
                    error *err) {
    fault injected = io_begin(0);
    if (task_process()->dead)
        return FAIL(err, ERR_UNAVAILABLE, "the process is dead");
    message *sent = make_message(request);
    bool is_load = text_equal(request->method, "GET") && text_ends_with(sent->path, TABLE_PATH);
    sent->to_replica = is_load && sim_chance(world.rates.stale_reply);
    world.catalog_went_back |= sent->to_replica;
    fate chosen = choose_fate(injected, sent);
    trace("%s %s?%s %s%s", request->method, sent->path, sent->query, fate_names[chosen],
          sent->to_replica ? " TO A STALE REPLICA" : "");
    check_request(sent);
    world.deletion_failed |= chosen != FATE_DELIVERED && (text_equal(request->method, "DELETE") ||
                                                          text_equal(sent->query, "delete="));
    if (injected == FAULT_CRASH)
        io_end(injected);

    TRY(travel(sent, chosen, request->due, response, err));
    trace("  got %d", response->code);
    if (is_load && response->code == 200 && sent->sender && sent->sender->kind == OPERATION_READ &&
        sim_chance(world.rates.false_reply))
        falsify(response);
    check_reply(sent, response);
    return hand_over(scope, request, response, err);
}
