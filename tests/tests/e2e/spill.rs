//! A query that is short of memory gives the same answer, and leaves nothing behind.

use std::fs;

use tempfile::TempDir;
use wimble::Config;
use wimble_tests::{TestServer, answer, wait_until_all_is_freed};

/// Long and short strings, NULLs, and one key that a third of the rows have.
pub fn table(rows: u64) -> String {
    format!(
        "CREATE TABLE t AS SELECT n, CASE WHEN n % 3 = 0 THEN 7 WHEN n % 101 > 0 THEN n * 7919 % 30011 END AS k,
        CASE WHEN n % 13 > 0 THEN left(md5((n % 50000)::text), 4 + n % 29) END AS s FROM generate_series(1, {rows}) n"
    )
}

pub const SHORT_OF_MEMORY: &str =
    "SET planner.memory.max_query_memory_per_node = 4000000; SET planner.width.max_per_node = 2";

/// Each has the columns `a` and `b`.
pub const QUERIES: [&str; 15] = [
    "WITH m AS MATERIALIZED (SELECT s AS a, count(*) AS b FROM t GROUP BY s, n) SELECT * FROM m",
    "SELECT max(s) AS a, round(stddev(k), 6) AS b FROM t GROUP BY n / 2",
    "SELECT s AS a, array_agg(n) AS b FROM (SELECT * FROM t ORDER BY n DESC) sorted GROUP BY s",
    "SELECT max(s) OVER (ORDER BY n ROWS 500 PRECEDING) AS a, s || s AS b FROM t",
    "SELECT DISTINCT s || '!' AS a, n % 5 AS b FROM t",
    "SELECT s || k AS a, sum(n) + count(s) + max(n) AS b FROM t GROUP BY 1",
    "SELECT x.s AS a, y.s AS b FROM t x JOIN t y ON x.n = y.k",
    "SELECT x.s AS a, y.n AS b FROM t x FULL JOIN t y ON x.s || x.n = y.s || y.k",
    "SELECT s AS a, n AS b FROM t x WHERE NOT EXISTS (SELECT FROM t y WHERE y.s || '' = x.s AND y.n > x.n)",
    "SELECT s || '' AS a, k AS b FROM t EXCEPT SELECT s || '', k FROM t WHERE n % 2 = 0",
    "SELECT s AS a, rank() OVER (ORDER BY s DESC) AS b FROM t",
    "SELECT lag(s) OVER w AS a, sum(n) OVER w AS b FROM t WINDOW w AS (PARTITION BY k ORDER BY s, n)",
    "SELECT s || '' AS a, n AS b FROM t ORDER BY 1, k DESC, n OFFSET 40000 LIMIT 1000",
    "WITH m AS MATERIALIZED (SELECT s || s || s AS a, n AS b FROM t) SELECT * FROM m WHERE b > (SELECT avg(b) FROM m)",
    "SELECT x.s AS a, y.s AS b FROM t x JOIN t y ON y.n BETWEEN x.n AND x.n + 1",
];

pub fn digest(query: &str) -> String {
    format!("SELECT count(*), sum(crc32(concat(a, '|', b)::bytea)) FROM ({query}) q")
}

#[tokio::test]
async fn every_operator_spills_and_gives_the_same_rows() {
    let server = TestServer::on_samples();
    let (ample, short) = (server.connect().await, server.connect().await);
    assert_eq!(answer(&ample, &table(100_000)).await, "");
    short.batch_execute(SHORT_OF_MEMORY).await.unwrap();
    for query in QUERIES.map(digest) {
        let expected = answer(&ample, &query).await;
        assert!(!expected.contains(':'), "{query}: {expected}");
        assert_eq!(answer(&short, &query).await, expected, "{query}");
        let plan = answer(&short, &format!("EXPLAIN ANALYZE {query}")).await;
        assert!(plan.contains("Spilled: ") || plan.contains("Partitioned rows → Aggregate"), "{plan}");
    }
    wait_until_all_is_freed(&ample).await;
}

#[tokio::test]
async fn a_cursor_scrolls_back_through_rows_on_disk() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let declare = "BEGIN; DECLARE c SCROLL CURSOR FOR SELECT n, repeat('ab', 50) || n FROM generate_series(1, 60000) n";
    client.batch_execute(&format!("{SHORT_OF_MEMORY}; {declare}; MOVE LAST IN c")).await.unwrap();
    for row in [59_999, 30_000, 1] {
        assert_eq!(
            answer(&client, &format!("FETCH ABSOLUTE {row} IN c")).await,
            format!("{row}|{}{row}", "ab".repeat(50))
        );
    }
}

#[tokio::test]
async fn the_spill_limit_fails_one_query_and_is_given_back() {
    let folder = TempDir::new().unwrap();
    let server = TestServer::with_config(Config {
        dir: Some(folder.path().into()),
        spill_dir: vec![folder.path().into()],
        spill_limit: "8MiB".parse().ok(),
        ..Config::default()
    });
    let client = server.connect().await;
    let distinct = |rows| format!("SELECT count(DISTINCT md5(n::text)) FROM generate_series(1, {rows}) n");
    client.batch_execute(SHORT_OF_MEMORY).await.unwrap();
    assert!(answer(&client, &distinct(1_000_000)).await.starts_with("53400: spill files would exceed"));
    assert_eq!(answer(&client, &distinct(50_000)).await, "50000");
    // Each row's result is the same string, which goes to disk once for many rows.
    let shared = "SELECT sum(octet_length(a)) FROM (SELECT string_agg(left(n::text, 1), '') OVER () a FROM generate_series(1, 40000) n) q";
    client.batch_execute("SET planner.memory.max_query_memory_per_node = 1500000").await.unwrap();
    assert_eq!(answer(&client, shared).await, "1600000000");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
