-- name: write_flat
SELECT * FROM shipments;

-- name: write_long_strings
SELECT * FROM tickets;

-- name: write_nested
SELECT * FROM manifests;

-- name: write_from_csv
SELECT * FROM invoices;

-- name: write_summary
SELECT account_id, count(*) AS n, sum(price) AS spent FROM shipments GROUP BY 1;
