/* Both ends of a call. It is a GET whose query holds the digest of the settings, the function, its
 * arguments and the time already spent; one without a function only asks whether calls are taken.
 * The reply is the answer in RowBinary, a refusal, or 204 if the gateway declines.
 *
 * ClickHouse runs an answer as SQL, and any program can take the port while the gateway is down. So
 * an answer ends with a MAC under the gateway's key and the request's nonce. */
#include "shared_call.h"

#include "base/os.h"
#include "base/random.h"
#include "base/trace.h"
#include "base/url.h"

#include <inttypes.h>
#include <openssl/crypto.h>

enum {
    LONGEST_URL = 16 * 1024 /* well within the listener's limit on headers */
};

static const char *const argument_keys[MOST_PARAMETERS] = {"a0", "a1", "a2", "a3"};

static void write_piece(buf *out, const char *text) {
    buf_text(out, text ? text : "");
    buf_char(out, '\0');
}

status call_terms_of(const client *from, call_terms *out, error *err) {
    SCRATCH(scope);
    TRY(gateway_config_of(from, &out->gateway, err));
    buf text = buf_make(&scope, SIZE_MAX / 4);
    write_piece(&text, ICEFENCE_VERSION);
    for (size_t i = 0; i < from->settings.sections.count; i++) {
        const config_section *section = &from->settings.sections.items[i];
        if (text_equal(section->kind, "job") || text_equal(section->kind, "clickhouse"))
            continue;
        write_piece(&text, section->kind);
        write_piece(&text, section->name);
        for (size_t k = 0; k < section->values.count; k++) {
            write_piece(&text, section->values.items[k].key);
            write_piece(&text, section->values.items[k].value);
        }
        write_piece(&text, NULL);
    }
    digest hash;
    TRY_ALLOC(text.failure == OK &&
                  hmac_sha256(slice_of(out->gateway.secret_key), buf_contents(&text), &hash),
              err);
    out->settings = digest_hex(&hash);
    return OK;
}

static bool seal_of(const call_terms *terms, int64_t nonce, slice answer, digest *out) {
    digest key;
    return hmac_sha256(slice_of(terms->gateway.secret_key),
                       (slice){(const char *)&nonce, sizeof nonce}, &key) &&
           hmac_sha256((slice){(const char *)key.bytes, sizeof key.bytes}, answer, out);
}

/* `call` is the rest of the query. If this returns true, `err` has the gateway's refusal, or its
 * code is OK and `*answer` is set. */
static bool exchange(arena *scope, const call_terms *terms, const char *call, deadline due,
                     slice *answer, error *err) {
    int64_t nonce = (int64_t)(random_u64() >> 1);
    const char *target = text_format(scope, SHARED_CALL_ROUTE "?settings=%s&nonce=%" PRId64 "%s",
                                     terms->settings.text, nonce, call);
    http_response reply;
    digest seal;
    if (!target ||
        gateway_get(scope, &terms->gateway, target, due, largest_answer, &reply, err) != OK)
        return false;
    if (reply.code != 200 || reply.body.size < sizeof seal)
        return gateway_refusal(&reply, err);
    *answer = (slice){reply.body.data, reply.body.size - sizeof seal};
    err->code = OK;
    return seal_of(terms, nonce, *answer, &seal) &&
           CRYPTO_memcmp(&seal, answer->data + answer->size, sizeof seal) == 0;
}

bool gateway_takes_calls(const call_terms *terms, int64_t timeout_ms) {
    SCRATCH(scope);
    error refusal;
    bool takes = exchange(&scope, terms, "", deadline_in(timeout_ms), &(slice){0}, &refusal) &&
                 refusal.code == OK;
    TRACE("gateway", "%s", takes ? "it takes our calls" : "no gateway with these settings answers");
    return takes;
}

/* False if the arguments do not fit in a URL. */
static bool write_call(buf *target, const sql_function *function, const sql_call *call) {
    buf_format(target, "&function=%s&spent-us=%" PRId64, function->name,
               os->monotonic_us() - call->lookup.began_us);
    for (size_t i = 0; function->parameters[i]; i++) {
        const sql_argument *argument = &call->arguments[i];
        buf_format(target, "&%s=", argument_keys[i]);
        if (function->parameters[i] == 'i')
            buf_int(target, argument->number);
        else if (strlen(argument->text.data) == argument->text.size)
            url_encode(target, argument->text);
        else
            return false;
    }
    return target->failure == OK;
}

status shared_call(const call_terms *terms, const sql_function *function, const sql_call *call,
                   buf *result, bool *answered, error *err) {
    buf query = buf_make(call->scope, LONGEST_URL);
    int64_t timeout_ms = client_longest_timeout_ms(call->client) + GATEWAY_GRACE_MS;
    slice answer = {0};
    *answered = write_call(&query, function, call) &&
                exchange(call->scope, terms, query.data,
                         (deadline){call->lookup.began_us + timeout_ms * 1000}, &answer, err);
    if (!*answered)
        return OK;
    TRY(err->code);
    buf_slice(result, answer);
    return OK;
}

static status run_call(const sql_function *function, client *own, const pairs *query, buf *result,
                       error *err) {
    SCRATCH(scope);
    int64_t spent_us = pairs_int(query, "spent-us", 0);
    sql_call call = {.scope = &scope,
                     .client = own,
                     .lookup = {.for_sql = true,
                                .began_us = os->monotonic_us() - (spent_us > 0 ? spent_us : 0)}};
    for (size_t i = 0; function->parameters[i]; i++) {
        call.arguments[i].text = slice_of(pairs_text(query, argument_keys[i], ""));
        if (function->parameters[i] == 'i' &&
            !slice_to_int64(call.arguments[i].text, &call.arguments[i].number))
            return FAIL(err, ERR_INVALID, "argument %zu is not a number", i + 1);
    }
    return function->evaluate(&call, result, err);
}

status shared_call_answer(const call_terms *terms, client *own, const pairs *query, buf *reply,
                          bool *answered, error *err) {
    const char *name = pairs_get(query, "function");
    const sql_function *function = name ? sql_function_named(name) : NULL;
    *answered = text_equal(pairs_get(query, "settings"), terms->settings.text) &&
                (!name || (function && function->is_shared));
    if (!*answered)
        return OK;
    if (function)
        TRY(run_call(function, own, query, reply, err));
    digest seal;
    TRY_ALLOC(seal_of(terms, pairs_int(query, "nonce", 0), buf_contents(reply), &seal), err);
    buf_append(reply, &seal, sizeof seal);
    return OK;
}
