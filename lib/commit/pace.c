/* Enforces W8 (Fair) between hosts, and towards other engines.
 *
 * A commit loses if another lands between its load and its request. Nothing tells the winner, and
 * Spark and PyIceberg give up after five attempts, so room has to be left unasked. How long their
 * attempts take depends on the distance to the catalog and on the size of the metadata. So does our
 * own exchange with the catalog, and the room is a multiple of that. They wait 100 ms and then
 * 200 ms, so if our commits are 150 ms plus one and a half of their attempts apart, one of their
 * first three gets in.
 *
 * N hosts that stream to one branch each go N times as slowly, which leaves the same room in all
 * and gives each an even share. They learn of each other from the snapshots that they build on.
 *
 * Stored forms: the summary key icefence.streams is "v1 HOST:SEQUENCE ...", with the sequence
 * number of each host's last commit. The file pace/KEY in the state folder has the host's name and
 * the end of its pause; it is overwritten in place, and never synced. */
#include "commit/pace.h"

#include "base/file.h"
#include "base/random.h"
#include "base/trace.h"
#include "commit/ancestry.h"
#include "commit/turn.h"
#include "json/state_file.h"

#include <inttypes.h>

#define STREAMS_KEY "icefence.streams"
#define ROOM_KEY "commit.room-ms"

enum {
    ROOM_PER_EXCHANGE = 5,
    SHORTEST_ROOM_MS = 150,
    LONGEST_ROOM_MS = 1500,
    LONGEST_PAUSE_MS = 8000,
    SEARCHED_SNAPSHOTS = 16,
    COUNTED_HOSTS = 64,
    FILE_BYTES = 128,
};

static const state_format format = {"the pace", 1, FILE_BYTES};

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : value > most ? most : value;
}

commit_pace pace_read(arena *scope, const client *from, const table_ref *table) {
    const char *key = turn_key(scope, from, table);
    commit_pace pace = {.path = key ? text_format(scope, "%s/pace/%s", from->state_dir, key) : NULL,
                        .host = (int64_t)(random_u64() >> 32)};
    json *root = NULL;
    int64_t until_ms = 0;
    error ignored;
    if (pace.path && state_file_read(scope, &format, pace.path, &root, &ignored) == OK) {
        (void)json_get_int64(root, "host", JSON_OPTIONAL, &pace.host, &ignored);
        (void)json_get_int64(root, "until-ms", JSON_OPTIONAL, &until_ms, &ignored);
    }
    int64_t now_ms = os->wall_ms(); /* which may have been set back */
    pace.resume = deadline_in(clamp(until_ms, now_ms, now_ms + LONGEST_PAUSE_MS) - now_ms);
    return pace;
}

static int64_t configured_room_ms(const catalog *in, const pairs *properties) {
    return pairs_int(catalog_settings(in), ROOM_KEY, pairs_int(properties, ROOM_KEY, ABSENT));
}

bool pace_is_asked_for(const catalog *in, const pairs *properties) {
    return configured_room_ms(in, properties) > 0;
}

/* Other writers do not pass the list on, so it may lie a few snapshots back. */
static status find_streams(arena *scope, const commit_base *base, text_list *words, error *err) {
    const snapshot *each = base->parent;
    for (int left = SEARCHED_SNAPSHOTS; each && left > 0 && words->count == 0; left--) {
        pairs summary = {0};
        TRY(snapshot_summary(scope, each, &summary, err));
        TRY_ALLOC(text_split(scope, pairs_get(&summary, STREAMS_KEY), ' ', words), err);
        each = snapshot_parent(base->metadata, each);
    }
    if (words->count > 0 && !text_equal(words->items[0], "v1"))
        words->count = 0;
    return OK;
}

status pace_sign(arena *scope, commit_pace *pace, const commit_base *base, pairs *summary,
                 error *err) {
    text_list words = {0};
    TRY(find_streams(scope, base, &words, err));
    int64_t next = base->metadata->last_sequence_number + 1;
    int64_t oldest = next - 2 * (int64_t)words.count; /* a host that missed two rounds has left */
    buf list = buf_make(scope, 4 * KIB);
    buf_format(&list, "v1 %" PRId64 ":%" PRId64, pace->host, next);
    pace->hosts = 1;
    for (size_t i = 1; i < words.count && pace->hosts < COUNTED_HOSTS; i++) {
        const char *word = words.items[i], *colon = strchr(word, ':');
        int64_t host = 0, last = 0;
        if (!colon || !slice_to_int64((slice){word, (size_t)(colon - word)}, &host) ||
            !slice_to_int64(slice_of(colon + 1), &last) || host == pace->host || last < oldest)
            continue;
        buf_format(&list, " %" PRId64 ":%" PRId64, host, last);
        pace->hosts++;
    }
    TRY(buf_check(&list, "the list of streams", err));
    TRY_ALLOC(pairs_add(scope, summary, STREAMS_KEY, list.data), err);
    return OK;
}

static status write_pace(const commit_pace *pace, int64_t pause_ms, error *err) {
    SCRATCH(scope);
    buf text;
    json_writer to = state_begin(&scope, &format, &text);
    json_put_int(&to, "host", pace->host);
    json_put_int(&to, "until-ms", os->wall_ms() + pause_ms);
    const char *object = NULL;
    TRY(state_end(&to, &format, &object, err));
    const char *padded = text_format(&scope, "%-*s\n", FILE_BYTES - 1, object);
    TRY_ALLOC(padded && pace->path, err);
    int file = -1;
    TRY(file_make_parents(pace->path, err));
    TRY(file_open(&scope, pace->path, OPEN_UPDATE, &file, err));
    return file_write_at(file, pace->path, slice_of(padded), 0, err);
}

void pace_leave_room(const commit_pace *pace, const catalog *in, const pairs *properties,
                     int64_t exchange_ms) {
    int64_t room_ms = configured_room_ms(in, properties);
    if (room_ms < 0)
        room_ms = clamp(SHORTEST_ROOM_MS + ROOM_PER_EXCHANGE * exchange_ms, 0, LONGEST_ROOM_MS);
    room_ms = clamp(room_ms, 0, LONGEST_PAUSE_MS);
    int64_t pause_ms = room_ms ? pace->hosts * (room_ms + exchange_ms) - exchange_ms : 0;
    pause_ms = clamp(pause_ms, 0, LONGEST_PAUSE_MS);
    TRACE("commit", "leaving %" PRId64 " ms for other writers; hosts that stream: %" PRId64,
          pause_ms, pace->hosts);
    error ignored;
    (void)write_pace(pace, pause_ms, &ignored);
}
