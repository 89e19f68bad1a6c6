//! What sqllogictests cannot show of writing: several sessions, `COPY FROM`, the files, and restarts.

mod backups;
mod concurrency;
mod copy;
mod recovery;
mod workspaces;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio_postgres::Client;
use wimble::{Config, Server, Workspace};
use wimble_tests::{answer, connect};

/// The folders of a server that can be started again: `data`, `state`, and the workspaces `open` and `closed`.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        for folder in ["data", "open", "closed"] {
            fs::create_dir(site.path(folder)).unwrap();
            fs::write(site.path(folder).join("theirs.csv"), "id,zip\n1,10115\n").unwrap();
        }
        site
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn try_start(&self) -> Result<Server, String> {
        self.try_start_with("open")
    }

    fn try_start_with(&self, name_of_open: &str) -> Result<Server, String> {
        let workspace =
            |folder| Workspace { location: self.path(folder), writable: folder == "open", default_input_format: None };
        let workspaces = [(name_of_open.into(), workspace("open")), ("closed".into(), workspace("closed"))].into();
        let any_port = Some("127.0.0.1:0".to_owned());
        let (dir, state_dir) = (Some(self.path("data")), Some(self.path("state")));
        let config =
            Config { dir, state_dir, listen: any_port.clone(), http: any_port, workspaces, ..Config::default() };
        Server::start(&config).map_err(|error| format!("{error:#}"))
    }

    async fn start(&self) -> (Server, Client) {
        let server = self.try_start().unwrap();
        let client = client_of(&server).await;
        (server, client)
    }

    /// What a folder has, apart from what is hidden.
    fn list(&self, folder: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.path(folder)).into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut paths: Vec<_> = paths.filter(|path| !name_of(path).starts_with('.')).collect();
        paths.sort();
        paths
    }
}

fn name_of(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// The numbers from 1, a line each.
fn lines(count: i32) -> String {
    (1..=count).map(|n| format!("{n}\n")).collect()
}

async fn client_of(server: &Server) -> Client {
    connect(&format!("host=127.0.0.1 port={} user=tester", server.address().port())).await.unwrap()
}

async fn run(client: &Client, sql: &str) {
    client.batch_execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
}

async fn assert_fails(client: &Client, sql: &str, state: &str) {
    let outcome = answer(client, sql).await;
    assert!(outcome.starts_with(&format!("{state}: ")), "{sql}: {outcome}");
}
