use std::fs;

use wimble_tests::{answer, repository_path};

use super::{Site, lines, run};

const LOOK: &str = "
    SELECT v::text, 's.renamed'::regclass::oid, obj_description('s.v'::regclass), (SELECT sum(n) FROM dfs.open.w),
        (SELECT pg_typeof(zip) FROM theirs), to_regclass('dropped'), to_regclass('temporary')
    FROM s.v";

const SCRIPT: &str = "
    CREATE SCHEMA s;
    CREATE TABLE t (id int NOT NULL, price numeric(5,2) DEFAULT 1.5, at timestamp(0), tags text[]);
    CREATE VIEW s.v AS SELECT * FROM t; COMMENT ON VIEW s.v IS 'A view'; COMMIT;
    INSERT INTO t (id, at, tags) VALUES (1, '2024-01-01 10:00', '{a,NULL}'); COMMIT;
    ALTER TABLE t RENAME id TO key; ALTER TABLE t RENAME TO renamed; ALTER TABLE renamed SET SCHEMA s;
    CREATE TABLE dfs.open.w AS SELECT 2 AS n; CREATE SCHEMA (zip varchar) FOR TABLE theirs;
    CREATE TEMP TABLE temporary AS SELECT 1; CREATE TABLE dropped AS SELECT 1; COMMIT;
    DROP TABLE dropped, temporary";

#[tokio::test]
async fn a_restart_finds_everything_and_so_does_one_after_the_log_is_shortened() {
    let site = Site::new();
    let (server, client) = site.start().await;
    run(&client, SCRIPT).await;
    let before = answer(&client, LOOK).await;
    assert!(before.ends_with("|A view|2|character varying|NULL|NULL"), "{before}");
    drop((client, server));

    let (server, client) = site.start().await;
    assert_eq!(answer(&client, LOOK).await, before);
    run(&client, "CREATE TABLE wide (s text)").await;
    for _ in 0..100 {
        run(&client, "INSERT INTO wide VALUES (repeat('x', 50000))").await;
    }
    assert!(fs::metadata(site.path("state/catalog.log")).unwrap().len() < 2 << 20);
    drop((client, server));

    let (_server, client) = site.start().await;
    assert_eq!(answer(&client, LOOK).await, before);
    assert_eq!(answer(&client, "SELECT sum(length(s)) FROM wide").await, "5000000");
}

#[tokio::test]
async fn a_log_of_format_1_is_still_read() {
    let site = Site::new();
    fs::create_dir(site.path("state")).unwrap();
    fs::copy(repository_path("tests/formats/catalog-1.log"), site.path("state/catalog.log")).unwrap();
    let (_server, client) = site.start().await;
    run(&client, "INSERT INTO s.renamed (key, at) VALUES (2, '2024-01-01 10:00:00.7')").await;
    assert_eq!(
        answer(&client, "TABLE s.v").await,
        "1|1.50|2024-01-01 10:00:00|{a,NULL}\n2|1.50|2024-01-01 10:00:01|NULL"
    );
}

#[tokio::test]
async fn a_torn_last_entry_is_dropped_and_other_damage_stops_the_server() {
    let (site, sum) = (Site::new(), "SELECT sum(n) FROM t");
    let (server, client) = site.start().await;
    run(
        &client,
        "CREATE TABLE t AS SELECT 1 AS n; COMMIT; INSERT INTO t VALUES (20); COMMIT; INSERT INTO t VALUES (300)",
    )
    .await;
    drop((client, server));
    let path = site.path("state/catalog.log");
    let log = fs::read_to_string(&path).unwrap();

    for (damaged, problem) in [
        (log.replace(r#""20""#, r#""21""#), "line 4 is damaged"),
        (log.replace("catalog 1", "catalog 2"), "it has format 2"),
        (String::new(), "it is not a catalog"),
    ] {
        fs::write(&path, damaged).unwrap();
        assert!(site.try_start().err().unwrap().contains(problem));
    }
    fs::remove_file(&path).unwrap();
    assert!(site.try_start().err().unwrap().contains("is missing"));

    fs::write(&path, log.replace(r#""300""#, "\0\0\0\0\0")).unwrap();
    let (server, client) = site.start().await;
    assert_eq!(answer(&client, sum).await, "21");
    run(&client, "INSERT INTO t VALUES (4000)").await;
    drop((client, server));
    assert_eq!(answer(&site.start().await.1, sum).await, "4021");
}

#[tokio::test]
async fn many_small_inserts_leave_few_files_and_keep_their_order() {
    let site = Site::new();
    let (_server, client) = site.start().await;
    run(&client, "CREATE TABLE t (n int); CREATE TABLE dfs.open.w (n int)").await;
    for (table, inserts, begin) in
        [("t", 600, ""), ("t", 600, "BEGIN"), ("dfs.open.w", 60, ""), ("dfs.open.w", 60, "BEGIN")]
    {
        run(&client, &format!("TRUNCATE {table}; COMMIT; {begin}")).await;
        let insert = client.prepare(&format!("INSERT INTO {table} VALUES ($1)")).await.unwrap();
        for n in 1..=inserts {
            client.execute(&insert, &[&n]).await.unwrap();
        }
        assert_eq!(answer(&client, &format!("COMMIT; TABLE {table}")).await + "\n", lines(inserts));
        let files = site.list(if table == "t" { "state/tables" } else { "open/w" });
        assert!((1..=17).contains(&files.len()), "{files:?}");
    }
}

#[tokio::test]
async fn a_workspace_under_another_name_keeps_its_files() {
    let site = Site::new();
    run(&site.start().await.1, "CREATE TABLE dfs.open.t AS SELECT 5").await;
    drop(site.try_start_with("renamed").unwrap());
    assert_eq!(answer(&site.start().await.1, "TABLE dfs.open.t").await, "5");
}
