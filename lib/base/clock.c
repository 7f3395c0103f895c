/* Deadlines use the monotonic clock, so setting the time of day does not move them. Calendar times
 * are in UTC. */
#include "base/clock.h"

#include "base/os.h"
#include "base/random.h"

#include <curl/curl.h>
#include <stdio.h>
#include <time.h>

static const int64_t longest_wait_ms = INT64_C(100) * 365 * 24 * 3600 * 1000;

deadline deadline_in(int64_t duration_ms) {
    duration_ms = duration_ms < 0 ? 0 : duration_ms;
    duration_ms = duration_ms < longest_wait_ms ? duration_ms : longest_wait_ms;
    return (deadline){os->monotonic_us() + duration_ms * 1000};
}

deadline deadline_earlier(deadline a, deadline b) {
    return a.at_us < b.at_us ? a : b;
}

int64_t deadline_left_ms(deadline due) {
    int64_t left = due.at_us - os->monotonic_us();
    return left > 0 ? (left + 999) / 1000 : 0;
}

int64_t backoff_ms(int attempt, int64_t base_ms, int64_t cap_ms) {
    int64_t ceiling = base_ms;
    for (; attempt > 0 && ceiling < cap_ms && ceiling < longest_wait_ms; attempt--)
        ceiling *= 2;
    ceiling = ceiling < cap_ms ? ceiling : cap_ms;
    return ceiling > 0 ? (int64_t)(random_u64() % ((uint64_t)ceiling + 1)) : 0;
}

bool sleep_before(deadline due, int64_t duration_ms) {
    if (duration_ms >= deadline_left_ms(due))
        return false;
    os->sleep_us(duration_ms * 1000);
    return true;
}

time_text time_to_iso(int64_t epoch_ms) {
    int fraction = (int)((epoch_ms % 1000 + 1000) % 1000);
    time_t seconds = epoch_ms / 1000 - (epoch_ms < 0 && fraction);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    time_text result = {{0}};
    size_t size = strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(result.text + size, sizeof result.text - size, ".%03dZ", fraction);
    return result;
}

bool time_parse(const char *text, int64_t *epoch_ms) {
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    time_t seconds = rest ? timegm(&parts) : curl_getdate(text, NULL);
    if (seconds < 0)
        return false;
    *epoch_ms = (int64_t)seconds * 1000;
    if (rest && *rest++ == '.')
        for (int64_t worth = 100; *rest >= '0' && *rest <= '9'; worth /= 10)
            *epoch_ms += (*rest++ - '0') * worth;
    return true;
}
