/* Lets the end-to-end tests drive streamed reads and writes. Keys come from the environment.
 *
 *   storage-copy get LOCATION OFFSET SIZE THREADS   the range, to standard output
 *   storage-copy put LOCATION FILE
 *
 * With several threads, `get` reads the range once on each, and prints only the first copy. */
#include "base/file.h"
#include "base/parallel.h"
#include "storage/storage.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    storage store;
    location file;
    int64_t offset;
    int64_t size;
} transfer;

static status write_to(void *out, slice bytes, error *err) {
    if (out && (fwrite(bytes.data, 1, bytes.size, out) != bytes.size || fflush(out) != 0))
        return FAIL(err, ERR_UNAVAILABLE, "the sink is full");
    return OK;
}

static status get(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const transfer *job = context;
    byte_sink sink = {write_to, index == 0 ? stdout : NULL};
    return storage_read_range(&job->store, &job->file, job->offset, job->size, sink, err);
}

static status run(int count, char **words, error *err) {
    SCRATCH(scope);
    if (count != 4 && count != 6)
        return FAIL(err, ERR_INVALID, "wrong arguments");
    transfer job = {.store = storage_from_properties(NULL)};
    job.store.due = deadline_in(60000);
    TRY(location_parse_list(&scope, words[2], &job.store.allowed, err));
    TRY(storage_locate(&scope, &job.store, words[2], &job.file, err));
    if (count == 6) {
        job.offset = strtoll(words[3], NULL, 10);
        job.size = strtoll(words[4], NULL, 10);
        size_t threads = strtoul(words[5], NULL, 10);
        return parallel_for(&scope, threads, threads, get, &job, err);
    }
    file_info info = {0};
    byte_source contents;
    TRY(file_check(os->stat(words[3], &info), "find", words[3], err));
    TRY(file_as_source(&scope, words[3], 0, info.size, &contents, err));
    return storage_create_from(&job.store, &job.file, &contents, err);
}

int main(int count, char **words) {
    error err = {0};
    if (run(count, words, &err) == OK)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
