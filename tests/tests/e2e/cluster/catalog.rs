//! The members and the catalog of a cluster.

use std::fs;

use tempfile::TempDir;
use wimble::{Config, Workspace};
use wimble_tests::{TestCluster, TestServer, answer, repository_path, wait_for};

fn cluster(nodes: usize) -> TestCluster {
    TestCluster::start(&repository_path("samples"), nodes)
}

fn refusal(state: TempDir, config: Config) -> String {
    TestServer::in_state(state, config).err().expect("it does not start")
}

#[tokio::test]
async fn a_change_is_seen_at_once_on_every_node_and_outlives_its_own() {
    let mut cluster = cluster(3);
    let clients = [cluster.connect(0).await, cluster.connect(1).await, cluster.connect(2).await];
    assert_eq!(
        answer(&clients[2], "SELECT count(*), count(*) FILTER (WHERE current), min(state) FROM sys.drillbits").await,
        "3|1|ONLINE"
    );
    assert_eq!(answer(&clients[0], "CREATE TABLE t AS SELECT n FROM generate_series(1, 5000) n").await, "");
    for round in 1..=30 {
        assert_eq!(answer(&clients[round % 3], "INSERT INTO t VALUES (0)").await, "");
        assert_eq!(answer(&clients[(round + 1) % 3], "SELECT count(n) - 5000 FROM t").await, round.to_string());
    }
    clients[1].batch_execute("CREATE VIEW v AS SELECT sum(n) FROM t; CREATE TABLE dfs.tmp.u AS TABLE v").await.unwrap();
    clients[1].batch_execute("ALTER SYSTEM SET TimeZone = 'Asia/Tokyo'").await.unwrap();
    assert_eq!(answer(&clients[0], "SHOW TimeZone").await, "Asia/Tokyo");
    assert_eq!(answer(&clients[2], "CREATE TABLE t (n int)").await, "42P07: relation \"t\" already exists");

    let state = cluster.nodes.remove(0).stop();
    assert_eq!(answer(&clients[2], "INSERT INTO t VALUES (1); SELECT * FROM v, dfs.tmp.u").await, "12502501|12502500");
    cluster.add(TestServer::in_state(state, cluster.config.clone()).unwrap());
    let moved = cluster.connect(2).await;
    assert_eq!(answer(&moved, "TABLE v").await, "12502501");
    wait_for(&moved, "SELECT count(*) FROM sys.nodes WHERE state = 'ONLINE' AND role <> 'learner'", "3").await;
}

#[tokio::test]
async fn temporary_objects_stay_on_their_node() {
    let cluster = cluster(2);
    let (first, second) = (cluster.connect(0).await, cluster.connect(1).await);
    let script = "CREATE TABLE t (n int); CREATE TEMP TABLE own AS SELECT generate_series(1, 2000) n; CREATE TEMP VIEW v AS TABLE t";
    first.batch_execute(script).await.unwrap();
    second.batch_execute("CREATE TEMP TABLE own AS SELECT 5 n; DROP TABLE t").await.unwrap();
    assert_eq!(
        (answer(&first, "SELECT max(n) FROM own").await, answer(&second, "TABLE own").await),
        ("2000".into(), "5".into())
    );
    assert!(answer(&first, "TABLE v").await.starts_with("42P01"));
    assert_eq!(answer(&first, "DROP VIEW v").await, "");
}

#[tokio::test]
async fn a_minority_answers_from_files_alone() {
    let mut cluster = cluster(3);
    let client = cluster.connect(2).await;
    client.batch_execute("CREATE TABLE t AS SELECT 1 n").await.unwrap();
    cluster.nodes.drain(..2);
    for statement in ["CREATE VIEW v AS SELECT 1", "TABLE t", "TABLE perhaps_new", "ALTER SYSTEM SET jit = off"] {
        assert_eq!(answer(&client, statement).await, "57P03: could not reach a majority of the cluster's voting nodes");
    }
    assert_eq!(answer(&client, "SELECT max(id) FROM customers").await, "5");
}

#[tokio::test]
async fn a_single_node_becomes_a_cluster_with_all_that_it_has() {
    let single = TestServer::on_samples();
    let script = "CREATE SCHEMA s; CREATE TABLE s.t AS SELECT generate_series(1, 3000) n; INSERT INTO s.t VALUES (1);
        CREATE TABLE dfs.tmp.u AS SELECT 2 m; CREATE VIEW v AS SELECT sum(n * m) FROM s.t, dfs.tmp.u; COMMENT ON VIEW v IS 'kept'";
    single.connect().await.batch_execute(script).await.unwrap();
    let mut cluster = cluster(0);
    cluster.add(TestServer::in_state(single.stop(), cluster.config.clone()).unwrap());
    (0..2).for_each(|_| cluster.add(TestServer::with_config(cluster.config.clone())));
    let state = cluster.nodes.remove(0).stop();
    assert_eq!(
        answer(&cluster.connect(1).await, "SELECT *, obj_description('v'::regclass) FROM v").await,
        "9003002|kept"
    );
    assert!(refusal(state, Config::default()).contains("belongs to a node of a cluster"));

    let other = TestServer::on_samples();
    other.connect().await.batch_execute("CREATE VIEW mine AS SELECT 1").await.unwrap();
    assert!(refusal(other.stop(), cluster.config.clone()).starts_with("joining would lose what the state folder"));
}

#[tokio::test]
async fn a_table_needs_storage_that_all_nodes_see() {
    let (mut cluster, folders) = (cluster(0), [(); 2].map(|()| TempDir::new().unwrap()));
    cluster.config.cluster.shared_dir = None;
    for own in &folders {
        let workspace = |location: &TempDir| Workspace {
            location: location.path().into(),
            writable: true,
            default_input_format: None,
        };
        let workspaces = [("own".into(), workspace(own)), ("common".into(), workspace(&folders[0]))].into();
        cluster.add(TestServer::with_config(Config { workspaces, ..cluster.config.clone() }));
    }
    let client = cluster.connect(0).await;
    for table in ["t (n int)", "t AS SELECT 1", "dfs.tmp.t AS SELECT 1", "dfs.own.t AS SELECT 1"] {
        let outcome = answer(&client, &format!("CREATE TABLE {table}")).await;
        assert_eq!(outcome, "55000: cannot store a table where not every node can read it");
    }
    client.batch_execute("CREATE TABLE dfs.common.t AS SELECT 1 n; CREATE TEMP TABLE t (n int)").await.unwrap();
    let other = cluster.connect(1).await;
    assert_eq!(answer(&other, "INSERT INTO dfs.common.t VALUES (2)").await, "");
    assert_eq!(answer(&client, "SELECT sum(n) FROM dfs.common.\"t/*\"").await, "3");
    other.batch_execute("DROP TABLE dfs.common.t").await.unwrap();
    assert!(!folders[0].path().join("t").exists());
}

#[tokio::test]
async fn another_secret_is_refused() {
    let (mut cluster, home) = (cluster(1), TempDir::new().unwrap());
    let secret = cluster.config.cluster.cluster_secret_file.insert(home.path().join("secret")).clone();
    fs::write(&secret, "long enough, but not the same").unwrap();
    assert!(refusal(TempDir::new().unwrap(), cluster.config.clone()).ends_with("it has another cluster secret"));
    fs::write(&secret, "short").unwrap();
    assert!(refusal(TempDir::new().unwrap(), cluster.config.clone()).contains("fewer than 16 bytes"));
    assert_eq!(answer(&cluster.connect(0).await, "SELECT count(*) FROM sys.drillbits").await, "1");
}

#[tokio::test]
async fn a_dropped_node_no_longer_counts() {
    let mut cluster = cluster(3);
    let client = cluster.connect(2).await;
    for _ in 0..2 {
        let leaving = cluster.nodes.remove(0);
        let address = leaving.server.cluster_address().unwrap();
        assert_eq!(answer(&client, &format!("ALTER CLUSTER DROP NODE '{address}'")).await, "");
    }
    assert_eq!(answer(&client, "CREATE VIEW v AS SELECT role FROM sys.nodes; TABLE v").await, "leader");
    assert_eq!(answer(&client, "ALTER CLUSTER DROP NODE 'x:1'").await, "42704: node \"x:1\" does not exist");
    assert!(answer(&client, "BEGIN; ALTER CLUSTER DROP NODE 'x:1'").await.starts_with("25001"));
}
