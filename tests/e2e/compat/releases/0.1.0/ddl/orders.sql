CREATE DATABASE IF NOT EXISTS `shop`;

CREATE TABLE `shop`.`orders_rows`
(
    `id` Nullable(Int64),
    `region` Nullable(String),
    `total` Nullable(Int32),
    _iceberg_snapshot_id Int64,
    _iceberg_sequence_number Int64,
    _iceberg_marker Bool,
    PROJECTION cursor (SELECT argMax(_iceberg_snapshot_id, _iceberg_sequence_number))
)
ENGINE = MergeTree ORDER BY tuple();

CREATE MATERIALIZED VIEW `shop`.`orders_feed`
REFRESH EVERY 1 MINUTE APPEND TO `shop`.`orders_rows`
AS SELECT `id`, `region`, `total`, _iceberg_snapshot_id, _iceberg_sequence_number, _iceberg_marker
FROM eval(iceberg_changes_with('shop.orders',
    (SELECT argMax(_iceberg_snapshot_id, _iceberg_sequence_number) FROM `shop`.`orders_rows`),
    'marker, max-bytes=268435456'))
WHERE NOT throwIf(
    toTypeName(`id`) != 'Nullable(Int64)' OR
    toTypeName(`region`) != 'Nullable(String)' OR
    toTypeName(`total`) != 'Nullable(Int32)',
    'a column changed its type; alter the target and create the view again')
SETTINGS max_insert_threads = 1, min_insert_block_size_rows = 1000000000000,
    min_insert_block_size_bytes = 1000000000000000;

CREATE VIEW `shop`.`orders`
AS SELECT `id`, `region`, `total` FROM `shop`.`orders_rows` WHERE NOT _iceberg_marker;

-- The casts for writing Parquet files to register in the table:
-- SELECT
--     accurateCast(`id`, 'Nullable(Int64)') AS `id`,
--     accurateCast(`region`, 'Nullable(String)') AS `region`,
--     accurateCast(`total`, 'Nullable(Int32)') AS `total`
-- FROM `shop`.`orders`
