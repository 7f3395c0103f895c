/* Two names of a container may differ in their scheme, in ".dfs." for ".blob.", and in letter case.
 */
#include "storage/alias.h"

#include "storage/driver.h"

#include <strings.h>

static const char *past_service(const char *text) {
    if (strncasecmp(text, ".dfs.", strlen(".dfs.")) == 0)
        return text + strlen(".dfs");
    return strncasecmp(text, ".blob.", strlen(".blob.")) == 0 ? text + strlen(".blob") : text;
}

static bool same_container(const char *a, const char *b) {
    size_t size = strcspn(a, "."); /* of CONTAINER@ACCOUNT */
    return strncasecmp(a, b, size) == 0 &&
           strcasecmp(past_service(a + size), past_service(b + size)) == 0;
}

status location_respell(arena *scope, const location *like, location *file, error *err) {
    if (!location_is_on_azure(like) || !location_is_on_azure(file) ||
        !same_container(like->bucket, file->bucket))
        return OK;
    const char *text = text_format(scope, "%s%s/%s", storage_drivers[like->store]->scheme,
                                   like->bucket, file->path);
    TRY_ALLOC(text, err);
    return location_parse(scope, text, file, err);
}

status location_key(arena *scope, const char *text, const char **key, error *err) {
    location file;
    status parsed = location_parse(scope, text, &file, err);
    *key = parsed == OK ? file.uri : text;
    if (parsed != OK || !location_is_on_azure(&file))
        return parsed == ERR_MEMORY ? parsed : OK;
    const char *bucket = text_lower(scope, slice_of(file.bucket));
    TRY_ALLOC(bucket, err);
    int size = (int)strcspn(bucket, ".");
    TRY_ALLOC(*key = text_format(scope, "azure://%.*s%s/%s", size, bucket,
                                 past_service(bucket + size), file.path),
              err);
    return OK;
}
