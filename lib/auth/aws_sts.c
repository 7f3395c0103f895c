/* Gets a role's temporary keys from AWS STS, in return for other keys (AssumeRole) or for a token
 * in a file (AssumeRoleWithWebIdentity). The providers here take the role from the config, and from
 * the variables that EKS sets. */
#include "auth/aws_sts.h"

#include "auth/sigv4.h"
#include "base/url.h"
#include "base/xml.h"

typedef struct {
    arena *scope;
    pairs values; /* by the element's own name */
} sts_reply;

static status keep_element(void *context, const char *path, const char *text, error *err) {
    sts_reply *reply = context;
    const char *name = strrchr(path, '/');
    if (name && (strstr(path, "/Credentials/") || text_ends_with(path, "Error/Code")))
        TRY_ALLOC(pairs_add(reply->scope, &reply->values, text_copy(reply->scope, name + 1),
                            text_copy(reply->scope, text)),
                  err);
    return OK;
}

/* Only the code is quoted: the message can echo the signed headers. */
static status explain_refusal(const aws_role *role, int code, const char *name, error *err) {
    bool passes = text_equal(name, "Throttling") || text_equal(name, "IDPCommunicationError");
    error_set(err, passes ? ERR_UNAVAILABLE : cloud_refusal(code),
              "STS answered HTTP %d%s%.60s for the role %.200s", code, *name ? " " : "", name,
              role->arn);
    if (err->code == ERR_UNAVAILABLE)
        error_advise(err, "try again later");
    else if (!role->token_file)
        error_advise(err, "check the role's trust policy, and the keys that assume it");
    else if (text_starts_with(name, "ExpiredToken"))
        error_advise(err, "the token in %s has expired, so check what renews it", role->token_file);
    else
        error_advise(err, "check the role's trust policy, and the token in %s", role->token_file);
    return err->code;
}

static status read_reply(arena *scope, const aws_role *role, const http_response *response,
                         credentials *out, int64_t *lifetime_ms, error *err) {
    sts_reply reply = {.scope = scope};
    status parsed = xml_walk(response->body, keep_element, &reply, err);
    if (response->code != 200)
        return explain_refusal(role, response->code, pairs_text(&reply.values, "Code", ""), err);
    TRY_IN(parsed, err, "the reply of STS");
    out->access_key = pairs_get(&reply.values, "AccessKeyId");
    out->secret_key = pairs_get(&reply.values, "SecretAccessKey");
    out->session_token = pairs_get(&reply.values, "SessionToken");
    if (!out->access_key || !out->secret_key)
        return FAIL(err, ERR_MALFORMED, "the reply of STS has no keys");
    return cloud_lifetime(pairs_get(&reply.values, "Expiration"), lifetime_ms, err);
}

static status find_endpoint(arena *scope, const char *region, const char **url, error *err) {
    const char *own = environment_value("AWS_ENDPOINT_URL_STS");
    own = own ? own : environment_value("AWS_ENDPOINT_URL");
    if (region && region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return FAIL(err, ERR_CONFIG, "'%.60s' is not a region; write it like us-east-1", region);
    if (own || !region)
        *url = cloud_url(scope, own ? own : "https://sts.amazonaws.com", "/");
    else
        *url = text_format(scope, "https://sts.%s.amazonaws.com%s/", region,
                           text_starts_with(region, "cn-") ? ".cn" : "");
    TRY_ALLOC(*url, err);
    return OK;
}

static status write_form(arena *scope, const aws_role *role, buf *form, error *err) {
    url_add_parameter(form, "Action", role->keys ? "AssumeRole" : "AssumeRoleWithWebIdentity");
    url_add_parameter(form, "Version", "2011-06-15");
    url_add_parameter(form, "RoleArn", role->arn);
    url_add_parameter(form, "RoleSessionName",
                      role->session_name ? role->session_name : "icefence");
    if (role->duration_s)
        url_add_parameter(form, "DurationSeconds", role->duration_s);
    if (role->keys && role->external_id)
        url_add_parameter(form, "ExternalId", role->external_id);
    if (!role->keys) {
        const char *token = NULL;
        TRY(cloud_read_token(scope, role->token_file, &token, err));
        url_add_parameter(form, "WebIdentityToken", token);
    }
    return buf_check(form, "the request to STS", err);
}

status aws_assume_role(arena *scope, const credential_source *source, const aws_role *role,
                       deadline due, credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    const char *region = aws_region_or_default(role->region);
    region = region ? region : pairs_get(&source->settings, "client.region");
    buf form = buf_make(&work, 8 * MIB);
    http_request request = cloud_request(source, "POST", NULL, due);
    TRY(find_endpoint(&work, region, &request.url, err));
    TRY(write_form(&work, role, &form, err));
    request.body = buf_contents(&form);
    TRY_ALLOC(
        pairs_add(&work, &request.headers, "Content-Type", "application/x-www-form-urlencoded"),
        err);
    if (role->keys && (!role->keys->access_key || !role->keys->secret_key))
        return FAIL(err, ERR_CONFIG, "%s gives only half of a key pair; set the other half",
                    role->keys->origin);
    if (role->keys)
        TRY(sigv4_sign(&work, role->keys, region, "sts", &request, err));
    http_response response;
    TRY_IN(http_send_retrying(&work, &request, &response, err), err, "STS");
    return read_reply(scope, role, &response, out, lifetime_ms, err);
}

static bool find_configured_role(credential_source *source) {
    return source->is_configured = pairs_get(&source->settings, "client.assume-role.arn") != NULL;
}

static status fetch_configured_role(arena *scope, const credential_source *source, deadline due,
                                    credentials *out, int64_t *lifetime_ms, error *err) {
    static const credential_provider *const providers[] = {AWS_KEY_PROVIDERS, NULL};
    SCRATCH(work);
    const pairs *settings = &source->settings;
    const credential_provider *chosen = NULL;
    credentials keys = {0};
    aws_role role = {.arn = pairs_get(settings, "client.assume-role.arn"),
                     .keys = &keys,
                     .session_name = pairs_get(settings, "client.assume-role.session-name"),
                     .external_id = pairs_get(settings, "client.assume-role.external-id"),
                     .duration_s = pairs_get(settings, "client.assume-role.timeout-sec"),
                     .region = pairs_get(settings, "client.assume-role.region")};
    out->origin = "client.assume-role.arn";
    status result =
        credentials_search(&work, source, providers, due, &chosen, &keys, lifetime_ms, err);
    if (result == ERR_NOT_FOUND) {
        error_advise(err, "assuming a role takes one of those");
        return err->code = ERR_CONFIG;
    }
    TRY(result);
    TRY(aws_assume_role(scope, source, &role, due, out, lifetime_ms, err));
    TRY_ALLOC(out->origin = text_format(scope, "the role %s, by way of %s", role.arn, keys.origin),
              err);
    return OK;
}

static bool find_web_identity(credential_source *source) {
    (void)source;
    return environment_value("AWS_WEB_IDENTITY_TOKEN_FILE") != NULL;
}

static status fetch_web_identity(arena *scope, const credential_source *source, deadline due,
                                 credentials *out, int64_t *lifetime_ms, error *err) {
    aws_role role = {.arn = environment_value("AWS_ROLE_ARN"),
                     .token_file = environment_value("AWS_WEB_IDENTITY_TOKEN_FILE"),
                     .session_name = environment_value("AWS_ROLE_SESSION_NAME")};
    if (!role.arn)
        return FAIL(err, ERR_CONFIG, "no role is named; set AWS_ROLE_ARN");
    return aws_assume_role(scope, source, &role, due, out, lifetime_ms, err);
}

const credential_provider aws_role_provider = {"the config", find_configured_role,
                                               fetch_configured_role};
const credential_provider aws_web_identity_provider = {"AWS_WEB_IDENTITY_TOKEN_FILE",
                                                       find_web_identity, fetch_web_identity};
