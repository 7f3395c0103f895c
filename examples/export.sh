#!/usr/bin/env bash
# Exports a ClickHouse table to Iceberg, keeps it current, and corrects one day.
# docs/guides/export.md explains the steps.
#
# Usage: export.sh [TABLE]
# It needs curl, and a config file that names the server at $CLICKHOUSE_URL as [clickhouse.default].
# TABLE must not exist yet, in ClickHouse or in the catalog.
set -euo pipefail
table=${1:-shop.export_demo}
if icefence head "$table" &>/dev/null; then
    echo "$table exists already; name a new table" >&2
    exit 1
fi

sql() { curl --silent --show-error --fail-with-body "${CLICKHOUSE_URL:-http://127.0.0.1:8123}" --data-binary "$1"; }

sql "CREATE DATABASE IF NOT EXISTS ${table%%.*}"
sql "CREATE TABLE $table (
         id Int64, at DateTime('UTC'), page String,
         inserted_at DateTime64(6) DEFAULT now64(6)
     ) ENGINE = MergeTree ORDER BY at"
add_clicks() {
    sql "INSERT INTO $table (id, at, page)
         SELECT number, toDateTime('2026-03-01', 'UTC') + number * 300, '/home' FROM numbers($1, $2)"
}

icefence create "$table" --like "$table" --partition-by 'day(at), bucket(4, id)'

# The job goes in a copy of the config. Nothing else inserts here, so it needs no lag.
config=$(mktemp)
trap 'rm -f "$config"' EXIT
cat "${ICEFENCE_CONFIG:-/etc/icefence/icefence.ini}" - >"$config" <<END

[job.export-demo]
type = export
source = $table
table = $table
cursor = inserted_at
lag-ms = 0
END

add_clicks 0 1000
icefence follow export-demo --once --config "$config"
add_clicks 1000 100
icefence follow export-demo --once --config "$config"

icefence export "$table" --replace-partitions \
    "SELECT * REPLACE ('/start' AS page) FROM $table WHERE toDate(at) = '2026-03-02'"
