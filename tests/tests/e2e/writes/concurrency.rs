use std::time::Duration;

use futures::future::join_all;
use tokio_postgres::Client;
use wimble_tests::{TestServer, answer};

use super::{assert_fails, run};

async fn two_sessions() -> (TestServer, Client, Client) {
    let server = TestServer::on_samples();
    let (a, b) = (server.connect().await, server.connect().await);
    run(&a, "CREATE TABLE t AS SELECT 1 AS n").await;
    (server, a, b)
}

/// Runs `sql`, and once that is waiting for a lock, has the holder run `then`.
async fn after_waiting(waiter: &Client, sql: &str, holder: &Client, then: &str) -> (String, String) {
    let release = async {
        while answer(
            holder,
            "SELECT count(*) FROM pg_stat_activity WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))",
        )
        .await
            == "0"
        {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        answer(holder, then).await
    };
    tokio::join!(answer(waiter, sql), release)
}

#[tokio::test]
async fn others_see_a_transaction_when_it_commits() {
    let (_server, a, b) = two_sessions().await;
    let look = "SELECT sum(n), to_regclass('u'), to_regclass('dfs.tmp.w') IS NULL FROM t";
    run(&a, "BEGIN; INSERT INTO t VALUES (2); CREATE TABLE u (n int); CREATE TABLE dfs.tmp.w AS TABLE t").await;
    run(&b, "BEGIN; INSERT INTO t VALUES (4)").await;
    assert_eq!(answer(&b, look).await, "5|NULL|t");
    run(&a, "COMMIT").await;
    assert_eq!((answer(&a, look).await, answer(&b, look).await), ("3|u|f".into(), "7|u|f".into()));
    run(&b, "ROLLBACK").await;
    assert_eq!(answer(&b, look).await, "3|u|f");
}

#[tokio::test]
async fn writers_wait_for_each_other_and_then_look_again() {
    let (_server, a, b) = two_sessions().await;
    run(&a, "BEGIN; DROP TABLE t; CREATE TABLE t (n int)").await;
    assert_eq!(answer(&b, "TABLE t").await, "1");
    after_waiting(&b, "INSERT INTO t VALUES (2)", &a, "COMMIT").await;
    assert_eq!(answer(&a, "TABLE t").await, "2");

    run(&a, "BEGIN; INSERT INTO t VALUES (3)").await;
    assert_eq!(after_waiting(&b, "TRUNCATE t; SELECT count(*) FROM t", &a, "COMMIT").await.0, "0");

    run(&a, "BEGIN; CREATE VIEW v AS TABLE t").await;
    assert!(after_waiting(&b, "DROP TABLE t", &a, "COMMIT").await.0.starts_with("2BP01"));

    run(&a, "BEGIN; CREATE TABLE u (n int)").await;
    assert!(after_waiting(&b, "CREATE TABLE u (s text)", &a, "COMMIT").await.0.starts_with("42P07"));

    run(&a, "BEGIN; SAVEPOINT s; CREATE SCHEMA s").await;
    assert_eq!(after_waiting(&b, "CREATE SCHEMA s", &a, "ROLLBACK TO s").await.0, "");
}

#[tokio::test]
async fn a_wait_ends_on_a_deadlock_a_timeout_or_a_cancel() {
    let (_server, a, b) = two_sessions().await;
    run(&a, "BEGIN; INSERT INTO t VALUES (2)").await;
    assert_fails(&b, "SET lock_timeout = 20; DROP TABLE t", "55P03").await;
    let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()";
    assert!(after_waiting(&b, "DROP TABLE t", &a, cancel).await.0.starts_with("57014"));

    run(&b, "BEGIN; INSERT INTO t VALUES (3)").await;
    assert_eq!(after_waiting(&b, "TRUNCATE t", &a, "TRUNCATE t").await, ("".into(), "40P01: deadlock detected".into()));
}

#[tokio::test]
async fn repeatable_read_keeps_its_catalog_and_fails_to_change_what_has_changed() {
    let (_server, a, b) = two_sessions().await;
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";
    run(&a, begin).await;
    run(&b, "INSERT INTO t VALUES (2); CREATE TABLE u (n int)").await;
    run(&a, "INSERT INTO t VALUES (4)").await;
    assert_eq!(answer(&a, "SELECT sum(n), to_regclass('u') FROM t").await, "5|NULL");
    assert_eq!(answer(&a, "COMMIT; SELECT sum(n) FROM t").await, "7");

    for (theirs, ours) in [
        ("ALTER TABLE u RENAME n TO m", "INSERT INTO u VALUES (1)"),
        ("CREATE TABLE w (n int)", "CREATE TABLE w (n int)"),
        ("CREATE VIEW v AS TABLE w", "DROP TABLE w; COMMIT"),
        ("DROP TABLE t", "CREATE VIEW late AS TABLE t"),
    ] {
        run(&a, begin).await;
        let before = answer(&a, "SELECT sum(n) FROM t").await;
        run(&b, theirs).await;
        assert_eq!(answer(&a, "DISCARD PLANS; SELECT sum(n) FROM t").await, before);
        assert_fails(&a, ours, "40001").await;
        run(&a, "ROLLBACK").await;
    }
    assert_eq!(answer(&a, "SELECT count(*) FROM v").await, "0");
}

#[tokio::test]
async fn serializable_reads_one_version_and_does_not_write() {
    let (_server, a, b) = two_sessions().await;
    run(&a, "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1").await;
    run(&b, "TRUNCATE t").await;
    assert_eq!(answer(&a, "TABLE t").await, "1");
    assert_fails(&a, "INSERT INTO t VALUES (2)", "0A000").await;
}

#[tokio::test]
async fn temporary_tables_are_their_sessions_own_and_end_with_it() {
    let (_server, a, b) = two_sessions().await;
    run(&a, "CREATE TEMP TABLE mine AS SELECT 1").await;
    let schema = answer(&a, "SELECT pg_my_temp_schema()::regnamespace").await;
    assert_fails(&b, "TABLE mine", "42P01").await;
    assert_fails(&b, &format!("TABLE {schema}.mine"), "0A000").await;
    let others = "SELECT count(*) FROM pg_namespace WHERE pg_is_other_temp_schema(oid)";
    assert_eq!(answer(&b, others).await, "1");
    drop(a);
    while answer(&b, others).await != "0" {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn no_row_is_lost_or_seen_twice_while_many_sessions_insert_and_parts_are_merged() {
    const WRITERS: usize = 4;
    const STEPS: usize = 100;
    let (server, reader, _) = two_sessions().await;
    let write = async |writer: usize| {
        let client = server.connect().await;
        for step in 0..STEPS {
            let n = 2 + writer * STEPS + step;
            run(&client, &format!("INSERT INTO t VALUES ({n}); INSERT INTO t VALUES (-{n})")).await;
        }
    };
    let read = async {
        let look = "SELECT sum(n), count(*) - count(DISTINCT n), count(*) FROM t";
        while let seen = answer(&reader, look).await
            && seen != format!("1|0|{}", 1 + 2 * WRITERS * STEPS)
        {
            assert!(seen.starts_with("1|0|"), "{seen}");
        }
    };
    tokio::join!(join_all((0..WRITERS).map(write)), read);
}
