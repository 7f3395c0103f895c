/* A purge begins once a deleted row is half of `purge-ms` old, or the parts have become many. It is
 * over when the spare has no deleted rows and no merges. Merges are waited for only until the other
 * half has passed. */
#include "follow/mirror_purge.h"

#include "base/os.h"
#include "follow/clone.h"

enum {
    DEFAULT_PURGE_MS = 3600 * 1000,
    LOOK_MS = 1000,
    SPARE_PARTS = 64
};

static int64_t half_ms(const follow_job *job) {
    return pairs_int(job->settings, "purge-ms", DEFAULT_PURGE_MS) / 2;
}

/* A step links every part, and rewrites the whole mask of each part that it touches. The sum of the
 * two is least for parts of about twice the square root of the table's size, in MiB. */
int64_t purge_merge_bytes(const snapshot_diff *diff) {
    const table_files *files = &diff->after->live.files;
    double table_mib = 0;
    for (size_t i = 0; i < files->count; i++)
        table_mib += (double)files->items[i].file->size / MIB;
    int64_t part_mib = 16;
    while (part_mib < 65536 && (double)(part_mib * part_mib) < 4 * table_mib)
        part_mib *= 2;
    return part_mib * (int64_t)MIB;
}

int64_t purge_next_ms(const follow_job *job, const mirror_cursor *at, int64_t longest_ms) {
    int64_t next_ms = at->spare           ? LOOK_MS
                      : at->dead_since_ms ? half_ms(job) - (os->wall_ms() - at->dead_since_ms)
                                          : longest_ms;
    return next_ms < 0 ? 0 : next_ms < longest_ms ? next_ms : longest_ms;
}

bool purge_is_overdue(const follow_job *job, const mirror_cursor *at) {
    return at->dead_since_ms && os->wall_ms() - at->dead_since_ms > 2 * half_ms(job);
}

status purge_look(arena *scope, const ledger *book, spare_state *out, error *err) {
    const mirror_cursor *at = &book->position.mirror;
    sql_table spare = {book->database, at->spare};
    mirror_facts facts;
    clickhouse_result merges = {0};
    *out = SPARE_NONE;
    if (!at->spare)
        return OK;
    TRY(mirror_inspect(scope, book->job, &spare, NULL, &facts, err));
    if (!facts.has_dead_rows && os->wall_ms() - at->spare_since_ms < half_ms(book->job))
        TRY(clickhouse_select(
            scope, &book->job->server,
            sql_format(scope, "SELECT 1 FROM system.merges WHERE database = $q AND table = $q",
                       spare.database, spare.name),
            1, &merges, err));
    *out = !facts.uuid || facts.seal.rows != at->spare_rows ? SPARE_LOST
           : facts.has_dead_rows || merges.row_count > 0    ? SPARE_BUSY
                                                            : SPARE_READY;
    return OK;
}

status purge_if_due(const mirror_attempt *in, const mirror_facts *copy, mirror_cursor *after,
                    error *err) {
    const follow_job *job = in->book->job;
    if (!copy->has_dead_rows)
        after->dead_since_ms = 0;
    else if (!after->dead_since_ms)
        after->dead_since_ms = os->wall_ms();
    if (after->spare ||
        (purge_next_ms(job, after, 1) > 0 && copy->parts <= 2 * after->merged_parts + SPARE_PARTS))
        return OK;
    sql_table spare = ledger_table(in->scope, in->book, "spare", in->id);
    TRY(mirror_create(in->layout, &spare, purge_merge_bytes(&in->diff), err));
    TRY(clone_parts(job, in->copy, &spare, err));
    clickhouse_query purge = {
        .sql = sql_format(in->scope, "ALTER TABLE $t APPLY DELETED MASK", &spare)};
    TRY_ALLOC(pairs_add(in->scope, &purge.settings, "mutations_sync", "0"), err);
    if (copy->has_dead_rows)
        TRY(job_change_with(job, purge, err));
    after->spare = spare.name;
    after->spare_snapshot_id = in->table->snapshot ? in->table->snapshot->id : 0;
    after->spare_rows = copy->seal.rows;
    after->spare_since_ms = os->wall_ms();
    return OK;
}
