//! Queries that are spread over nodes.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;
use tokio_postgres::Client;
use wimble::Config;
use wimble_tests::{TestCluster, TestServer, answer, wait_for, wait_until_all_is_freed};

use crate::spill::{QUERIES, SHORT_OF_MEMORY, digest};

/// It would work for hours on each node, and give one row.
const ENDLESS_WORK: &str = "SELECT max(a.n * b.n % (c.n + 1)) FROM t a, t b, t c";
const ENDLESS_ROWS: &str = "SELECT a.n, b.s FROM t a, t b";

/// `n` is in order. A third of `k` is 7, and some of it is NULL.
fn write_table(path: &Path, rows: i64) {
    let k = (0..rows).map(|n| if n % 3 == 0 { Some(7) } else { (n % 101 > 0).then_some(n * 7919 % 30011) });
    let s = (0..rows).map(|n| (n % 13 > 0).then(|| format!("{:x}{}", n * 31 % 20_011, "-".repeat(n as usize % 29))));
    let columns: [(_, ArrayRef); 3] = [
        ("n", Arc::new(Int64Array::from_iter_values(0..rows))),
        ("k", Arc::new(Int64Array::from_iter(k))),
        ("s", Arc::new(StringArray::from_iter(s))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(rows as usize / 20)).build();
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

fn tables(rows: i64) -> TempDir {
    let folder = TempDir::new().unwrap();
    write_table(&folder.path().join("t.parquet"), rows);
    write_table(&folder.path().join("u.parquet"), rows / 2);
    folder
}

/// How many nodes ran a pipeline of the query.
async fn width(client: &Client, query: &str) -> usize {
    let plan = answer(client, &format!("EXPLAIN ANALYZE {query}")).await;
    let nodes =
        plan.lines().filter_map(|line| Some(line.strip_prefix("Pipeline ")?.split_once(": ")?.0.split_once(" on ")?.1));
    std::collections::BTreeSet::from_iter(nodes).len().max(1)
}

async fn all_is_freed(cluster: &TestCluster) {
    for node in &cluster.nodes {
        wait_until_all_is_freed(&node.connect().await).await;
    }
}

#[tokio::test]
async fn each_kind_of_exchange_gives_the_rows_of_one_node() {
    let folder = tables(20_000);
    let cluster = TestCluster::start(folder.path(), 3);
    let (alone, spread) = (cluster.nodes[0].connect().await, cluster.connect(1).await);
    let cases = [
        ("Exchange Gather", "SELECT count(*), sum(k), min(s), avg(n) FROM t"),
        ("Exchange Merge", "SELECT s, k, n FROM t ORDER BY s DESC NULLS LAST, k + 1, n"),
        ("Exchange Merge", "SELECT n, 100 / (19990 - n) FROM (SELECT n FROM t ORDER BY n OFFSET 3 LIMIT 5) x"),
        ("Exchange Hash", "SELECT s, count(*), string_agg(n::text, '' ORDER BY n) FROM t GROUP BY s ORDER BY s"),
        ("Exchange Hash", "SELECT sum(r * n) FROM (SELECT n, rank() OVER (PARTITION BY s ORDER BY n) r FROM t) x"),
        ("Exchange Broadcast", "SELECT count(*) FROM t WHERE k NOT IN (SELECT k FROM u WHERE n < 50 AND k > 0)"),
        ("Exchange Broadcast", "SELECT count(*) FROM t WHERE k NOT IN (SELECT k FROM u WHERE n < 500)"),
        ("divided by n", "SELECT count(*), sum(t.k - u.k) FROM t JOIN u USING (n)"),
        ("Exchange Range", "SELECT count(*), count(u.n), count(t.n) FROM t FULL JOIN u ON t.n = u.k AND t.s > u.s"),
        (
            "kept if",
            "SELECT count(*), count(b.n) FROM t a LEFT JOIN (SELECT n * 2 - 1 AS m, * FROM t) b ON a.k = b.m AND a.s < b.s",
        ),
        (
            "] with keys",
            "SELECT count(*) FROM t, (SELECT n * 3 AS m, s FROM u WHERE k <> 7) u WHERE t.k = m AND t.s > u.s",
        ),
        (
            "With cte",
            "WITH m AS MATERIALIZED (SELECT k, sum(n) x FROM t GROUP BY k) SELECT k FROM m WHERE x = (SELECT max(x) FROM m)",
        ),
        ("UnionAll", "SELECT count(*), sum(x) FROM (SELECT n x FROM t UNION ALL SELECT 1 UNION ALL SELECT k FROM u) a"),
        (
            "Recursive",
            "WITH RECURSIVE r(x) AS (SELECT 1::int8 UNION SELECT k FROM u, r WHERE n = x) SELECT count(*) FROM t, r WHERE k = x",
        ),
        ("Exchange", "SELECT count(*) FROM t a JOIN t b USING (s) JOIN u ON u.n = a.n AND u.n % 9973 = 9000"),
        ("Exchange", "SELECT max('NaN'::float8 + n), min(n * 1e-7::float8), sum(n * 10000000000000000000000.5) FROM t"),
    ];
    for (expected_step, query) in cases {
        let (plan, expected) = (answer(&spread, &format!("EXPLAIN {query}")).await, answer(&alone, query).await);
        assert!(plan.contains(expected_step), "{plan}");
        assert!(!expected.contains(": "), "{query}: {expected}");
        assert!(answer(&spread, query).await == expected, "{query}\n{plan}");
    }
    assert_eq!((width(&spread, cases[0].1).await, width(&alone, cases[0].1).await), (3, 1));
    all_is_freed(&cluster).await;
}

#[tokio::test]
async fn users_code_runs_on_every_node() {
    let folder = tables(20_000);
    let cluster = TestCluster::start(folder.path(), 3);
    let (creator, spread) = (cluster.connect(0).await, cluster.connect(1).await);
    let code = format!("(int8) RETURNS int8 STRICT LANGUAGE wasm AS $m${}$m$", include_str!("../functions/module.wat"));
    let query = "SELECT total(echo(k)) = sum(k) FROM t";
    creator.batch_execute(&format!("BEGIN; CREATE FUNCTION echo{code}; CREATE AGGREGATE total{code}")).await.unwrap();
    assert_eq!((answer(&creator, query).await, width(&creator, query).await), ("t".into(), 1));
    creator.batch_execute("COMMIT").await.unwrap();
    wait_for(&spread, query, "t").await;
    assert_eq!(width(&spread, query).await, 3);
    all_is_freed(&cluster).await;
}

#[tokio::test]
async fn exchanges_spill() {
    let folder = tables(100_000);
    let cluster = TestCluster::start(folder.path(), 2);
    let (ample, short) = (cluster.nodes[0].connect().await, cluster.connect(0).await);
    short.batch_execute(SHORT_OF_MEMORY).await.unwrap();
    for query in QUERIES.map(digest) {
        assert_eq!(answer(&short, &query).await, answer(&ample, &query).await, "{query}");
    }
    all_is_freed(&cluster).await;
}

#[tokio::test]
async fn limits_errors_and_cancels_stop_every_node() {
    let folder = tables(100_000);
    let cluster = TestCluster::start(folder.path(), 3);
    let client = cluster.connect(0).await;
    assert_eq!(answer(&client, &format!("SELECT count(*) FROM ({ENDLESS_ROWS} LIMIT 5000) x")).await, "5000");
    for row in [0, 25_000, 50_000, 99_999] {
        let query = format!("SELECT s, sum(1 / (n - {row})) FROM t GROUP BY s ORDER BY s");
        assert_eq!(answer(&client, &query).await, "22012: division by zero");
    }
    client.batch_execute("SET statement_timeout = 300").await.unwrap();
    assert_eq!(answer(&client, ENDLESS_WORK).await, "57014: canceling statement due to statement timeout");
    all_is_freed(&cluster).await;
}

#[tokio::test]
async fn a_node_that_sees_other_files_is_left_out() {
    let (folder, other, empty) = (tables(2000), tables(4000), TempDir::new().unwrap());
    let mut cluster = TestCluster::start(folder.path(), 2);
    for dir in [&other, &empty] {
        cluster.add(TestServer::with_config(Config { dir: Some(dir.path().into()), ..cluster.config.clone() }));
    }
    let (client, query) = (cluster.connect(0).await, "SELECT count(k), max(n) FROM t");
    assert_eq!((answer(&client, query).await.as_str(), width(&client, query).await), ("1987|1999", 2));
    assert_eq!(answer(&cluster.connect(2).await, query).await, "3974|3999");

    // Each node keeps the files that the foreman's filter did.
    for day in 1..=6 {
        fs::create_dir_all(folder.path().join(format!("logs/day={day}"))).unwrap();
        fs::write(folder.path().join(format!("logs/day={day}/log.csv")), format!("x\n{day}0\n")).unwrap();
    }
    let query = "SELECT sum(x) FROM logs WHERE day > 2";
    assert_eq!((answer(&client, query).await.as_str(), width(&client, query).await), ("180", 2));
}

#[tokio::test]
async fn a_lost_node_restarts_a_query_or_fails_it() {
    let folder = tables(100_000);
    let mut cluster = TestCluster::start(folder.path(), 4);
    let (client, watcher) = (cluster.connect(0).await, cluster.nodes[3].connect().await);
    // It works for a few seconds, wherever it runs.
    let slow =
        answer(&client, "SELECT count(*), sum(n) FROM t WHERE n % 5000 <> 0 OR pg_sleep(0.2 + n * 0)::text = ''");
    let stop = async {
        wait_for(
            &watcher,
            "SELECT query_current > 0 OR (SELECT busy_threads > 0 FROM sys.threads) FROM sys.memory",
            "t",
        )
        .await;
        cluster.nodes.pop();
    };
    assert_eq!(tokio::join!(slow, stop).0, "100000|4999950000");

    let mut rows = Box::pin(client.simple_query_raw(ENDLESS_ROWS).await.unwrap());
    assert_eq!(rows.as_mut().take(100).count().await, 100);
    cluster.nodes.pop();
    let error = rows.try_for_each(async |_| Ok(())).await.unwrap_err();
    assert!(error.as_db_error().unwrap().message().starts_with("could not finish the query: the node 127.0.0.1:"));
    assert_eq!(answer(&client, "SELECT sum(n) FROM t").await, "4999950000");
    all_is_freed(&cluster).await;
}
