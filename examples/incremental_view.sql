-- A local copy that reads only new files, from `icefence ddl shop.orders`. See docs/views.md.
--
-- The cursor lives in the rows, so a refresh must insert all of its rows or none. The SETTINGS make
-- it one block, which is atomic only within a partition: give the table no PARTITION BY.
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
    'max-bytes=268435456, marker'))
WHERE NOT throwIf(
    toTypeName(`id`) != 'Nullable(Int64)' OR
    toTypeName(`region`) != 'Nullable(String)' OR
    toTypeName(`total`) != 'Nullable(Int32)',
    'a column changed its type; alter the target and create the view again')
AND NOT throwIf(
    (SELECT count() FROM system.settings WHERE name IN ('limit', 'offset') AND changed) > 0,
    'the profile of this view sets limit or offset, which would lose rows')
SETTINGS max_insert_threads = 1, min_insert_block_size_rows = 1000000000000,
    min_insert_block_size_bytes = 1000000000000000, aggregate_functions_null_for_empty = 0,
    use_query_cache = 0, skip_unavailable_shards = 0,
    read_overflow_mode = 'throw', read_overflow_mode_leaf = 'throw',
    timeout_overflow_mode = 'throw', result_overflow_mode = 'throw';

CREATE VIEW `shop`.`orders`
AS SELECT `id`, `region`, `total` FROM `shop`.`orders_rows` WHERE NOT _iceberg_marker;
