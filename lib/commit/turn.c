/* Enforces W8 (Fair) within a host: writers go in order, and one that is paused loses its place.
 *
 * A place is a ticket, a file turns/KEY-TIME-RANDOM in the state folder that its writer keeps
 * locked. Those who wait watch the oldest ticket. They remove it if it is not locked, or if it has
 * not been written to for a while. No ticket outlives its writer for long, so none is synced.
 *
 * An offer is written into the ticket, which is then renamed to end in .KIND. The writer in front
 * takes it by renaming that to .taken, and its own writer withdraws it by renaming it back, so only
 * one of them succeeds. The answer is appended, and can still be read after the ticket is removed.
 */
#include "commit/turn.h"

#include "base/file.h"
#include "base/random.h"
#include "base/trace.h"
#include "iceberg/metadata.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    PATIENCE_MS = 1500, /* with a writer that shows no sign of life */
    RENEWAL_MS = PATIENCE_MS / 5,
    LONGEST_WAIT_MS = 10 * 1000,
    SHORTEST_POLL_US = 200,
    LONGEST_POLL_US = 20 * 1000,
    KEY_DIGITS = 16,
    ANSWER_BYTES = 8 * 1024,
    OFFER_BYTES = 1024 * 1024,
};

typedef struct {
    const char *name;
    int64_t modified_ms;
} ticket;

typedef struct {
    arena *scope;
    const char *key;
    VECTOR(ticket) tickets;
} line;

const char *turn_key(arena *scope, const client *from, const table_ref *table) {
    catalog *in = NULL;
    error ignored;
    if (client_catalog(from, table->catalog, &in, &ignored) != OK)
        return NULL;
    const char *name =
        table_ref_text(scope, &(table_ref){catalog_name(in), table->id, NULL, ABSENT});
    return name ? text_format(scope, "%016" PRIx64, (uint64_t)XXH3_64bits(name, strlen(name)))
                : NULL;
}

static const char *path_of(arena *scope, const commit_turn *turn, const char *name,
                           const char *suffix) {
    return text_format(scope, "%s/%.*s%s%s", turn->folder, (int)strcspn(name, "."), name,
                       *suffix ? "." : "", suffix);
}

static status make_ticket(commit_turn *turn, const client *from, const table_ref *table,
                          error *err) {
    arena *scope = &turn->scope;
    const char *key = turn_key(scope, from, table);
    TRY_ALLOC(key && (turn->folder = text_format(scope, "%s/turns", from->state_dir)), err);
    const char *name = text_format(scope, "%s-%016" PRIx64 "-%016" PRIx64, key,
                                   (uint64_t)os->monotonic_us(), random_u64());
    const char *path = name ? path_of(scope, turn, name, "") : NULL;
    TRY_ALLOC(path, err);
    /* The folder is mostly empty, and making sure of an empty one costs an fsync. */
    if (file_open(scope, path, OPEN_UPDATE, &turn->file, err) != OK) {
        TRY(file_make_parents(path, err));
        TRY(file_open(scope, path, OPEN_UPDATE, &turn->file, err));
    }
    TRY(file_check(os->try_lock(turn->file, true), "lock", path, err));
    turn->name = name;
    return OK;
}

void turn_join(commit_turn *turn, const client *from, const table_ref *table) {
    error trouble;
    if (turn->name || make_ticket(turn, from, table, &trouble) == OK)
        return;
    TRACE("commit", "going ahead without a turn: %s", trouble.message);
    turn_leave(turn);
}

static bool on_ticket(void *context, const char *name, const file_info *info) {
    line *all = context;
    if (strncmp(name, all->key, KEY_DIGITS) != 0)
        return true;
    const char *copy = text_copy(all->scope, name);
    ticket *next = copy ? VECTOR_PUSH(all->scope, &all->tickets) : NULL;
    if (next)
        *next = (ticket){copy, info->modified_ms};
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const ticket *)a)->name, ((const ticket *)b)->name);
}

static line list_line(arena *scope, const commit_turn *turn) {
    line all = {.scope = scope, .key = turn->name};
    (void)os->list(turn->folder, on_ticket, &all);
    if (all.tickets.count > 1)
        qsort(all.tickets.items, all.tickets.count, sizeof(ticket), by_name);
    return all;
}

static bool is_abandoned(const char *path) {
    SCRATCH(scope);
    error ignored;
    int file = -1;
    return file_open(&scope, path, OPEN_READ, &file, &ignored) == OK &&
           os->try_lock(file, false) == 0;
}

/* The ticket in front, as it was last seen to change. */
typedef struct {
    uint64_t state;
    deadline given_up;
} watch;

static bool is_first(const commit_turn *turn, watch *front) {
    SCRATCH(scope);
    line all = list_line(&scope, turn);
    for (size_t i = 0; i < all.tickets.count; i++) {
        const ticket *each = &all.tickets.items[i];
        const char *path = text_format(&scope, "%s/%s", turn->folder, each->name);
        if (!path || strcmp(each->name, turn->name) >= 0)
            break;
        uint64_t state =
            XXH3_64bits_withSeed(each->name, strlen(each->name), (uint64_t)each->modified_ms);
        if (state != front->state)
            *front = (watch){state, deadline_in(PATIENCE_MS)};
        if (deadline_left_ms(front->given_up) > 0 && !is_abandoned(path))
            return false;
        TRACE("commit", "passing %s, whose writer has ended or stalled", path);
        (void)os->remove(path);
    }
    return true;
}

static const json *read_answer(commit_turn *turn) {
    char text[ANSWER_BYTES];
    json *answer = NULL;
    error ignored;
    int64_t size = turn->offer_path ? os->read(turn->file, text, sizeof text, turn->offer_size) : 0;
    if (size <= 0 || json_parse(&turn->scope, (slice){text, (size_t)size}, &answer, &ignored) != OK)
        return NULL;
    turn->offer_path = NULL;
    return answer;
}

const json *turn_wait(commit_turn *turn, deadline due) {
    watch front = {0};
    int64_t began_us = os->monotonic_us();
    due = deadline_earlier(due, deadline_in(LONGEST_WAIT_MS));
    while (turn->name) {
        bool over = is_first(turn, &front) || deadline_left_ms(due) == 0;
        const json *answer = read_answer(turn); /* second, as a writer answers before it leaves */
        if (answer || over)
            return answer;
        int64_t wait_us = SHORTEST_POLL_US + (os->monotonic_us() - began_us) / 8;
        os->sleep_us(wait_us < LONGEST_POLL_US ? wait_us : LONGEST_POLL_US);
    }
    return NULL;
}

/* An offer starts with a space, so this changes only the file's time. */
void turn_renew(const commit_turn *turn) {
    if (turn->name)
        (void)os->write(turn->file, " ", 1, 0);
}

void turn_sleep(const commit_turn *turn, deadline until) {
    for (int64_t left_ms = 0; (left_ms = deadline_left_ms(until)) > 0;) {
        turn_renew(turn);
        os->sleep_us((left_ms < RENEWAL_MS ? left_ms : RENEWAL_MS) * 1000);
    }
}

void turn_leave(commit_turn *turn) {
    const char *path = turn->name ? path_of(&turn->scope, turn, turn->name, "") : NULL;
    if (path && os->remove(path) != 0 && (path = path_of(&turn->scope, turn, turn->name, "taken")))
        (void)os->remove(path);
    arena_free(&turn->scope);
    *turn = (commit_turn){0};
}

void turn_offer(commit_turn *turn, const char *kind, slice offer) {
    if (!turn->name || offer.size >= OFFER_BYTES)
        return;
    error ignored;
    const char *plain = path_of(&turn->scope, turn, turn->name, "");
    const char *open = path_of(&turn->scope, turn, turn->name, kind);
    const char *text = text_format(&turn->scope, " %.*s", SLICE_ARGS(offer));
    if (!plain || !open || !text ||
        file_write_at(turn->file, plain, slice_of(text), 0, &ignored) != OK)
        return;
    turn->offer_size = (int64_t)offer.size + 1;
    turn->offer_path = os->rename(plain, open) == -ENOENT ? NULL : open;
}

bool turn_withdraw(commit_turn *turn) {
    const char *open = turn->offer_path;
    if (!open)
        return true;
    turn->offer_path = NULL;
    const char *plain = path_of(&turn->scope, turn, turn->name, "");
    return plain && os->rename(open, plain) == 0;
}

static status take(arena *scope, const commit_turn *turn, const char *name, taken_offer *out,
                   error *err) {
    const char *open = text_format(scope, "%s/%s", turn->folder, name);
    TRY_ALLOC(open && (out->path = path_of(scope, turn, name, "taken")), err);
    if (is_abandoned(open))
        return FAIL(err, ERR_NOT_FOUND, "the writer of %s has ended", open);
    TRY(file_check(os->rename(open, out->path), "rename", open, err));
    TRY(file_open(scope, out->path, OPEN_UPDATE, &out->file, err));
    return file_read(scope, out->path, OFFER_BYTES, &out->text, err);
}

taken_offers turn_take_offers(arena *scope, const commit_turn *turn, const char *kind,
                              size_t most) {
    taken_offers taken = {0};
    line all = turn->name ? list_line(scope, turn) : (line){0};
    for (size_t i = 0; i < all.tickets.count && taken.count < most; i++) {
        const char *dot = strchr(all.tickets.items[i].name, '.');
        taken_offer *next = dot && text_equal(dot + 1, kind) ? VECTOR_PUSH(scope, &taken) : NULL;
        error trouble;
        if (next && take(scope, turn, all.tickets.items[i].name, next, &trouble) != OK) {
            TRACE("commit", "leaving an offer: %s", trouble.message);
            taken.count--;
        }
    }
    return taken;
}

void turn_answer(const taken_offer *offer, slice answer, bool done) {
    error ignored;
    if (file_write_at(offer->file, offer->path, answer, (int64_t)offer->text.size, &ignored) ==
            OK &&
        done)
        (void)os->remove(offer->path);
}
