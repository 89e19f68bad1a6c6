-- name: start_constant
SELECT 1 AS one;

-- name: start_parquet
SELECT service, sum(price) AS revenue FROM shipments GROUP BY 1;

-- name: start_json
SELECT topic, count(*) AS n FROM webhooks GROUP BY 1;
