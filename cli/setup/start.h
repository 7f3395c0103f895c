/* Has systemd run `icefence serve`, now and after each boot. */
#ifndef ICEFENCE_CLI_SETUP_START_H
#define ICEFENCE_CLI_SETUP_START_H

#include "table/client.h"

#define SERVICE_UNIT "icefence-serve.service"

/* Enables and starts the unit, and waits until the gateway of `from` answers. With `restart`, one
 * that runs is replaced, since it reads the config only at its start. */
status start_service(const client *from, bool restart, error *err);

#endif
