/* A catalog, an S3 store and ClickHouse behind the I/O interface, on a clock that moves only when
 * something sleeps or is slow. No socket is opened. */
#ifndef ICEFENCE_TESTS_LIMITS_PEERS_H
#define ICEFENCE_TESTS_LIMITS_PEERS_H

#include "follow/follow.h"
#include "sides.h"

#define PEER_URL "http://127.0.0.1:1"
#define IN_TABLE(method, path) method " " PEER_URL "/b/t/" path

/* `attempt(ms)` has a step that takes `ms`. */
#define ASSERT_DEADLINE_FAILS(attempt, most_ms, code, words)                                       \
    do {                                                                                           \
        ASSERT_OK(attempt((most_ms)-1));                                                           \
        ASSERT_FAILS(attempt((most_ms) + 1), code, words);                                         \
    } while (0)

#define ASSERT_DEADLINE(attempt, most_ms) ASSERT_DEADLINE_FAILS(attempt, most_ms, ERR_TIMEOUT, "")

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    HOUR = 60 * MINUTE
};

typedef struct {
    /* Gives a body, or NULL for the usual reply, and may change `*code` from 200. */
    const char *(*answer)(const http_request *request, int *code);
    /* The first request whose body or "METHOD URL" holds `slow` takes `slow_ms`, or runs into its
     * deadline. */
    const char *slow;
    int64_t slow_ms;
    bool verifies; /* lookups check storage */
} peer_script;

/* A new client with an empty state folder. The catalog has shop.orders, in s3://b/t, with one
 * snapshot. `more` follows the keys of [catalog.default]. */
client *peers_start(peer_script script, const char *more);

table_ref orders_ref(void);

/* A script's `answer` to a commit that starts with set-properties: the table with those. */
const char *peers_set_properties(const http_request *request, int *code);

/* The reply to a load of shop.orders at this version, whose snapshot has this manifest list. */
const char *orders_reply(size_t version, const char *list);

/* The job that `keys` describe, or why there is none. */
status peers_job(peer_script script, const char *keys, follow_job **job);

/* Until the next start, a request whose path ends in "/`name`" gets `contents`. */
void peers_serve(const char *name, slice contents);

/* Makes another request slow, as in a script. */
void peers_delay(const char *slow, int64_t slow_ms);

/* Lets time pass. */
void peers_wait(int64_t duration_ms);

#endif
