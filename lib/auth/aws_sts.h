/* Assuming an AWS role, which the config, the environment and a profile can each ask for. */
#ifndef ICEFENCE_AUTH_AWS_STS_H
#define ICEFENCE_AUTH_AWS_STS_H

#include "auth/cloud.h"

/* It takes either `keys` or `token_file`. The last four may be NULL. */
typedef struct {
    const char *arn;
    const credentials *keys;
    const char *token_file;
    const char *session_name;
    const char *external_id;
    const char *duration_s;
    const char *region;
} aws_role;

/* Leaves `out->origin` as it is. */
status aws_assume_role(arena *scope, const credential_source *source, const aws_role *role,
                       deadline due, credentials *out, int64_t *lifetime_ms, error *err);

#endif
