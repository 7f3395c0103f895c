-- Run once. Then every use of one table in a query reads one snapshot:
--     SELECT count() FROM iceberg(icefence, url = iceberg_query_url('shop.orders'))
CREATE OR REPLACE FUNCTION iceberg_query_url AS (table) ->
iceberg_url_for_query(table, initialQueryID(), 1000 * toInt64(initialQueryStartTime()));
