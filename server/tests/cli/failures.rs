//! A server that is killed while it writes, runs out of room, is told to stop, or is lost. `CRASH_ROUNDS` and `CRASH_SEED` set the first.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use bytes::Bytes;
use futures::SinkExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, NoTls, SimpleQueryMessage};

use crate::SAMPLES;

/// Dropping it sends SIGKILL.
struct Server {
    process: Child,
    port: String,
}

impl Server {
    /// No file may grow past `file_limit` blocks of 512 bytes.
    fn start(state: &Path, file_limit: &str) -> Self {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            r#"ulimit -f "$0" && exec "$@""#,
            file_limit,
            env!("CARGO_BIN_EXE_wimble"),
            "serve",
            SAMPLES,
        ]);
        command.args(["--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--state-dir"]).arg(state);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| Some(line.split_once(" -p ")?.1.to_owned()));
        Self { process, port: port.expect("the server starts") }
    }

    async fn connect(&self) -> Client {
        let (client, connection) =
            tokio_postgres::connect(&format!("host=127.0.0.1 port={} user=tester", self.port), NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

async fn column(client: &Client, sql: &str) -> Vec<String> {
    let rows = client.simple_query(sql).await.unwrap().into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or("NULL").to_owned()),
        _ => None,
    });
    rows.collect()
}

async fn number(client: &Client, sql: &str) -> u64 {
    column(client, sql).await[0].parse().unwrap()
}

fn names(folder: &Path) -> BTreeSet<String> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// The state folder has the files that its tables read, and no others.
async fn check_files(client: &Client, state: &Path) {
    let files_of = async |table: &str| {
        let sql = format!(
            "SET dialect = drill; SELECT DISTINCT filename FROM {table} WHERE suffix = 'parquet'; RESET dialect"
        );
        BTreeSet::from_iter(column(client, &sql).await)
    };
    let tables_in = async |schema: &str| {
        column(
            client,
            &format!("SELECT relname FROM pg_class WHERE relnamespace = '{schema}'::regnamespace AND reltuples >= 0"),
        )
        .await
    };
    let (mut own, mut hidden, mut folders) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::from([".wimble".to_owned()]));
    for table in tables_in("public").await {
        own.extend(files_of(&table).await);
    }
    for table in tables_in("dfs.tmp").await {
        let files = files_of(&format!("dfs.tmp.{table}")).await;
        assert_eq!(names(&state.join("tmp").join(&table)), files, "the folder of {table}");
        hidden.extend(files);
        folders.insert(table);
    }
    let catalog_id = names(&state.join("tmp/.wimble")).pop_first().unwrap();
    assert_eq!(names(&state.join("tables")), own);
    assert_eq!(names(&state.join("tmp/.wimble").join(catalog_id)), hidden);
    assert_eq!(names(&state.join("tmp")), folders);
    let kept = names(state).into_iter().filter(|name| !name.contains(".jsonl"));
    assert_eq!(Vec::from_iter(kept), ["audit.log", "catalog.log", "owner.lock", "readers.lock", "tables", "tmp"]);
}

/// Some go in the log and some in files. Each row says how many rows its batch has.
fn batch(step: i64) -> (u64, String) {
    let size = [1, 40, 1100, 2500][step.unsigned_abs() as usize % 4];
    (size, format!("SELECT {step} AS step, {size} AS size FROM generate_series(1, {size})"))
}

/// Each kind of writer numbers its transactions from 1. What it never commits has a negative number.
#[derive(Clone, Copy, Debug)]
enum Writer {
    Singles,
    Pairs,
    Swaps,
}

impl Writer {
    async fn commit(self, client: &Client, step: i64) -> Result<(), Error> {
        let ((size, rows), (_, undone)) = (batch(step), batch(-step));
        match self {
            Self::Singles => client.batch_execute(&format!("INSERT INTO singles VALUES ({step})")).await,
            Self::Pairs => {
                client.batch_execute(&format!("BEGIN; INSERT INTO dfs.tmp.inserted {undone}; ROLLBACK")).await?;
                client
                    .batch_execute(&format!("BEGIN; SAVEPOINT s; INSERT INTO copied {undone}; ROLLBACK TO s"))
                    .await?;
                let mut sink = std::pin::pin!(client.copy_in("COPY copied FROM STDIN").await?);
                sink.send(Bytes::from(format!("{step}\t{size}\n").repeat(size as usize))).await?;
                sink.finish().await?;
                client.batch_execute(&format!("INSERT INTO dfs.tmp.inserted {rows}; COMMIT")).await
            }
            Self::Swaps => {
                let swap = |schema| {
                    format!(
                        "CREATE TABLE {schema}.next AS TABLE staged; DROP TABLE {schema}.swapped; ALTER TABLE {schema}.next RENAME TO swapped"
                    )
                };
                let stage = format!("CREATE TEMP TABLE staged ON COMMIT DROP AS {rows}");
                client.batch_execute(&[stage, swap("public"), swap("dfs.tmp")].join(";")).await
            }
        }
    }

    /// Checks that its transactions are there whole, up to some number, and gives that number.
    async fn last_step(self, client: &Client) -> i64 {
        let tables: &[_] = match self {
            Self::Singles => &["(SELECT step, 1 AS size FROM singles) s"],
            Self::Pairs => &["copied", "dfs.tmp.inserted"],
            Self::Swaps => &["swapped", "dfs.tmp.swapped"],
        };
        let last = number(client, &format!("SELECT max(step) FROM {}", tables[0])).await;
        let first = if matches!(self, Self::Swaps) { last } else { 0 };
        for table in tables {
            let sql = format!(
                "SELECT concat_ws(' ', min(step), max(step), count(*), bool_and(is_whole))
                 FROM (SELECT step, count(*) = min(size) AS is_whole FROM {table} GROUP BY 1) steps"
            );
            assert_eq!(column(client, &sql).await, [format!("{first} {last} {} t", last - first + 1)], "{table}");
        }
        last as i64
    }
}

#[tokio::test]
async fn a_killed_server_keeps_exactly_what_it_committed() {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    let (state, mut random) = (TempDir::new().unwrap(), StdRng::seed_from_u64(setting("CRASH_SEED", 1)));
    let mut server = Server::start(state.path(), "unlimited");
    let tables = ["singles", "copied", "dfs.tmp.inserted", "swapped", "dfs.tmp.swapped"];
    let create = tables.map(|table| format!("CREATE TABLE {table} AS {}", batch(0).1));
    server.connect().await.batch_execute(&create.join(";")).await.unwrap();

    let mut writers = [(Writer::Singles, 0), (Writer::Pairs, 0), (Writer::Swaps, 0)];
    for round in 0..setting("CRASH_ROUNDS", 5) {
        let mut tasks = Vec::new();
        for (writer, mut step) in writers {
            let client = server.connect().await;
            tasks.push(tokio::spawn(async move {
                loop {
                    match writer.commit(&client, step + 1).await {
                        Ok(()) => step += 1,
                        Err(error) if error.as_db_error().is_some() => panic!("{writer:?}: {error:?}"),
                        Err(_) => return step,
                    }
                }
            }));
        }
        tokio::time::sleep(Duration::from_millis(random.random_range(5..400))).await;
        drop(server);
        server = Server::start(state.path(), "unlimited");
        let client = server.connect().await;
        for ((writer, step), task) in writers.iter_mut().zip(tasks) {
            let confirmed = task.await.unwrap();
            *step = writer.last_step(&client).await;
            // The one in flight may have committed with no time to say so.
            assert!((confirmed..=confirmed + 1).contains(step), "round {round}: {writer:?} has {step} of {confirmed}");
        }
        check_files(&client, state.path()).await;
    }
    println!("committed: {writers:?}");
    assert!(writers[0].1 > 0);
}

#[tokio::test]
async fn running_out_of_room_fails_the_statement_and_leaves_the_tables_whole() {
    let state = TempDir::new().unwrap();
    let server = Server::start(state.path(), "200");
    let client = server.connect().await;
    let (few, many) = ("SELECT 1 AS n, 'kept' AS s", "SELECT n, md5(n::text) FROM generate_series(1, 10000) n");
    let create = ["t", "dfs.tmp.t", "spare"].map(|table| format!("CREATE TABLE {table} AS {few}"));
    client.batch_execute(&create.join(";")).await.unwrap();
    for table in ["t", "dfs.tmp.t"] {
        for sql in
            [format!("INSERT INTO {table} {many}"), format!("DROP TABLE {table}; CREATE TABLE {table} AS {many}")]
        {
            let error = client.batch_execute(&sql).await.unwrap_err();
            assert_eq!(error.code(), Some(&SqlState::DISK_FULL), "{error:?}");
            assert_eq!(column(&client, &format!("SELECT s FROM {table}")).await, ["kept"]);
        }
    }
    check_files(&client, state.path()).await;

    // These go in the log, so it is the commit that fails, in either protocol.
    let (insert, mut rows) = ("INSERT INTO t VALUES (2, repeat('x', 4000))", 1);
    while client.batch_execute(insert).await.is_ok() {
        rows += 1;
    }
    assert_eq!(client.execute(insert, &[]).await.unwrap_err().code(), Some(&SqlState::DISK_FULL));
    assert_eq!(number(&client, "SELECT count(*) FROM t").await, rows);
    drop(server);

    let server = Server::start(state.path(), "200");
    let client = server.connect().await;
    client.batch_execute("DROP TABLE spare").await.unwrap();
    assert_eq!(number(&client, "SELECT count(*) FROM t").await, rows);
    check_files(&client, state.path()).await;
}

#[tokio::test]
async fn sigterm_lets_running_statements_finish_and_refuses_new_ones() {
    let state = TempDir::new().unwrap();
    let mut server = Server::start(state.path(), "unlimited");
    let (busy, idle) = (server.connect().await, server.connect().await);
    // The statement waits for a lock that the idle session holds, so it is running when the signal comes.
    idle.batch_execute("BEGIN; CREATE TABLE t (a int)").await.unwrap();
    let (created, ()) =
        tokio::join!(busy.execute("CREATE TABLE t AS SELECT pg_sleep(0.2)::text AS slept", &[]), async {
            while number(&idle, "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'").await == 0 {}
            assert!(
                Command::new("sh").args(["-c", &format!("kill {}", server.process.id())]).status().unwrap().success()
            );
        });
    assert_eq!(created.unwrap(), 1);
    for client in [idle, busy] {
        assert!(client.batch_execute("SELECT 1").await.is_err());
    }
    assert!(server.process.wait().unwrap().success());
    let server = Server::start(state.path(), "unlimited");
    assert_eq!(number(&server.connect().await, "SELECT count(slept) FROM t").await, 1);
}

#[tokio::test]
async fn one_command_backs_up_and_one_restores() {
    let home = TempDir::new().unwrap();
    let [old, new] = ["old", "new"].map(|name| Server::start(&home.path().join(name), "unlimited"));
    let run = |verb, server: &Server| {
        crate::outcome(&mut crate::wimble(
            &home,
            &[verb, "saved.zip", &format!("postgres://127.0.0.1:{}", server.port)],
        ))
    };
    old.connect().await.batch_execute("CREATE TABLE t AS SELECT generate_series(1, 500000) n").await.unwrap();
    assert_eq!([run("backup", &old), run("restore", &new)], ["[0]"; 2]);
    assert_eq!(column(&new.connect().await, "SELECT sum(n) FROM t").await, ["125000250000"]);
    assert!(
        run("restore", &new).starts_with("wimble: cannot restore into a catalog that is not empty\nStart a server")
    );
}
