/* The files of xml_config/, built into the library, and fitted to one host. */
#ifndef ICEFENCE_CLI_SETUP_XML_FILES_H
#define ICEFENCE_CLI_SETUP_XML_FILES_H

#include "base/buf.h"

#define XML_READ_FUNCTIONS "icefence_function.xml"
#define XML_WRITE_FUNCTIONS "icefence_write_function.xml"
#define XML_PROFILE "users.d/icefence_profile.xml"
#define XML_COLLECTION "config.d/icefence_collection.xml"
#define XML_GATEWAY "config.d/icefence_gateway.xml"
#define DEFAULT_COLLECTION "lake"
#define EVAL_SETTING "allow_experimental_eval_table_function"

/* 25.8 is 2508. Anything after the second number is ignored. */
typedef int engine_version;
enum {
    ENGINE_WITH_EVAL = 2607,
    ENGINE_NEWEST = 9999
};
bool engine_version_parse(const char *text, engine_version *out);

/* A setting of the profile, under the name that it has had since that version. */
typedef struct {
    const char *name;
    engine_version since;
    bool permits_writes;
    const char *former_name; /* or NULL */
    engine_version former_since;
} profile_setting;

extern const profile_setting profile_settings[]; /* ended by {0} */

/* NULL if that version lacks the setting. */
const char *profile_setting_name(const profile_setting *setting, engine_version version);

/* The file as it is shipped. */
status xml_file_text(const char *name, const char **text, error *err);

/* A function file whose workers read `config_path`, or the default file if that is NULL. */
status xml_file_functions(arena *scope, const char *name, const char *config_path,
                          const char **text, error *err);

/* The profile with only the settings that `version` knows: it would not start on another. */
status xml_file_profile(arena *scope, engine_version version, const char **text, error *err);

/* The named collection, with its keys written out. */
status xml_file_collection(arena *scope, const char *name, const char *access_key,
                           const char *secret_key, const char **text, error *err);

/* The same for the gateway's key. */
status xml_file_gateway(arena *scope, const char *access_key, const char *secret_key,
                        const char **text, error *err);

#endif
