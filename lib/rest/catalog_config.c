/* Fetches the catalog's configuration (GET /v1/config) when it is first needed, and merges it with
 * ours as the REST specification says: its defaults, our settings, then its overrides. It is kept
 * until a reply suggests that it is out of date. */
#include "rest/internal.h"

#include "base/url.h"

#include <stdlib.h>

static const size_t largest_config = 256 * KIB;

/* An ISO 8601 duration of days or less, such as PT30M; 0 if it is anything else. */
static int64_t duration_ms(const char *text) {
    if (!text || *text++ != 'P')
        return 0;
    double seconds = 0;
    for (bool in_time = false; *text;) {
        if (*text == 'T') {
            in_time = true;
            text++;
        }
        char *unit = NULL;
        double amount = strtod(text, &unit);
        double worth = !in_time ? (*unit == 'D') * 86400
                                : (*unit == 'H') * 3600 + (*unit == 'M') * 60 + (*unit == 'S');
        if (unit == text || worth == 0 || !(amount >= 0 && amount < 1e9))
            return 0;
        seconds += amount * worth;
        text = unit + 1;
    }
    return seconds < 1e12 ? (int64_t)(seconds * 1000) : 0;
}

static status merge(arena *kept, const catalog *from, const json *body, pairs *merged, error *err) {
    pairs overrides = {0};
    TRY(json_to_pairs(kept, json_get(body, "defaults"), merged, err));
    TRY(json_to_pairs(kept, json_get(body, "overrides"), &overrides, err));
    TRY_ALLOC(pairs_merge(kept, merged, from->settings) && pairs_merge(kept, merged, &overrides),
              err);
    JSON_EACH (member, json_get(body, "overrides"))
        if (member->type == JSON_NULL && member->key)
            pairs_remove(merged, member->key);
    return OK;
}

/* Catalogs send the prefix and the separator encoded, or not; this leaves an encoded one alone. */
static void write_url_piece(buf *out, slice piece, const char *kept_characters) {
    for (size_t i = 0; i < piece.size; i++) {
        if (strchr(kept_characters, piece.data[i]))
            buf_char(out, piece.data[i]);
        else
            url_encode(out, (slice){piece.data + i, 1});
    }
}

static slice without_slashes(const char *text) {
    slice piece = slice_of(text + strspn(text, "/"));
    while (piece.size > 0 && piece.data[piece.size - 1] == '/')
        piece.size--;
    return piece;
}

static status build_urls(arena *kept, const catalog *from, catalog_config *served, error *err) {
    const char *uri = pairs_get(&served->properties, "uri");
    if (!uri || text_equal(uri, pairs_get(from->settings, "uri")))
        uri = from->uri;
    url_parts parts;
    TRY_IN(url_parse(kept, uri, &parts, err), err, "its 'uri' override");
    bool downgrades = !parts.secure && text_starts_with(from->uri, "https:");
    if ((from->has_credentials || downgrades) && !catalog_trusts(from, uri))
        return FAIL(err, ERR_DENIED,
                    "it moves requests to %s, a host that the config does not name; add it to "
                    "trusted-hosts if it may have the credentials",
                    parts.origin);

    buf base = buf_make(kept, largest_config), separator = buf_make(kept, largest_config);
    buf_slice(&base, without_slashes(uri));
    buf_text(&base, "/v1");
    slice prefix = without_slashes(pairs_text(&served->properties, "prefix", ""));
    if (prefix.size)
        buf_char(&base, '/');
    write_url_piece(&base, prefix, "%/:@+=,;");
    const char *stated = pairs_text(&served->properties, "namespace-separator", "");
    write_url_piece(&separator, slice_of(*stated ? stated : "%1F"), "%");
    TRY(buf_finish(&base, "the prefix", &served->base_url, err));
    return buf_finish(&separator, "the separator", &served->separator, err);
}

static status read_config(arena *kept, const catalog *from, slice text, catalog_config *served,
                          error *err) {
    json *body = NULL;
    TRY(json_parse(kept, text, &body, err));
    TRY(merge(kept, from, body, &served->properties, err));
    served->idempotency_lifetime_ms =
        duration_ms(json_text(json_get(body, "idempotency-key-lifetime")));
    served->has_views = pairs_bool(&served->properties, "view-endpoints-supported", false);
    JSON_EACH (endpoint, json_get(body, "endpoints"))
        served->has_views |=
            text_equal(json_text(endpoint), "GET /v1/{prefix}/namespaces/{namespace}/views/{view}");
    return build_urls(kept, from, served, err);
}

static status fetch_config(arena *scope, catalog *from, deadline due, const catalog_config **out,
                           error *err) {
    SCRATCH(work);
    buf url = buf_make(&work, 4 * MIB);
    const char *warehouse = pairs_get(from->settings, "warehouse");
    buf_format(&url, "%s/v1/config%s", from->uri, warehouse ? "?" : "");
    if (warehouse)
        url_add_parameter(&url, "warehouse", warehouse);
    http_request request = {.method = "GET",
                            .reply_limit = largest_config,
                            .due = due,
                            .tls = from->tls,
                            .repeatable = true};
    TRY(buf_finish(&url, "the URL", &request.url, err));
    http_response response;
    TRY(send_authenticated(&work, from, NULL, NULL, &request, &response, err));
    if (response.code != 200) {
        status result = catalog_explain(from, &response, err);
        if (response.code != 404 && result != ERR_INVALID)
            return result;
        error_advise(err, "check uri and warehouse in [catalog.%s]", from->name);
        return err->code = ERR_CONFIG;
    }

    SCRATCH(kept);
    catalog_config *served = NEW(&kept, catalog_config);
    TRY_ALLOC(served, err);
    TRY_IN(read_config(&kept, from, response.body, served, err), err,
           "the config reply of catalog '%s' at %s", from->name, from->uri);
    note_traits(from, &served->properties);
    TRY_ALLOC(cache_put(from->remembered, slice_of("config"), &kept, served, scope), err);
    *out = served;
    return OK;
}

status catalog_get_config(arena *scope, catalog *from, deadline due, const catalog_config **served,
                          error *err) {
    pthread_mutex_lock(&from->fetching_config);
    *served = cache_get(from->remembered, slice_of("config"), scope);
    status result = *served ? OK : fetch_config(scope, from, due, served, err);
    pthread_mutex_unlock(&from->fetching_config);
    return result;
}

void forget_config(catalog *from) {
    cache_remove(from->remembered, slice_of("config"));
}
