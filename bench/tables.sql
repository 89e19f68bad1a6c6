-- The files of a parcel carrier, in DuckDB's SQL. `big()` is the number of rows in the largest.
-- `chance(row, salt)` is uniform in [0, 1), and the same on every run.

-- name: depots.parquet
SELECT i::int AS id, 'Depot ' || i AS name, pick(i, 1, ['north', 'south', 'east', 'west', 'islands']) AS region,
    pick(i, 2, ['Europe/Lisbon', 'Europe/Warsaw', 'America/Chicago', 'Asia/Kolkata', 'Australia/Perth']) AS tz,
    35 + 25 * chance(i, 3) AS lat, 40 * chance(i, 4) - 10 AS lon
FROM range(200) r(i);

-- name: accounts.parquet
SELECT i AS id, word(i, 5) || ' ' || word(i, 6) || pick(i, 7, [' Ltd', ' GmbH', ' e Irmãos', '', ' & Co ']) AS name,
    word(i, 5) || '.' || i || '@' || word(i, 8) || pick(i, 9, ['.example', '.test', '.EXAMPLE']) AS email,
    printf('+%d (%03d) %03d-%04d', 30 + below(i, 10, 20), below(i, 11, 999), below(i, 12, 999), i % 9999) AS phone,
    pick(i, 13, ['PT', 'PL', 'DE', 'FR', 'ES', 'IT', 'NL', 'SE']) AS country,
    date '2015-01-01' + below(i, 14, 3000) AS opened, CASE WHEN i >= 10 THEN below(i, 15, i // 2)::bigint END AS referrer_id
FROM range(big() // 20) r(i);

-- name: shipments.parquet
SELECT i AS id, skewed(i, 16, big() // 20)::bigint AS account_id, skewed(i, 17, 200) AS origin_id,
    below(i, 18, 200) AS destination_id, pick(i, 19, ['economy', 'economy', 'standard', 'express', 'freight']) AS service,
    CASE WHEN chance(i, 20) < 0.9 THEN 'delivered' ELSE pick(i, 21, ['lost', 'returned', 'moving']) END AS status,
    moment(i / big()) + to_seconds(below(i, 22, 3600)) AS booked_at,
    CASE WHEN status = 'delivered' THEN booked_at + to_seconds(7200 + below(i, 23, 500000)) END AS delivered_at,
    round(0.1 + 60 * chance(i, 24) ** 3, 3) AS weight, (3 + weight * 1.7 + 20 * chance(i, 25))::decimal(10, 2) AS price,
    (chance(i, 26) * 0.25)::decimal(4, 3) AS tax_rate, 1 + skewed(i, 27, 12) AS pieces, below(i, 28, 256) AS flags,
    printf('%s-%09d-%s', pick(i, 29, ['PT', 'PL', 'DE']), i * 7919 % 1000000007, chr(65 + below(i, 30, 26))) AS tracking,
    CASE WHEN chance(i, 31) < 0.04 THEN upper(word(i, 32)) END AS coupon
FROM range(big()) r(i);

-- name: scans.parquet
SELECT i AS id, below(i, 33, big() // 4)::bigint AS shipment_id, skewed(i, 34, 200) AS depot_id,
    timezone('UTC', moment(i / big())) AS scanned_at, below(i, 35, 5000) AS courier_id,
    pick(i, 36, ['in', 'in', 'out', 'out', 'sorted', 'held', 'damaged']) AS kind, below(i, 37, 900) AS seconds
FROM range(big()) r(i);

-- name: tariffs.parquet
SELECT i::int AS band, (i / 4)::double AS from_kg, ((i + 1) / 4)::double AS to_kg, (2 + i * 0.35)::decimal(8, 2) AS fee
FROM range(250) r(i);

-- name: outages.parquet
SELECT i AS id, moment(chance(i, 38)) AS began, began + to_minutes(10 + below(i, 39, 600)) AS ended FROM range(300) r(i);

-- name: sensors.parquet
SELECT i AS id, below(i, 40, 800) AS van_id, rarely(i, 41, 0.1, 30 * chance(i, 42) - 5) AS celsius,
    rarely(i, 43, 0.05, 100 * chance(i, 44)) AS humidity, rarely(i, 45, 0.01, below(i, 46, 50)) AS shock,
    rarely(i, 47, 0.02, word(i, 48)) AS fault, rarely(i, 49, 0.3, chance(i, 50) < 0.5) AS door_open
FROM range(big()) r(i);

-- name: surveys.parquet
SELECT i AS id, below(i, 51, 200) AS depot_id, {survey_answers} FROM range(big() // 20) r(i);

-- name: tickets.parquet
SELECT i AS id, skewed(i, 52, big() // 20)::bigint AS account_id, word(i, 53) || ' ' || word(i, 54) AS subject,
    array_to_string([word(i * 512 + n, 55) FOR n IN range(20 + skewed(i, 56, 480))], ' ')
        || printf(' ref PT-%06d, error E%03d. ', below(i, 57, 999999), skewed(i, 58, 300))
        || repeat('Merci de vérifier mon colis. ', below(i, 59, 12)) AS body
FROM range(big() // 40) r(i);

-- name: manifests.parquet
SELECT i AS id, [word(i * 8 + n, 60) FOR n IN range(1 + below(i, 61, 6))] AS labels,
    [below(i * 8 + n, 62, 200) FOR n IN range(2 + below(i, 63, 6))] AS stops,
    [{'sku': below(i * 8 + n, 64, 3000), 'units': 1 + below(i * 8 + n, 65, 9), 'box': {'kg': chance(i * 8 + n, 66) * 9}}
        FOR n IN range(1 + below(i, 67, 5))] AS items,
    {'name': word(i, 68), 'site': {'city': word(i, 69), 'building': {'storey': below(i, 70, 30),
        'dock': {'door': {'width': 2 + chance(i, 71), 'cooled': chance(i, 72) < 0.2}}}}} AS sender
FROM range(big() // 5) r(i);

-- name: audits.parquet
SELECT i AS id, to_json({'action': pick(i, 73, ['create', 'edit', 'void']), 'actor': {'id': below(i, 74, 900),
    'team': word(i, 75)}, 'fields': [word(i * 4 + n, 76) FOR n IN range(below(i, 77, 4))], 'ms': below(i, 78, 4000)})::text AS doc
FROM range(big() // 10) r(i);

-- name: webhooks.jsonl
SELECT i AS id, pick(i, 79, ['booked', 'moved', 'signed']) AS topic,
    {'host': word(i, 80) || '.example', 'reply': {'code': pick(i, 81, [200, 200, 200, 404, 503]),
        'timing': {'tls': {'ms': below(i, 82, 90)}, 'total': below(i, 83, 2000)}}} AS target,
    [{'wait': below(i * 4 + n, 84, 60), 'outcome': word(i * 4 + n, 85)} FOR n IN range(below(i, 86, 4))] AS retries
FROM range(big() // 10) r(i);

-- name: invoices.csv
SELECT i AS id, skewed(i, 87, big() // 20) AS account_id, moment(chance(i, 88))::date AS issued,
    round(900 * chance(i, 89), 2) AS amount, chance(i, 90) < 0.8 AS paid, word(i, 91) || ', "' || word(i, 92) || '"' AS memo
FROM range(big() // 4) r(i);

-- name: fuel.csv.gz
SELECT below(i, 93, 800) AS van_id, moment(chance(i, 94)) AS filled_at, round(10 + 70 * chance(i, 95), 2) AS litres
FROM range(big() // 10) r(i);

-- name: refunds.jsonl.zst
SELECT below(i, 96, big()) AS shipment_id, word(i, 97) AS reason, below(i, 98, 9000) AS cents FROM range(big() // 10) r(i);

-- name: routes.arrow
SELECT i AS id, below(i, 99, 5000) AS courier_id, 300 * chance(i, 100) AS km, word(i, 101) AS area FROM range(big() // 2) r(i);

-- name: claims.orc
SELECT i AS id, word(i, 102) AS cause, moment(chance(i, 103))::date AS filed, (500 * chance(i, 104))::decimal(10, 2) AS amount
FROM range(big() // 4) r(i);

-- name: meters/*.parquet
SELECT i // 500 AS batch, below(i, 105, 200) AS depot_id, 40 * chance(i, 106) AS kwh FROM range(big() // 4) r(i);

-- name: handhelds/*.json
SELECT i // 100 AS batch, below(i, 107, 5000) AS courier_id, below(i, 108, 101) AS battery, word(i, 109) AS screen
FROM range(big() // 40) r(i);
