-- name: string_cleanup
SELECT upper(left(trim(name), 3)) AS prefix, lower(split_part(email, '@', 2)) AS domain, count(*) AS n,
    max(replace(name, ' & ', ' and ')) AS sample
FROM accounts GROUP BY 1, 2;

-- name: string_slices
SELECT substring(tracking FROM 1 FOR 2) AS country, right(tracking, 1) AS letter, count(*) AS n,
    min(reverse(tracking)) AS reversed, sum(position('7' IN tracking)) AS sevens
FROM shipments GROUP BY 1, 2;

-- name: string_hashes
SELECT left(md5(tracking), 2) AS bucket, count(*) AS n FROM shipments WHERE service = 'express' GROUP BY 1;

-- name: long_string_search
SELECT count(*) FILTER (WHERE body LIKE '%refund%never arrived%') AS refunds,
    count(*) FILTER (WHERE body ILIKE '%URGENT PLEASE%') AS urgent, avg(length(body)) AS characters
FROM tickets;

-- name: long_string_words
SELECT word, count(*) AS n FROM tickets, unnest(string_to_array(lower(body), ' ')) AS w(word)
WHERE id % 5 = 0 GROUP BY 1 ORDER BY n DESC, word LIMIT 30;

-- name: regex_extract
SELECT substring(body FROM 'error (E[0-9]+)') AS code, count(*) AS n FROM tickets GROUP BY 1;
-- duckdb
SELECT regexp_extract(body, 'error (E[0-9]+)', 1) AS code, count(*) AS n FROM tickets GROUP BY 1;

-- name: regex_replace
SELECT left(regexp_replace(phone, '[^0-9]', '', 'g'), 3) AS prefix, count(*) AS n FROM accounts GROUP BY 1;

-- name: regex_filter
SELECT service, count(*) AS n FROM shipments WHERE tracking ~ '^(PT|DE)-[0-9]*(00|55)[0-9]-[A-M]$' GROUP BY 1;

-- name: format_dates
SELECT to_char(booked_at, 'YYYY-MM Dy') AS label, count(*) AS n FROM shipments GROUP BY 1;
-- duckdb
SELECT strftime(booked_at, '%Y-%m %a') AS label, count(*) AS n FROM shipments GROUP BY 1;

-- name: format_labels
SELECT origin_id, max(concat_ws('/', lpad(id::text, 8, '0'), coupon, price::text, booked_at::date::text)) AS label
FROM shipments WHERE pieces > 3 GROUP BY 1;

-- name: date_parts
SELECT date_trunc('quarter', booked_at) AS quarter, extract(isodow FROM booked_at) AS weekday,
    extract(hour FROM booked_at) AS hour, count(*) AS n
FROM shipments GROUP BY 1, 2, 3;

-- name: date_intervals
SELECT service, avg(extract(epoch FROM delivered_at - booked_at)) / 3600 AS hours, max(delivered_at - booked_at) AS worst,
    count(*) FILTER (WHERE delivered_at > booked_at + interval '3 days') AS late
FROM shipments GROUP BY 1;

-- name: time_zones
SELECT d.tz, extract(hour FROM s.scanned_at AT TIME ZONE d.tz) AS local_hour, count(*) AS n
FROM scans s JOIN depots d ON d.id = s.depot_id WHERE s.kind = 'held' GROUP BY 1, 2;

-- name: math_distance
SELECT s.service, avg(12742 * asin(sqrt(power(sin(radians(b.lat - a.lat) / 2), 2)
    + cos(radians(a.lat)) * cos(radians(b.lat)) * power(sin(radians(b.lon - a.lon) / 2), 2)))) AS km
FROM shipments s JOIN depots a ON a.id = s.origin_id JOIN depots b ON b.id = s.destination_id GROUP BY 1;

-- name: math_histogram
SELECT floor(ln(weight) * 4) AS bucket, count(*) AS n, exp(avg(ln(weight))) AS typical, sum(flags & 15) AS handling,
    max(abs(origin_id - destination_id) % 7) AS spread
FROM shipments GROUP BY 1;

-- name: numeric_tax
SELECT service, sum(round(price * (1 + tax_rate), 2)) AS gross, sum(least(price * 0.1, 5.00)) AS rebate,
    avg(price / pieces) AS per_piece
FROM shipments GROUP BY 1;

-- name: array_search
SELECT array_length(stops, 1) AS legs, count(*) FILTER (WHERE labels @> ARRAY['fragile']) AS fragile,
    count(*) FILTER (WHERE 7 = ANY (stops)) AS by_hub, max(array_to_string(labels[1:2], '+')) AS sample
FROM manifests GROUP BY 1;

-- name: array_building
SELECT courier_id, array_agg(depot_id ORDER BY id) AS visited, string_agg(DISTINCT kind, ',' ORDER BY kind) AS kinds
FROM scans WHERE seconds < 60 GROUP BY 1;

-- name: json_paths
SELECT doc::jsonb ->> 'action' AS action, doc::jsonb -> 'actor' ->> 'team' AS team, avg((doc::jsonb ->> 'ms')::int) AS ms,
    sum(jsonb_array_length(doc::jsonb -> 'fields')) AS fields
FROM audits GROUP BY 1, 2;
-- duckdb
SELECT doc::json ->> 'action' AS action, doc::json -> 'actor' ->> 'team' AS team, avg((doc::json ->> 'ms')::int) AS ms,
    sum(json_array_length(doc::json -> 'fields')) AS fields
FROM audits GROUP BY 1, 2;

-- name: json_building
SELECT id, json_build_object('tracking', tracking, 'pieces', pieces, 'coupon', coupon) AS doc
FROM shipments WHERE status = 'lost' AND pieces > 2;
-- duckdb
SELECT id, json_object('tracking', tracking, 'pieces', pieces, 'coupon', coupon) AS doc
FROM shipments WHERE status = 'lost' AND pieces > 2;

-- name: statistics
SELECT origin_id, stddev(weight) AS spread, var_pop(pieces) AS variance, corr(price, weight) AS fit,
    regr_slope(price, weight) AS per_kg
FROM shipments GROUP BY 1 HAVING count(*) > 5;

-- name: percentiles
SELECT service, percentile_cont(ARRAY[0.5, 0.9, 0.99]) WITHIN GROUP (ORDER BY weight) AS weights,
    percentile_disc(0.5) WITHIN GROUP (ORDER BY price) AS price, mode() WITHIN GROUP (ORDER BY pieces) AS pieces
FROM shipments GROUP BY 1;

-- name: distinct_counts
SELECT date_trunc('month', booked_at) AS month, count(DISTINCT account_id) AS senders, count(DISTINCT coupon) AS coupons,
    bool_or(weight > 60) AS heavy, bit_or(flags) AS flags
FROM shipments GROUP BY 1;

-- name: window_gaps
SELECT kind, count(gap) AS n, max(gap) AS longest FROM (
    SELECT kind, extract(epoch FROM scanned_at) - lag(extract(epoch FROM scanned_at)) OVER (PARTITION BY shipment_id ORDER BY id) AS gap
    FROM scans) g
GROUP BY 1;

-- name: window_moving
SELECT depot_id, max(recent) AS peak, max(total) AS total FROM (
    SELECT depot_id, avg(seconds) OVER (w ROWS 49 PRECEDING) AS recent, sum(seconds) OVER w AS total
    FROM scans WHERE kind = 'in' WINDOW w AS (PARTITION BY depot_id ORDER BY id)) m
GROUP BY 1;

-- name: window_deciles
SELECT decile, sum(spent) AS spent, max(standing) AS standing FROM (
    SELECT sum(price) AS spent, ntile(10) OVER (ORDER BY sum(price), account_id) AS decile,
        percent_rank() OVER (ORDER BY count(*)) AS standing
    FROM shipments GROUP BY account_id) a
GROUP BY 1;
