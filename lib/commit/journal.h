/* The durable record, in the state folder, of each commit that this host has begun and not settled.
 *
 * The journal is a set of slot files. A writer locks an idle one, so an unsettled slot that nobody
 * has locked belongs to a writer that died or gave up. */
#ifndef ICEFENCE_COMMIT_JOURNAL_H
#define ICEFENCE_COMMIT_JOURNAL_H

#include "base/map.h"
#include "iceberg/metadata.h"

enum {
    JOURNAL_MOST_SLOTS = 4096,
    JOURNAL_MOST_BYTES = 512 * 1024 * 1024, /* of one record */
};

/* Adds as keys of `uris` the normalised URI of every file that an unsettled commit, running or not
 * and to any table, writes or registers. Nothing may delete these. */
status journal_unsettled_files(arena *scope, const char *state_dir, map *uris, error *err);

/* One attempt at a commit: all that is needed to judge it, resend it and clean up after it. */
typedef struct {
    const char *table; /* a reference with its catalog, without a ref */
    const char *table_uuid;
    const char *branch;
    int64_t snapshot_id;
    int64_t parent_id;   /* or ABSENT */
    int64_t asserted_id; /* the branch's head, or ABSENT if the branch is new */
    int64_t sequence_number;
    /* A table property that the commit sets to a value that no other commit gives it, or NULL. It
     * shows the outcome after the snapshot has expired. */
    const char *witness_key;
    const char *witness_before; /* "" if it was not set */
    const char *witness_after;
    const char *request;
    const char *idempotency_key; /* or NULL */
    int64_t began_ms;
    text_list written;    /* the files that we write for it */
    text_list registered; /* data files that were there already */
} commit_attempt;

typedef enum {
    SLOT_IDLE = '-',
    SLOT_WRITING = 'w', /* files may exist; the request was never sent */
    SLOT_SENT = 's',    /* the request may have been sent */
    SLOT_DAMAGED = '?', /* never written: the slot does not tell which of these it is in */
} slot_state;

typedef struct {
    const char *path;
    int file;
    bool passed_damage; /* journal_acquire came across a damaged slot on its way to this one */
} journal_slot;

/* Holds an idle slot until `holder` ends. A damaged one is never used again. */
status journal_acquire(arena *holder, const char *state_dir, journal_slot *out, error *err);

/* Fills a slot just acquired, in state SLOT_WRITING. Call it before writing the attempt's files. */
status journal_begin(const journal_slot *slot, const commit_attempt *attempt, error *err);

/* The state is on stable storage, with the record, when this returns; SLOT_IDLE need not be. */
status journal_set(const journal_slot *slot, slot_state state, error *err);

/* Hands over to the record of a rebuilt attempt, which may reuse files of the old one. A crash
 * leaves at least one of the two, and once this has returned, only the new one. */
status journal_supersede(const journal_slot *old, const journal_slot *next, error *err);

typedef struct {
    const char *path;
    slot_state state;
    commit_attempt attempt; /* all zeroes if the record is damaged, or a crash cut it short */
} journal_entry;

typedef VECTOR(journal_entry) journal_entries;

/* Every unsettled commit, without taking locks. */
status journal_list(arena *scope, const char *state_dir, journal_entries *out, error *err);

/* Holds the entry's slot until `holder` ends, and reads the entry again, which may now be idle.
 * ERR_TIMEOUT means that its writer is still running. */
status journal_take(arena *holder, journal_entry *entry, journal_slot *out, error *err);

/* The same for one who only looks: it needs no right to write, and shuts no other such reader out.
 */
status journal_inspect(arena *holder, journal_entry *entry, error *err);

/* Takes a damaged slot out of the journal, and keeps its file under another name. */
status journal_set_aside(const journal_slot *slot, error *err);

#endif
