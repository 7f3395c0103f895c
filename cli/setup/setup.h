/* Sets a host up: our config file, the state folder, and ClickHouse's side. Everything is planned
 * first, so that a refusal changes nothing. */
#ifndef ICEFENCE_CLI_SETUP_SETUP_H
#define ICEFENCE_CLI_SETUP_SETUP_H

#include "cli/setup/service.h"
#include "cli/setup/xml_files.h"
#include "table/client.h"

/* Paths are absolute. */
typedef struct {
    const config_key *const *declared;
    const char *config_path;
    bool workers_find_config; /* it is the file that they read unless told otherwise */
    const char *catalog;
    pairs values;          /* for [catalog.NAME]; with none, the config file is only read */
    const char *left_out;  /* a note on the keys that --from did not take over, or NULL */
    const char *state_dir; /* NULL to keep the file's, or the default */
    const char *clickhouse_dir;
    const char *scripts_dir;
    const char *worker; /* the installed icefence-udf */
    const char *owner;  /* whom ClickHouse runs as; NULL to let service_find say */
    engine_version version;
    bool with_writes;
    const char *reader_access_key; /* for ClickHouse; NULL to keep its keys, or lend it ours */
    const char *reader_secret_key;
} setup_options;

typedef enum {
    SETUP_KEEP,
    SETUP_CREATE,
    SETUP_EXTEND,  /* the config file gains keys */
    SETUP_PROTECT, /* a file with secrets has the right contents, but other rights */
    SETUP_REPLACE, /* something that is there would be lost */
} setup_action;

const char *setup_action_name(setup_action action);

typedef struct {
    const char *path;
    setup_action action;
    file_rights rights;
    slice contents;          /* of a file */
    const char *link_target; /* of a link; a folder has neither */
    const char *lost_keys;   /* of the config file: those whose values are replaced */
} setup_step;

typedef struct {
    VECTOR(setup_step) steps;
    text_list notes;        /* what the user should know; the last says what to do next */
    const client *settings; /* the config as it will be */
    const char *sample;     /* SQL for the name of a table that the user can try */
    bool wants_service;     /* reads need the gateway, and the unit reads this config file */
    bool changes_config;
} setup_plan;

/* Reads only. */
status setup_make_plan(arena *scope, const setup_options *options, setup_plan *out, error *err);

/* Without `force`, a plan that replaces anything is refused whole, with ERR_EXISTS. */
status setup_apply(const setup_plan *plan, bool force, error *err);

/* With `start`, starts the service if the plan wants it. Then adds the last note. A service that
 * does not start is a note too, since the files are in place, as an image's build needs them. */
status setup_finish(arena *scope, const setup_options *options, setup_plan *plan, bool start,
                    error *err);

#endif
