/* The addresses that the providers use when no variable names one. The transport is replaced before
 * the variables are cleared, so no socket is ever opened. */
#include "support.h"

#include "auth/credentials.h"
#include "base/file.h"

#include <stdlib.h>

static buf asked;
static const char *reply; /* NULL for silence */
static int64_t allowed_ms;

static status answer(arena *scope, const http_request *request, http_response *response,
                     error *err) {
    buf_format(&asked, "%s %s%s\n", request->method, request->url,
               request->direct ? " direct" : "");
    allowed_ms = deadline_left_ms(request->due);
    if (!reply)
        return FAIL(err, ERR_TIMEOUT, "timed out");
    *response = (http_response){.code = 200, .body = slice_of(reply)};
    TRY_ALLOC(pairs_add(scope, &response->headers, "Metadata-Flavor", "Google"), err);
    return OK;
}

static void set_up(void) {
    static os_interface offline;
    offline = os_native;
    offline.http = answer;
    os = &offline;
    clearenv();
}

static status log_in(const credential_provider *provider) {
    asked = buf_make(&test_scope, MIB);
    credential_source source = {.provider = provider, .cache = credential_cache_new(&test_scope)};
    const credentials *got = NULL;
    return credentials_get(&test_scope, &source, NULL, deadline_in(3600000), &got, &test_error);
}

static void set_token_file(const char *variable) {
    const char *path = text_format(&test_scope, "%s/token", test_folder());
    ASSERT_OK(file_create(path, slice_of("proof"), &test_error));
    setenv(variable, path, 1);
}

#define ASSERT_ASKED(lines) cr_assert_str_eq(buf_contents(&asked).data, lines)

TestSuite(clouds, .init = set_up);

Test(clouds, an_absent_metadata_service_costs_one_short_try) {
    const credential_provider *const providers[] = {
        &aws_instance_provider, &google_metadata_provider, &azure_managed_provider};
    const char *const first[] = {
        "PUT http://169.254.169.254/latest/api/token direct\n",
        "GET http://169.254.169.254/ direct\n",
        "GET http://169.254.169.254/metadata/identity/oauth2/token?api-version=2018-02-01"
        "&resource=https%3A%2F%2Fstorage.azure.com direct\n"};
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        ASSERT_FAILS(log_in(providers[i]), ERR_CONFIG, "(no answer)");
        ASSERT_ASKED(first[i]);
        cr_assert_leq(allowed_ms, 1000);
    }
}

Test(clouds, the_sdks_switches_are_obeyed) {
    setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "IPv6", 1);
    log_in(&aws_instance_provider);
    ASSERT_ASKED("PUT http://[fd00:ec2::254]/latest/api/token direct\n");
    setenv("AWS_EC2_METADATA_DISABLED", "TRUE", 1);
    setenv("NO_GCE_CHECK", "true", 1);
    ASSERT_FAILS(log_in(&aws_instance_provider), ERR_CONFIG, "AWS_EC2_METADATA_DISABLED is set");
    ASSERT_ASKED("");
    ASSERT_FAILS(log_in(&google_metadata_provider), ERR_CONFIG, "NO_GCE_CHECK is set");
    ASSERT_ASKED("");
}

Test(clouds, a_containers_secret_stays_on_its_host) {
    reply = "{\"AccessKeyId\":\"a\",\"SecretAccessKey\":\"b\"}";
    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://elsewhere.test/keys", 1);
    ASSERT_FAILS(log_in(&aws_container_provider), ERR_CONFIG, "use https");
    ASSERT_ASKED("");
    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://169.254.170.23/v1/credentials", 1);
    ASSERT_OK(log_in(&aws_container_provider));
    ASSERT_ASKED("GET http://169.254.170.23/v1/credentials direct\n");
    setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", ".elsewhere.test/keys", 1);
    ASSERT_OK(log_in(&aws_container_provider));
    ASSERT_ASKED("GET http://169.254.170.2/.elsewhere.test/keys direct\n");
}

Test(clouds, sts_is_regional_where_a_region_is_known) {
    set_token_file("AWS_WEB_IDENTITY_TOKEN_FILE");
    setenv("AWS_ROLE_ARN", "role", 1);
    ASSERT_FAILS(log_in(&aws_web_identity_provider), ERR_TIMEOUT, "STS: timed out");
    ASSERT_ASKED("POST https://sts.amazonaws.com/\n");
    setenv("AWS_REGION", "cn-north-1", 1);
    log_in(&aws_web_identity_provider);
    ASSERT_ASKED("POST https://sts.cn-north-1.amazonaws.com.cn/\n");
    setenv("AWS_REGION", "elsewhere.test/", 1);
    ASSERT_FAILS(log_in(&aws_web_identity_provider), ERR_CONFIG, "is not a region");
    ASSERT_ASKED("");
}

Test(clouds, entra_is_reached_over_https) {
    reply = "{\"access_token\":\"t\"}";
    set_token_file("AZURE_FEDERATED_TOKEN_FILE");
    setenv("AZURE_TENANT_ID", "a/b", 1);
    setenv("AZURE_CLIENT_ID", "c", 1);
    ASSERT_OK(log_in(&azure_workload_provider));
    ASSERT_ASKED("POST https://login.microsoftonline.com/a%2Fb/oauth2/v2.0/token\n");
    setenv("AZURE_AUTHORITY_HOST", "http://elsewhere.test", 1);
    ASSERT_FAILS(log_in(&azure_workload_provider), ERR_CONFIG, "use https");
    ASSERT_ASKED("");
}

Test(clouds, a_silent_token_endpoint_does_not_get_a_long_uploads_deadline) {
    set_token_file("AZURE_FEDERATED_TOKEN_FILE");
    setenv("AZURE_TENANT_ID", "t", 1);
    setenv("AZURE_CLIENT_ID", "c", 1);
    ASSERT_FAILS(log_in(&azure_workload_provider), ERR_TIMEOUT, "timed out");
    cr_assert_leq(allowed_ms, 20000);
}
