//! Backups, and what earlier releases stored.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use futures::{SinkExt, TryStreamExt};
use tempfile::TempDir;
use tokio_postgres::Client;
use wimble::Config;
use wimble_tests::{TestCluster, TestServer, answer, repository_path};

use super::{assert_fails, run};

async fn fill(client: &Client) {
    for statement in fs::read_to_string(repository_path("tests/formats/state.sql")).unwrap().lines() {
        run(client, statement).await;
    }
}

async fn assert_whole(client: &Client) {
    let look = "SELECT v.*, shown.n, obj_description('s.v'::regclass), current_setting('TimeZone'),
        has_table_privilege('reader', 's.v', 'SELECT'), has_table_privilege('reader', 's.t', 'SELECT'),
        (SELECT enabled FROM sys.storage WHERE name = 'lake'), (SELECT count(*) FROM dfs.tmp.\"shown/*\")
        FROM s.v, dfs.tmp.shown";
    assert_eq!(answer(client, look).await, "2251500|row 999|7|A view|Asia/Tokyo|t|f|f|1");
    assert_eq!(
        answer(client, "CREATE TABLE s.new AS TABLE s.v; INSERT INTO s.t VALUES (1, ''); TABLE s.v").await,
        "2251502|row 999"
    );
}

async fn back_up(client: &Client, sql: &str) -> Vec<u8> {
    client.copy_out(sql).await.unwrap().try_collect::<Vec<_>>().await.unwrap().concat()
}

/// Gives the count of tables, or the SQLSTATE.
async fn restore(client: &Client, archive: &[u8]) -> Result<u64, String> {
    let send = async {
        let mut sink = Box::pin(client.copy_in("RESTORE FROM STDIN").await?);
        sink.send(Bytes::copy_from_slice(archive)).await?;
        sink.as_mut().finish().await
    };
    send.await.map_err(|error: tokio_postgres::Error| error.code().unwrap().code().into())
}

fn cluster(nodes: usize) -> TestCluster {
    TestCluster::start(&repository_path("samples"), nodes)
}

#[tokio::test]
async fn a_backup_taken_during_writes_restores_on_an_empty_cluster() {
    let old = cluster(3);
    let (writer, reader, is_done) = (old.connect(0).await, old.connect(1).await, AtomicBool::new(false));
    fill(&writer).await;
    run(&writer, "CREATE TABLE debit (n int); CREATE TABLE credit (n int)").await;
    let transfer = "INSERT INTO debit SELECT generate_series(1, 1100); INSERT INTO credit VALUES (1100)";
    let write = async {
        while !is_done.load(Relaxed) {
            run(&writer, transfer).await;
        }
    };
    let take = async {
        let mut archive = Vec::new();
        while answer(&reader, "SELECT count(*) > 20 FROM credit").await != "t" {
            archive = back_up(&reader, "BACKUP TO STDOUT").await;
        }
        is_done.store(true, Relaxed);
        archive
    };
    let ((), archive) = tokio::join!(write, take);
    assert_eq!(restore(&reader, &archive).await, Err("55000".into()));
    drop(old);

    let new = cluster(3);
    assert_eq!(restore(&new.connect(2).await, &archive).await, Ok(4));
    let client = new.connect(0).await;
    assert_eq!(answer(&client, "SELECT sum(n) = (SELECT count(*) FROM debit), count(*) > 0 FROM credit").await, "t|t");
    assert_whole(&client).await;
}

#[tokio::test]
async fn the_last_node_of_a_cluster_gives_what_it_knew() {
    let mut old = cluster(3);
    let survivor = old.connect(2).await;
    fill(&survivor).await;
    old.nodes.drain(..2);
    assert_fails(&survivor, "BACKUP TO STDOUT", "57P03").await;
    let restarted = TestServer::in_state(old.nodes.remove(0).stop(), old.config.clone()).unwrap();
    let archive = back_up(&restarted.connect().await, "BACKUP LAST KNOWN TO STDOUT").await;

    let new = cluster(3);
    assert_eq!(restore(&new.connect(0).await, &archive).await, Ok(2));
    assert_whole(&new.connect(1).await).await;
}

#[tokio::test]
async fn a_damaged_backup_restores_nothing() {
    let (old, new) = (TestServer::on_samples(), TestServer::on_samples());
    let (source, target) = (old.connect().await, new.connect().await);
    fill(&source).await;
    let archive = back_up(&source, "BACKUP TO STDOUT").await;
    let mut flipped = archive.clone();
    flipped[archive.len() * 2 / 3] ^= 1;
    for damaged in [&flipped, &archive[..archive.len() - 30], b""] {
        assert_eq!(restore(&target, damaged).await, Err("XX001".into()));
    }
    assert_eq!(restore(&target, &archive).await, Ok(2));
    assert_whole(&TestServer::in_state(new.stop(), Config::default()).unwrap().connect().await).await;

    run(&source, "SET ROLE reader").await;
    assert_fails(&source, "BACKUP TO STDOUT", "42501").await;
    assert_fails(&source, "RESTORE FROM STDIN", "42501").await;
}

fn copy_of(fixture: &str) -> TempDir {
    let (stored, copy) = (repository_path("tests/formats").join(fixture), TempDir::new().unwrap());
    assert!(Command::new("cp").arg("-rT").args([&stored, copy.path()]).status().unwrap().success());
    copy
}

#[tokio::test]
async fn what_release_0_1_stored_still_opens() {
    let single = TestServer::in_state(copy_of("0.1/server"), Config::default()).unwrap();
    assert_whole(&single.connect().await).await;

    let (mut config, shared) = (cluster(0), copy_of("0.1/shared"));
    config.config.cluster.shared_dir = Some(shared.path().into());
    let node = TestServer::in_state(copy_of("0.1/node"), config.config.clone()).unwrap();
    assert_whole(&node.connect().await).await;

    let (new, archive) = (TestServer::on_samples(), fs::read(repository_path("tests/formats/0.1/backup.zip")).unwrap());
    let client = new.connect().await;
    assert_eq!(restore(&client, &archive).await, Ok(2));
    assert_whole(&client).await;
}
