-- Run once, as a user with the profile "icefence". Then:
--     SELECT sum(total) FROM iceberg_table(name = 'shop.orders')
-- Unlike a plain view, this one follows schema changes.
CREATE OR REPLACE VIEW iceberg_table AS
SELECT * FROM eval(iceberg_safe_attach({name:String}));
