/* Reads the last 64 KiB of the file, and reads again only if the footer is longer. */
#include "table/footer_fetch.h"

enum {
    USUAL_TAIL = 64 * 1024, /* holds the footer of most files */
    /* Reading a local footer takes less time than starting a thread. */
    LOCAL_FILES_PER_THREAD = 64,
};

status footer_fetch_bytes(arena *scope, tail_reader read, const void *context, const location *file,
                          slice *tail, int64_t *file_size, error *err) {
    size_t needed = 0;
    TRY(read(context, scope, USUAL_TAIL, tail, file_size, err));
    TRY_IN(footer_size(*tail, *file_size, &needed, err), err, "%s", file->uri);
    return needed > tail->size ? read(context, scope, needed, tail, file_size, err) : OK;
}

typedef struct {
    const storage *store;
    const location *file;
} stored_tail;

static status read_stored(const void *context, arena *scope, size_t size, slice *tail,
                          int64_t *file_size, error *err) {
    const stored_tail *of = context;
    return storage_read_tail(scope, of->store, of->file, size, tail, file_size, err);
}

status footer_fetch(arena *scope, const storage *store, const location *file, footer *out,
                    error *err) {
    SCRATCH(work);
    slice tail;
    int64_t size = 0;
    TRY(footer_fetch_bytes(&work, read_stored, &(stored_tail){store, file}, file, &tail, &size,
                           err));
    TRY_IN(footer_parse(scope, tail, size, out, err), err, "%s", file->uri);
    return OK;
}

size_t footer_fetch_threads(const location *sample, size_t count) {
    return sample->store == STORE_FILE ? count / LOCAL_FILES_PER_THREAD : count;
}
