//! Logins over HTTP.

use reqwest::Method;
use serde_json::{Value, json};
use wimble_tests::{SPREAD, TestCluster, TestServer};

use super::{Guarded, check};

async fn status(guarded: &Guarded, cookie: &str) -> u16 {
    guarded.request(Method::GET, "/status.json").header("cookie", cookie).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_stranger_is_asked_to_log_in() {
    let guarded = Guarded::with_users(&["alice"]).await;
    let get = |path| guarded.request(Method::GET, path);
    let asked = get("/options.json").send().await.unwrap();
    assert_eq!(asked.status(), 401);
    assert!(asked.headers()["www-authenticate"].as_bytes().starts_with(b"Basic"));
    assert_eq!(
        get("/options.json").header("accept", "text/html").send().await.unwrap().headers()["location"],
        "/login"
    );
    assert!(get("/login").send().await.unwrap().text().await.unwrap().contains("j_password"));
    assert_eq!(get("/health").send().await.unwrap().status(), 200);
    for (password, status) in [("wrong", 401), ("alice-secret", 200)] {
        assert_eq!(get("/options.json").basic_auth("alice", Some(password)).send().await.unwrap().status(), status);
    }
    for user in ["alice", "nobody"] {
        let refused = guarded.form(user, "wrong").send().await.unwrap();
        assert!(!refused.headers().contains_key("set-cookie"));
        assert!(refused.text().await.unwrap().contains("Invalid username/password credentials"));
    }
    let forged = guarded.form("alice", "alice-secret").header("origin", "http://other.example");
    assert_eq!(forged.send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn a_cookie_holds_until_a_logout_or_a_change_of_its_role() {
    let guarded = Guarded::with_users(&["alice"]).await;
    let response = guarded.form("alice", "alice-secret").send().await.unwrap();
    assert!(response.headers()["set-cookie"].to_str().unwrap().ends_with("HttpOnly; SameSite=Strict"));
    assert_eq!(status(&guarded, &format!("Drill-Session-Id={}", "0".repeat(64))).await, 401);

    let (first, second) = (guarded.cookie("alice").await, guarded.cookie("alice").await);
    let log_out = || guarded.request(Method::GET, "/logout").header("cookie", &first);
    assert_eq!(log_out().header("sec-fetch-site", "cross-site").send().await.unwrap().status(), 403);
    assert_eq!(status(&guarded, &first).await, 200);
    log_out().send().await.unwrap();
    assert_eq!([status(&guarded, &first).await, status(&guarded, &second).await], [401, 200]);

    let admin = guarded.connect("admin").await;
    for (change, expected) in [("NOLOGIN", 401), ("LOGIN", 200), ("PASSWORD 'other'", 401)] {
        check(&admin, &format!("ALTER USER alice {change}")).await;
        assert_eq!(status(&guarded, &second).await, expected, "{change}");
    }
}

#[tokio::test]
async fn only_those_who_may_run_a_query_as_another_user() {
    let guarded = Guarded::with_users(&["alice", "bob"]).await;
    check(&guarded.connect("admin").await, "GRANT IMPERSONATE ON ROLE bob TO alice").await;
    let acting = async |user: &str, body: Value| {
        let request = guarded.request(Method::POST, "/query.json").basic_auth(user, Some(format!("{user}-secret")));
        request.json(&body).send().await.unwrap().json::<Value>().await.unwrap()
    };
    let query = "SELECT current_user AS u";
    assert_eq!(acting("admin", json!({"query": query, "userName": "bob"})).await["rows"][0]["u"], "bob");
    for escape in ["SET SESSION AUTHORIZATION admin", "ALTER ROLE admin PASSWORD 'stolen'"] {
        assert_eq!(acting("admin", json!({"query": escape, "userName": "bob"})).await["sqlState"], "42501");
    }
    // Impersonation is off.
    assert_eq!(acting("alice", json!({"query": query, "userName": "bob"})).await["sqlState"], "42501");
    assert_eq!(acting("alice", json!({"query": query, "options": {"role": "admin"}})).await["sqlState"], "42501");
}

#[tokio::test]
async fn roles_grants_and_cookies_reach_every_node() {
    let dir = super::files();
    let mut cluster = TestCluster::on(dir.path());
    let mut node = || {
        let secrets = tempfile::TempDir::new().unwrap();
        let mut config = cluster.config.clone();
        std::fs::write(config.security.admin_password_file.insert(secrets.path().join("password")), "admin-secret")
            .unwrap();
        let server = TestServer::with_config(config);
        cluster.config.cluster.join.extend(server.server.cluster_address().map(String::from));
        Guarded { server, _dir: tempfile::TempDir::new().unwrap(), secrets }
    };
    let (first, second) = (node(), node());
    first.add_users(&["alice"]).await;
    check(&first.connect("admin").await, "GRANT SELECT ON logs TO alice").await;
    let script = format!(
        "{SPREAD} => t|planner.slice_target updated.\nSELECT sum(n) FROM logs => 7\nSELECT n FROM salaries => 42501"
    );
    check(&second.connect("alice").await, &script).await;
    for user in ["alice", "admin"] {
        let cookie = first.cookie(user).await;
        assert_eq!(status(&second, &cookie).await, 200);
        second.request(Method::GET, "/logout").header("cookie", &cookie).send().await.unwrap();
        assert_eq!(status(&first, &cookie).await, 401);
    }
}
