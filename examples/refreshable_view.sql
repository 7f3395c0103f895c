-- A local aggregate, rebuilt from the verified head every minute and swapped in atomically.
--
-- If a refresh is refused, the view keeps its last rows and system.view_refreshes shows the cause.
-- Name the columns: a refresh of SELECT * fails once the table gains one.
-- The WHERE and the SETTINGS keep a profile from cutting a refresh short without an error.
CREATE MATERIALIZED VIEW revenue
REFRESH EVERY 1 MINUTE
ENGINE = MergeTree ORDER BY tuple()
AS SELECT region, sum(total) AS total
FROM eval(iceberg_safe_attach('shop.orders'))
WHERE NOT throwIf(
    (SELECT count() FROM system.settings WHERE name IN ('limit', 'offset') AND changed) > 0,
    'the profile of this view sets limit or offset, which would lose rows')
GROUP BY region
SETTINGS use_query_cache = 0, skip_unavailable_shards = 0, aggregate_functions_null_for_empty = 0,
    read_overflow_mode = 'throw', read_overflow_mode_leaf = 'throw', group_by_overflow_mode = 'throw',
    timeout_overflow_mode = 'throw', result_overflow_mode = 'throw';
