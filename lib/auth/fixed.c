/* The providers whose credentials are simply written down: in properties (the config's, or those
 * that a catalog vends), or in the AWS_* environment variables. Keys are taken as a set, so that
 * one place's access key never meets another's secret. */
#include "auth/credentials.h"
#include "auth/sigv4.h"

#include <stdlib.h>

static bool find_in_properties(credential_source *source) {
    const credentials *names = source->property_names;
    const pairs *from = &source->settings;
    credentials found = {pairs_get(from, names->access_key), pairs_get(from, names->secret_key),
                         pairs_get(from, names->session_token), pairs_get(from, names->token)};
    if (!found.access_key && !found.secret_key && !found.token)
        return false;
    source->fixed = found;
    return true;
}

static const char *from_environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool find_in_environment(credential_source *source) {
    credentials found = {.access_key = from_environment("AWS_ACCESS_KEY_ID"),
                         .secret_key = from_environment("AWS_SECRET_ACCESS_KEY"),
                         .session_token = from_environment("AWS_SESSION_TOKEN")};
    if (!found.access_key && !found.secret_key)
        return false;
    source->fixed = found;
    return true;
}

const char *aws_region_or_default(const char *region) {
    if (!region)
        region = from_environment("AWS_REGION");
    return region ? region : from_environment("AWS_DEFAULT_REGION");
}

const credential_provider properties_provider = {"properties", find_in_properties, NULL};
const credential_provider aws_environment_provider = {"the environment", find_in_environment, NULL};
