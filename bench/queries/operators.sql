-- name: join_skewed
SELECT a.country, d.region, sum(s.price) AS revenue, count(*) AS n
FROM shipments s JOIN accounts a ON a.id = s.account_id JOIN depots d ON d.id = s.origin_id GROUP BY 1, 2;

-- name: join_left_large
SELECT s.status, count(*) AS n, count(c.id) AS scanned, avg(c.seconds) AS seconds
FROM shipments s LEFT JOIN scans c ON c.shipment_id = s.id AND c.kind <> 'sorted' GROUP BY 1;

-- name: join_full
SELECT count(l.n) AS losing, count(t.n) AS writing, count(*) AS either, sum(coalesce(l.n, 0) * coalesce(t.n, 0)) AS overlap
FROM (SELECT account_id, count(*) AS n FROM shipments WHERE status = 'lost' GROUP BY 1) l
FULL JOIN (SELECT account_id, count(*) AS n FROM tickets GROUP BY 1) t USING (account_id);

-- name: join_cross_right
SELECT d.region, g.day, count(s.id) AS n
FROM (SELECT * FROM shipments WHERE coupon IS NOT NULL) s
RIGHT JOIN (depots d CROSS JOIN generate_series(0, 89) g(day))
    ON s.origin_id = d.id AND s.booked_at::date = date '2024-01-01' + g.day::int
GROUP BY 1, 2;

-- name: join_range
SELECT t.band, count(*) AS n, sum(s.price - t.fee) AS margin
FROM shipments s JOIN tariffs t ON s.weight >= t.from_kg AND s.weight < t.to_kg WHERE s.service = 'freight' GROUP BY 1;

-- name: join_overlap
SELECT o.id, count(*) AS delayed
FROM outages o JOIN shipments s ON s.booked_at < o.ended AND s.delivered_at > o.began WHERE s.coupon IS NOT NULL GROUP BY 1;

-- name: semi_and_anti
SELECT service, count(*) AS n FROM shipments s
WHERE EXISTS (SELECT 1 FROM scans c WHERE c.shipment_id = s.id AND c.kind = 'damaged')
    AND NOT EXISTS (SELECT 1 FROM scans c WHERE c.shipment_id = s.id AND c.kind = 'held')
    AND account_id NOT IN (SELECT account_id FROM tickets WHERE subject LIKE 'refund%')
GROUP BY 1;

-- name: correlated_average
SELECT service, count(*) AS n FROM shipments s
WHERE weight > pi() * (SELECT avg(weight) FROM shipments o WHERE o.account_id = s.account_id) GROUP BY 1;

-- name: set_operations
SELECT count(*) AS n, sum(account_id) AS ids FROM (
    (SELECT account_id, origin_id FROM shipments WHERE service = 'express'
        INTERSECT SELECT account_id, origin_id FROM shipments WHERE service = 'economy')
    UNION (SELECT account_id, origin_id FROM shipments WHERE status = 'lost'
        EXCEPT SELECT account_id, origin_id FROM shipments WHERE status = 'returned')) lanes;

-- name: grouping_sets
SELECT service, status, origin_id, grouping(service, status, origin_id) AS level, sum(price) AS revenue, count(*) AS n
FROM shipments GROUP BY CUBE (service, status), ROLLUP (origin_id);

-- name: distinct_on
SELECT kind, count(*) AS n
FROM (SELECT DISTINCT ON (shipment_id) shipment_id, kind FROM scans ORDER BY shipment_id, scanned_at DESC, id) latest
GROUP BY 1;

-- name: recursion
WITH RECURSIVE tree AS (
    SELECT id, id AS root, 0 AS depth FROM accounts WHERE referrer_id IS NULL
    UNION ALL SELECT a.id, t.root, t.depth + 1 FROM accounts a JOIN tree t ON a.referrer_id = t.id)
SELECT root, depth, count(*) AS n FROM tree GROUP BY 1, 2;

-- name: lateral_top
SELECT d.name, s.id, s.price FROM depots d,
    LATERAL (SELECT id, price FROM shipments WHERE destination_id = d.id ORDER BY price DESC, id LIMIT 3) s
WHERE d.region = 'islands';

-- name: unnest_ordinality
SELECT u.place, count(*) AS n, count(DISTINCT u.stop) AS stops
FROM manifests m, unnest(m.stops) WITH ORDINALITY u(stop, place) GROUP BY 1;

-- name: top_n
SELECT id, tracking, price, booked_at FROM shipments ORDER BY price DESC, id LIMIT 100;

-- name: top_n_for_each
SELECT * FROM (SELECT origin_id, id, weight, rank() OVER (PARTITION BY origin_id ORDER BY weight DESC) AS place FROM shipments) r
WHERE place <= 3;

-- name: sort_deep_page
SELECT id, tracking FROM shipments ORDER BY service, tracking DESC, id OFFSET (SELECT count(*) / 2 FROM shipments) LIMIT 50;

-- name: group_many_keys
SELECT n, count(*) AS lanes
FROM (SELECT count(*) AS n FROM shipments GROUP BY account_id, destination_id, service) l GROUP BY 1;

-- name: point_lookup
SELECT * FROM shipments WHERE id IN (17, 4242, 9001);

-- name: sorted_export
SELECT id, tracking, status, booked_at, weight, price, coupon FROM shipments WHERE destination_id < 10 ORDER BY booked_at, id;
