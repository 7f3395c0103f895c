/* Reads a length of time, a whole number and a unit as in 90s or 3d, into milliseconds. */
#include "duration.h"

#include <strings.h>

#define DAY_MS INT64_C(86400000)

status option_duration(invocation *call, const char *name, int64_t *ms, error *err) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", DAY_MS}};
    static const int64_t longest_ms = 100000 * DAY_MS;

    const char *text = pairs_get(&call->options, name);
    if (!text)
        return OK;
    slice digits = {text, strspn(text, "0123456789")};
    int64_t count = 0;
    bool is_number = slice_to_int64(digits, &count);
    for (size_t i = 0; is_number && i < COUNT_OF(units); i++) {
        bool named = strcasecmp(text + digits.size, units[i].name) == 0 || text_equal(text, "0");
        if (named && count <= longest_ms / units[i].ms) {
            *ms = count * units[i].ms;
            return OK;
        }
    }
    return USAGE_ERROR(call, err, "--%s takes a time such as 30s, 10m, 12h or 7d, not '%s'", name,
                       text);
}
