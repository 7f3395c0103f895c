/* Rows are sorted into a lane for each catalog. Lanes run side by side, each with threads of its
 * own and a seat (seats.h), so a silent catalog delays only its own rows. Where a failure is just
 * one row's answer, a lane also adds threads in place of those that silent tables have stalled. */
#include "evaluate.h"

#include "base/parallel.h"
#include "seats.h"

enum {
    /* Sixteen more threads in each such part of the timeout reach their limit in half of it. */
    STALL_PARTS = 32
};

typedef struct {
    const evaluation *how;
    const catalog *catalog; /* NULL if no seat is needed */
    VECTOR(distinct_row *) rows;
    const error *refusal; /* of its seat */
} lane;

static status run_call(const lane *own, const sql_call *call, buf *answer, error *err) {
    const evaluation *how = own->how;
    if (own->refusal)
        return FAIL(err, own->refusal->code, "%.300s: %s", call->arguments[0].text.data,
                    own->refusal->message);
    bool answered = false;
    if (how->shared)
        TRY(shared_call(how->shared, how->function, call, answer, &answered, err));
    return answered ? OK : how->function->evaluate(call, answer, err);
}

static status evaluate_row(void *context, size_t index, arena *answers, error *err) {
    const lane *own = context;
    const sql_function *function = own->how->function;
    distinct_row *row = own->rows.items[index];
    SCRATCH(scope);
    sql_call call = {.scope = &scope,
                     .client = own->how->client,
                     .lookup = {.for_sql = true, .began_us = own->how->began_us}};
    memcpy(call.arguments, row->arguments, sizeof call.arguments);
    buf answer = buf_make(answers, largest_answer);
    status result = run_call(own, &call, &answer, err);
    if (result != OK && !function->write_failure)
        return result;
    if (result != OK) {
        buf_truncate(&answer, 0);
        function->write_failure(&answer, err);
    }
    row->answer = buf_contents(&answer);
    return buf_check(&answer, "the answer", err);
}

static status evaluate_lane(void *lanes, size_t index, arena *answers, error *err) {
    lane own = ((const lane *)lanes)[index];
    const evaluation *how = own.how;
    SCRATCH(seat);
    error refusal;
    if (own.catalog && seat_take(&seat, how->client, own.catalog, how->function->name,
                                 how->began_us, &refusal) != OK)
        own.refusal = &refusal;
    if (how->function->write_failure)
        return parallel_for_stalling(answers, own.rows.count,
                                     client_longest_timeout_ms(how->client) / STALL_PARTS,
                                     evaluate_row, &own, err);
    return parallel_for(answers, own.rows.count,
                        how->function->in_order ? 1 : PARALLEL_MOST_THREADS, evaluate_row, &own,
                        err);
}

/* NULL for a name that the function itself will refuse, or where catalogs need no keeping apart. */
static const catalog *catalog_of(const evaluation *how, const distinct_row *row) {
    SCRATCH(scope);
    error ignored;
    table_ref ref;
    catalog *found = NULL;
    slice name = row->arguments[0].text;
    if (how->client->catalogs.count > 1 && !how->function->in_order &&
        (table_ref_parse(&scope, name, &ref, &ignored) == OK ||
         namespace_ref_parse(&scope, name, &ref, &ignored) == OK))
        client_catalog(how->client, ref.catalog, &found, &ignored);
    return found;
}

status evaluate_block(arena *scope, const evaluation *how, block *rows, error *err) {
    VECTOR(lane) lanes = {0};
    for (size_t i = 0; i < rows->distinct.count; i++) {
        const catalog *named = catalog_of(how, &rows->distinct.items[i]);
        size_t at = 0;
        while (at < lanes.count && lanes.items[at].catalog != named)
            at++;
        TRY_ALLOC(at < lanes.count || VECTOR_PUSH(scope, &lanes), err);
        lanes.items[at].how = how;
        lanes.items[at].catalog = named;
        distinct_row **slot = VECTOR_PUSH(scope, &lanes.items[at].rows);
        TRY_ALLOC(slot, err);
        *slot = &rows->distinct.items[i];
    }
    return parallel_for_stalling(scope, lanes.count,
                                 client_longest_timeout_ms(how->client) / STALL_PARTS,
                                 evaluate_lane, lanes.items, err);
}
