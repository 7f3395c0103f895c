/* Has the host's gateway run a function for a worker. ClickHouse keeps many workers, and ends each
 * at its first refusal; in the gateway they share one set of caches, which outlives them. */
#ifndef ICEFENCE_UDF_SHARED_CALL_H
#define ICEFENCE_UDF_SHARED_CALL_H

#include "base/digest.h"
#include "function.h"
#include "table/gateway_client.h"

#define SHARED_CALL_ROUTE "/_icefence/v1/call"

/* What a worker and its gateway must have in common. */
typedef struct {
    gateway_config gateway;
    /* A digest of this release and of all settings that an answer depends on. So a gateway that has
     * yet to be restarted never applies an older sql.tables. */
    digest_text settings;
} call_terms;

/* Fails if the config has no gateway. */
status call_terms_of(const client *from, call_terms *out, error *err);

/* Whether a gateway with these terms answers in that time. */
bool gateway_takes_calls(const call_terms *terms, int64_t timeout_ms);

/* Leaves `*answered` false if the worker must run the call itself after all. */
status shared_call(const call_terms *terms, const sql_function *function, const sql_call *call,
                   buf *result, bool *answered, error *err);

/* The gateway's side, given the request's decoded query. Leaves `*answered` false to decline. */
status shared_call_answer(const call_terms *terms, client *own, const pairs *query, buf *reply,
                          bool *answered, error *err);

#endif
