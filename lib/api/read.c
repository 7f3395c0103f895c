/* The C API's read functions. Each resolves the table in an arena of its own, and copies the result
 * out for the caller. */
#include "api/handle.h"
#include "plan/scan.h"
#include "table/head.h"

static status look_up(arena *scope, const icefence *handle, const char *name, const void *result,
                      resolved_table *table, error *err) {
    if (!handle || !name || !result)
        return FAIL(err, ERR_INVALID, "the handle, the table and the result must not be NULL");
    return resolve_text(scope, handle->client, slice_of(name), &(resolve_options){0}, table, err);
}

static status head(const icefence *handle, const char *name, icefence_head_info **out, error *err) {
    static const size_t texts[] = {
        offsetof(icefence_head_info, metadata_location), offsetof(icefence_head_info, table_uuid),
        offsetof(icefence_head_info, ref), offsetof(icefence_head_info, verified)};
    SCRATCH(scope);
    resolved_table table;
    table_head found;
    TRY(look_up(&scope, handle, name, out, &table, err));
    TRY(table_head_of(&table, &found, err));
    icefence_head_info info = {
        found.metadata_location, found.table_uuid,   found.ref,         found.verified,
        found.format_version,    found.has_snapshot, found.snapshot_id, found.sequence_number,
        found.committed_at_ms,   found.total_records};
    TRY_ALLOC(*out = api_result(&info, sizeof info, texts, COUNT_OF(texts)), err);
    return OK;
}

icefence_status icefence_head(icefence *handle, const char *table, icefence_head_info **info,
                              icefence_error *failure) {
    error err;
    if (info)
        *info = NULL;
    return api_finish(head(handle, table, info, &err), &err, failure);
}

static status attach(const icefence *handle, const char *name, char **out, error *err) {
    SCRATCH(scope);
    resolved_table table;
    const char *sql = NULL;
    TRY(look_up(&scope, handle, name, out, &table, err));
    TRY(attach_select(&scope, handle->client, &table, &sql, err));
    TRY_ALLOC(*out = api_result(sql, strlen(sql) + 1, NULL, 0), err);
    return OK;
}

icefence_status icefence_attach(icefence *handle, const char *table, char **select,
                                icefence_error *failure) {
    error err;
    if (select)
        *select = NULL;
    return api_finish(attach(handle, table, select, &err), &err, failure);
}
