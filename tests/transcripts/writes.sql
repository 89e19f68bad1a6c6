-- Tags, notices and the details of errors. writes.out is from PostgreSQL and psql 18:
-- psql -XaA DSN < writes.sql > writes.out 2>&1
CREATE SCHEMA copies;
CREATE SCHEMA IF NOT EXISTS copies;
SET search_path = copies;
CREATE TABLE t (id int NOT NULL, name varchar(8) DEFAULT 'none', at timestamp(0));
CREATE TABLE IF NOT EXISTS t (id int);
CREATE TABLE IF NOT EXISTS t AS SELECT 1;
\pset null (null)
COPY t FROM STDIN;
1	a\tb\\\101\x42	2024-01-01 10:00:00.6
2	\N	\N
3	\\N	\N
4	two\
line	\N
\.
COPY t (name, id) FROM STDIN (FORMAT csv, HEADER match);
name,id
"a,""b""",5
"",6
,7
a"b,"c,8
"x
y",9
\.
COPY t (id) FROM STDIN;
10
\.
COPY t (id, name) FROM STDIN (FORMAT csv, DEFAULT '?', FORCE_NULL (name));
11,?
12,"?"
13,""
\.
COPY t (id, name) FROM STDIN CSV FORCE NOT NULL name;
14,
\.
COPY t FROM STDIN;
\.
COPY t FROM STDIN;
20	a	\N
x	a	\N
\.
COPY t FROM STDIN;
20	a
\.
COPY t (id) FROM STDIN;
20	a
\.
COPY t (id, name) FROM STDIN;
20	far too long
\.
COPY t (id, name) FROM STDIN;
\N	a
\.
COPY t (id, name) FROM STDIN;
20	\xff
\.
COPY t (id, name) FROM STDIN (DEFAULT '?');
?	a
\.
COPY t (id, name) FROM STDIN (FORMAT csv, HEADER match);
id,title
\.
COPY t (id, name) FROM STDIN (FORMAT csv, HEADER match);
id
\.
COPY t (id, name) FROM STDIN;
20	a\.b
\.
TABLE t;
INSERT INTO t (id) VALUES (15), (16) RETURNING id;
INSERT INTO t VALUES (NULL, 'a');
CREATE TABLE u AS TABLE t;
CREATE TABLE empty AS TABLE t WITH NO DATA;
SELECT id INTO TEMP ids FROM t;
CREATE VIEW v AS TABLE t;
CREATE OR REPLACE VIEW w AS SELECT v.id FROM v, u;
CREATE VIEW brief AS TABLE ids;
COMMENT ON VIEW v IS 'A view';
ALTER VIEW w RENAME TO x;
ALTER TABLE IF EXISTS nothing RENAME TO something;
TRUNCATE u, empty;
DROP VIEW t;
DROP TABLE t;
DROP TABLE t, empty;
DROP TABLE IF EXISTS nothing, nowhere.nothing;
DROP TABLE u CASCADE;
DROP SCHEMA copies;
DROP SCHEMA IF EXISTS copies, nowhere CASCADE;
