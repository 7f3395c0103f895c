/* Sends a query as a POST, with the settings that keep a profile from changing its answer, and
 * reads the reply as tab-separated rows. */
#include "clickhouse/server.h"

#include "base/digest.h"
#include "base/url.h"
#include "clickhouse/sql.h"
#include "clickhouse/statement.h"

#include <stdlib.h>
#include <strings.h>

enum {
    DEFAULT_TIMEOUT_MS = 60 * 1000,
    LONGEST_TIMEOUT_MS = 7 * 24 * 3600 * 1000,
    OLD_SERVER_MS = 5 * 60 * 1000,
    UNKNOWN_SETTING = 115,
    NO_NAMED_COLLECTION = 669
};

static const size_t largest_reply = 64 * MIB;
static const size_t longest_url = 64 * KIB;
static const char setting_prefix[] = "setting.";

/* Sent with every query. A profile's values for these would cut an answer short, make it stale or
 * change its form, all without an error. A constraint against one fails the query instead. */
static const pair whole_answers[] = {
    {"limit", "0"},
    {"offset", "0"},
    {"read_overflow_mode", "throw"},
    {"read_overflow_mode_leaf", "throw"},
    {"result_overflow_mode", "throw"},
    {"timeout_overflow_mode", "throw"},
    {"group_by_overflow_mode", "throw"},
    {"sort_overflow_mode", "throw"},
    {"distinct_overflow_mode", "throw"},
    {"set_overflow_mode", "throw"},
    {"join_overflow_mode", "throw"},
    {"transfer_overflow_mode", "throw"},
    {"additional_result_filter", ""},
    {"skip_unavailable_shards", "0"},
    {"use_query_cache", "0"},
    {"final", "0"},
    {"aggregate_functions_null_for_empty", "0"},
    {"empty_result_for_aggregation_by_empty_set", "0"},
    {"dialect", "clickhouse"},
    {"extremes", "0"},
    {"format_tsv_null_representation", "\\N"},
    {"output_format_tsv_crlf_end_of_line", "0"},
    {"send_progress_in_http_headers", "0"}, /* it sends 200 before the outcome is known */
    {"replace_running_query", "0"},         /* it kills the query that holds an id */
};

/* With these, a profile rewrites every query. A server before 26.11 may not know them. It then
 * refuses the request before it runs anything, and gets it again without them. */
static const pair no_rewriting[] = {
    {"select", ""}, {"order", ""},         {"sort", ""},        {"page", "0"},
    {"format", ""}, {"output_format", ""}, {"compression", ""},
};

/* In a URL, `filter` adds to the profile's, and an empty one is a syntax error. */
static const char no_filter[] = "\nSETTINGS filter = ''";

static const config_section *find_section(const config *settings, const char *name) {
    const config_section *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        if (!text_equal(section->kind, "clickhouse"))
            continue;
        if (strcasecmp(section->name, name ? name : "default") == 0)
            return section;
        last = section;
        count++;
    }
    return !name && count == 1 ? last : NULL;
}

/* A certificate alone does not decide it: a server may ask for one and log in by password. */
static bool logs_in_by_certificate(const clickhouse_server *server) {
    return server->section && text_equal(pairs_get(server->section, "auth"), "certificate");
}

static const char *certificate_fault(const clickhouse_server *server) {
    if (!logs_in_by_certificate(server))
        return NULL;
    if (!server->tls.cert_file || strncasecmp(server->url, "https:", strlen("https:")) != 0)
        return "auth = certificate needs ssl.client.cert and an https url";
    return *server->password ? "auth = certificate takes no password" : NULL;
}

status clickhouse_server_of(const config *settings, const char *name, clickhouse_server *out,
                            error *err) {
    const config_section *section = find_section(settings, name);
    if (!section)
        return FAIL(
            err, ERR_CONFIG,
            "%s has no section [clickhouse.%s]; add it, with the server's HTTP address as url",
            settings->path, name ? name : "default");
    const pairs *values = &section->values;
    *out = (clickhouse_server){
        .name = section->name,
        .url = pairs_get(values, "url"),
        .user = pairs_text(values, "user", "default"),
        .password = pairs_text(values, "password", ""),
        .cluster = pairs_get(values, "cluster"),
        .tls = {pairs_get(values, "ssl.cabundle"), pairs_get(values, "ssl.client.cert"),
                pairs_get(values, "ssl.client.key"), !pairs_bool(values, "ssl.verify", true)},
        .timeout_ms = pairs_int(values, "timeout-ms", DEFAULT_TIMEOUT_MS),
        .section = values};
    const char *fault = !out->url                ? "the key 'url' is missing"
                        : strchr(out->url, '?')  ? "'url' must not have a query"
                        : strchr(out->user, ':') ? "'user' must not contain a colon"
                        : out->timeout_ms == 0   ? "'timeout-ms' must be above 0"
                                                 : certificate_fault(out);
    if (fault)
        return FAIL(err, ERR_CONFIG, "%s:%d: [clickhouse.%s]: %s", settings->path, section->line,
                    section->name, fault);
    return OK;
}

static status build_url(arena *scope, const clickhouse_server *server,
                        const clickhouse_query *query, bool is_old, const char **url, error *err) {
    pairs parameters = {0};
    for (size_t i = 0; server->section && i < server->section->count; i++) {
        const pair *entry = &server->section->items[i];
        if (text_starts_with(entry->key, setting_prefix))
            TRY_ALLOC(
                pairs_set(scope, &parameters, entry->key + strlen(setting_prefix), entry->value),
                err);
    }
    for (size_t i = 0; i < COUNT_OF(whole_answers); i++)
        TRY_ALLOC(pairs_set(scope, &parameters, whole_answers[i].key, whole_answers[i].value), err);
    for (size_t i = 0; !is_old && i < COUNT_OF(no_rewriting); i++)
        TRY_ALLOC(pairs_set(scope, &parameters, no_rewriting[i].key, no_rewriting[i].value), err);
    size_t size = strlen(query->sql);
    if (size + KIB > SQL_MOST_BYTES)
        TRY_ALLOC(
            pairs_set(scope, &parameters, "max_query_size", text_format(scope, "%zu", size + KIB)),
            err);
    /* Unless the server waits for the query's end, it sends 200 before it knows the outcome. */
    TRY_ALLOC(pairs_merge(scope, &parameters, &query->settings) &&
                  pairs_set(scope, &parameters, "wait_end_of_query", query->parquet ? "0" : "1") &&
                  pairs_set(scope, &parameters, "default_format",
                            query->parquet ? "Parquet" : "TabSeparated") &&
                  (!query->id || pairs_set(scope, &parameters, "query_id", query->id)),
              err);
    buf out = buf_make(scope, longest_url);
    buf_text(&out, server->url);
    buf_text(&out, "/?");
    for (size_t i = 0; i < parameters.count; i++)
        url_add_parameter(&out, parameters.items[i].key, parameters.items[i].value);
    return buf_finish(&out, "the URL", url, err);
}

static status status_of_exception(int code) {
    switch (code) {
    case 46: /* UNKNOWN_FUNCTION */
    case 60: /* UNKNOWN_TABLE */
    case 81: /* UNKNOWN_DATABASE */
        return ERR_NOT_FOUND;
    case 57: /* TABLE_ALREADY_EXISTS */
    case 82: /* DATABASE_ALREADY_EXISTS */
        return ERR_EXISTS;
    case 164: /* READONLY */
    case 192: /* UNKNOWN_USER */
    case 193: /* WRONG_PASSWORD */
    case 194: /* REQUIRED_PASSWORD */
    case 497: /* ACCESS_DENIED */
    case 516: /* AUTHENTICATION_FAILED */
        return ERR_DENIED;
    default:
        return ERR_INVALID;
    }
}

static void hide_password(const clickhouse_server *server, char *text) {
    size_t size = strlen(server->password);
    for (char *found = text; size && (found = strstr(found, server->password)); found += size)
        memset(found, '*', size);
}

static status explain(arena *scope, const clickhouse_server *server, const http_response *response,
                      clickhouse_result *out, error *err) {
    char *words = slice_copy(scope, slice_trim(response->body));
    TRY_ALLOC(words, err);
    const char *header = pairs_get_any_case(&response->headers, "X-ClickHouse-Exception-Code");
    const char *number = header ? header : text_starts_with(words, "Code: ") ? words + 6 : "";
    out->exception_code = (int)(strtol(number, NULL, 10) & 0xffff);
    hide_password(server, words);
    if (out->exception_code == NO_NAMED_COLLECTION)
        return FAIL(err, ERR_INVALID,
                    "%.700s; run icefence setup on that server, and SYSTEM RELOAD CONFIG", words);
    if (out->exception_code)
        return FAIL(err, status_of_exception(out->exception_code), "%.700s", words);
    bool denied = response->code == 401 || response->code == 403;
    return FAIL(err, denied ? ERR_DENIED : ERR_UNAVAILABLE, "HTTP %d: %.300s", response->code,
                words);
}

static char unescape(char letter) {
    static const char letters[] = "bfnrt0";
    static const char values[] = "\b\f\n\r\t";
    const char *found = strchr(letters, letter);
    return (char)(found ? values[found - letters] : letter);
}

/* Reads the cell at `*cursor` in place, moves past it, and gives the separator that ended it. */
static const char *take_cell(char **cursor, char *separator) {
    char *cell = *cursor;
    char *from = cell;
    char *to = cell;
    bool is_null = text_starts_with(cell, "\\N");
    for (; *from && *from != '\t' && *from != '\n'; from++)
        *to++ = (char)(from[0] == '\\' && from[1] ? unescape(*++from) : *from);
    *separator = *from;
    *to = '\0';
    *cursor = from + 1;
    return is_null ? NULL : cell;
}

static status parse_rows(arena *scope, slice body, clickhouse_result *out, error *err) {
    char *cursor = slice_copy(scope, body);
    TRY_ALLOC(cursor, err);
    for (const char *end = cursor + body.size; cursor < end;) {
        char separator = 0;
        const char **cell = VECTOR_PUSH(scope, &out->cells);
        TRY_ALLOC(cell, err);
        *cell = take_cell(&cursor, &separator);
        if (separator == '\t' && cursor < end)
            continue;
        if (out->row_count++ == 0)
            out->column_count = out->cells.count;
        if (separator != '\n' || out->cells.count != out->row_count * out->column_count)
            return FAIL(err, ERR_MALFORMED, "the reply is not a whole table; check 'url'");
    }
    return OK;
}

/* Once a result is under way, an exception can only be appended to it. So its end is kept. */
typedef struct {
    const byte_sink *sink;
    char end[16 * KIB];
    size_t size;
} streamed_reply;

static status pass_on(void *context, slice bytes, error *err) {
    streamed_reply *self = context;
    size_t fresh = bytes.size < sizeof self->end ? bytes.size : sizeof self->end;
    size_t kept = self->size < sizeof self->end - fresh ? self->size : sizeof self->end - fresh;
    memmove(self->end, self->end + self->size - kept, kept);
    memcpy(self->end + kept, bytes.data + bytes.size - fresh, fresh);
    self->size = kept + fresh;
    return self->sink->write(self->sink->context, bytes, err);
}

/* The line of that exception, or nothing. */
static slice appended_exception(const streamed_reply *reply) {
    static const char marker[] = "__exception__", opening[] = "Code: ";
    const char *end = reply->end + reply->size;
    const char *at = memmem(reply->end, reply->size, marker, strlen(marker));
    at = at ? memmem(at, (size_t)(end - at), opening, strlen(opening)) : NULL;
    const char *stop = at ? memchr(at, '\n', (size_t)(end - at)) : NULL;
    return at ? (slice){at, (size_t)((stop ? stop : end) - at)} : (slice){0};
}

static status exchange(arena *scope, const clickhouse_query *query, http_request request,
                       http_response *response, error *err) {
    if (!query->parquet)
        return http_send(scope, &request, response, err);
    streamed_reply reply = {.sink = query->parquet};
    request.reply_sink = &(byte_sink){pass_on, &reply};
    status result = http_send(scope, &request, response, err);
    slice exception = result == ERR_UNAVAILABLE ? appended_exception(&reply) : (slice){0};
    if (!exception.data)
        return result;
    *response = (http_response){.code = 500, .body = slice_of(slice_copy(scope, exception))};
    TRY_ALLOC(response->body.data, err);
    return OK;
}

static bool add_login(arena *scope, const clickhouse_server *server, pairs *headers) {
    if (logs_in_by_certificate(server))
        return pairs_add(scope, headers, "X-ClickHouse-SSL-Certificate-Auth", "on") &&
               pairs_add(scope, headers, "X-ClickHouse-User", server->user);
    const char *login = text_format(scope, "%s:%s", server->user, server->password);
    const char *encoded = login ? base64_encode(scope, slice_of(login)) : NULL;
    return encoded &&
           pairs_add(scope, headers, "Authorization", text_format(scope, "Basic %s", encoded));
}

static status send_query(arena *scope, const clickhouse_server *server,
                         const clickhouse_query *query, bool is_old, clickhouse_result *out,
                         error *err) {
    *out = (clickhouse_result){0};
    TRY_ALLOC(query->sql, err);
    SCRATCH(work);
    bool gives_rows =
        text_starts_with(query->sql, "SELECT") || text_starts_with(query->sql, "WITH");
    const char *sql =
        gives_rows && !is_old ? text_format(&work, "%s%s", query->sql, no_filter) : query->sql;
    TRY_ALLOC(sql, err);
    int64_t timeout_ms = query->timeout_ms ? query->timeout_ms : server->timeout_ms;
    http_request request = {
        .method = "POST",
        .body = slice_of(sql),
        .reply_limit = largest_reply,
        .due = deadline_in(timeout_ms < LONGEST_TIMEOUT_MS ? timeout_ms : LONGEST_TIMEOUT_MS),
        .tls = server->tls,
        .repeatable = query->repeatable};
    TRY(build_url(&work, server, query, is_old, &request.url, err));
    TRY_ALLOC(add_login(&work, server, &request.headers), err);
    http_response response;
    TRY(exchange(&work, query, request, &response, err));
    if (response.code != 200 ||
        pairs_get_any_case(&response.headers, "X-ClickHouse-Exception-Code"))
        return explain(&work, server, &response, out, err);
    return parse_rows(scope, response.body, out, err);
}

static status run(arena *scope, const clickhouse_server *server, const clickhouse_query *query,
                  clickhouse_result *out, error *err) {
    bool is_old = deadline_left_ms((deadline){server->old_until_us}) > 0;
    status result = send_query(scope, server, query, is_old, out, err);
    if (is_old || out->exception_code != UNKNOWN_SETTING)
        return result;
    result = send_query(scope, server, query, true, out, err);
    if (result == OK)
        ((clickhouse_server *)server)->old_until_us = deadline_in(OLD_SERVER_MS).at_us;
    return result;
}

status clickhouse_run(arena *scope, const clickhouse_server *server, const clickhouse_query *query,
                      clickhouse_result *out, error *err) {
    clickhouse_result ignored;
    TRY_IN(run(scope, server, query, out ? out : &ignored, err), err, "ClickHouse '%s'",
           server->name);
    return OK;
}

status clickhouse_select(arena *scope, const clickhouse_server *server, const char *sql,
                         size_t column_count, clickhouse_result *out, error *err) {
    TRY(clickhouse_run(scope, server, &(clickhouse_query){.sql = sql, .repeatable = true}, out,
                       err));
    if (out->row_count && out->column_count != column_count)
        return FAIL(err, ERR_MALFORMED, "ClickHouse '%s' answered with %zu columns, not %zu",
                    server->name, out->column_count, column_count);
    return OK;
}

status clickhouse_add_known_setting(arena *scope, const clickhouse_server *server, pair setting,
                                    pairs *settings, error *err) {
    clickhouse_result known;
    const char *sql =
        sql_format(scope, "SELECT 1 FROM system.settings WHERE name = $q", setting.key);
    TRY(clickhouse_select(scope, server, sql, 1, &known, err));
    TRY_ALLOC(known.row_count == 0 || pairs_set(scope, settings, setting.key, setting.value), err);
    return OK;
}
