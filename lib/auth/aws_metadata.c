/* The providers for keys that AWS serves on the machine itself: to a container (ECS, EKS Pod
 * Identity), and to an EC2 instance, by version 2 of its metadata service. Both reply alike. */
#include "auth/cloud.h"

#include "base/url.h"
#include "json/json.h"

#include <strings.h>

#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

static status explain_refusal(int code, error *err) {
    return FAIL(err, cloud_refusal(code),
                "it answered HTTP %d; check the role that this workload is given", code);
}

static status fetch_keys(arena *scope, const http_request *request, credentials *out,
                         int64_t *lifetime_ms, error *err) {
    http_response response;
    json *body = NULL;
    TRY(http_send_retrying(scope, request, &response, err));
    if (response.code != 200)
        return explain_refusal(response.code, err);
    TRY_IN(json_parse(scope, response.body, &body, err), err, "its reply");
    const char *code = json_text(json_get(body, "Code"));
    if (code && !text_equal(code, "Success"))
        return FAIL(err, ERR_DENIED, "it answered %.60s; check the role's trust policy", code);
    TRY(json_get_text(body, "AccessKeyId", JSON_REQUIRED, &out->access_key, err));
    TRY(json_get_text(body, "SecretAccessKey", JSON_REQUIRED, &out->secret_key, err));
    TRY(json_get_text(body, "Token", JSON_OPTIONAL, &out->session_token, err));
    const json *expiry = json_get(body, "Expiration");
    return expiry ? cloud_lifetime(json_text(expiry), lifetime_ms, err) : OK;
}

static bool find_container(credential_source *source) {
    (void)source;
    return environment_value("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
           environment_value("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

/* The request carries a secret, so as in the SDKs, plain HTTP may only reach the container's host.
 */
static status address_container(arena *scope, http_request *request, error *err) {
    const char *path = environment_value("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    request->url = path ? text_format(scope, "http://169.254.170.2/%s", path + (*path == '/'))
                        : environment_value("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    TRY_ALLOC(request->url, err);
    url_parts url;
    TRY(url_parse(scope, request->url, &url, err));
    request->direct = url_is_loopback(&url) || text_equal(url.host, "169.254.170.2") ||
                      text_equal(url.host, "169.254.170.23") ||
                      text_equal(url.host, "[fd00:ec2::23]");
    if (!request->direct && !url.secure)
        return FAIL(err, ERR_CONFIG, "%s is not this container's host; use https", url.origin);
    return OK;
}

static status fetch_for_container(arena *scope, const credential_source *source, deadline due,
                                  credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    http_request request = cloud_request(source, "GET", NULL, due);
    TRY(address_container(&work, &request, err));
    const char *token = environment_value("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    const char *token_file = environment_value("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (token_file)
        TRY(cloud_read_token(&work, token_file, &token, err));
    if (token)
        TRY_ALLOC(pairs_add(&work, &request.headers, "Authorization", token), err);
    return fetch_keys(scope, &request, out, lifetime_ms, err);
}

static const char *instance_endpoint(void) {
    const char *own = environment_value("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    const char *mode = environment_value("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE");
    if (own)
        return own;
    return mode && strcasecmp(mode, "IPv6") == 0 ? "http://[fd00:ec2::254]"
                                                 : "http://169.254.169.254";
}

/* Gets the session token that every other request must carry. */
static status open_session(arena *scope, const credential_source *source, deadline due,
                           const char **token, error *err) {
    http_request request = metadata_request(
        source, "PUT", cloud_url(scope, instance_endpoint(), "/latest/api/token"), due);
    TRY_ALLOC(request.url &&
                  pairs_add(scope, &request.headers, "X-aws-ec2-metadata-token-ttl-seconds", "300"),
              err);
    http_response response = {0};
    if (!source->has_answered)
        TRY(metadata_probe(scope, request, &response, err));
    if (source->has_answered || cloud_refusal(response.code) == ERR_UNAVAILABLE)
        TRY(http_send_retrying(scope, &request, &response, err));
    if (response.code != 200 && cloud_refusal(response.code) == ERR_DENIED)
        return FAIL(err, ERR_NOT_FOUND, "HTTP %d", response.code); /* off, or another cloud's */
    if (response.code != 200)
        return explain_refusal(response.code, err);
    TRY_ALLOC(*token = slice_copy(scope, slice_trim(response.body)), err);
    return OK;
}

static status fetch_for_instance(arena *scope, const credential_source *source, deadline due,
                                 credentials *out, int64_t *lifetime_ms, error *err) {
    if (environment_flag("AWS_EC2_METADATA_DISABLED"))
        return FAIL(err, ERR_NOT_FOUND, "AWS_EC2_METADATA_DISABLED is set");
    SCRATCH(work);
    const char *token = NULL;
    TRY(open_session(&work, source, due, &token, err));
    http_request request =
        metadata_request(source, "GET", cloud_url(&work, instance_endpoint(), ROLES_PATH), due);
    TRY_ALLOC(request.url && pairs_add(&work, &request.headers, "X-aws-ec2-metadata-token", token),
              err);
    http_response roles;
    TRY(http_send_retrying(&work, &request, &roles, err));
    if (roles.code == 404)
        return FAIL(err, ERR_NOT_FOUND, "this instance has no role");
    if (roles.code != 200)
        return explain_refusal(roles.code, err);

    /* A role's name may hold +=,@ and the service wants those as they are. */
    slice role = {roles.body.data, strcspn(roles.body.data, " \r\n/?#")};
    TRY_ALLOC(request.url = text_format(&work, "%s%.*s", request.url, SLICE_ARGS(role)), err);
    return fetch_keys(scope, &request, out, lifetime_ms, err);
}

const credential_provider aws_container_provider = {"AWS_CONTAINER_CREDENTIALS_*", find_container,
                                                    fetch_for_container};
const credential_provider aws_instance_provider = {"the EC2 metadata service", NULL,
                                                   fetch_for_instance};
