//! Queries take turns, wait in queues, and stop when they are told to.

use std::num::NonZeroUsize;
use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::{Client, NoTls};
use wimble::Config;
use wimble_tests::{
    ENDLESS_ROWS, ENDLESS_WORK, STALL, TestServer, answer, repository_path, wait_for, wait_until_all_is_freed,
};

const TIMED_OUT: &str = "57014: canceling statement due to statement timeout";
const CANCELED: &str = "57014: canceling statement due to user request";

/// A statement that runs on a connection of its own.
struct Background(Arc<Client>, JoinHandle<String>);

impl Background {
    async fn start(server: &TestServer, sql: &'static str) -> Self {
        let client = Arc::new(server.connect().await);
        Self(client.clone(), tokio::spawn(async move { answer(&client, sql).await }))
    }

    async fn cancel(self) -> String {
        self.0.cancel_token().cancel_query(NoTls).await.unwrap();
        self.1.await.unwrap()
    }
}

#[tokio::test]
async fn a_timeout_stops_work_of_any_kind() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    client.batch_execute("SET statement_timeout = '100ms'").await.unwrap();
    let costly_like = format!("'%{}b%'", "a_".repeat(120));
    let endless = [
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n % 7 FROM r) SELECT count(*) FROM r".to_owned(),
        "SELECT count(*) FROM generate_series(1, 900000) a WHERE a NOT IN (SELECT -b FROM generate_series(1, 900000) b WHERE a # b > 0)".into(),
        format!("SELECT repeat('a', 30000000) LIKE {costly_like}"),
        format!("SELECT count(*) FROM generate_series(1, 5000) n WHERE repeat('a', 9000000 + n) NOT LIKE {costly_like}"),
        r"SELECT (repeat('a', 901) || 'b') ~ '^(a*)(a*)(a*)(a*)\1\2\3\4b$'".into(),
        "SELECT count(*) FROM generate_series(1, 5000) n WHERE repeat('ab', 500000 + n) ~ '(?=a)(.{1,200}){2}c'".into(),
        "SELECT max(length(factorial(5000 + n % 1000)::text)) FROM generate_series(1, 100000) n".into(),
    ];
    for sql in endless {
        assert_eq!(timeout(STALL, answer(&client, &sql)).await.unwrap(), TIMED_OUT, "{sql}");
        wait_until_all_is_freed(&server.connect().await).await;
    }
}

#[tokio::test]
async fn a_cancel_spares_the_cursors_of_other_statements() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let declare = format!("BEGIN; DECLARE c CURSOR WITH HOLD FOR {ENDLESS_ROWS}; MOVE 5 IN c; COMMIT");
    assert_eq!(answer(&client, &format!("{declare}; SET statement_timeout = 50; {ENDLESS_WORK}")).await, TIMED_OUT);
    assert_eq!(answer(&client, "FETCH 100000 IN c").await.lines().count(), 100_000);
    assert_eq!(answer(&client, "SET statement_timeout = 50; MOVE ALL IN c").await, TIMED_OUT);
}

/// The second never ends a turn. Sorting and building a join's table are parallel, and are not pipelines.
#[tokio::test]
async fn every_kind_of_work_gets_its_turn_beside_endless_queries() {
    for sql in
        [ENDLESS_WORK, "WITH n AS MATERIALIZED (SELECT generate_series(1, 100000)) SELECT count(pg_sleep(1000)) FROM n"]
    {
        let server = TestServer::on_samples();
        let client = server.connect().await;
        let endless = [Background::start(&server, sql).await, Background::start(&server, sql).await];
        wait_for(&client, "SELECT count(*) FROM pg_stat_activity WHERE state = 'active'", "3").await;
        wait_for(&client, "SELECT busy_threads >= least(total_threads, 2) FROM sys.threads", "t").await;
        let sql = "SELECT max(rank) FROM (SELECT rank() OVER (ORDER BY -a)
                   FROM generate_series(1, 140000) a JOIN generate_series(1, 140000) b ON a = b) ranked";
        assert_eq!(timeout(STALL, answer(&client, sql)).await.unwrap(), "140000");
        assert_eq!(answer(&client, "SELECT count(*), min(queries) FROM sys.connections").await, "3|1");
        for query in endless {
            assert_eq!(query.cancel().await, CANCELED);
        }
    }
}

#[tokio::test]
async fn a_timeout_covers_the_planning_of_a_prepared_statement() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    client.batch_execute("SET statement_timeout = 50").await.unwrap();
    let (sql, pattern) = ("SELECT repeat('a', 30000000) LIKE $1", format!("%{}b%", "a_".repeat(120)));
    let error = timeout(STALL, client.query(sql, &[&pattern])).await.unwrap().unwrap_err();
    assert_eq!(error.code().unwrap().code(), "57014");
}

#[tokio::test]
async fn a_large_query_waits_for_a_place_and_a_small_one_does_not() {
    const LARGE: &str = "SET exec.queue.threshold = 1; SELECT count(*) FROM generate_series(1, 200000)";
    const WAITING: &str =
        "SELECT count(*) FROM pg_stat_activity WHERE (wait_event_type, wait_event) = ('Queue', 'large')";
    let server = TestServer::with_config(Config {
        dir: Some(repository_path("samples")),
        queue_large: NonZeroUsize::new(1),
        ..Config::default()
    });
    let (client, idle) = (server.connect().await, server.connect().await);
    // A cursor that is not being read has no place.
    idle.batch_execute(&format!("BEGIN; DECLARE c CURSOR FOR {ENDLESS_ROWS}; FETCH c")).await.unwrap();
    assert!(answer(&client, &format!("{LARGE}; RESET ALL")).await.ends_with("\n200000"));

    let endless = [Background::start(&server, ENDLESS_WORK).await, Background::start(&server, ENDLESS_WORK).await];
    wait_for(&client, WAITING, "1").await;
    let patient = Background::start(&server, LARGE).await;
    wait_for(&client, WAITING, "2").await;
    assert_eq!(answer(&client, "SELECT count(*) FROM generate_series(1, 200000)").await, "200000");
    assert_eq!(
        answer(&client, &format!("SET exec.queue.timeout_millis = 20; {LARGE}")).await,
        "53000: timed out waiting in the queue of large queries"
    );
    for query in endless {
        assert_eq!(query.cancel().await, CANCELED);
    }
    assert!(patient.1.await.unwrap().ends_with("\n200000"));
}
