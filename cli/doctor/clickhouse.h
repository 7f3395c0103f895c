/* The checks that need a ClickHouse server. */
#ifndef ICEFENCE_CLI_DOCTOR_CLICKHOUSE_H
#define ICEFENCE_CLI_DOCTOR_CLICKHOUSE_H

#include "cli/doctor/doctor.h"
#include "clickhouse/server.h"

/* Its version, our functions, the settings of the user that logs in, Iceberg tables that are
 * unpinned or writable, and views that have drifted. `table` is NULL, or is read through it. */
void examine_clickhouse(diagnosis *out, client *from, const clickhouse_server *server,
                        const resolved_table *table);

#endif
