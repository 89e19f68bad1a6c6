//! The extended protocol and a session's life, through a real driver.

use std::fs;
use std::pin::pin;

use futures::{StreamExt, TryStreamExt};
use tempfile::TempDir;
use tokio_postgres::error::{ErrorPosition, SqlState};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, NoTls};
use wimble_tests::{ENDLESS_ROWS, ENDLESS_WORK, TestServer, answer, connect, wait_for};

async fn wait_for_other_active_sessions(client: &Client, count: &str) {
    let active = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()";
    wait_for(client, active, count).await
}

#[tokio::test]
async fn parameters_are_inferred_and_values_are_binary() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let sql = "SELECT name, id + $1, price > 50, ARRAY[id] FROM products WHERE name LIKE $2 AND id = ANY($3)";
    let statement = client.prepare(sql).await.unwrap();
    assert_eq!(statement.params(), [Type::INT4, Type::TEXT, Type::INT4_ARRAY]);
    let row = client.query_one(&statement, &[&10, &"B%", &vec![1, 2]]).await.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3)), ("Brace", 12, true, vec![2]));
    assert!(client.query(&statement, &[&10, &None::<&str>, &vec![1, 2]]).await.unwrap().is_empty());
}

#[tokio::test]
async fn portals_resume_where_they_stopped() {
    let server = TestServer::on_samples();
    let mut client = server.connect().await;
    let transaction = client.transaction().await.unwrap();
    let sql = "SELECT n FROM generate_series(1, 5) n ORDER BY n";
    let portals = [transaction.bind(sql, &[]).await.unwrap(), transaction.bind(sql, &[]).await.unwrap()];
    for expected in [&[1, 2][..], &[3, 4], &[5], &[]] {
        for portal in &portals {
            let rows = transaction.query_portal(portal, 2).await.unwrap();
            assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<i32>>(), expected);
        }
    }
}

#[tokio::test]
async fn errors_have_a_position_and_leave_the_connection_usable() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let error = client.query("SELECT 'é', nmae FROM products", &[]).await.unwrap_err();
    let error = error.as_db_error().unwrap();
    assert_eq!((error.code(), error.position()), (&SqlState::UNDEFINED_COLUMN, Some(&ErrorPosition::Original(13))));
    assert!(error.hint().unwrap().contains("name"));

    for (sql, state) in [
        ("SELEC 1", "42601"),
        ("SELECT * FROM missing", "42P01"),
        ("SELECT 1 / (id - 3) FROM products", "22012"),
        ("SELECT id * 2147483647 FROM products", "22003"),
        ("DELETE FROM products", "0A000"),
        (&format!("SELECT {}1{}", "(".repeat(1_000_000), ")".repeat(1_000_000)), "54001"),
    ] {
        assert_eq!(client.query(sql, &[]).await.unwrap_err().code().unwrap().code(), state);
        assert!(answer(&client, sql).await.starts_with(state));
        assert_eq!(answer(&client, "SELECT count(*) FROM products").await, "4");
    }
}

#[tokio::test]
async fn the_next_query_sees_a_changed_file() {
    let dir = TempDir::new().unwrap();
    let write = |text| fs::write(dir.path().join("t.json"), text).unwrap();
    write(r#"{"a": 1}"#);
    let server = TestServer::start(dir.path());
    let client = server.connect().await;
    let statement = client.prepare("SELECT * FROM t").await.unwrap();
    assert_eq!(answer(&client, "SELECT a FROM t").await, "1");

    write(r#"{"a": 2}"#);
    assert_eq!(answer(&client, "SELECT a FROM t").await, "2");
    assert_eq!(client.query_one(&statement, &[]).await.unwrap().get::<_, i64>(0), 2);

    write(r#"{"a": "two"}"#);
    let error = client.query(&statement, &[]).await.unwrap_err();
    assert_eq!(error.as_db_error().unwrap().message(), "cached plan must not change result type");

    write(r#"{"a": "#);
    assert!(answer(&client, "SELECT a FROM t").await.contains("t.json"));
}

#[tokio::test]
async fn repeatable_read_never_sees_two_versions_of_a_file() {
    let dir = TempDir::new().unwrap();
    let write = |text| fs::write(dir.path().join("t.csv"), text).unwrap();
    write("a\n1\n");
    let server = TestServer::start(dir.path());
    let client = server.connect().await;
    assert_eq!(answer(&client, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT a FROM t").await, "1");
    assert_eq!(answer(&client, "SELECT filename, count(*) FROM t WHERE suffix = 'csv' GROUP BY 1").await, "t.csv|1");
    write("a\n2\n");
    assert!(answer(&client, "SELECT a FROM t").await.starts_with("40001"));
    assert_eq!(answer(&client, "ROLLBACK; SELECT a FROM t").await, "2");
}

#[tokio::test]
async fn a_huge_cross_join_streams_its_first_rows() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let rows = client.query_raw(ENDLESS_ROWS, [0; 0]).await.unwrap();
    assert_eq!(rows.take(10_000).try_collect::<Vec<_>>().await.unwrap().len(), 10_000);
}

#[tokio::test]
async fn a_cancel_request_stops_the_statement() {
    let server = TestServer::on_samples();
    let (client, observer) = (server.connect().await, server.connect().await);
    let (canceled, ()) = tokio::join!(answer(&client, ENDLESS_WORK), async {
        wait_for_other_active_sessions(&observer, "1").await;
        client.cancel_token().cancel_query(NoTls).await.unwrap();
    });
    assert_eq!(canceled, "57014: canceling statement due to user request");
    assert_eq!(answer(&client, "SELECT 1").await, "1");
}

#[tokio::test]
async fn statement_timeout_stops_the_statement() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let timed_out = answer(&client, &format!("SET statement_timeout = '20ms'; {ENDLESS_WORK}")).await;
    assert_eq!(timed_out, "57014: canceling statement due to statement timeout");
    assert_eq!(answer(&client, "SHOW statement_timeout").await, "0");
}

#[tokio::test]
async fn a_dropped_connection_stops_its_statement() {
    let server = TestServer::on_samples();
    let observer = server.connect().await;
    let (client, connection) = tokio_postgres::connect(&server.dsn(), NoTls).await.unwrap();
    tokio::select! {
        _ = connection => panic!("the connection ended"),
        _ = client.simple_query(ENDLESS_WORK) => panic!("the statement ended"),
        () = wait_for_other_active_sessions(&observer, "1") => {}
    }
    wait_for_other_active_sessions(&observer, "0").await;
}

#[tokio::test]
async fn one_session_terminates_another() {
    let server = TestServer::on_samples();
    let (victim, client) = (server.connect().await, server.connect().await);
    let pid = answer(&victim, "SELECT pg_backend_pid()").await;
    assert_eq!(answer(&client, &format!("SELECT pg_terminate_backend({pid})")).await, "t");
    assert!(victim.simple_query("SELECT 1").await.is_err());
}

#[tokio::test]
async fn login_settings_become_the_defaults() {
    let server = TestServer::on_samples();
    let client =
        connect(&format!("{} options='-c TimeZone=Asia/Tokyo --execution-mode=compiled'", server.dsn())).await.unwrap();
    assert_eq!(
        answer(&client, "SET TIME ZONE 'UTC'; RESET ALL; SHOW TimeZone; SHOW execution_mode").await,
        "Asia/Tokyo\ncompiled"
    );
    let refused = connect(&format!("{} options='-c DateStyle=German'", server.dsn())).await.unwrap_err();
    assert_eq!(refused.code(), Some(&SqlState::FEATURE_NOT_SUPPORTED));
}

#[tokio::test]
async fn binary_copy_is_read_by_a_driver() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let stream =
        client.copy_out("COPY (SELECT id, name FROM products ORDER BY id) TO STDOUT (FORMAT binary)").await.unwrap();
    let rows = pin!(tokio_postgres::binary_copy::BinaryCopyOutStream::new(stream, &[Type::INT4, Type::TEXT]));
    let rows: Vec<_> = rows.try_collect().await.unwrap();
    assert_eq!((rows.len(), rows[3].get(0), rows[3].get(1)), (4, 4, "Gimlet"));
}

#[tokio::test]
async fn a_result_says_which_columns_are_a_tables() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    client.batch_execute("CREATE TABLE made (a int, b int)").await.unwrap();
    let sql = "SELECT price AS cost, price + 1, b, filename FROM (SELECT *, filename FROM products) p, made ORDER BY a";
    let mut origins = Vec::new();
    for column in client.prepare(sql).await.unwrap().columns() {
        let (table, number) = (column.table_oid().unwrap_or(0), column.column_id().unwrap_or(0));
        let look_up = format!(
            "SELECT attrelid::regclass, attname FROM pg_attribute WHERE attrelid = {table} AND attnum = {number}"
        );
        origins.push(answer(&client, &look_up).await);
    }
    assert_eq!(origins, ["products|price", "", "made|b", ""]);
}

#[tokio::test]
async fn the_catalog_agrees_with_a_query_on_a_column_that_changes_late() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("t.csv"), format!("a\n{}1.5\n", "1234567\n".repeat(500_000))).unwrap();
    let server = TestServer::start(dir.path());
    let client = server.connect().await;
    let listed = answer(&client, "SELECT atttypid::regtype FROM pg_attribute WHERE attrelid = 't'::regclass").await;
    assert_eq!(listed, answer(&client, "SELECT DISTINCT pg_typeof(a) FROM t").await);
}

#[tokio::test]
async fn a_join_with_the_catalog_reads_the_columns_of_its_own_table_only() {
    let server = TestServer::on_samples();
    let sql = "EXPLAIN (ANALYZE, TIMING OFF) SELECT attname, typname
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
        JOIN pg_namespace n ON n.oid = relnamespace WHERE relname LIKE 'products' AND nspname = 'public'";
    let plan = answer(&server.connect().await, sql).await;
    let scan = plan.lines().find(|line| line.contains("Pipeline") && line.contains("Scan pg_attribute"));
    assert!(scan.is_some_and(|line| line.contains("rows=3")), "{plan}");
}
