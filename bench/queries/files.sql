-- name: wide_few_columns
SELECT depot_id, avg(score3 + score41 + score77) AS score, max(wait60) AS wait, count(note12) AS notes FROM surveys GROUP BY 1;

-- name: wide_whole_rows
SELECT * FROM surveys WHERE score5 = 1 AND score6 = 5 ORDER BY wait9 DESC, id LIMIT 200;

-- name: nulls_profile
SELECT van_id, count(celsius) AS readings, avg(coalesce(celsius, humidity / 4)) AS estimate, max(nullif(shock, 0)) AS shock,
    min(fault) AS fault, sum(CASE WHEN door_open THEN 1 WHEN door_open IS NULL THEN 0 ELSE -1 END) AS doors
FROM sensors GROUP BY 1;

-- name: nested_fields
SELECT (sender).site.city AS city, avg((sender).site.building.dock.door.width) AS width, count(*) AS n
FROM manifests WHERE (sender).site.building.dock.door.cooled GROUP BY 1;

-- name: nested_lists
SELECT i.sku, sum(i.units * (i.box).kg) AS kg FROM manifests m, unnest(m.items) i GROUP BY 1;
-- duckdb
SELECT i.sku, sum(i.units * (i.box).kg) AS kg FROM manifests m, unnest(m.items) u(i) GROUP BY 1;

-- name: json_file_fields
SELECT topic, (target).reply.code AS code, avg((target).reply.timing.tls.ms) AS tls, count(*) AS n FROM webhooks GROUP BY 1, 2;

-- name: json_file_lists
SELECT r.outcome, sum(r.wait) AS waited FROM webhooks w, unnest(w.retries) r WHERE w.topic <> 'moved' GROUP BY 1;
-- duckdb
SELECT r.outcome, sum(r.wait) AS waited FROM webhooks w, unnest(w.retries) u(r) WHERE w.topic <> 'moved' GROUP BY 1;

-- name: csv_ageing
SELECT a.country, (date '2026-01-01' - i.issued) / 90 AS quarters, sum(i.amount) AS owed, max(i.memo) AS memo
FROM invoices i JOIN accounts a ON a.id = i.account_id WHERE NOT i.paid GROUP BY 1, 2;

-- name: csv_gzip
SELECT date_trunc('week', filled_at) AS week, sum(litres) AS litres, count(DISTINCT van_id) AS vans FROM fuel GROUP BY 1;

-- name: json_zstd
SELECT r.reason, s.service, sum(r.cents) AS cents FROM refunds r JOIN shipments s ON s.id = r.shipment_id GROUP BY 1, 2;

-- name: arrow_file
SELECT area, sum(km) AS km, max(courier_id) AS courier FROM routes WHERE km > 20 GROUP BY 1;

-- name: orc_file
SELECT cause, sum(amount) AS paid, min(filed) AS earliest FROM claims WHERE filed >= date '2024-07-01' GROUP BY 1;

-- name: many_parquet_files
SELECT depot_id, sum(kwh) AS kwh, count(DISTINCT batch) AS batches FROM meters WHERE batch % 4 <> 3 GROUP BY 1;

-- name: many_json_files
SELECT screen, avg(battery) AS battery, count(*) FILTER (WHERE battery < 10) AS flat FROM handhelds GROUP BY 1;
