use std::io::Cursor;
use std::pin::pin;
use std::process::Command;

use expect_test::expect_file;
use futures::{SinkExt, TryStreamExt};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio_postgres::Client;
use wimble_tests::{TestServer, answer, repository_path};

use super::{lines, run};

/// Sends the data in pieces of these sizes.
async fn copy_in(client: &Client, sql: &str, mut data: &[u8], mut size: impl FnMut() -> usize) -> Result<u64, String> {
    let mut sink = pin!(client.copy_in(sql).await.unwrap());
    while let Some(piece) = data.split_off(..size().min(data.len())).filter(|piece| !piece.is_empty()) {
        sink.send(Cursor::new(piece.to_vec())).await.unwrap();
    }
    sink.finish().await.map_err(|error| {
        let error = error.as_db_error().unwrap();
        format!("{}: {}", error.message(), error.where_().unwrap_or_default())
    })
}

/// Its head says how PostgreSQL's transcript was made.
#[test]
fn psql_prints_what_it_does_with_postgresql() {
    let server = TestServer::on_samples();
    let mut psql = Command::new("sh");
    psql.args(["-c", r#"psql -XaA "$0" < "$1" 2>&1"#, &server.dsn()])
        .arg(repository_path("tests/transcripts/writes.sql"));
    let printed = psql.env("LC_ALL", "C.UTF-8").output().unwrap().stdout;
    expect_file![repository_path("tests/transcripts/writes.out")].assert_eq(&String::from_utf8(printed).unwrap());
}

#[tokio::test]
async fn what_copy_writes_it_reads_back_however_the_data_is_cut() {
    let (server, mut random) = (TestServer::on_samples(), StdRng::seed_from_u64(6));
    let client = server.connect().await;
    run(&client, "CREATE TABLE source (n int, a text, b text, list text[]); CREATE TABLE target AS TABLE source").await;
    let pieces = ["", "a", "é", "\n", "\r", "\r\n", "\t", ",", "\"", "'", "\\", "\\.", "\\N", " ", "|", "~"];
    for n in 0..60 {
        let mut text =
            || (!random.random_bool(0.1)).then(|| [(); 3].map(|()| *pieces.choose(&mut random).unwrap()).concat());
        let (a, b, list) = (text(), text(), vec![text(), text()]);
        client.execute("INSERT INTO source VALUES ($1, $2, $3, $4)", &[&n, &a, &b, &list]).await.unwrap();
    }
    for options in ["", "(DELIMITER '|', NULL '~')", "CSV HEADER", "CSV QUOTE '''' ESCAPE '\\' NULL 'a'", "BINARY"] {
        let written = client.copy_out(&format!("COPY source TO STDOUT {options}")).await.unwrap();
        let data = written.try_collect::<Vec<_>>().await.unwrap().concat();
        let sql = format!("COPY target FROM STDIN {options}");
        assert_eq!(copy_in(&client, &sql, &data, || random.random_range(1..8)).await, Ok(60));
        assert_eq!(answer(&client, "TABLE target; TRUNCATE target").await, answer(&client, "TABLE source").await);
        // Data that is cut short is an error or fewer rows, and never a fault.
        for length in (1..data.len()).step_by(97) {
            let outcome = copy_in(&client, &sql, &data[..length], || 50).await;
            assert!(
                outcome.as_ref().map_or_else(|error| error.contains("COPY target, line"), |rows| *rows <= 60),
                "{outcome:?}"
            );
        }
        run(&client, "TRUNCATE target").await;
    }
}

#[tokio::test]
async fn a_long_copy_keeps_its_order_and_counts_its_lines_and_adds_nothing_if_it_fails() {
    const ROWS: i32 = 130_000;
    let server = TestServer::on_samples();
    let client = server.connect().await;
    run(&client, "CREATE TABLE t (n int)").await;
    let (sql, data) = ("COPY t FROM STDIN", lines(ROWS));
    let failure = copy_in(&client, sql, format!("{data}x\n").as_bytes(), || 8000).await.unwrap_err();
    assert!(failure.ends_with("COPY t, line 130001, column n: \"x\""), "{failure}");

    let mut abandoned = Box::pin(client.copy_in(sql).await.unwrap());
    abandoned.send(Cursor::new(b"1\n".to_vec())).await.unwrap();
    drop(abandoned);
    assert_eq!(copy_in(&client, sql, data.as_bytes(), || 8000).await, Ok(ROWS as u64));
    assert!(answer(&client, "TABLE t").await == data.trim_end());
}
