-- name: catalog_tables
SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema();

-- name: catalog_wide_table
SELECT column_name, ordinal_position FROM information_schema.columns WHERE table_name = 'surveys' ORDER BY 2;

-- name: catalog_column_search
SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = current_schema() AND column_name LIKE '%id';

-- name: catalog_attributes
SELECT a.attname, a.attnum FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
WHERE c.relname = 'shipments' AND a.attnum > 0 ORDER BY 2;
