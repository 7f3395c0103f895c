/* The providers whose credentials are simply written down: in properties (the config's, or those
 * that a catalog vends), or in the AWS_* environment variables. Keys are taken as a set, so that
 * one place's access key never meets another's secret. */
#include "auth/cloud.h"
#include "auth/sigv4.h"

static bool find_in_properties(credential_source *source) {
    const credentials *names = source->property_names;
    const pairs *from = &source->settings;
    credentials found = {.access_key = pairs_get(from, names->access_key),
                         .secret_key = pairs_get(from, names->secret_key),
                         .session_token = pairs_get(from, names->session_token),
                         .token = pairs_get(from, names->token)};
    if (!found.access_key && !found.secret_key && !found.token)
        return false;
    source->fixed = found;
    return source->is_configured = true;
}

static bool find_anonymous(credential_source *source) {
    if (!pairs_bool(&source->settings, "s3.anonymous", false))
        return false;
    source->fixed = (credentials){.origin = "nowhere, since s3.anonymous is set"};
    return source->is_configured = true;
}

static bool find_in_environment(credential_source *source) {
    credentials found = {.access_key = environment_value("AWS_ACCESS_KEY_ID"),
                         .secret_key = environment_value("AWS_SECRET_ACCESS_KEY"),
                         .session_token = environment_value("AWS_SESSION_TOKEN")};
    if (!found.access_key && !found.secret_key)
        return false;
    source->fixed = found;
    return true;
}

const char *aws_region_or_default(const char *region) {
    if (!region)
        region = environment_value("AWS_REGION");
    return region ? region : environment_value("AWS_DEFAULT_REGION");
}

const credential_provider properties_provider = {"the config", find_in_properties, NULL};
const credential_provider aws_anonymous_provider = {"the config", find_anonymous, NULL};
const credential_provider aws_environment_provider = {"AWS_ACCESS_KEY_ID", find_in_environment,
                                                      NULL};
