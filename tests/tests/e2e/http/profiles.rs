//! Profiles, the query log and the metrics.

use std::fs;
use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};
use wimble::{Config, Keeping, Server};
use wimble_tests::{ENDLESS_WORK, TestServer, answer, connect, wait_for};

use super::{get, post, query, request, status_and_json};

async fn text(server: &TestServer, path: &str) -> String {
    request(server, Method::GET, path).send().await.unwrap().text().await.unwrap()
}

async fn profile_of(server: &TestServer, sql: &str) -> Value {
    let id = query(server, sql).await["queryId"].take();
    get(server, &format!("/profiles/{}.json", id.as_str().unwrap())).await
}

fn operators<'a>(profile: &'a Value, kind: &str) -> Vec<&'a Value> {
    let fragments = profile["fragmentProfile"].as_array().unwrap().iter();
    let all = fragments.flat_map(|it| it["minorFragmentProfile"][0]["operatorProfile"].as_array().unwrap());
    all.filter(|operator| operator["operatorTypeName"] == kind).collect()
}

#[tokio::test]
async fn counts_rows_pruning_and_cache_hits() {
    let server = TestServer::on_samples();
    let create =
        "CREATE TABLE dfs.tmp.t PARTITION BY (part) AS SELECT n % 4 AS part, n FROM generate_series(1, 40000) n";
    assert_eq!(query(&server, create).await["queryState"], "COMPLETED");
    for mode in ["interpreted", "compiled"] {
        let sql = format!(
            "SET execution_mode = {mode};
             SELECT n % 10, count(*) FROM dfs.tmp.t JOIN generate_series(1, 100) g ON n = g * g WHERE part = 1 GROUP BY 1"
        );
        let profile = profile_of(&server, &sql).await;
        assert_eq!(json!([profile["state"], profile["query"], profile["rows"]]), json!(["COMPLETED", sql, 3]));
        let [scan, join, groups] = ["Scan", "Join", "Aggregate"].map(|kind| operators(&profile, kind)[0]);
        assert_eq!(json!([join["records"], groups["records"]]), json!([50, 3]), "{profile:#}");
        assert_eq!(json!([scan["scan"]["files"], scan["scan"]["prunedFiles"]]), json!([1, 3]));
        assert_eq!(scan["parent"], join["operatorId"]);
        assert!(groups["processNanos"].as_u64() > Some(0) && profile["peakMemoryBytes"].as_u64() > Some(0));
        assert_eq!(profile["compileNanos"] != 0, mode == "compiled");
        if mode == "compiled" {
            assert_eq!(json!([scan["scan"]["cacheHits"], scan["scan"]["cacheMisses"]]), json!([2, 0]));
        }
    }
}

#[tokio::test]
async fn counts_the_rows_of_a_limit_wherever_it_is() {
    let server = TestServer::on_samples();
    let limited = "SELECT * FROM generate_series(1, 9) LIMIT 4 OFFSET 1";
    for sql in [limited.into(), format!("SELECT count(*) FROM ({limited}) t")] {
        assert_eq!(operators(&profile_of(&server, &sql).await, "Limit")[0]["records"], 4);
    }
}

#[tokio::test]
async fn shows_the_operator_that_spills() {
    let server = TestServer::on_samples();
    let sql = "SET `planner.memory.max_query_memory_per_node` = 8000000;
        SELECT max(r) FROM (SELECT row_number() OVER (ORDER BY -n) r FROM generate_series(1, 400000) n) t";
    let profile = profile_of(&server, sql).await;
    let window = operators(&profile, "Window")[0];
    assert!(window["spilledBytes"].as_u64() > Some(0), "{profile:#}");
    assert!(window["peakLocalMemoryAllocated"].as_u64() > Some(0), "{profile:#}");
    assert_eq!(operators(&profile, "Expand")[0]["spilledBytes"], 0);
}

#[tokio::test]
async fn every_way_of_asking_leaves_one_profile() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    answer(&client, "SELECT 1").await;
    answer(&client, "SELEC").await;
    client.query("SELECT generate_series(1, $1::int)", &[&3]).await.unwrap();
    client.prepare("SELECT nope").await.unwrap_err();
    answer(&client, "SET exec.query_profile.save = false").await;
    answer(&client, "SELECT 2").await;
    get(&server, "/cluster.json").await;
    let all = answer(&client, "SELECT query, state, rows FROM sys.profiles WHERE progress = 1 ORDER BY 1").await;
    let expected = [
        "SELEC|FAILED|0",
        "SELECT 1|COMPLETED|1",
        "SELECT generate_series(1, $1::int)|COMPLETED|3",
        "SELECT nope|FAILED|0",
        "SET exec.query_profile.save = false|COMPLETED|1",
    ];
    assert_eq!(all, expected.join("\n"));
    let errors = "SELECT json::jsonb ->> 'sqlState' e FROM sys.profiles_json ORDER BY 1 LIMIT 2";
    assert_eq!(answer(&client, errors).await, "42601\n42703");
    assert!(text(&server, "/metrics").await.contains("\nwimble_queries_failed_total 2\n"));
}

#[tokio::test]
async fn cancels_a_running_query_and_no_other() {
    let server = TestServer::on_samples();
    let watcher = server.connect().await;
    let running = tokio::spawn(status_and_json(post(&server, "/query.json", json!({"query": ENDLESS_WORK}))));
    wait_for(&watcher, "SELECT state FROM sys.profiles WHERE query LIKE 'SELECT max%'", "RUNNING").await;
    let id = get(&server, "/profiles.json").await["runningQueries"][0]["queryId"].as_str().unwrap().to_owned();
    assert_eq!(text(&server, &format!("/profiles/cancel/{id}")).await, format!("Cancelled query {id}."));
    assert_eq!(running.await.unwrap().1["queryState"], "CANCELED");
    assert_eq!(get(&server, &format!("/profiles/{id}.json")).await["state"], "CANCELED");
    assert_eq!(text(&server, &format!("/profiles/cancel/{id}")).await, format!("Query {id} has already ended."));
    assert_eq!(status_and_json(request(&server, Method::GET, "/profiles/cancel/nope")).await.0, 404);

    answer(&watcher, "DECLARE c CURSOR WITH HOLD FOR SELECT generate_series(1, 5)").await;
    let id = answer(&watcher, r#"SELECT "queryId" FROM sys.profiles WHERE query LIKE 'DECLARE%'"#).await;
    text(&server, &format!("/profiles/cancel/{id}")).await;
    assert_eq!(answer(&watcher, "SELECT 1").await, "1");
    assert!(answer(&watcher, "FETCH c").await.starts_with("57014"));
}

#[tokio::test]
async fn progress_follows_the_scan() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    answer(&client, "CREATE TABLE t AS SELECT generate_series(1, 1000000) n").await;
    answer(&client, "SET planner.width.max_per_node = 1").await;
    answer(&client, "DECLARE c CURSOR WITH HOLD FOR SELECT * FROM t").await;
    let progress = async || -> f64 {
        answer(&client, "SELECT progress FROM sys.profiles WHERE query LIKE 'DECLARE%'").await.parse().unwrap()
    };
    assert_eq!(progress().await, 0.0);
    answer(&client, "MOVE 500000 IN c").await;
    assert!((0.3..0.7).contains(&progress().await));
    answer(&client, "CLOSE c").await;
    assert_eq!(progress().await, 1.0);
}

#[tokio::test]
async fn a_role_sees_only_its_own_queries_and_no_one_a_password() {
    let server = TestServer::on_samples();
    let id = query(&server, "CREATE ROLE ann LOGIN PASSWORD 'sesame'").await["queryId"].take();
    let profile = text(&server, &format!("/profiles/{}.json", id.as_str().unwrap())).await;
    assert!(profile.contains("CREATE ROLE ann") && !profile.contains("sesame"), "{profile}");
    for table in ["profiles", "profiles_json"] {
        let reply = query(&server, &format!("SET ROLE ann; SELECT count(*) n FROM sys.{table}")).await;
        assert_eq!(reply["rows"], json!([{"n": 0}]), "{reply}");
    }
}

/// Runs each statement in a server of its own, and gives the queries whose profiles the last one had.
async fn after_restarts(state: &Path, config: Config, statements: &[String]) -> String {
    let any_port = Some("127.0.0.1:0".to_owned());
    let (dir, state_dir) = (Some(state.into()), Some(state.into()));
    let config = Config { dir, state_dir, listen: any_port.clone(), http: any_port, ..config };
    let list = r#"SELECT query FROM sys.profiles WHERE progress = 1 ORDER BY "startTime""#.to_owned();
    let mut last = String::new();
    for sql in statements.iter().chain([&list]) {
        let server = loop {
            // The state folder is free once the last server's sessions have ended.
            match Server::start(&config).ok() {
                Some(server) => break server,
                None => tokio::task::yield_now().await,
            }
        };
        let client = connect(&format!("host=127.0.0.1 port={} user=tester", server.address().port())).await.unwrap();
        last = answer(&client, sql).await;
    }
    last
}

#[tokio::test]
async fn keeps_the_latest_over_restarts_and_turns_the_log_over() {
    let state = tempfile::tempdir().unwrap();
    fs::write(state.path().join("profiles.jsonl"), "{\"version\":1,\"cut sho").unwrap();
    let statements: Vec<_> = (1..=8).map(|n| format!("SELECT {n}")).collect();
    let config = Config { profiles_max: Some(3), query_log_size: "1B".parse().ok(), ..Config::default() };
    let kept = tokio::time::timeout(wimble_tests::STALL, after_restarts(state.path(), config, &statements)).await;
    assert_eq!(kept.unwrap(), statements[5..].join("\n"));

    let lines = |name: &str| fs::read_to_string(state.path().join(name)).unwrap_or_default();
    assert!((lines("profiles.jsonl") + &lines("profiles.jsonl.1")).lines().count() < 6);
    let entry: Value = serde_json::from_str(&lines("queries.jsonl.2")).unwrap();
    assert_eq!(
        json!([entry["queryText"], entry["outcome"], entry["username"]]),
        json!(["SELECT 8", "COMPLETED", "tester"])
    );
    assert!(!lines("queries.jsonl.4").is_empty() && lines("queries.jsonl.5").is_empty());
}

#[tokio::test]
async fn can_keep_nothing_on_disk() {
    let state = tempfile::tempdir().unwrap();
    let config = Config { profile_store: Some(Keeping::Memory), query_log_size: "0".parse().ok(), ..Config::default() };
    let statements = ["SELECT 1".into()];
    let kept = tokio::time::timeout(wimble_tests::STALL, after_restarts(state.path(), config, &statements)).await;
    assert_eq!(kept.unwrap(), "");
    assert!(!state.path().join("queries.jsonl").exists());
}
