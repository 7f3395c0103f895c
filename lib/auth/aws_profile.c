/* The providers for a profile of ~/.aws/config and ~/.aws/credentials. A profile holds keys, or
 * names a role and what assumes it: a token file, another profile, or the machine's own identity.
 * The files are read for each fetch, so rotated keys are noticed. */
#include "auth/aws_sts.h"

#include "config/ini.h"

#include <strings.h>

enum {
    MOST_CHAINED_PROFILES = 8
};

typedef struct {
    arena *scope;
    const char *name;
    bool in_config_file; /* whose sections are [profile NAME] */
    bool in_section;
    bool exists;
    pairs values;
} profile;

static bool is_own_section(const profile *wanted, slice section) {
    size_t size = strlen("profile");
    if (wanted->in_config_file && section.size > size &&
        strncasecmp(section.data, "profile", size) == 0 && strchr(" \t", section.data[size]))
        section = slice_trim((slice){section.data + size, section.size - size});
    else if (wanted->in_config_file && !text_equal(wanted->name, "default"))
        return false;
    return slice_equal(ini_value(section, false), slice_of(wanted->name));
}

static status keep_line(void *context, const ini_line *line, error *err) {
    profile *wanted = context;
    slice value = ini_value(line->value, true);
    if (line->section.data)
        wanted->exists |= wanted->in_section = is_own_section(wanted, line->section);
    else if (wanted->in_section && value.size)
        TRY_ALLOC(pairs_add(wanted->scope, &wanted->values, text_lower(wanted->scope, line->key),
                            slice_copy(wanted->scope, value)),
                  err);
    return OK;
}

static status read_file(profile *wanted, const char *variable, const char *usual, error *err) {
    const char *home = environment_value("HOME"), *text = NULL;
    const char *path = environment_value(variable) ? environment_value(variable) : usual;
    if (text_starts_with(path, "~/") && !home)
        return OK;
    if (text_starts_with(path, "~/"))
        TRY_ALLOC(path = cloud_url(wanted->scope, home, path + 1), err);
    status result = cloud_read_file(wanted->scope, path, true, &text, err);
    if (result != OK)
        return result == ERR_NOT_FOUND ? OK : result;
    wanted->in_section = false;
    return ini_walk(path, slice_of(text), keep_line, wanted, err);
}

/* The credentials file comes last, and so wins. */
static status load(arena *scope, const char *name, profile *out, error *err) {
    *out = (profile){.scope = scope, .name = name, .in_config_file = true};
    TRY(read_file(out, "AWS_CONFIG_FILE", "~/.aws/config", err));
    out->in_config_file = false;
    TRY(read_file(out, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", err));
    if (!out->exists && !text_equal(name, "default"))
        return FAIL(err, ERR_CONFIG,
                    "there is no profile '%.100s'; add it to a file that this user can read", name);
    return OK;
}

static status take_keys(const profile *from, credentials *out, error *err) {
    out->access_key = pairs_get(&from->values, "aws_access_key_id");
    out->secret_key = pairs_get(&from->values, "aws_secret_access_key");
    out->session_token = pairs_get(&from->values, "aws_session_token");
    if (out->access_key && out->secret_key)
        return OK;
    if (out->access_key || out->secret_key)
        return FAIL(err, ERR_CONFIG,
                    "'%s' has half of a key pair; set aws_access_key_id and aws_secret_access_key",
                    from->name);
    static const char *const others[] = {"credential_process", "sso_session", "sso_start_url",
                                         "login_session"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (pairs_get(&from->values, others[i]))
            return FAIL(err, ERR_CONFIG,
                        "'%s' uses %s, which is not supported; use a role, or set the variables "
                        "that 'aws configure export-credentials --format env' prints",
                        from->name, others[i]);
    return FAIL(err, ERR_NOT_FOUND, "'%s' has no keys", from->name);
}

static status use_machine(arena *scope, const credential_source *source, const char *kind,
                          deadline due, credentials *out, error *err) {
    const credential_provider *providers[] = {
        strcasecmp(kind, "Environment") == 0           ? &aws_environment_provider
        : strcasecmp(kind, "EcsContainer") == 0        ? &aws_container_provider
        : strcasecmp(kind, "Ec2InstanceMetadata") == 0 ? &aws_instance_provider
                                                       : NULL,
        NULL};
    if (!providers[0])
        return FAIL(err, ERR_CONFIG,
                    "credential_source is unknown; use Environment, EcsContainer or "
                    "Ec2InstanceMetadata");
    int64_t lifetime_ms = 0;
    return credentials_search(scope, source, providers, due, providers, out, &lifetime_ms, err);
}

/* `depth` counts the profiles that led here. As in the SDKs, the first profile's role beats its
 * keys, and a source profile's keys beat its role: a profile can thus be its own source. */
static status use_profile(arena *scope, const credential_source *source, const char *name,
                          int depth, deadline due, credentials *out, int64_t *lifetime_ms,
                          error *err) {
    if (depth == MOST_CHAINED_PROFILES)
        return FAIL(err, ERR_CONFIG,
                    "source_profile leads through more than %d profiles; look for a loop",
                    MOST_CHAINED_PROFILES);
    profile found;
    TRY(load(scope, name, &found, err));
    const pairs *values = &found.values;
    aws_role role = {.arn = pairs_get(values, "role_arn"),
                     .token_file = pairs_get(values, "web_identity_token_file"),
                     .session_name = pairs_get(values, "role_session_name"),
                     .external_id = pairs_get(values, "external_id"),
                     .duration_s = pairs_get(values, "duration_seconds"),
                     .region = pairs_get(values, "region")};
    if (!role.arn || (depth > 0 && pairs_get(values, "aws_access_key_id")))
        return take_keys(&found, out, err);

    const char *parent = pairs_get(values, "source_profile");
    const char *machine = pairs_get(values, "credential_source");
    if (!!parent + !!machine + !!role.token_file != 1 || pairs_get(values, "mfa_serial"))
        return FAIL(err, ERR_CONFIG,
                    "'%s' cannot assume its role; give it no mfa_serial, and just one of "
                    "source_profile, credential_source and web_identity_token_file",
                    name);
    credentials keys = {0};
    role.keys = role.token_file ? NULL : &keys;
    status result =
        parent    ? use_profile(scope, source, parent, depth + 1, due, &keys, lifetime_ms, err)
        : machine ? use_machine(scope, source, machine, due, &keys, err)
                  : OK;
    if (result == ERR_NOT_FOUND) {
        error_advise(err, "the role of '%s' needs them", name);
        return err->code = ERR_CONFIG;
    }
    TRY(result);
    return aws_assume_role(scope, source, &role, due, out, lifetime_ms, err);
}

static bool find_named(credential_source *source) {
    return source->is_configured = pairs_get(&source->settings, "client.profile-name") != NULL;
}

static status fetch(arena *scope, const credential_source *source, deadline due, credentials *out,
                    int64_t *lifetime_ms, error *err) {
    const char *name =
        pairs_text(&source->settings, "client.profile-name", environment_value("AWS_PROFILE"));
    name = name ? name : "default";
    TRY_ALLOC(out->origin = text_format(scope, "the AWS profile '%s'", name), err);
    return use_profile(scope, source, name, 0, due, out, lifetime_ms, err);
}

const credential_provider aws_named_profile_provider = {"the config", find_named, fetch};
const credential_provider aws_profile_provider = {"the AWS profile", NULL, fetch};
