/* Starts the service through systemctl. That returns once the process exists, so the gateway is
 * then asked until it answers. */
#include "cli/setup/start.h"

#include "base/clock.h"
#include "table/gateway_client.h"

#include <stdlib.h>

enum {
    START_TIMEOUT_MS = 10000,
    PROBE_INTERVAL_MS = 50
};

/* systemctl says why it failed on standard error. Standard output may be our JSON. */
#define SYSTEMCTL(verb) "systemctl --quiet " verb " " SERVICE_UNIT " >&2"

status start_service(const client *from, bool restart, error *err) {
    if (system(SYSTEMCTL("enable")) != 0 ||
        system(restart ? SYSTEMCTL("restart") : SYSTEMCTL("start")) != 0)
        return FAIL(err, ERR_UNAVAILABLE,
                    "systemctl could not start " SERVICE_UNIT
                    "; without systemd, run 'icefence serve' as ClickHouse's user");
    deadline due = deadline_in(START_TIMEOUT_MS);
    while (gateway_probe(from, err) != OK)
        if (!sleep_before(due, PROBE_INTERVAL_MS))
            return FAIL(err, ERR_UNAVAILABLE,
                        SERVICE_UNIT " was started, but its gateway does not answer; see why with "
                                     "'journalctl -u " SERVICE_UNIT "'");
    return OK;
}
