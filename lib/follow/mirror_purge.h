/* Removes a mirror's deleted rows from disk, and merges its parts, without holding up its steps.
 *
 * Each step replaces the target, which would cancel any long rewrite of it. So a step leaves a
 * clone aside, the spare, for ClickHouse to rewrite at leisure. Once that is done, a later step
 * starts from the spare and its snapshot, instead of from the target. */
#ifndef ICEFENCE_FOLLOW_MIRROR_PURGE_H
#define ICEFENCE_FOLLOW_MIRROR_PURGE_H

#include "follow/mirror_rows.h"

/* How large a load or a purge lets parts grow, for a table whose files are those of `diff->after`.
 */
int64_t purge_merge_bytes(const snapshot_diff *diff);

/* In how many milliseconds a purge must begin, or the spare be looked at. At most `longest_ms`. */
int64_t purge_next_ms(const follow_job *job, const mirror_cursor *at, int64_t longest_ms);

/* Whether the target may still store rows that were deleted more than `purge-ms` ago. */
bool purge_is_overdue(const follow_job *job, const mirror_cursor *at);

typedef enum {
    SPARE_NONE,
    SPARE_BUSY,
    SPARE_READY,
    SPARE_LOST /* someone dropped or changed it */
} spare_state;

status purge_look(arena *scope, const ledger *book, spare_state *out, error *err);

/* Ends an attempt whose copy is complete: notes its dead rows, and starts a purge if one is due. */
status purge_if_due(const mirror_attempt *in, const mirror_facts *copy, mirror_cursor *after,
                    error *err);

#endif
