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
