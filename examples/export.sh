#!/usr/bin/env bash
# Exports a ClickHouse table to Iceberg, keeps it current, and corrects one day.
# See docs/guides/export.md. It needs a config file with a catalog that has the namespace `demo`,
# and with the server at CLICKHOUSE_URL as [clickhouse.default].
set -euo pipefail

sql() { curl --silent --show-error --fail-with-body "${CLICKHOUSE_URL:-http://127.0.0.1:8123}" --data-binary "$1"; }

sql "CREATE DATABASE demo"
sql "CREATE TABLE demo.clicks (
         id Int64, at DateTime('UTC'), page String,
         inserted_at DateTime64(6) DEFAULT now64(6)
     ) ENGINE = MergeTree ORDER BY at"
add_clicks() {
    sql "INSERT INTO demo.clicks (id, at, page)
         SELECT number, toDateTime('2026-03-01', 'UTC') + number * 300, '/home' FROM numbers($1, $2)"
}

icefence create demo.clicks --like demo.clicks --partition-by 'day(at), bucket(4, id)'

# The job goes in a copy of the config. Nothing else inserts here, so it needs no lag.
config=$(mktemp)
trap 'rm -f "$config"' EXIT
cat "${ICEFENCE_CONFIG:-/etc/icefence/icefence.ini}" - >"$config" <<END

[job.clicks]
type = export
source = demo.clicks
table = demo.clicks
cursor = inserted_at
lag-ms = 0
END

add_clicks 0 1000
icefence follow clicks --once --config "$config"
add_clicks 1000 100
icefence follow clicks --once --config "$config"

icefence export demo.clicks --replace-partitions \
    "SELECT * REPLACE ('/start' AS page) FROM demo.clicks WHERE toDate(at) = '2026-03-02'"
