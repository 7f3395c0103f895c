/* The config keys of a [catalog.NAME] section that the catalog client reads. */
#include "config/config.h"

const config_key rest_keys[] = {
    {"catalog.", "uri", CONFIG_URL, NULL},
    {"catalog.", "type", CONFIG_CHOICE, "rest"},
    {"catalog.", "warehouse", CONFIG_TEXT, NULL},
    {"catalog.", "prefix", CONFIG_TEXT, NULL},
    {"catalog.", "namespace-separator", CONFIG_TEXT, NULL},
    {"catalog.", "rest-page-size", CONFIG_NUMBER, NULL},
    {"catalog.", "snapshot-loading-mode", CONFIG_CHOICE, "refs|all"},
    {"catalog.", "max-reply-size", CONFIG_SIZE, NULL},
    {"catalog.", "header.*", CONFIG_SECRET, NULL},
    {"catalog.", "trusted-hosts", CONFIG_TEXT, NULL},

    {"catalog.", "rest.auth.type", CONFIG_CHOICE, "none|basic|oauth2|sigv4|google|entra"},
    {"catalog.", "token", CONFIG_SECRET, NULL},
    {"catalog.", "credential", CONFIG_SECRET, NULL},
    {"catalog.", "oauth2-server-uri", CONFIG_URL, NULL},
    {"catalog.", "scope", CONFIG_TEXT, NULL},
    {"catalog.", "audience", CONFIG_TEXT, NULL},
    {"catalog.", "resource", CONFIG_TEXT, NULL},
    {"catalog.", "rest.auth.basic.username", CONFIG_SECRET, NULL},
    {"catalog.", "rest.auth.basic.password", CONFIG_SECRET, NULL},
    {"catalog.", "rest.sigv4-enabled", CONFIG_BOOL, NULL},
    {"catalog.", "rest.signing-region", CONFIG_TEXT, NULL},
    {"catalog.", "rest.signing-name", CONFIG_TEXT, NULL},
    {"catalog.", "rest.access-key-id", CONFIG_SECRET, NULL},
    {"catalog.", "rest.secret-access-key", CONFIG_SECRET, NULL},
    {"catalog.", "rest.session-token", CONFIG_SECRET, NULL},
    {"catalog.", "gcp.auth.credentials-path", CONFIG_PATH, NULL},
    {"catalog.", "gcp.auth.scopes", CONFIG_TEXT, NULL},

    {"catalog.", "ssl.cabundle", CONFIG_PATH, NULL},
    {"catalog.", "ssl.client.cert", CONFIG_PATH, NULL},
    {"catalog.", "ssl.client.key", CONFIG_PATH, NULL},
    {"catalog.", "ssl.verify", CONFIG_BOOL, NULL},

    {"catalog.", "allowed-locations", CONFIG_TEXT, NULL},
    {"catalog.", "vended-credentials", CONFIG_BOOL, NULL},
    {"catalog.", "clickhouse.s3.endpoint", CONFIG_URL, NULL},
    {0},
};
