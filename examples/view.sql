-- A view that resolves the catalog's head anew for every query.
--
-- A view keeps the columns that it was created with. Run this again after a schema change: an added
-- column stays invisible, a renamed one fails, and a value of a widened column silently wraps.
-- xml_config/iceberg_table.sql follows the schema by itself.
--
-- Not CREATE OR REPLACE: replacing an Iceberg engine table of this name could delete its files.
DROP VIEW IF EXISTS orders;
CREATE VIEW orders AS
SELECT * FROM eval(iceberg_safe_attach('shop.orders'));
