use tokio_postgres::Client;
use wimble_tests::{answer, connect, wait_for, wait_until_all_is_freed};

use super::random::{Dice, TEXTS};
use super::{SECRET, Sessions, variable};

fn config(password: &str, options: &str) -> String {
    let url = format!("jdbc:postgresql://localhost:{}/postgres?{options}", variable("POSTGRES_PORT"));
    format!(
        r#"{{"type": "jdbc", "driver": "org.postgresql.Driver", "url": "{url}", "username": "wimble", "password": "{password}"}}"#
    )
}

/// Makes a schema anew, with what the statements create.
async fn seeded(schema: &str, statements: &str) -> (Sessions, Client) {
    let dsn =
        format!("host=127.0.0.1 port={} user=wimble password={SECRET} dbname=postgres", variable("POSTGRES_PORT"));
    let own = connect(&dsn).await.unwrap();
    let anew = format!("DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}; SET search_path = {schema}");
    own.batch_execute(&format!("{anew}; {statements}")).await.unwrap();
    (Sessions::new(&config(SECRET, &format!("currentSchema={schema}"))).await, own)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn values_are_those_that_postgres_prints() {
    let (sessions, own) = seeded(
        "types",
        r#"CREATE TYPE mood AS ENUM ('sad', 'happy'); CREATE DOMAIN price AS numeric(8, 2); CREATE TYPE pair AS (a int, b int);
        CREATE TABLE t AS SELECT true a, 1::int2 b, 2 c, 3::int8 d, 0.1::real e, 'NaN'::float8 f, 1.50::price g, 1e-20 h,
            'Zoë' i, 'x'::varchar(3) j, 'y'::char(3) k, '\x00ff'::bytea l, 'infinity'::date m, '24:00'::time n,
            '0044-03-15 BC'::timestamp o, '2024-01-01 12:00:00.25+02'::timestamptz(3) p, '1 mon 2 s'::interval q,
            gen_random_uuid() r, '{"b":  1}'::json s, '{"b": [1.0]}'::jsonb u, '{1,NULL}'::int[] v, 'happy'::mood w,
            '10.0.0.1'::inet x, '(,)'::pair y, '[1,3)'::int4range z, 1e30::numeric(60, 2) aa, 'pg_class'::regclass ab,
            120::numeric(2, -1) ac, '{a}'::varchar(2)[] ad;
        INSERT INTO t DEFAULT VALUES;
        CREATE TABLE "a"""";b\""c" AS SELECT 1 "x"""" , y", 2 c0"#,
    )
    .await;
    let expected = answer(&own, "SELECT * FROM t ORDER BY c").await;
    sessions
        .check(&[
            ("SELECT * FROM db.types.t ORDER BY c", &expected),
            ("SELECT pg_typeof(g), pg_typeof(w), pg_typeof(v) FROM db.T WHERE c = 2", "numeric|text|integer[]"),
            ("SELECT count(y), min(w) FROM db.t WHERE w < 'sad' AND x = '10.0.0.1' AND y IS NOT NULL", "1|happy"),
            (r#"SELECT c0 FROM db."a"""";b\""c" WHERE "x"""" , y" = 1"#, "2"),
            ("SELECT c FROM db.t WHERE i = ''' OR true --'", ""),
            ("SHOW DATABASES LIKE 'db.ty%'", "db.types"),
            ("SELECT data_type FROM information_schema.columns WHERE table_schema = 'db.types' AND column_name = 'j'", "character varying"),
            (r#"SELECT * FROM db."T""#, "42P01:"),
            ("INSERT INTO db.t (c) VALUES (1)", "42501:"),
        ])
        .await;
    own.batch_execute("ALTER TABLE t ALTER c TYPE float8; UPDATE t SET c = 2.5").await.unwrap();
    sessions.check(&[("SELECT DISTINCT c FROM db.t", "2.5")]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn work_is_pushed_down() {
    let table = "CREATE TABLE t AS SELECT id, id % 10 g, ('n' || id)::varchar(9) s, id / 4.0::float8 f \
                 FROM generate_series(1, 50000) id; ANALYZE t";
    let (sessions, _) = seeded("pushed", table).await;
    sessions
        .check_pushed(&[
            ("SELECT s FROM db.t WHERE id <= 20 AND g = 1", "where g = 1 AND id <= 20", 2),
            ("SELECT id FROM db.t WHERE s LIKE 'n4999%' AND id % 2 = 0", "where s::text ~~ 'n4999%'", 11),
            ("SELECT id FROM db.t LIMIT 3 OFFSET 2", "limit 5", 5),
            ("SELECT id FROM db.t ORDER BY s DESC LIMIT 3", "order by s DESC limit 3", 3),
            ("SELECT g, avg(id) FROM db.t GROUP BY g", "aggregate sum, count group by g", 10),
            ("SELECT id FROM db.t JOIN (VALUES ('n7'), ('n9'), (NULL)) v (k) ON s = k", "join keys of s", 2),
            ("SELECT s FROM db.t JOIN (VALUES (7), (5000000000)) v (k) ON id = k", "join keys of id", 1),
            ("SELECT sum(f) FROM db.t", "", 50000),
        ])
        .await;
    sessions
        .check(&[
            ("SELECT count(*), sum(id), avg(g), max(s) FROM db.t", "50000|1250025000|4.5000000000000000|n9999"),
            ("SELECT count(*), sum(id) FROM db.t WHERE id < 0", "0|NULL"),
            ("SELECT count(s) FROM db.t JOIN generate_series(1, 10000) k ON s = 'n' || k", "10000"),
            ("SELECT count(s) FROM db.t JOIN generate_series(1, 10001) k ON id = k", "10001"),
            ("SELECT k, s FROM (VALUES (1), (0)) v (k) LEFT JOIN db.t ON id = k ORDER BY k", "0|NULL\n1|n1"),
            ("SELECT count(*) FROM db.t WHERE id NOT IN (SELECT generate_series(1, 5))", "49995"),
        ])
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn random_queries_agree() {
    let integers = ["0", "1", "-1", "2147483647", "-2147483648", "7"];
    let floats = ["'NaN'", "'Infinity'", "'-Infinity'", "0", "0.1", "-1.5", "1e30"];
    let decimals = ["0", "1.5", "1.50", "-2.25", "99999.99", "0.005"];
    let moments =
        ["'2024-01-01'", "'2024-01-01 00:00:00.000001'", "'infinity'", "'0001-01-01 BC'", "'1999-12-31 23:00'"];
    let (truths, spans) = (["true", "false"], ["'1 day'", "'25 hours'", "'-1 mon'", "'29 days'"]);
    let columns = [
        ("i", &integers[..]),
        ("r", &floats),
        ("f", &floats),
        ("d", &decimals),
        ("n", &decimals),
        ("icu", TEXTS),
        ("blind", TEXTS),
        ("c", TEXTS),
        ("bytes", TEXTS),
        ("dt", &moments),
        ("ts", &moments),
        ("b", &truths),
        ("span", &spans),
    ];
    let table = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
        CREATE TABLE t (id int, i int, r real, f float8, d numeric(7, 2), n numeric, icu text COLLATE unicode,
            blind varchar(9) COLLATE blind, c char(3), bytes bytea, dt date, ts timestamptz, b bool, span interval)";
    let rows = Dice::new().rows(&columns.map(|(_, values)| values));
    let (sessions, _) = seeded("random", &format!("{table}; INSERT INTO t VALUES {rows}; ANALYZE t")).await;
    let mut operands = columns.to_vec();
    // There is no min of bytea, so it must not be taken for text.
    operands[8].1 = &TEXTS[1..];
    operands.push(("i", &["5000000000", "0.5", "1"]));
    sessions.check_random("db.t", "id", &operands).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn logins_and_certificates_are_checked() {
    let (ssl, roots) = ("SELECT bool_and(ssl) FROM db.secure.own", variable("POSTGRES_ROOTS"));
    seeded("secure", "CREATE VIEW own AS SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").await;
    for (password, options, expected) in [
        (SECRET, "", "t"),
        (SECRET, "sslmode=disable", "f"),
        (SECRET, &format!("sslmode=verify-full&sslrootcert={roots}"), "t"),
        (SECRET, "sslmode=verify-full", "58030: storage \"db\": error performing TLS handshake"),
        ("not-the-one", "", "58030: storage \"db\": password authentication failed"),
    ] {
        Sessions::new(&config(password, options)).await.check(&[(ssl, expected)]).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_statement_that_ends_stops_its_query() {
    let views =
        "CREATE VIEW slow AS SELECT pg_sleep(600)::text s; CREATE VIEW endless AS SELECT generate_series(1, 1e15) n";
    let (sessions, own) = seeded("stopped", views).await;
    sessions
        .check(&[
            ("SELECT n FROM db.endless WHERE n % 2 = 0 LIMIT 1", "2"),
            ("SET statement_timeout = '2s'; SELECT s FROM db.slow", "57014:"),
        ])
        .await;
    let running = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query ~ 'FROM \"stopped\"\\.'";
    wait_for(&own, running, "0").await;
    wait_until_all_is_freed(&sessions.pushing).await;
}

#[tokio::test]
#[ignore = "kills PostgreSQL"]
async fn killed() {
    let (sessions, _) = seeded("killed", "CREATE VIEW endless AS SELECT generate_series(1, 100000000) n").await;
    sessions.check_killed("SELECT n FROM db.endless", "KILL_POSTGRES").await;
}
