//! Results as files.

use expect_test::expect;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use wimble_tests::{TestServer, answer};

use super::{post, query, status_and_json};

async fn export(server: &TestServer, format: &str, sql: &str) -> Vec<u8> {
    let response = post(server, &format!("/export.{format}"), json!({"query": sql})).send().await.unwrap();
    assert_eq!(response.status(), 200);
    response.bytes().await.unwrap().into()
}

#[tokio::test]
async fn csv_keeps_text_from_being_a_formula() {
    let server = TestServer::on_samples();
    let sql = r#"SELECT * FROM (VALUES ('=1+1', -1), (' @a', 2), ('a;=b', NULL), ('"q"', 0), ('', 0), (NULL, 0))
        t ("+name", n)"#;
    expect![[r#"
        "'+name","n"
        "'=1+1",-1
        "' @a",2
        "a;=b",
        """q""",0
        "",0
        ,0
    "#]]
    .assert_eq(str::from_utf8(&export(&server, "csv", sql).await).unwrap().strip_prefix('\u{feff}').unwrap());
}

#[tokio::test]
async fn parquet_reads_back_as_the_same_rows() {
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::start(folder.path());
    let sql = "SELECT n, n::text AS t, DATE '2020-01-01' + n % 9 AS d, ARRAY[n] AS l FROM generate_series(1, 130000) n";
    std::fs::write(folder.path().join("saved.parquet"), export(&server, "parquet", sql).await).unwrap();
    let check = format!("SELECT (SELECT count(*) FROM saved), count(*) FROM ({sql} EXCEPT SELECT * FROM saved) t");
    assert_eq!(answer(&server.connect().await, &check).await, "130000|0");
}

#[tokio::test]
async fn an_export_changes_nothing_and_shows_its_failure() {
    let server = TestServer::on_samples();
    let create = post(&server, "/export.csv", json!({"query": "CREATE TABLE t AS SELECT 1"}));
    let (status, reply) = status_and_json(create).await;
    assert_eq!((status, &reply["sqlState"]), (400, &json!("25006")));

    let late = json!({"query": "SELECT 1 / (100000 - n) FROM generate_series(1, 100000) n"});
    assert!(async { post(&server, "/export.csv", late).send().await?.bytes().await }.await.is_err());
}

#[tokio::test]
async fn any_text_comes_back_as_it_was() {
    let (server, mut random) = (TestServer::on_samples(), StdRng::seed_from_u64(9));
    let letters: Vec<char> = "\"'\\/\n\r\t\u{1}\u{7f}\u{2028};=,{}[]aé中🙂 ".chars().collect();
    for _ in 0..50 {
        let text: String = (0..random.random_range(1..12)).map(|_| letters.choose(&mut random).unwrap()).collect();
        let sql = format!("SELECT '{}' AS \"{}\"", text.replace('\'', "''"), text.replace('"', "\"\""));
        let rows = json!([{&text: text}]);
        assert_eq!(query(&server, &sql).await["rows"], rows);
        assert_eq!(serde_json::from_slice::<Value>(&export(&server, "json", &sql).await).unwrap(), rows);
    }
}
