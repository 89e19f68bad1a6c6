//! `/query.json`.

use expect_test::expect;
use serde_json::json;
use wimble_tests::{ENDLESS_ROWS, ENDLESS_WORK, TestServer, wait_for, wait_until_all_is_freed};

use super::{post, query, status_and_json};

const SESSIONS: &str = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'http' AND state = 'active'";

#[tokio::test]
async fn gives_values_in_drills_forms_and_order() {
    let server = TestServer::on_samples();
    let sql = r#"SELECT 1 a, 2::int8 a, 1.50::numeric(9, 2) a0, 'NaN'::float8 f, NULL::text "x""y", DATE '2024-03-01' d,
        TIME '00:00:01.5' t, TIMESTAMP '1969-12-31 23:59:59.9995' ts, 'infinity'::date far, '\x00ff'::bytea b,
        ARRAY[DATE '1970-01-02', NULL] ds, '{"k": [1]}'::jsonb j"#;
    let text = post(&server, "/query.json", json!({"query": sql})).send().await.unwrap().text().await.unwrap();
    expect![[r#"
        "columns":["a","a1","a0","f","x\"y","d","t","ts","far","b","ds","j"],"metadata":["INT","BIGINT","VARDECIMAL(9, 2)","FLOAT8","VARCHAR","DATE","TIME","TIMESTAMP","DATE","VARBINARY","DATE","VARCHAR"],"attemptedAutoLimit":0,"rows":[
        {"a":1,"a1":2,"a0":1.50,"f":"NaN","x\"y":null,"d":1709251200000,"t":1500,"ts":-1,"far":"infinity","b":"AP8=","ds":[86400000,null],"j":{"k": [1]}}
        ],"queryState":"COMPLETED"}
    "#]]
    .assert_eq(text.split_once(',').unwrap().1);
}

#[tokio::test]
async fn reports_failures_early_and_late() {
    let server = TestServer::on_samples();
    let early = query(&server, "SELECT nope").await;
    assert_eq!(json!([early["queryState"], early["sqlState"], early["position"]]), json!(["FAILED", "42703", 8]));
    assert!(early.get("rows").is_none());

    let late = query(&server, "SELECT 1 / (100000 - n) FROM generate_series(1, 100000) n").await;
    assert_eq!(json!([late["queryState"], late["errorMessage"]]), json!(["FAILED", "division by zero"]));
    assert_eq!(late["rows"].as_array().unwrap().len(), 99_999);

    for (sql, state) in [("", "42601"), ("COPY (SELECT 1) TO STDOUT", "0A000"), ("BEGIN", "25001"), ("'\0'", "22021")] {
        assert_eq!(query(&server, sql).await["sqlState"], state, "{sql}");
    }
    for body in [
        json!({}),
        json!({"query": "SELECT 1", "queryType": "EXECUTION"}),
        json!({"query": "SELECT 1", "autoLimit": -1}),
        json!({"query": "SELECT 1", "defaultSchema": "nope"}),
        json!({"query": "SELECT 1", "options": {"exec.nope": 1}}),
    ] {
        let (status, reply) = status_and_json(post(&server, "/query.json", body)).await;
        assert!(status == 400 && reply["errorMessage"].is_string(), "{status} {reply}");
    }
}

#[tokio::test]
async fn takes_a_limit_a_schema_and_options() {
    let server = TestServer::on_samples();
    let body = json!({
        "query": "SELECT current_setting('store.json.all_text_mode') AS mode FROM options",
        "autoLimit": "1", "defaultSchema": "sys", "userName": null, "options": {"store.json.all_text_mode": true},
    });
    let response = post(&server, "/query.json", body).send().await.unwrap();
    assert!(!response.headers().contains_key("set-cookie"));
    let reply: serde_json::Value = response.json().await.unwrap();
    assert_eq!(json!([reply["attemptedAutoLimit"], reply["rows"]]), json!([1, [{"mode": "true"}]]));
}

#[tokio::test]
async fn answers_a_script_with_its_last_statement() {
    let server = TestServer::on_samples();
    let reply = query(&server, "CREATE TABLE t (n int); SELECT 5; INSERT INTO t VALUES (7); SELECT * FROM t;").await;
    assert_eq!(reply["rows"], json!([{"n": 7}]));
    assert_eq!(query(&server, "DISCARD PLANS").await["rows"], json!([{"ok": true, "summary": "DISCARD PLANS"}]));
}

#[tokio::test]
async fn a_cookie_carries_the_default_schema() {
    let server = TestServer::on_samples();
    let response = post(&server, "/query.json", json!({"query": "USE sys"})).send().await.unwrap();
    let cookie = response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let count = || post(&server, "/query.json", json!({"query": "SELECT count(*) n FROM drillbits"}));
    assert_eq!(status_and_json(count().header("cookie", cookie)).await.1["rows"], json!([{"n": 1}]));
    assert_eq!(status_and_json(count().header("cookie", "wimble-settings=junk")).await.1["sqlState"], "42P01");
    let export = post(&server, "/export.json", json!({"query": "SELECT count(*) n FROM drillbits"}));
    assert_eq!(status_and_json(export.header("cookie", cookie)).await.1, json!([{"n": 1}]));
    let misspelled = post(&server, "/query.json", json!({"query": "SELECT 1", "autolimit": 1}));
    assert_eq!(status_and_json(misspelled).await.0, 400);
}

#[tokio::test]
async fn rows_stream_and_stop_when_the_client_leaves() {
    let server = TestServer::on_samples();
    let watcher = server.connect().await;
    let mut response = post(&server, "/query.json", json!({"query": ENDLESS_ROWS})).send().await.unwrap();
    assert!(response.chunk().await.unwrap().is_some());
    wait_for(&watcher, SESSIONS, "1").await;
    drop(response);
    wait_for(&watcher, SESSIONS, "0").await;

    let waiting = tokio::spawn(post(&server, "/query.json", json!({"query": ENDLESS_WORK})).send());
    wait_for(&watcher, SESSIONS, "1").await;
    waiting.abort();
    wait_for(&watcher, SESSIONS, "0").await;
    wait_until_all_is_freed(&watcher).await;
}
