-- Statements of the shapes that DBeaver sends as it connects and as each node of its tree is opened.

SELECT current_schema(), session_user, current_database();

SHOW search_path;

-- Only the columns:
SELECT d.oid, d.* FROM pg_catalog.pg_database d WHERE datname = 'files';

SELECT datname, pg_database_size(oid) > 0 FROM pg_catalog.pg_database WHERE NOT datistemplate AND datname = 'files';

-- Only the columns:
SELECT * FROM pg_catalog.pg_settings WHERE name = 'standard_conforming_strings';

SELECT string_agg(word, ',' ORDER BY word) FROM pg_catalog.pg_get_keywords() WHERE word LIKE 'current%\_%';

SELECT n.oid, n.nspname FROM pg_catalog.pg_namespace n
LEFT OUTER JOIN pg_catalog.pg_description d ON d.objoid = n.oid AND d.objsubid = 0 AND d.classoid = 'pg_namespace'::regclass
WHERE nspname IN ('public', 'pg_catalog') ORDER BY nspname;

-- Only the columns:
SELECT t.oid, t.*, c.relkind, d.description FROM pg_catalog.pg_type t
LEFT OUTER JOIN pg_catalog.pg_class c ON c.oid = t.typrelid LEFT OUTER JOIN pg_catalog.pg_description d ON t.oid = d.objoid;

SELECT t.oid, t.typname, t.typlen, t.typbyval, t.typtype, t.typcategory, t.typispreferred, t.typdelim, t.typarray,
    t.typinput, t.typoutput, t.typreceive, t.typsend, t.typalign, t.typstorage, t.typcollation, item.typname,
    format_type(nullif(t.typbasetype, 0), t.typtypmod) AS base_type
FROM pg_catalog.pg_type t LEFT OUTER JOIN pg_catalog.pg_type item ON item.oid = t.typelem
WHERE t.oid IN (SELECT atttypid FROM pg_attribute WHERE attrelid = 'kinds'::regclass AND attnum > 0) ORDER BY t.oid;

-- Only the columns:
SELECT c.oid, c.*, pg_catalog.pg_get_expr(c.relpartbound, c.oid), pg_catalog.pg_get_partkeydef(c.oid)
FROM pg_catalog.pg_class c WHERE c.relnamespace = 2200 AND c.relkind NOT IN ('i', 'I', 'c');

SELECT relname, pg_catalog.pg_total_relation_size(oid) > 0, pg_catalog.pg_relation_size(oid) > 0
FROM pg_class WHERE relnamespace = 2200 ORDER BY 1;

SELECT c.relname, a.attname, a.atttypid, a.attlen, a.attnum, a.atttypmod, a.attndims, a.attbyval, a.attalign,
    a.attstorage, a.attnotnull, a.attidentity, a.attcollation, a.attoptions,
    pg_catalog.pg_get_expr(ad.adbin, ad.adrelid, true) AS default_value, d.description, dep.objid
FROM pg_catalog.pg_attribute a
INNER JOIN pg_catalog.pg_class c ON (a.attrelid = c.oid)
LEFT OUTER JOIN pg_catalog.pg_attrdef ad ON (a.attrelid = ad.adrelid AND a.attnum = ad.adnum)
LEFT OUTER JOIN pg_catalog.pg_description d ON (c.oid = d.objoid AND a.attnum = d.objsubid)
LEFT OUTER JOIN pg_depend dep ON dep.refobjid = a.attrelid AND dep.deptype = 'i' AND dep.refobjsubid = a.attnum
WHERE NOT a.attisdropped AND a.attnum > 0 AND c.relnamespace = 2200 ORDER BY c.relname, a.attnum;

SELECT k.oid, k.conname, t.relname, CASE WHEN k.contype = 'c' THEN "substring"(pg_get_constraintdef(k.oid), 7) END
FROM pg_catalog.pg_constraint k INNER JOIN pg_catalog.pg_class t ON t.oid = k.conrelid WHERE t.relnamespace = 2200;

SELECT i.indisunique, pg_catalog.pg_get_expr(i.indexprs, i.indrelid, true), pg_catalog.pg_relation_size(i.indexrelid),
    pg_catalog.pg_stat_get_numscans(i.indexrelid)
FROM pg_catalog.pg_index i WHERE i.indrelid = 'kinds'::regclass;

SELECT i.*, c.relnamespace FROM pg_catalog.pg_inherits i, pg_catalog.pg_class c
WHERE i.inhrelid = 'kinds'::regclass AND c.oid = i.inhparent ORDER BY i.inhseqno;

SELECT x.tgname, p.pronamespace FROM pg_catalog.pg_trigger x LEFT OUTER JOIN pg_catalog.pg_proc p ON p.oid = x.tgfoid
WHERE x.tgrelid = 'kinds'::regclass;

SELECT r.rulename, pg_get_ruledef(r.oid) FROM pg_rewrite r WHERE r.ev_class = 'kinds'::regclass AND r.rulename <> '_RETURN'::name;

SELECT * FROM "pg_catalog".pg_policies WHERE schemaname = 'public' AND tablename = 'kinds';

SELECT p.oid, p.proname, pg_catalog.pg_get_expr(p.proargdefaults, 0), pg_get_functiondef(p.oid)
FROM pg_catalog.pg_proc p WHERE p.pronamespace = 2200;

SELECT p.proname, a.* FROM pg_catalog.pg_aggregate a, pg_catalog.pg_proc p WHERE p.oid = a.aggfnoid AND p.pronamespace = 2200;

SELECT defaclrole FROM pg_default_acl WHERE defaclnamespace = 2200;

SELECT t.oid, t.spcname, pg_tablespace_location(t.oid) FROM pg_catalog.pg_tablespace t WHERE spcname = 'pg_default';

SELECT r.rolname, r.rolcanlogin, d.description FROM pg_catalog.pg_roles r
LEFT JOIN pg_catalog.pg_shdescription d ON r.oid = d.objoid WHERE r.rolname = current_user;

SELECT e.*, d.description FROM pg_catalog.pg_event_trigger e LEFT OUTER JOIN pg_catalog.pg_description d ON e."oid" = d.objoid;

SELECT w.fdwname, p.pronamespace FROM pg_catalog.pg_foreign_data_wrapper w LEFT OUTER JOIN pg_catalog.pg_proc p ON p.oid = w.fdwhandler;

-- Only the columns:
SELECT contoencoding, pg_catalog.pg_encoding_to_char(contoencoding) FROM pg_catalog.pg_conversion GROUP BY contoencoding;

-- Only the columns:
SELECT name, default_version, installed_version, comment FROM pg_catalog.pg_available_extensions ORDER BY name;

SELECT a.datname, a.usename, a.state FROM pg_catalog.pg_stat_activity a WHERE a.pid = pg_backend_pid();

SELECT k.* FROM public.kinds AS k ORDER BY k.id LIMIT 200;
