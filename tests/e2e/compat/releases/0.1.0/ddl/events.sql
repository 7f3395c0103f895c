CREATE DATABASE IF NOT EXISTS `shop`;

CREATE TABLE `shop`.`events_rows`
(
    `id` Nullable(Int64),
    `at` Nullable(DateTime64(6)),
    `at_utc` Nullable(DateTime64(6, 'UTC')),
    `day` Nullable(Date32),
    `visits` Array(Nullable(DateTime64(6))),
    _iceberg_snapshot_id Int64,
    _iceberg_sequence_number Int64,
    _iceberg_marker Bool,
    PROJECTION cursor (SELECT argMax(_iceberg_snapshot_id, _iceberg_sequence_number))
)
ENGINE = MergeTree ORDER BY tuple();

CREATE MATERIALIZED VIEW `shop`.`events_feed`
REFRESH EVERY 1 MINUTE APPEND TO `shop`.`events_rows`
AS SELECT `id`, `at`, `at_utc`, `day`, `visits`, _iceberg_snapshot_id, _iceberg_sequence_number, _iceberg_marker
FROM eval(iceberg_changes_with('shop.events',
    (SELECT argMax(_iceberg_snapshot_id, _iceberg_sequence_number) FROM `shop`.`events_rows`),
    'marker, max-bytes=268435456'))
WHERE NOT throwIf(
    toTypeName(`id`) != 'Nullable(Int64)' OR
    toTypeName(`at`) != toTypeName(defaultValueOfTypeName('Nullable(DateTime64(6))')) OR
    toTypeName(`at_utc`) != toTypeName(defaultValueOfTypeName('Nullable(DateTime64(6, \'UTC\'))')) OR
    toTypeName(`day`) != toTypeName(defaultValueOfTypeName('Nullable(Date32)')) OR
    toTypeName(`visits`) != toTypeName(defaultValueOfTypeName('Array(Nullable(DateTime64(6)))')),
    'a column changed its type; alter the target and create the view again')
SETTINGS max_insert_threads = 1, min_insert_block_size_rows = 1000000000000,
    min_insert_block_size_bytes = 1000000000000000;

CREATE VIEW `shop`.`events`
AS SELECT `id`, `at`, `at_utc`, `day`, `visits` FROM `shop`.`events_rows` WHERE NOT _iceberg_marker;

-- The casts for writing Parquet files to register in the table:
-- SELECT
--     accurateCast(`id`, 'Nullable(Int64)') AS `id`,
--     accurateCast(`at`, 'Nullable(DateTime64(6))') AS `at`,
--     accurateCast(`at_utc`, 'Nullable(DateTime64(6, \'UTC\'))') AS `at_utc`,
--     accurateCast(`day`, 'Nullable(Date32)') AS `day`,
--     accurateCast(`visits`, 'Array(Nullable(DateTime64(6)))') AS `visits`
-- FROM `shop`.`events`
