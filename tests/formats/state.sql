-- What the stored folders and the backup beside this file hold. They are never made again: a new format gets new ones.
CREATE ROLE reader LOGIN PASSWORD 'a password for tests';
CREATE SCHEMA s;
CREATE TABLE s.t AS SELECT n, 'row ' || n AS label FROM generate_series(1, 1500) n;
INSERT INTO s.t VALUES (0, 'logged');
CREATE TABLE dfs.tmp.shown AS SELECT 7 AS n;
CREATE FUNCTION s.twice(n bigint) RETURNS bigint LANGUAGE sql RETURN n * 2;
CREATE VIEW s.v AS SELECT s.twice(sum(n)::bigint) AS total, max(label) AS last FROM s.t;
COMMENT ON VIEW s.v IS 'A view';
GRANT USAGE ON SCHEMA s TO reader;
GRANT SELECT ON s.v TO reader;
CREATE STORAGE lake CONFIG '{"type": "file", "connection": "file:///", "enabled": false}';
ALTER SYSTEM SET TimeZone = 'Asia/Tokyo';
