//! The HTTP port.

mod export;
mod guard;
mod profiles;
mod query;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use wimble_tests::TestServer;

fn request(server: &TestServer, method: Method, path: &str) -> RequestBuilder {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    client.request(method, format!("http://{}{path}", server.server.http_address()))
}

fn post(server: &TestServer, path: &str, body: Value) -> RequestBuilder {
    request(server, Method::POST, path).json(&body)
}

async fn status_and_json(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn get(server: &TestServer, path: &str) -> Value {
    let (status, body) = status_and_json(request(server, Method::GET, path)).await;
    assert_eq!(status, 200, "{body}");
    body
}

async fn query(server: &TestServer, sql: &str) -> Value {
    let (status, body) = status_and_json(post(server, "/query.json", json!({"queryType": "SQL", "query": sql}))).await;
    assert_eq!(status, 200, "{body}");
    body
}

#[tokio::test]
async fn describes_the_server() {
    let server = TestServer::on_samples();
    assert_eq!(get(&server, "/status.json").await, json!({"status": "Running!"}));
    let cluster = get(&server, "/cluster.json").await;
    let node = &cluster["drillbits"][0];
    assert_eq!(node["httpPort"], server.server.http_address().port().to_string());
    assert_eq!((&node["current"], &node["version"]), (&json!(true), &cluster["currentVersion"]));
    assert_eq!(get(&server, "/stats.json").await[0], json!({"name": "Number of Drill Bits", "value": 1}));
    assert_eq!(status_and_json(request(&server, Method::GET, "/missing")).await.0, 404);
}

#[tokio::test]
async fn keeps_a_plugins_secret_through_an_edit() {
    let server = TestServer::on_samples();
    let keys = json!({"fs.s3a.access.key": "id", "fs.s3a.secret.key": "it's sesame"});
    let config = json!({"type": "file", "connection": "s3a://bucket", "config": keys, "enabled": false});
    let put = async |body| status_and_json(post(&server, "/storage/Lake.json", body)).await;
    assert_eq!(put(config).await, (200, json!({"result": "Success"})));
    let shown = get(&server, "/storage/lake.json").await;
    assert_eq!(json!([shown["name"], shown["config"]["enabled"]]), json!(["lake", false]));
    assert_eq!(put(shown.clone()).await.0, 200);
    assert_eq!(get(&server, "/storage/lake.json").await, shown);
    for path in ["/storage.json", "/profiles.json"] {
        assert!(!get(&server, path).await.to_string().contains("sesame"));
    }
    assert_eq!(put(json!({"type": "nope"})).await.0, 400);
    assert_eq!(put(json!({"name": "other", "config": shown["config"]})).await.0, 400);
    for status in [200, 404] {
        assert_eq!(status_and_json(request(&server, Method::DELETE, "/storage/lake.json")).await.0, status);
    }
}

#[tokio::test]
async fn changes_options_for_everyone() {
    let server = TestServer::on_samples();
    let option = async |name: &str| {
        let all = get(&server, "/options.json").await;
        let found = all.as_array().unwrap().iter().find(|option| option["name"] == name).unwrap().clone();
        json!([found["value"], found["kind"], found["optionScope"]])
    };
    let set = async |name: &str, value: Value| {
        status_and_json(post(&server, &format!("/option/{name}"), json!({"value": value}))).await.0
    };
    assert_eq!(option("dialect").await, json!(["postgres", "STRING", "BOOT"]));
    assert_eq!(set("exec.query.max_rows", json!(2)).await, 200);
    assert_eq!(option("exec.query.max_rows").await, json!([2, "LONG", "SYSTEM"]));
    assert_eq!(wimble_tests::answer(&server.connect().await, "SELECT generate_series(1, 5)").await, "1\n2");
    assert_eq!(set("search_path", json!("sys, \"A b\"")).await, 200);
    assert_eq!(option("search_path").await[0], "sys, \"A b\"");

    assert_eq!(set("exec.query.max_rows", json!("1'; SELECT '")).await, 400);
    assert_eq!(set("no\"such", json!(1)).await, 404);
    assert_eq!(status_and_json(request(&server, Method::DELETE, "/option/exec.query.max_rows")).await.0, 200);
    assert_eq!(option("exec.query.max_rows").await, json!([0, "LONG", "BOOT"]));
}
