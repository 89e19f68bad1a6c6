//! What the end-to-end tests share: a server of their own, and clients for it.

mod cluster;
mod slt;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

pub use cluster::{SPREAD, TestCluster};
pub use slt::SltRun;
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};
use wimble::{Config, Server};

/// It would give rows for years.
pub const ENDLESS_ROWS: &str = "SELECT a, b FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b";
/// It would work for hours and give one row.
pub const ENDLESS_WORK: &str =
    "SELECT max(a::int8 * b % 7) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b";

/// Far longer than anything that a test waits for should take, on any machine.
pub const STALL: Duration = Duration::from_secs(120);

/// A path from the root of the repository.
pub fn repository_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package is in a workspace").join(path)
}

/// A server on free ports, with a state folder of its own. It stops when dropped.
pub struct TestServer {
    pub server: Server,
    pub state: TempDir,
}

impl TestServer {
    pub fn start(dir: &Path) -> Self {
        Self::with_config(Config { dir: Some(dir.into()), ..Config::default() })
    }

    /// Serves `samples/`.
    pub fn on_samples() -> Self {
        Self::start(&repository_path("samples"))
    }

    pub fn with_config(config: Config) -> Self {
        Self::in_state(TempDir::new().unwrap(), config).unwrap()
    }

    pub fn in_state(state: TempDir, config: Config) -> Result<Self, String> {
        let any_port = Some("127.0.0.1:0".to_owned());
        let state_dir = Some(state.path().into());
        let server = Server::start(&Config { listen: any_port.clone(), http: any_port, state_dir, ..config });
        Ok(Self { server: server.map_err(|error| format!("{error:#}"))?, state })
    }

    /// Stops it, and gives a copy of its state folder, since its threads may hold the folder a little longer.
    pub fn stop(self) -> TempDir {
        let (Self { server, state }, copy) = (self, TempDir::new().unwrap());
        drop(server);
        assert!(Command::new("cp").arg("-aT").args([state.path(), copy.path()]).status().unwrap().success());
        copy
    }

    pub fn dsn(&self) -> String {
        format!("host=127.0.0.1 port={} user=tester dbname=files", self.server.address().port())
    }

    pub async fn connect(&self) -> Client {
        connect(&self.dsn()).await.unwrap()
    }

    /// Runs the real `psql`, with each command as one `-c`. Gives what it printed, errors last.
    pub fn psql(&self, commands: &[&str]) -> String {
        let Output { stdout, stderr, .. } = Command::new("psql")
            .args(["--no-psqlrc", &self.dsn()])
            .args(commands.iter().flat_map(|command| ["-c", command]))
            .env("LC_ALL", "C.UTF-8")
            .output()
            .expect("psql is installed");
        let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
        printed.lines().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}

pub async fn connect(dsn: &str) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(dsn, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The rows of a simple query, a line each with `|` between values, or else its SQLSTATE and message.
pub async fn answer(client: &Client, sql: &str) -> String {
    match client.simple_query(sql).await {
        Ok(messages) => text_rows(&messages).iter().map(|row| row.join("|")).collect::<Vec<_>>().join("\n"),
        Err(error) => error_text(&error),
    }
}

/// Whether it comes to hold.
pub async fn eventually(holds: impl AsyncFn() -> bool) -> bool {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(STALL, wait).await.is_ok()
}

/// Asks until the query has this answer.
pub async fn wait_for(client: &Client, sql: &str, expected: &str) {
    let comes = eventually(async || answer(client, sql).await == expected).await;
    assert!(comes, "{sql} gives {}, not {expected}", answer(client, sql).await);
}

/// Waits until queries hold no memory and no spill file.
pub async fn wait_until_all_is_freed(client: &Client) {
    wait_for(client, "SELECT query_current, spill_current FROM sys.memory", "0|0").await
}

fn text_rows(messages: &[SimpleQueryMessage]) -> Vec<Vec<&str>> {
    let rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    });
    rows.map(|row| (0..row.len()).map(|column| row.get(column).unwrap_or("NULL")).collect()).collect()
}

fn error_text(error: &tokio_postgres::Error) -> String {
    error
        .as_db_error()
        .map_or_else(|| error.to_string(), |error| format!("{}: {}", error.code().code(), error.message()))
}
