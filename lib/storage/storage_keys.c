/* The config keys of the storage drivers. The catalog server's --storage takes the same ones. */
#include "config/config.h"

const config_key storage_keys[] = {
    {"catalog.", "s3.endpoint", CONFIG_URL, NULL},
    {"catalog.", "s3.region", CONFIG_TEXT, NULL},
    {"catalog.", "client.region", CONFIG_TEXT, NULL},
    {"catalog.", "s3.path-style-access", CONFIG_BOOL, NULL},
    {"catalog.", "s3.access-key-id", CONFIG_SECRET, NULL},
    {"catalog.", "s3.secret-access-key", CONFIG_SECRET, NULL},
    {"catalog.", "s3.session-token", CONFIG_SECRET, NULL},
    {"catalog.", "s3.sse.type", CONFIG_CHOICE, "none|s3|kms|dsse-kms|custom"},
    {"catalog.", "s3.sse.key", CONFIG_SECRET, NULL},
    {"catalog.", "s3.sse.md5", CONFIG_SECRET, NULL}, /* accepted, but computed from the key */
    {"catalog.", "gcs.service.host", CONFIG_URL, NULL},
    {"catalog.", "gcs.access-key-id", CONFIG_SECRET, NULL},
    {"catalog.", "gcs.secret-access-key", CONFIG_SECRET, NULL},
    {"catalog.", "gcs.oauth2.token", CONFIG_SECRET, NULL},

    {"catalog.", "s3.anonymous", CONFIG_BOOL, NULL},
    {"catalog.", "client.profile-name", CONFIG_TEXT, NULL},
    {"catalog.", "client.assume-role.arn", CONFIG_TEXT, NULL},
    {"catalog.", "client.assume-role.external-id", CONFIG_TEXT, NULL},
    {"catalog.", "client.assume-role.session-name", CONFIG_TEXT, NULL},
    {"catalog.", "client.assume-role.region", CONFIG_TEXT, NULL},
    {"catalog.", "client.assume-role.timeout-sec", CONFIG_NUMBER, NULL},
    {"catalog.", "adls.tenant-id", CONFIG_TEXT, NULL},
    {"catalog.", "adls.client-id", CONFIG_TEXT, NULL},
    {"catalog.", "adls.client-secret", CONFIG_SECRET, NULL},
    {0},
};
