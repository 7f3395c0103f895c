-- A local aggregate, rebuilt from the verified head every minute and swapped in atomically.
--
-- If a refresh is refused, the view keeps its last rows and system.view_refreshes shows the cause.
-- Name the columns: a refresh of SELECT * fails once the table gains one.
CREATE MATERIALIZED VIEW revenue
REFRESH EVERY 1 MINUTE
ENGINE = MergeTree ORDER BY tuple()
AS SELECT region, sum(total) AS total
FROM eval(iceberg_safe_attach('shop.orders'))
GROUP BY region;
