-- Statements of the shapes that Metabase sends to sync a database and to answer a question.

SET SESSION TIMEZONE TO 'Europe/Oslo';

SHOW timezone;

SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED;

SELECT nspname, typname FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum);

-- A schema's tables. It hides an estimate of 0, which is what PostgreSQL starts with.
SELECT "n"."nspname" AS "schema", "c"."relname" AS "name",
    CASE "c"."relkind" WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' ELSE NULL END AS "type",
    "d"."description", coalesce(NULLIF("s"."n_live_tup", 0), 0) >= 0 AS "estimated"
FROM "pg_catalog"."pg_class" AS "c"
INNER JOIN "pg_catalog"."pg_namespace" AS "n" ON "c"."relnamespace" = "n"."oid"
LEFT JOIN "pg_catalog"."pg_description" AS "d"
    ON ("c"."oid" = "d"."objoid") AND ("d"."objsubid" = 0) AND ("d"."classoid" = 'pg_class'::regclass)
LEFT JOIN "pg_stat_user_tables" AS "s" ON ("n"."nspname" = "s"."schemaname") AND ("c"."relname" = "s"."relname")
WHERE ("n"."nspname" !~ '^pg_') AND c.relkind IN ('r', 'p', 'v', 'f', 'm') AND "n"."nspname" IN ('public')
ORDER BY "type" ASC, "schema" ASC, "name" ASC;

WITH allowed AS (
    SELECT NULL AS role, schemaname AS schema, object AS table,
        pg_catalog.has_any_column_privilege(current_user, '"' || schemaname || '"."' || object || '"', 'select') AS select,
        pg_catalog.has_table_privilege(current_user, '"' || schemaname || '"."' || object || '"', 'delete') IS NULL AS delete
    FROM (
        SELECT schemaname, tablename AS object FROM pg_catalog.pg_tables
        UNION SELECT schemaname, viewname FROM pg_catalog.pg_views
        UNION SELECT schemaname, matviewname FROM pg_catalog.pg_matviews
    ) objects
    WHERE schemaname = 'public' AND pg_catalog.has_schema_privilege(current_user, schemaname, 'usage')
)
SELECT allowed.* FROM allowed ORDER BY 3;

-- Columns, of tables and then of materialized views.
SELECT c.column_name AS "name",
    CASE WHEN c.udt_schema IN ('public', 'pg_catalog') THEN format('%s', c.udt_name) END AS "database-type",
    c.ordinal_position - 1 AS "position", c.table_name AS "table", primary_key.column_name IS NOT NULL AS "pk?",
    col_description(CAST(CAST(format('%I.%I', CAST(c.table_schema AS text), CAST(c.table_name AS text)) AS regclass) AS oid), c.ordinal_position) AS "comment",
    (column_default IS NULL OR lower(column_default) = 'null') AND is_nullable = 'NO' AS "required",
    column_default LIKE '%nextval(%' OR is_identity <> 'NO' AS "counts", is_generated = 'ALWAYS' AS "generated"
FROM information_schema.columns c
LEFT JOIN (
    SELECT t.table_schema, t.table_name, k.column_name
    FROM information_schema.table_constraints t
    JOIN information_schema.key_column_usage k ON t.constraint_name = k.constraint_name AND t.table_name = k.table_name
    WHERE t.constraint_type = 'PRIMARY KEY'
) primary_key ON c.table_name = primary_key.table_name AND c.column_name = primary_key.column_name
WHERE c.table_schema !~ '^information_schema|pg_' AND c.table_schema IN ('public')
UNION ALL
SELECT a.attname, format('%s', t.typname), a.attnum - 1, c.relname, FALSE, col_description(c.oid, a.attnum), FALSE, FALSE, FALSE
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
WHERE c.relkind = 'm' AND a.attnum >= 1
ORDER BY "table", "position";

SELECT child.relname, child_key.attname, parent.relname, parent_key.attname
FROM pg_constraint k
JOIN pg_class child ON k.conrelid = child.oid JOIN pg_attribute child_key ON k.conrelid = child_key.attrelid
JOIN pg_class parent ON k.confrelid = parent.oid JOIN pg_attribute parent_key ON k.confrelid = parent_key.attrelid
WHERE k.contype = 'f'::char AND child_key.attnum = ANY(k.conkey) AND parent_key.attnum = ANY(k.confkey);

SELECT relname, TRIM(BOTH '"' FROM pg_catalog.pg_get_indexdef(index, place, FALSE)) AS "field"
FROM (
    SELECT c.relname, i.indexrelid AS index, (information_schema._pg_expandarray(i.indkey)).n AS place
    FROM pg_class c JOIN pg_index i ON c.oid = i.indrelid
    WHERE pg_catalog.pg_get_expr(i.indpred, i.indrelid) IS NULL AND c.relnamespace = 'public'::regnamespace
) keys WHERE place = 1;

SELECT TRUE AS "_" FROM "public"."orders" WHERE 1 <> 1 LIMIT 0;

-- The sample from which it guesses what each column means.
SELECT "source"."id", SUBSTRING("source"."word", 1, 1234) AS "start", "source"."object"
FROM (SELECT "public"."kinds"."id", "public"."kinds"."word", "public"."kinds"."object" FROM "public"."kinds") AS "source"
ORDER BY 1 LIMIT 10000;

SELECT CAST(DATE_TRUNC('week', ("public"."orders"."placed" + INTERVAL '1 day')) AS date) + INTERVAL '-1 day' AS "week",
    CAST(extract(dow FROM "public"."orders"."placed") AS integer) + 1 AS "weekday",
    FLOOR("public"."orders"."total" / 25.0) * 25.0 AS "bin", COUNT(DISTINCT "public"."orders"."customer") AS "count",
    SUM(COUNT(*)) OVER (ORDER BY "public"."orders"."placed" ROWS UNBOUNDED PRECEDING) AS "so far"
FROM "public"."orders" WHERE "public"."orders"."placed" < DATE_TRUNC('month', (NOW() + INTERVAL '1 month'))
GROUP BY "public"."orders"."placed", "public"."orders"."total" ORDER BY "public"."orders"."placed";

SELECT ("public"."kinds"."object" #>> array['a']::text[])::decimal AS "object → a", COUNT(*) FROM "public"."kinds"
GROUP BY "object → a" ORDER BY "object → a";
