-- Statements of the shapes that Grafana's query builder sends, and that its time macros expand to.

SELECT current_setting('server_version_num')::int / 10000 AS version;

SELECT extversion FROM pg_extension WHERE extname = 'timescaledb';

SELECT schema_name AS "name" FROM information_schema.schemata WHERE schema_name LIKE 'pu%' ORDER BY schema_name;

-- Tables, with the schema left out where the search path has it.
SELECT CASE WHEN quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(path[place]) = '"$user"' THEN user ELSE trim(path[place]) END
        FROM generate_series(
                array_lower(string_to_array(current_setting('search_path'), ','), 1),
                array_upper(string_to_array(current_setting('search_path'), ','), 1)
            ) AS place,
            string_to_array(current_setting('search_path'), ',') path
    ) THEN quote_ident(table_name) ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
FROM information_schema.tables WHERE quote_ident(table_schema) = 'public' OR table_name = 'pg_class'
ORDER BY 1;

SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
WHERE CASE WHEN array_length(parse_ident('kinds'), 1) = 2
    THEN quote_ident(table_schema) = (parse_ident('kinds'))[1] AND quote_ident(table_name) = (parse_ident('kinds'))[2]
    ELSE quote_ident(table_name) = 'kinds' AND quote_ident(table_schema) IN (
        SELECT trim(path[place]) FROM generate_series(1, 2) place, string_to_array(current_setting('search_path'), ',') path
    ) END
ORDER BY ordinal_position;

SELECT floor(extract(epoch FROM instant) / 300) * 300 AS "time", word AS metric, avg(ratio) FROM kinds
WHERE instant BETWEEN '1999-01-01T00:00:00Z' AND '2024-12-31T23:59:59.999Z' GROUP BY 1, 2 ORDER BY 1, 2;

SELECT extract(epoch FROM moment) AS "time", large / 60 * 60 FROM kinds WHERE large >= 1704067200 ORDER BY 1;
