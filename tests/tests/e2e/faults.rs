//! Each allocation, read, write and spill is failed in turn. The statement fails cleanly, or does without.

use std::path::{Path, PathBuf};

use wimble::faults::{Action, Point};
use wimble_tests::{TestServer, answer, eventually, wait_until_all_is_freed};

const FILES: &str = "SELECT c.name, sum(o.quantity * p.price), string_agg(p.name, ',' ORDER BY p.name)
    FROM orders o JOIN customers c ON c.id = o.customer_id JOIN products p ON p.id = o.product_id GROUP BY 1 ORDER BY 1";
const OPERATORS: &str = "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 3)
    SELECT n, avg(m) OVER (ORDER BY m ROWS 40 PRECEDING) FROM r FULL JOIN generate_series(1, 90) m ON m BETWEEN n AND n + 1
    ORDER BY m DESC, n LIMIT 3";
const SPILLS: &str = "SET planner.memory.max_query_memory_per_node = 2000000; SET planner.width.max_per_node = 1;
    WITH t AS (SELECT n, repeat('ab', 40) || n AS s FROM generate_series(1, 9000) n)
    SELECT sum(rank) FROM (SELECT rank() OVER (ORDER BY s) FROM (SELECT DISTINCT s FROM t) a JOIN t USING (s)) ranked";
const WRITES: &str =
    "SET store.format = csv; CREATE TABLE dfs.tmp.copy PARTITION BY (id) AS SELECT id, name FROM products;
    CREATE TABLE own AS SELECT n FROM generate_series(1, 2000) n; INSERT INTO own SELECT id FROM dfs.tmp.copy;
    SELECT count(*) FROM own";

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let all = glob::glob(&format!("{}/**/*", folder.display())).unwrap().map(Result::unwrap);
    let is_log = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "jsonl");
    all.filter(|path| path.is_file() && !is_log(path)).collect()
}

/// Gives how many times the point is passed.
async fn sweep(point: Point, sql: &str) -> usize {
    let server = TestServer::on_samples();
    let expected = answer(&server.connect().await, sql).await;
    assert!(!expected.contains(": "), "{expected}");
    let refusal = if point == Point::Allocate { "53200: out of memory" } else { "58030: could not " };
    for passes in 0.. {
        // A new server has nothing cached.
        let server = TestServer::on_samples();
        let (client, faults, files) = (server.connect().await, server.server.faults(), files_in(server.state.path()));
        faults.arm(point, passes, Action::Fail);
        let found = answer(&client, sql).await;
        let has_acted = faults.has_acted();
        faults.disarm();
        if found != expected {
            assert!(has_acted && found.starts_with(refusal), "{point:?} {passes}: {found}");
            assert!(
                eventually(async || files_in(server.state.path()) == files).await,
                "{point:?} {passes} leaves files"
            );
            assert_eq!(answer(&client, sql).await, expected, "after {point:?} {passes}");
        }
        wait_until_all_is_freed(&client).await;
        if !has_acted {
            return passes;
        }
    }
    unreachable!("a statement ends")
}

#[tokio::test]
async fn any_allocation_may_fail() {
    for sql in [FILES, OPERATORS, WRITES] {
        assert!(sweep(Point::Allocate, sql).await > 10);
    }
}

#[tokio::test]
async fn any_read_may_fail() {
    for sql in [FILES, WRITES] {
        assert!(sweep(Point::Read, sql).await > 3);
    }
}

#[tokio::test]
async fn any_write_may_fail() {
    assert!(sweep(Point::Write, WRITES).await > 10);
}

#[tokio::test]
async fn any_spill_may_fail() {
    assert!(sweep(Point::Spill, SPILLS).await > 3);
}

#[tokio::test]
async fn a_query_that_is_canceled_with_spill_files_gives_them_back() {
    let server = TestServer::on_samples();
    let (client, observer, faults) = (server.connect().await, server.connect().await, server.server.faults());
    faults.arm(Point::Spill, 1, Action::Pause);
    let (found, ()) = tokio::join!(answer(&client, SPILLS), async {
        assert!(eventually(async || faults.has_acted()).await);
        let cancel = "SELECT spill_current > 0, pg_cancel_backend(pid) FROM sys.memory, pg_stat_activity WHERE pid <> pg_backend_pid()";
        assert_eq!(answer(&observer, cancel).await, "t|t");
        faults.disarm();
    });
    assert_eq!(found, "57014: canceling statement due to user request");
    wait_until_all_is_freed(&observer).await;
}
