/* The line in which the writers of one host wait to commit to a table, in order of arrival. Taking
 * turns only spares them conflicts, so nothing here fails: after any trouble a writer goes ahead.
 *
 * A writer that waits may offer its work to the one in front, which then answers it. What offers
 * and answers hold is up to ingest/group_commit.c. */
#ifndef ICEFENCE_COMMIT_TURN_H
#define ICEFENCE_COMMIT_TURN_H

#include "table/client.h"

/* A place in the line. All zeroes is none. */
typedef struct {
    arena scope;
    const char *folder;
    const char *name; /* of its ticket, without a suffix; NULL while it has no place */
    int file;
    const char *offer_path; /* or NULL */
    int64_t offer_size;
} commit_turn;

/* Names the files that a host keeps for the table's writers. NULL when memory runs out. */
const char *turn_key(arena *scope, const client *from, const table_ref *table);

/* Joins the end of the line, unless `turn` has a place already. */
void turn_join(commit_turn *turn, const client *from, const table_ref *table);

/* Returns once `turn` is first, or has waited long enough. While an offer is open it also returns
 * with the answer to that, and otherwise with NULL. */
const json *turn_wait(commit_turn *turn, deadline due);

/* Shows the others that this writer still runs. One that stops doing so loses its place. */
void turn_renew(const commit_turn *turn);

/* Sleeps without losing the place. */
void turn_sleep(const commit_turn *turn, deadline until);

void turn_leave(commit_turn *turn);

/* Opens an offer, a JSON object, to writers that ask for the same `kind`. */
void turn_offer(commit_turn *turn, const char *kind, slice offer);

/* Closes the offer. False means that a writer may have taken it. */
bool turn_withdraw(commit_turn *turn);

typedef struct {
    const char *path;
    int file;
    slice text;
} taken_offer;

typedef VECTOR(taken_offer) taken_offers;

/* Takes up to `most` open offers, oldest first. No offer is taken twice. */
taken_offers turn_take_offers(arena *scope, const commit_turn *turn, const char *kind, size_t most);

/* `answer` is a JSON object. With `done`, the offer's writer leaves the line. */
void turn_answer(const taken_offer *offer, slice answer, bool done);

#endif
