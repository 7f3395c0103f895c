/* Examines an installation, and says what is wrong and what to do about it. A check that fails is a
 * finding, and the others still run. No table is changed. */
#ifndef ICEFENCE_CLI_DOCTOR_DOCTOR_H
#define ICEFENCE_CLI_DOCTOR_DOCTOR_H

#include "cli/host_jobs.h"

typedef enum {
    FINDING_OK,
    FINDING_WARNING, /* it works, but something can go wrong */
    FINDING_FAILURE,
} finding_level;

typedef struct {
    finding_level level;
    const char *check;
    const char *message;
    const char *remedy; /* NULL only for FINDING_OK */
} finding;

typedef struct {
    arena *scope;
    VECTOR(finding) findings;
    bool out_of_memory;
} diagnosis;

void report_ok(diagnosis *out, const char *check, const char *format, ...) PRINTF_LIKE(3, 4);
void report(diagnosis *out, finding_level level, const char *check, const char *remedy,
            const char *format, ...) PRINTF_LIKE(5, 6);

/* Returns whether `result` is OK. Otherwise it reports `err`, with the remedy that the error gives,
 * or else with `remedy`. */
bool passed(diagnosis *out, finding_level level, const char *check, status result, const error *err,
            const char *remedy);

/* The config file's rights and jobs, and the state folder. */
void examine_host(diagnosis *out, client *from, const config_key *const *declared);

/* Whether any catalog has `plan = gateway`. */
bool plans_gateway(const client *from);

/* Whether this host's gateway answers and takes the key, if the config has or needs one. */
void examine_gateway(diagnosis *out, const client *from);

/* Its config route, the login and the clock. With `try_storage`, also one table of its own choice.
 */
void examine_catalog(diagnosis *out, client *from, catalog *in, bool try_storage);

/* Whether a table resolves, and so whether storage can be read. Returns it, or NULL. */
const resolved_table *examine_storage(diagnosis *out, client *from, const table_ref *ref);

/* The same, whether ClickHouse can be given it, and what a reader that lists its folder would see.
 * Returns the table if SQL should be able to read it, and otherwise NULL. */
const resolved_table *examine_table(diagnosis *out, client *from, const char *reference);

#endif
