/* Gives each distinct row of a block its answer. */
#ifndef ICEFENCE_UDF_EVALUATE_H
#define ICEFENCE_UDF_EVALUATE_H

#include "block.h"
#include "shared_call.h"

typedef struct {
    const sql_function *function;
    client *client;
    int64_t began_us;
    const call_terms *shared; /* if the gateway takes the calls; or NULL */
} evaluation;

/* The answers last as long as `scope`. */
status evaluate_block(arena *scope, const evaluation *how, block *rows, error *err);

#endif
