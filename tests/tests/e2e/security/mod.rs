//! Roles, grants and logins.

mod browsers;
mod confinement;
mod grants;
mod logins;
mod matrix;

use std::fs;

use reqwest::{Method, RequestBuilder};
use tempfile::TempDir;
use tokio_postgres::Client;
use wimble::{Config, Security};
use wimble_tests::{TestServer, answer, connect};

/// A server with logins, on which each user's password is their name and `-secret`.
struct Guarded {
    server: TestServer,
    _dir: TempDir,
    secrets: TempDir,
}

impl Guarded {
    /// `security` is given a folder for its files.
    fn start(security: impl FnOnce(&std::path::Path) -> Security) -> Self {
        let (dir, secrets) = (files(), TempDir::new().unwrap());
        let admin_password_file = Some(secrets.path().join("password"));
        fs::write(secrets.path().join("password"), "admin-secret\n").unwrap();
        let security = Security { admin_password_file, ..security(secrets.path()) };
        let server = TestServer::with_config(Config { dir: Some(dir.path().into()), security, ..Config::default() });
        Self { server, _dir: dir, secrets }
    }

    async fn with_users(users: &[&str]) -> Self {
        let guarded = Self::start(|_| Security::default());
        guarded.add_users(users).await;
        guarded
    }

    async fn add_users(&self, users: &[&str]) {
        let admin = self.connect("admin").await;
        for user in users {
            check(&admin, &format!("CREATE USER {user} PASSWORD '{user}-secret'")).await;
        }
    }

    fn dsn(&self, user: &str, password: &str) -> String {
        format!(
            "host=localhost hostaddr=127.0.0.1 port={} user={user} password='{password}'",
            self.server.server.address().port()
        )
    }

    async fn connect(&self, user: &str) -> Client {
        connect(&self.dsn(user, &format!("{user}-secret"))).await.unwrap()
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        client.build().unwrap().request(method, format!("http://{}{path}", self.server.server.http_address()))
    }

    /// Names and passwords in tests need no escapes.
    fn form(&self, user: &str, password: &str) -> RequestBuilder {
        let request = self.request(Method::POST, "/j_security_check");
        request
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("j_username={user}&j_password={password}"))
    }

    async fn cookie(&self, user: &str) -> String {
        let response = self.form(user, &format!("{user}-secret")).send().await.unwrap();
        response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
    }

    fn audit_log(&self) -> String {
        fs::read_to_string(self.server.state.path().join("audit.log")).unwrap()
    }
}

/// `orders.csv`, `salaries.csv`, and the folder `logs` with two years in it.
fn files() -> TempDir {
    let dir = TempDir::new().unwrap();
    for (path, value) in [("orders.csv", 1), ("salaries.csv", 2), ("logs/2023/a.csv", 3), ("logs/2024/a.csv", 4)] {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("n,word\n{value},x\n")).unwrap();
    }
    dir
}

/// Each line is a statement, and after `=>` its rows with commas between them, or else the start of its error.
async fn check(client: &Client, script: &str) {
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (sql, expected) = line.rsplit_once(" => ").unwrap_or((line, ""));
        let given = answer(client, sql).await.replace('\n', ",");
        let is_error = given.get(5..7) == Some(": ") && !expected.is_empty();
        assert!(if is_error { given.starts_with(expected) } else { given == expected }, "{line}\ngave: {given}");
    }
}
