/* Reads the last 64 KiB of the file, and reads again only if the footer is longer. */
#include "table/footer_fetch.h"

enum {
    USUAL_TAIL = 64 * 1024, /* holds the footer of most files */
    /* Reading a local footer takes less time than starting a thread. */
    LOCAL_FILES_PER_THREAD = 64,
};

status footer_fetch(arena *scope, const storage *store, const location *file, footer *out,
                    error *err) {
    SCRATCH(work);
    slice tail;
    int64_t size = 0;
    size_t needed = 0;
    TRY(storage_read_tail(&work, store, file, USUAL_TAIL, &tail, &size, err));
    TRY_IN(footer_size(tail, size, &needed, err), err, "%s", file->uri);
    if (needed > tail.size)
        TRY(storage_read_tail(&work, store, file, needed, &tail, &size, err));
    TRY_IN(footer_parse(scope, tail, size, out, err), err, "%s", file->uri);
    return OK;
}

size_t footer_fetch_threads(const location *sample, size_t count) {
    return sample->store == STORE_FILE ? count / LOCAL_FILES_PER_THREAD : count;
}
