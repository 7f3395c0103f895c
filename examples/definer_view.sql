-- Lets a user read one table with no right to the storage keys. See docs/access.md.
CREATE DATABASE IF NOT EXISTS shop;

CREATE OR REPLACE VIEW shop.orders
DEFINER = iceberg_owner SQL SECURITY DEFINER
AS SELECT * FROM eval(iceberg_safe_attach('shop.orders'));
