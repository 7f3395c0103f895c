/* What `files` and `partitions` share: their options, the lookup and the printing. */
#ifndef ICEFENCE_CLI_INVENTORY_H
#define ICEFENCE_CLI_INVENTORY_H

#include "command.h"
#include "plan/inventory.h"

extern const command_option inventory_options[];

/* Appends a partition's rows to the array `rows`; false when memory runs out. */
typedef bool (*partition_rows)(arena *scope, const listed_partition *partition, json *rows);

status print_inventory(invocation *call, partition_rows add_rows, error *err);

/* A new row that starts with the partition's values and its spec; NULL when memory runs out. */
json *partition_row(arena *scope, const listed_partition *partition);

#endif
