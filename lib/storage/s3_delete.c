/* Deletes up to 1,000 objects with one request (DeleteObjects). Its reply is 200 even if some of
 * them failed, so only a key that it lists as deleted counts. Those that failed for a passing
 * reason are sent again; the caller deletes the rest one by one, which reports any lasting fault.
 */
#include "storage/s3.h"

#include "base/map.h"
#include "base/xml.h"

typedef struct {
    map keys; /* each to its flag in `deleted` */
    bool worth_repeating;
} batch;

static status read_result(void *context, const char *path, const char *text, error *err) {
    (void)err;
    batch *sent = context;
    const map_entry *entry =
        text_equal(path, "DeleteResult/Deleted/Key") ? map_find(&sent->keys, slice_of(text)) : NULL;
    if (entry)
        *(bool *)entry->value = true;
    if (text_equal(path, "DeleteResult/Error/Code") && object_error_is_temporary(text))
        sent->worth_repeating = true;
    return OK;
}

/* XML cannot carry a control character, and a parser may trim spaces: that would be another key. */
static bool survives_xml(const char *key) {
    for (const char *at = key; *at; at++)
        if ((unsigned char)*at < ' ')
            return false;
    return utf8_valid(slice_of(key)) && slice_trim(slice_of(key)).size == strlen(key);
}

static status send_batch(const storage *store, const location *files, size_t count, bool *deleted,
                         bool *worth_repeating, error *err) {
    SCRATCH(scope);
    batch sent = {0};
    buf body = buf_make(&scope, 32 * MIB);
    buf_text(&body, "<Delete>");
    for (size_t i = 0; i < count; i++) {
        if (deleted[i] || !survives_xml(files[i].path))
            continue;
        map_entry *entry = map_insert(&scope, &sent.keys, slice_of(files[i].path));
        TRY_ALLOC(entry, err);
        entry->value = &deleted[i];
        buf_text(&body, "<Object><Key>");
        xml_write_text(&body, files[i].path);
        buf_text(&body, "</Key></Object>");
    }
    buf_text(&body, "</Delete>");
    TRY(buf_check(&body, "the list of files to delete", err));
    *worth_repeating = false;
    if (sent.keys.entries.count == 0)
        return OK;
    object_call call = {.method = "POST",
                        .query = "delete=",
                        .body = buf_contents(&body),
                        .reply_limit = body.size + MIB,
                        .on_bucket = true};
    http_response response;
    status result = object_send_checked(&scope, store, files, call, &response, err);
    if (result == OK)
        result = xml_walk(response.body, read_result, &sent, err);
    *worth_repeating = sent.worth_repeating;
    /* Not every store has this request. */
    bool declined = result == ERR_MALFORMED || response.code == 501 ||
                    (response.code / 100 == 4 && response.code != 408 && response.code != 429);
    return declined ? OK : result;
}

status s3_remove_many(const storage *store, const location *files, size_t count, bool *deleted,
                      error *err) {
    for (int attempt = 0;; attempt++) {
        bool worth_repeating = false;
        TRY(send_batch(store, files, count, deleted, &worth_repeating, err));
        if (!worth_repeating ||
            !http_wait_to_retry(ERR_UNAVAILABLE, &(http_response){0}, attempt, store->due))
            return OK;
    }
}
