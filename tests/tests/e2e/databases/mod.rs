//! MongoDB, PostgreSQL, MySQL and HBase. The tests that are ignored need the servers that `scripts/databases` starts.

mod hbase;
mod mongo;
mod mongo_cluster;
mod mysql;
mod postgres;
mod random;

use std::net::TcpListener;
use std::pin::pin;
use std::process::Command;

use futures::{StreamExt, TryStreamExt};
use tokio_postgres::{Client, SimpleQueryMessage};
use wimble_tests::{TestServer, answer, wait_until_all_is_freed};

const SECRET: &str = "wimble-secret";

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run scripts/databases"))
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A server with one storage plugin, `db`, and a session each with pushdown and without.
struct Sessions {
    pushing: Client,
    plain: Client,
    _server: TestServer,
}

impl Sessions {
    async fn new(config: &str) -> Self {
        let server = TestServer::on_samples();
        let (pushing, plain) = (server.connect().await, server.connect().await);
        pushing.batch_execute(&format!("CREATE STORAGE db CONFIG '{config}'")).await.unwrap();
        plain.batch_execute("SET planner.enable_pushdown = false").await.unwrap();
        Self { pushing, plain, _server: server }
    }

    /// An expected error may be just its start.
    async fn check(&self, cases: &[(&str, &str)]) {
        let mut faults = String::new();
        for (sql, expected) in cases {
            for client in [&self.pushing, &self.plain] {
                let found = answer(client, sql).await;
                let is_error = expected.get(5..6) == Some(":");
                let holds = if is_error { found.starts_with(expected) } else { found == *expected };
                if !holds {
                    faults += &format!("{sql}\ngives\n{found}\nnot\n{expected}\n");
                    break;
                }
            }
        }
        assert!(faults.is_empty(), "{faults}");
    }

    /// Each query with what its plan says was pushed, and the rows that the source then sent.
    async fn check_pushed(&self, cases: &[(&str, &str, usize)]) {
        for (sql, pushed, rows) in cases {
            let plan = answer(&self.pushing, &format!("EXPLAIN (ANALYZE, TIMING OFF) {sql}")).await;
            let shown = plan.split_once(" pushed (").map_or("", |(_, rest)| rest);
            assert!(
                if pushed.is_empty() { shown.is_empty() } else { shown.starts_with(&format!("{pushed})")) },
                "{plan}"
            );
            let scan = plan.lines().find(|line| line.starts_with("Pipeline") && line.contains(": Scan "));
            assert!(scan.is_some_and(|line| line.contains(&format!("(rows={rows} "))), "{plan}");
            assert!(!answer(&self.plain, &format!("EXPLAIN {sql}")).await.contains("pushed"));
        }
    }

    /// Does something once a query has given its first row. Gives its rows' first values, or its error.
    async fn interrupted(&self, sql: &str, interrupt: impl AsyncFnOnce()) -> Result<Vec<String>, String> {
        let first_value = |message| {
            let value = if let SimpleQueryMessage::Row(row) = message { row.get(0).map(String::from) } else { None };
            std::future::ready(Ok(value))
        };
        let mut values = pin!(self.pushing.simple_query_raw(sql).await.unwrap().try_filter_map(first_value));
        let first = values.next().await.expect("there is a row");
        interrupt().await;
        let all = futures::stream::iter([first]).chain(values).try_collect().await;
        all.map_err(|error| error.as_db_error().expect("the session lives on").message().into())
    }

    /// The query must give far more than all buffers on its way hold. The variable has the command that kills its source.
    async fn check_killed(&self, sql: &str, killer: &str) {
        let kill = async || assert!(Command::new("sh").args(["-c", &variable(killer)]).status().unwrap().success());
        let error = self.interrupted(sql, kill).await.map(|rows| rows.len()).unwrap_err();
        assert!(error.starts_with("storage \"db\": ") && !error.contains(SECRET), "{error}");
        wait_until_all_is_freed(&self.pushing).await;
    }
}

#[tokio::test]
async fn a_source_that_is_down_is_named_without_its_password() {
    let port = free_port();
    let login = format!(r#""username": "me", "password": "{SECRET}""#);
    for config in [
        format!(r#""mongo", "connection": "mongodb://me:{SECRET}@127.0.0.1:{port}/?serverSelectionTimeoutMS=100""#),
        format!(r#""jdbc", "url": "jdbc:postgresql://127.0.0.1:{port}/x", {login}"#),
        format!(r#""jdbc", "url": "jdbc:mysql://127.0.0.1:{port}/x?password={SECRET}""#),
        format!(r#""hbase", "config": {{"hbase.zookeeper.quorum": "127.0.0.1:{port}"}}"#),
    ] {
        let sessions = Sessions::new(&format!(r#"{{"type": {config}}}"#)).await;
        let error = answer(&sessions.pushing, "SELECT * FROM db.x.t").await;
        assert!(error.starts_with("58030: storage \"db\": ") && !error.contains(SECRET), "{error}");
    }
}

#[tokio::test]
async fn a_configuration_that_cannot_work_is_refused() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    for (config, state) in [
        (r#""mongo", "connection": "http://me:wimble-secret@localhost""#, "22023"),
        (r#""mongo", "connection": "mongodb://localhost", "splits": 0"#, "22023"),
        (r#""jdbc", "url": "jdbc:oracle:thin:@localhost:1521/x""#, "0A000"),
        (r#""jdbc", "url": "jdbc:postgresql://localhost/x""#, "22023"),
        (r#""jdbc", "url": "jdbc:postgresql://localhost/x?user=me&sslmode=wimble-secret""#, "22023"),
        (r#""jdbc", "url": "jdbc:mysql://localhost/x?allowLoadLocalInfile=true""#, "22023"),
        (r#""jdbc", "url": "jdbc:mysql://localhost/x", "writable": true"#, "0A000"),
        (r#""hbase", "config": {}"#, "22023"),
        (r#""hbase", "config": {"hbase.zookeeper.quorum": "a", "hbase.security.authentication": "kerberos"}"#, "0A000"),
    ] {
        let error = answer(&client, &format!(r#"CREATE STORAGE db CONFIG '{{"type": {config}}}'"#)).await;
        assert!(error.starts_with(state) && !error.contains(SECRET), "{config} gives {error}");
    }
}
