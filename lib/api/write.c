/* The C API's icefence_commit and icefence_recover. They check their arguments, and leave the work
 * to ingest/ingest.c and commit/recover.c. */
#include "api/handle.h"
#include "commit/recover.h"
#include "ingest/ingest.h"

_Static_assert((int)ICEFENCE_COMMITTED == (int)BATCH_COMMITTED &&
                   (int)ICEFENCE_ALREADY_COMMITTED == (int)BATCH_REPLAYED &&
                   (int)ICEFENCE_EMPTY == (int)BATCH_EMPTY,
               "the public outcomes repeat the internal ones");

typedef struct {
    icefence_commit_info info;
    char warning[ERROR_MESSAGE_SIZE];
} commit_result;

static status commit(const icefence *handle, const char *name, const char *const *files,
                     size_t file_count, const char *id, unsigned flags, commit_result *out,
                     error *err) {
    if (!handle || !name || (file_count > 0 && !files))
        return FAIL(err, ERR_INVALID, "the handle, the table and the files must not be NULL");
    if (flags >= 2 * ICEFENCE_CREATE_V3)
        return FAIL(err, ERR_INVALID, "the flags %u include one that this version lacks", flags);
    SCRATCH(scope);
    table_ref table;
    batch one = {.upload = flags & ICEFENCE_UPLOAD};
    TRY(table_ref_parse(&scope, slice_of(name), &table, err));
    TRY(batch_id_parse(&scope, slice_of(id), &one.id, err));
    if (id && !one.id.text)
        return FAIL(err, ERR_INVALID, "the batch id is empty; pass NULL for none");
    for (size_t i = 0; i < file_count; i++) {
        if (!files[i])
            return FAIL(err, ERR_INVALID, "file %zu is NULL", i);
        TRY_ALLOC(text_list_add(&scope, &one.files, files[i]), err);
    }
    commit_options options = {.create = flags & (ICEFENCE_CREATE | ICEFENCE_CREATE_V3),
                              .format_version = flags & ICEFENCE_CREATE_V3 ? 3 : 2,
                              .own = flags & ICEFENCE_OWN};
    TRY(commit_batch(handle->client, &table, &options, &one, err));
    bool unknown = one.outcome == BATCH_REPLAYED && one.in_branch == ANCESTRY_UNKNOWN;
    out->info =
        (icefence_commit_info){.outcome = (icefence_outcome)one.outcome,
                               .snapshot_id = one.snapshot_id,
                               .added_files = one.file_count,
                               .added_records = one.row_count,
                               .rolled_back = unknown ? -1 : one.in_branch == ANCESTRY_LEFT,
                               .warning = memcpy(out->warning, one.warning, sizeof one.warning)};
    return OK;
}

icefence_status icefence_commit(icefence *handle, const char *table, const char *const *files,
                                size_t file_count, const char *id, unsigned flags,
                                icefence_commit_info **info, icefence_error *failure) {
    error err;
    /* Allocated first, since a commit that has landed must not be reported as failed. */
    commit_result *result = api_result(&(commit_result){0}, sizeof *result, NULL, 0);
    status outcome = result ? commit(handle, table, files, file_count, id, flags, result, &err)
                            : FAIL(&err, ERR_MEMORY, "out of memory");
    if (info)
        *info = outcome == OK ? &result->info : NULL;
    if (!info || outcome != OK)
        icefence_free(result);
    return api_finish(outcome, &err, failure);
}

static status recover(const icefence *handle, const char *name, error *err) {
    if (!handle)
        return FAIL(err, ERR_INVALID, "the handle must not be NULL");
    SCRATCH(scope);
    table_ref only;
    recoveries all;
    if (name)
        TRY(table_ref_parse(&scope, slice_of(name), &only, err));
    TRY(recover_commits(&scope, handle->client, &(recover_options){.only = name ? &only : NULL},
                        &all, err));
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].outcome == RECOVERED_UNSETTLED)
            return FAIL(err, ERR_UNKNOWN, "%s: %s", all.items[i].table, all.items[i].reason);
    return OK;
}

icefence_status icefence_recover(icefence *handle, const char *table, icefence_error *failure) {
    error err;
    return api_finish(recover(handle, table, &err), &err, failure);
}
