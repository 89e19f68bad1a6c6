//! Many clients run mixed queries, cancel them and hang up. `CONTRIBUTING.md` says how to make it long.

use std::env;
use std::time::{Duration, Instant};

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::{sleep, timeout};
use tokio_postgres::NoTls;
use wimble_tests::{ENDLESS_ROWS, ENDLESS_WORK, STALL, TestServer, answer, connect, wait_for, wait_until_all_is_freed};

use crate::spill::{QUERIES, SHORT_OF_MEMORY, digest};

const SMALL_QUERIES: [&str; 3] = [
    "SELECT count(*), max(s) FROM t WHERE n BETWEEN 100 AND 200",
    "BEGIN; DECLARE c CURSOR FOR SELECT n, s FROM t ORDER BY n; FETCH 3 IN c; COMMIT",
    "CREATE TEMP TABLE own AS SELECT * FROM t WHERE n < 1500; SELECT sum(k) FROM own; DROP TABLE own",
];

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Gives how many statements it finished, and how many it stopped.
async fn client(dsn: &str, seed: u64, cases: &[(String, String)], end: Instant) -> [u64; 2] {
    let (mut random, mut counts) = (StdRng::seed_from_u64(seed), [0; 2]);
    while Instant::now() < end {
        let (client, connection) = tokio_postgres::connect(dsn, NoTls).await.unwrap();
        let connection = tokio::spawn(connection);
        if random.random_bool(0.3) {
            client.batch_execute(SHORT_OF_MEMORY).await.unwrap();
        }
        for _ in 0..random.random_range(0..6) {
            let (sql, expected) = cases.choose(&mut random).unwrap();
            assert_eq!(timeout(STALL, answer(&client, sql)).await.expect("no stall"), *expected, "seed {seed}: {sql}");
            counts[0] += 1;
        }

        // A cancel may come too late for its statement and stop the next, so it ends the connection.
        let (sql, expected) = cases.choose(&mut random).unwrap();
        let (sql, delay) = (*[sql, ENDLESS_WORK].choose(&mut random).unwrap(), random.random_range(1..30));
        let (sql, hangs_up) = match random.random_range(0..4) {
            0 => (format!("SET statement_timeout = {delay}; {sql}"), false),
            1 => (ENDLESS_ROWS.into(), true),
            kind => (sql.into(), kind == 2),
        };
        let interrupt = async {
            loop {
                sleep(Duration::from_millis(delay)).await;
                if hangs_up {
                    return;
                }
                client.cancel_token().cancel_query(NoTls).await.unwrap();
            }
        };
        tokio::select! {
            found = timeout(STALL, answer(&client, &sql)) => {
                let found = found.expect("no stall");
                assert!(found == *expected || found.starts_with("57014"), "seed {seed}: {sql}: {found}");
            }
            () = interrupt => {}
        }
        connection.abort();
        counts[1] += 1;
        sleep(Duration::from_millis(random.random_range(0..=setting("SOAK_PAUSE_MS", 0)))).await;
    }
    counts
}

#[tokio::test]
async fn mixed_clients_get_right_answers_and_leave_nothing_behind() {
    let server = TestServer::on_samples();
    let dsn = env::var("SOAK_WIMBLE").unwrap_or_else(|_| server.dsn());
    let observer = connect(&dsn).await.unwrap();
    assert_eq!(answer(&observer, &crate::spill::table(setting("SOAK_ROWS", 3000))).await, "");
    let mut cases = Vec::new();
    for sql in QUERIES.map(digest).into_iter().chain(SMALL_QUERIES.repeat(3).into_iter().map(String::from)) {
        let expected = answer(&observer, &sql).await;
        assert!(!expected.contains(": "), "{sql}: {expected}");
        cases.push((sql, expected));
    }

    let time = Duration::from_secs(setting("SOAK_SECONDS", 3));
    let end = Instant::now() + time;
    let clients = join_all((0..setting("SOAK_CLIENTS", 8)).map(|seed| client(&dsn, seed, &cases, end)));
    let (counts, ()) = tokio::join!(clients, async {
        while Instant::now() < end {
            sleep(time / 20).await;
            println!("resident MiB: {}", answer(&observer, "SELECT resident_current >> 20 FROM sys.memory").await);
        }
    });
    let [finished, stopped] = [0, 1].map(|kind| counts.iter().map(|counts| counts[kind]).sum::<u64>());
    println!("{finished} statements finished, and {stopped} were canceled, timed out or abandoned");
    wait_for(&observer, "SELECT count(*) FROM sys.connections", "1").await;
    wait_until_all_is_freed(&observer).await;
    observer.batch_execute("DROP TABLE t").await.unwrap();
}
