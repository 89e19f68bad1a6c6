//! Several servers in this process that form one cluster.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use tokio_postgres::Client;
use wimble::{ClusterConfig, Config};

use crate::TestServer;

/// Makes every query that reads a table use every node.
pub const SPREAD: &str = "SET planner.slice_target = 1";

pub struct TestCluster {
    pub nodes: Vec<TestServer>,
    /// That of a node that would join.
    pub config: Config,
    _home: TempDir,
}

impl TestCluster {
    /// It has no nodes yet.
    pub fn on(dir: &Path) -> Self {
        let home = TempDir::new().unwrap();
        let (secret, shared) = (home.path().join("secret"), home.path().join("shared"));
        fs::write(&secret, "what only the nodes of this test know\n").unwrap();
        fs::create_dir(&shared).unwrap();
        let cluster = ClusterConfig {
            cluster_listen: Some("127.0.0.1:0".into()),
            cluster_secret_file: Some(secret),
            shared_dir: Some(shared),
            ..ClusterConfig::default()
        };
        Self { nodes: Vec::new(), config: Config { dir: Some(dir.into()), cluster, ..Config::default() }, _home: home }
    }

    pub fn start(dir: &Path, nodes: usize) -> Self {
        let mut cluster = Self::on(dir);
        (0..nodes).for_each(|_| cluster.add(TestServer::with_config(cluster.config.clone())));
        cluster
    }

    pub fn add(&mut self, node: TestServer) {
        self.config.cluster.join.extend(node.server.cluster_address().map(String::from));
        self.nodes.push(node);
    }

    /// A client of one node, whose queries are spread.
    pub async fn connect(&self, node: usize) -> Client {
        let client = self.nodes[node].connect().await;
        client.batch_execute(SPREAD).await.unwrap();
        client
    }
}
