use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use wimble_tests::eventually;

use super::random::{Dice, TEXTS};
use super::{SECRET, Sessions};

const ADDRESS: &str = "127.0.0.1:13306";

const DIGITS: &str = "CREATE TABLE digits WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 999) SELECT n FROM d";
const NUMBERS: &str = "CREATE VIEW numbers AS SELECT a.n * 1000 + b.n + 1 seq FROM digits a, digits b";

fn config(password: &str, path: &str) -> String {
    format!(
        r#"{{"type": "jdbc", "url": "jdbc:mysql://{ADDRESS}/{path}", "username": "wimble", "password": "{password}"}}"#
    )
}

/// Makes a database anew, with what the statements create.
async fn seeded(name: &str, statements: &[&str]) -> (Sessions, Conn) {
    let mut own = Conn::from_url(format!("mysql://wimble:{SECRET}@{ADDRESS}?prefer_socket=false")).await.unwrap();
    let anew = [format!("DROP DATABASE IF EXISTS {name}"), format!("CREATE DATABASE {name} CHARACTER SET utf8mb4")];
    let session = [format!("USE {name}"), "SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00'".into()];
    for statement in anew.iter().chain(&session).map(String::as_str).chain(statements.iter().copied()) {
        own.query_drop(statement).await.unwrap();
    }
    (Sessions::new(&config(SECRET, name)).await, own)
}

#[tokio::test]
#[ignore = "needs MySQL or MariaDB"]
async fn every_type_is_read() {
    let (sessions, own) = seeded(
        "types",
        &[
            "CREATE TABLE t (a bool, b tinyint unsigned, c int unsigned, d bigint unsigned, e decimal(30, 10),
                f decimal(65, 2), g float, h double, i char(4), j varchar(5) CHARACTER SET latin1, k text, l blob, m date,
                n datetime(6), o timestamp NULL, p time(3), q year, r bit(1), s bit(64), u enum('z', 'y'), v set('a', 'b'),
                w json, x /*M! uuid */ /*!80000 char(36) */, y float(4, 2))",
            r#"INSERT INTO t VALUES (2, 255, 4294967295, 18446744073709551615, 12345678901234567890.0000000001, 1e20, 0.1,
                1e300, 'x ', 'Zoë', '😀', x'00ff', '1000-01-01', '2024-02-29 23:59:59.000001', '2024-01-01 12:00', '24:00',
                1970, 1, ~0, 'y', 'a,b', '{"k": 1}', '123e4567-e89b-12d3-a456-426614174000', 1.25)"#,
            "INSERT INTO t () VALUES ()",
            "CREATE TABLE `odd``` (`?` int, zero date NOT NULL, span time)",
            "INSERT INTO `odd``` VALUES (1, '0000-00-00', '-01:00')",
        ],
    )
    .await;
    let row = "t|255|4294967295|18446744073709551615|12345678901234567890.0000000001|100000000000000000000.00|0.1|1e+300|x|Zoë|😀|\
               \\x00ff|1000-01-01|2024-02-29 23:59:59.000001|2024-01-01 12:00:00+00|24:00:00|1970|t|18446744073709551615|y|a,b|\
               {\"k\": 1}|123e4567-e89b-12d3-a456-426614174000|1.25";
    sessions
        .check(&[
            ("SELECT * FROM db.types.t ORDER BY b", &format!("{row}\n{}", ["NULL"; 24].join("|"))),
            ("SELECT count(*) FROM db.t WHERE e = 12345678901234567890.0000000002 OR q = 70 OR j = '😀'", "0"),
            (
                "SELECT sum(d), sum(b), min(g), max(o), min(u) FROM db.t",
                "18446744073709551615|255|0.1|2024-01-01 12:00:00+00|y",
            ),
            (r#"SELECT "?" FROM db."odd`" WHERE "?" = 1"#, "1"),
            (r#"SELECT zero FROM db."odd`""#, "22008:"),
            (r#"SELECT span FROM db."odd`""#, "22008:"),
            ("SHOW TABLES FROM db.types", "db.types|odd`\ndb.types|t"),
        ])
        .await;
    let lenient = Sessions::new(&config(SECRET, "types?zeroDateTimeBehavior=convertToNull&tinyInt1isBit=false")).await;
    let zero = r#"SELECT zero FROM db."odd`" WHERE zero IS NULL"#;
    lenient.check(&[(zero, "NULL"), ("SELECT max(a), max(m) FROM db.t", "2|1000-01-01")]).await;
    let refused = Sessions::new(&config("not-the-one", "types")).await;
    refused.check(&[("SELECT 1 FROM db.t", "58030: storage \"db\": Access denied")]).await;
    // MySQL signs a certificate for itself, and this MariaDB has none.
    let encrypted = if own.server_version().0 == 10 { "58030:" } else { "2" };
    for (mode, expected) in [("REQUIRED", encrypted), ("VERIFY_CA", "58030:")] {
        let sessions = Sessions::new(&config(SECRET, &format!("types?sslMode={mode}"))).await;
        sessions.check(&[("SELECT count(*) FROM db.t", expected)]).await;
    }
}

#[tokio::test]
#[ignore = "needs MySQL or MariaDB"]
async fn work_is_pushed_down() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, g int, s varchar(9), KEY (s)) \
                 SELECT seq id, seq % 10 g, concat('n', seq) s FROM numbers WHERE seq <= 50000";
    let (sessions, mut own) =
        seeded("pushed", &[DIGITS, NUMBERS, table, "ANALYZE TABLE t", "CREATE VIEW slow AS SELECT sleep(600) s"]).await;
    sessions
        .check_pushed(&[
            ("SELECT id FROM db.t WHERE s IN ('n1', 'N2', 'n3 ')", "where s IN ('n1', 'N2', 'n3 ')", 1),
            ("SELECT id FROM db.t ORDER BY g, id DESC LIMIT 3", "order by g, id DESC limit 3", 3),
            ("SELECT g, count(*) FROM db.t WHERE id > 5 GROUP BY g", "where id > 5 aggregate count group by g", 10),
            ("SELECT id FROM db.t JOIN (VALUES ('n7'), ('N9')) v (k) ON s = k", "join keys of s", 1),
        ])
        .await;
    sessions
        .check(&[
            ("SELECT count(*), sum(id), avg(g), max(s) FROM db.t", "50000|1250025000|4.5000000000000000|n9999"),
            ("SELECT count(s) FROM db.t JOIN generate_series(1, 10000) k ON s = 'n' || k", "10000"),
            ("SET statement_timeout = '2s'; SELECT s FROM db.slow", "57014:"),
        ])
        .await;
    let own = tokio::sync::Mutex::new(&mut own);
    let sleeping = "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'";
    assert!(eventually(async || own.lock().await.query_first(sleeping).await.unwrap() == Some(0)).await);
}

#[tokio::test]
#[ignore = "needs MySQL or MariaDB"]
async fn random_queries_agree() {
    let integers = ["0", "1", "-1", "70", "1970", "9223372036854775807", "9223372036854775806"];
    let floats = ["0", "0.1", "-1.5", "1e30", "16777217"];
    let decimals = ["0", "1.5", "-2.25", "0.005", "12345678901234567890.01", "12345678901234567890.02"];
    let moments = ["'2024-01-01'", "'2024-01-01 00:00:00.000001'", "'1960-01-01'", "'2100-01-01'", "'0999-12-31'"];
    let (truths, times) = (["true", "false"], ["'00:00'", "'12:00:00.5'", "'24:00'"]);
    let columns = [
        ("i", &integers[..]),
        ("u", &integers),
        ("y", &integers),
        ("r", &floats),
        ("f", &floats),
        ("d", &decimals),
        ("blind", TEXTS),
        ("latin", TEXTS),
        ("long_text", TEXTS),
        ("choice", TEXTS),
        ("bytes", &TEXTS[1..]),
        ("dt", &moments),
        ("moment", &moments),
        ("ts", &moments),
        ("b", &truths),
        ("clock", &times),
    ];
    let table = "CREATE TABLE t (id int, i bigint, u bigint unsigned, y year, r float, f double, d decimal(30, 2),
        blind varchar(9), latin char(3) CHARACTER SET latin1, long_text text, choice enum('b', 'a', '10', '9'),
        bytes varbinary(9), dt date, moment datetime(6), ts timestamp NULL, b bool, clock time(1), KEY (blind), KEY (ts))";
    let rows = format!("INSERT INTO t VALUES {}", Dice::new().rows(&columns.map(|(_, values)| values)));
    let (sessions, _) =
        seeded("random", &[table, &rows, "UPDATE t SET ts = NULL WHERE ts = 0", "ANALYZE TABLE t"]).await;
    let mut operands = columns.to_vec();
    operands.push(("f", &["'NaN'", "'Infinity'", "0.1"]));
    sessions.check_random("db.t", "id", &operands).await;
}

#[tokio::test]
#[ignore = "kills the server"]
async fn killed() {
    let (sessions, _) =
        seeded("killed", &[DIGITS, NUMBERS, "CREATE VIEW endless AS SELECT seq FROM numbers, digits"]).await;
    sessions.check_killed("SELECT seq FROM db.endless", "KILL_MYSQL").await;
}
