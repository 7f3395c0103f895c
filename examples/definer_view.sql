-- Lets a user read one table with no right to the storage keys. See docs/access.md.
CREATE DATABASE IF NOT EXISTS shop;

-- Not CREATE OR REPLACE: replacing an Iceberg engine table of this name could delete its files.
DROP VIEW IF EXISTS shop.orders;
CREATE VIEW shop.orders
DEFINER = iceberg_owner SQL SECURITY DEFINER
AS SELECT * FROM eval(iceberg_safe_attach('shop.orders'));
