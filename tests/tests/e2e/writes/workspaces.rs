use std::fs::{self, File};

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use wimble_tests::answer;

use super::{Site, assert_fails, client_of, name_of, run};

const ROWS: &str = "SELECT n, n % 2 AS odd, nullif(repeat('a,', n - 1), 'a,') AS s FROM generate_series(1, 3) n";

#[tokio::test]
async fn a_table_is_a_folder_of_ordinary_files_once_it_is_committed() {
    let site = Site::new();
    let (_server, client) = site.start().await;
    run(&client, &format!("BEGIN; CREATE TABLE dfs.open.t PARTITION BY (odd) AS {ROWS}")).await;
    assert!(!site.path("open/t").exists());
    run(&client, "COMMIT; ALTER TABLE dfs.open.t RENAME TO \"sub/u\"").await;
    let rows = site.list("open/sub/u").into_iter().map(|path| {
        let batches = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap().build().unwrap();
        batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>()
    });
    assert_eq!((Vec::from_iter(rows), site.path("open/t").exists()), (vec![2, 1], false));

    for (format, text) in [
        ("csv", "n,odd,s\n1,1,\"\"\n2,0,\n3,1,\"a,a,\"\n"),
        ("psv", "n|odd|s\n1|1|\"\"\n2|0|\n3|1|a,a,\n"),
        (
            "json",
            "{\"n\":1,\"odd\":1,\"s\":\"\"}\n{\"n\":2,\"odd\":0,\"s\":null}\n{\"n\":3,\"odd\":1,\"s\":\"a,a,\"}\n",
        ),
    ] {
        run(&client, &format!("SET store.format = {format}; CREATE TABLE dfs.open.text AS {ROWS}")).await;
        let [file] = &site.list("open/text")[..] else { panic!("there is not one file") };
        assert_eq!((&*fs::read_to_string(file).unwrap(), name_of(file).ends_with(format)), (text, true));
        assert_eq!(answer(&client, "TABLE dfs.open.text").await, "1|1|\n2|0|NULL\n3|1|a,a,");
        run(&client, "DROP TABLE dfs.open.text").await;
    }
}

#[tokio::test]
async fn each_compression_is_written() {
    let site = Site::new();
    let (_server, client) = site.start().await;
    for codec in ["snappy", "gzip", "zstd", "lz4", "brotli"] {
        run(&client, &format!("SET store.parquet.compression = {codec}; CREATE TABLE dfs.open.{codec} AS {ROWS}"))
            .await;
        let file = File::open(&site.list(&format!("open/{codec}"))[0]).unwrap();
        let found =
            ParquetRecordBatchReaderBuilder::try_new(file).unwrap().metadata().row_group(0).column(0).compression();
        assert!(found.to_string().to_lowercase().starts_with(codec));
        assert_eq!(answer(&client, &format!("SELECT sum(n) FROM dfs.open.{codec}")).await, "6");
    }
}

#[tokio::test]
async fn a_users_files_are_dropped_only_in_a_writable_workspace_and_only_by_a_commit() {
    let site = Site::new();
    std::os::unix::fs::symlink(site.path("closed"), site.path("open/link")).unwrap();
    let (server, client) = site.start().await;
    for sql in [
        "DROP TABLE theirs",
        "DROP TABLE IF EXISTS dfs.closed.theirs CASCADE",
        "DROP SCHEMA public CASCADE",
        "DROP SCHEMA dfs.open CASCADE",
        "TRUNCATE theirs",
        "INSERT INTO dfs.open.theirs VALUES (2)",
        "ALTER TABLE theirs RENAME TO ours",
        "CREATE TABLE dfs.closed.t (n int)",
        "CREATE TABLE dfs.open.\"../closed/t\" (n int)",
        "CREATE TABLE dfs.open.\"link/t\" (n int)",
        "DROP TABLE dfs.open.\"link/theirs.csv\"",
        "DROP TABLE dfs.open.\".\"",
    ] {
        assert_fails(&client, sql, "42501").await;
    }
    assert_fails(&client, "CREATE TABLE theirs (n int)", "42P07").await;
    run(&client, "CREATE TABLE own AS TABLE theirs").await;
    assert_eq!((site.list("data").len(), site.list("closed").len()), (1, 1));

    run(&client, "BEGIN; DROP TABLE dfs.open.theirs").await;
    assert_eq!(answer(&client_of(&server).await, "TABLE dfs.open.theirs").await, "1|10115");
    assert_fails(&client, "TABLE dfs.open.theirs", "42P01").await;
    run(&client, "ROLLBACK; BEGIN; DROP TABLE dfs.open.theirs; CREATE TABLE dfs.open.theirs AS SELECT 7").await;
    assert!(site.path("open/theirs.csv").exists());
    assert_eq!(answer(&client, "COMMIT; TABLE dfs.open.theirs").await, "7");
    assert!(!site.path("open/theirs.csv").exists());
}

#[tokio::test]
async fn a_folder_that_another_program_changes_is_read_as_it_is() {
    let site = Site::new();
    let (_server, client) = site.start().await;
    run(&client, "CREATE TABLE dfs.open.t AS SELECT 1 AS id").await;
    fs::write(site.path("open/t/more.json"), r#"{"id": 2}"#).unwrap();
    assert_eq!(answer(&client, "SELECT sum(id) FROM dfs.open.t").await, "3");
    assert_fails(&client, "INSERT INTO dfs.open.t VALUES (3)", "55000").await;
    run(&client, "DROP TABLE dfs.open.t").await;
    assert!(!site.path("open/t").exists());

    run(&client, "CREATE TABLE dfs.open.t AS SELECT 1 AS id").await;
    fs::remove_dir_all(site.path("open/t")).unwrap();
    assert_fails(&client, "TABLE dfs.open.t", "58P01").await;
    run(&client, "DROP TABLE dfs.open.t").await;
}

#[tokio::test]
async fn a_dropped_tables_files_stay_while_a_cursor_reads_them() {
    let site = Site::new();
    let (_server, client) = site.start().await;
    run(&client, "CREATE TABLE t AS SELECT 5 AS n; DECLARE c CURSOR WITH HOLD FOR TABLE t; DROP TABLE t").await;
    assert_eq!((site.list("state/tables").len(), answer(&client, "FETCH c").await), (1, "5".into()));
    run(&client, "CLOSE c").await;
    while !site.list("state/tables").is_empty() {
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn only_tables_are_dropped() {
    let site = Site::new();
    for folder in ["open/project", "open/served"] {
        fs::create_dir(site.path(folder)).unwrap();
        fs::write(site.path(folder).join("a.csv"), "n\n1\n").unwrap();
    }
    fs::write(site.path("open/project/thesis.docx"), "words").unwrap();
    fs::remove_dir_all(site.path("data")).unwrap();
    std::os::unix::fs::symlink(site.path("open/served"), site.path("data")).unwrap();
    fs::create_dir_all(site.path("open/own/state")).unwrap();
    std::os::unix::fs::symlink(site.path("open/own/state"), site.path("state")).unwrap();
    let (_server, client) = site.start().await;
    for name in ["served", "own", "own/state"] {
        assert_fails(&client, &format!("DROP TABLE dfs.open.\"{name}\""), "42501").await;
    }
    for name in ["project", "project/thesis.docx"] {
        assert_fails(&client, &format!("DROP TABLE dfs.open.\"{name}\""), "42809").await;
    }
    run(&client, "DROP TABLE dfs.open.\"project/a.csv\"").await;
    assert_eq!((site.list("open").len(), site.list("open/project").len()), (4, 1));
}
