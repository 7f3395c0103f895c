/* Opens and closes the C API's handle, and passes errors and results to the caller. A result is
 * copied, with its texts, into one allocation, so that one icefence_free releases it. */
#include "api/handle.h"

#include "api/open.h"
#include "base/os.h"

_Static_assert((int)ICEFENCE_MEMORY == (int)ERR_MEMORY && (int)ICEFENCE_UNKNOWN == (int)ERR_UNKNOWN,
               "the public statuses repeat the internal ones");
_Static_assert(sizeof((icefence_error){0}).message == ERROR_MESSAGE_SIZE, "messages are copied");

const char *icefence_version(void) {
    return ICEFENCE_VERSION;
}

icefence_status api_finish(status result, const error *err, icefence_error *out) {
    if (out) {
        const char *message = result == OK ? "" : err->message;
        out->status = (icefence_status)result;
        memcpy(out->message, message, strlen(message) + 1);
    }
    return (icefence_status)result;
}

static const char **text_at(const void *value, size_t offset) {
    return (const char **)((const char *)value + offset);
}

void *api_result(const void *value, size_t size, const size_t *text_offsets, size_t text_count) {
    size_t total = size;
    for (size_t i = 0; i < text_count; i++)
        total += slice_of(*text_at(value, text_offsets[i])).size + 1;
    char *block = os->reallocate(NULL, total);
    if (!block)
        return NULL;
    char *spare = (char *)memcpy(block, value, size) + size;
    for (size_t i = 0; i < text_count; i++) {
        const char **member = text_at(block, text_offsets[i]);
        slice text = slice_of(*member);
        if (text.data)
            *member = memcpy(spare, text.data, text.size + 1);
        spare += text.size + 1;
    }
    return block;
}

void icefence_free(void *result) {
    if (result)
        os->release(result);
}

static status open_handle(const char *path, icefence **out, error *err) {
    if (!out)
        return FAIL(err, ERR_INVALID, "icefence_open needs a place for the handle");
    *out = NULL;
    SCRATCH(scope);
    icefence *handle = NEW(&scope, icefence);
    TRY_ALLOC(handle, err);
    TRY(client_open(&scope, path, &handle->client, err));
    arena_adopt(&handle->scope, &scope);
    *out = handle;
    return OK;
}

icefence_status icefence_open(const char *config_path, icefence **handle, icefence_error *failure) {
    error err;
    return api_finish(open_handle(config_path, handle, &err), &err, failure);
}

void icefence_close(icefence *handle) {
    if (handle)
        arena_free(&handle->scope);
}
