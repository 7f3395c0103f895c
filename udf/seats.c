/* A seat is a lock on a file in the state folder, so it is free again once its worker dies. Its
 * taker touches the file, which tells the others for how long it has been waiting. */
#include "seats.h"

#include "base/file.h"
#include "table/mark.h"

#include <inttypes.h>

enum {
    DEFAULT_SEATS = 12, /* of the 16 workers that icefence_function.xml gives each function */
    FIRST_WAIT_MS = 1,
    LONGEST_WAIT_MS = 20
};

/* ERR_TIMEOUT if the seat is taken; `*held_ms` then says for how long. */
static status try_seat(arena *holder, const char *stem, int64_t number, int64_t *held_ms,
                       error *err) {
    SCRATCH(attempt);
    const char *path = text_format(&attempt, "%s.%" PRId64, stem, number);
    TRY_ALLOC(path, err);
    file_info info;
    int file = -1;
    if (file_open(&attempt, path, OPEN_UPDATE, &file, err) != OK) {
        TRY(file_make_parents(path, err));
        TRY(file_open(&attempt, path, OPEN_UPDATE, &file, err));
    }
    if (os->try_lock(file, true) != 0) {
        *held_ms = os->stat(path, &info) == 0 ? os->wall_ms() - info.modified_ms : 0;
        return ERR_TIMEOUT;
    }
    TRY(file_write_at(file, path, slice_of("\n"), 0, err));
    arena_adopt(holder, &attempt);
    return OK;
}

status seat_take(arena *holder, const client *from, const catalog *in, const char *function,
                 int64_t began_us, error *err) {
    int64_t seats = pairs_int(catalog_settings(in), "sql.max-workers", DEFAULT_SEATS);
    int64_t timeout_ms = client_timeout_ms(from, in);
    const char *stem = text_format(holder, "%s/seats/%s.%016" PRIx64, from->state_dir, function,
                                   fingerprint_of(catalog_name(in)));
    TRY_ALLOC(stem, err);
    for (int attempt = 0; seats > 0; attempt += attempt < 30) {
        int64_t stalled = 0;
        for (int64_t i = 0, held_ms = 0; i < seats; i++) {
            /* A state folder that cannot be written is for the lookup to report. */
            if (try_seat(holder, stem, i, &held_ms, err) != ERR_TIMEOUT)
                return OK;
            stalled += held_ms > timeout_ms / 4;
        }
        if (stalled * 2 >= seats ||
            !sleep_before((deadline){began_us + timeout_ms * 1000},
                          1 + backoff_ms(attempt, FIRST_WAIT_MS, LONGEST_WAIT_MS)))
            return FAIL(err, ERR_UNAVAILABLE,
                        "%" PRId64 " other calls are still waiting on catalog '%s'; check that it "
                        "and its storage are healthy, or raise sql.max-workers",
                        seats, catalog_name(in));
    }
    return OK;
}
