//! Random statements over random tables get the same answers from the interpreter, from compiled code, from a cluster
//! and, if there is one, from PostgreSQL.
//! [`statement`] says why each has only one right answer. CONTRIBUTING.md lists the variables.

mod aggregate;
mod client;
mod data;
mod dice;
mod expression;
mod from;
mod pairs;
mod predicate;
mod query;
mod scope;
mod statement;
mod value;

use std::any::Any;
use std::env;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use wimble_tests::{SPREAD, TestCluster, TestServer};

use self::client::{Answer, Client};
use self::data::Table;
use self::dice::Dice;
use self::statement::{Statement, statement};

#[derive(Debug, Default)]
struct Tally {
    compared: usize,
    with_rows: usize,
    errors: usize,
    /// PostgreSQL ran out of time, or could not plan a valid statement.
    unanswered: usize,
    differences: usize,
}

fn variable(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect(name))
}

#[test]
fn random_statements_agree() {
    let first = variable("DIFF_SEED", 0);
    let mut tally = Tally::default();
    for seed in first..first + variable("DIFF_SEEDS", 2) {
        run_seed(seed, &mut tally);
    }
    println!("{tally:?}");
    assert_eq!(tally.differences, 0);
    assert!(tally.with_rows > tally.compared / 2, "too few statements give rows");
    assert!(tally.errors + tally.unanswered < tally.compared / 8, "too many statements fail");
}

fn run_seed(seed: u64, tally: &mut Tally) {
    let tables = data::tables(&mut Dice::new(seed), seed % 2 == 1);
    let mut folder = TempDir::new().unwrap();
    tables.iter().for_each(|table| table.write_parquet(folder.path()));
    let (_server, dsn) = serve(folder.path());
    let session = |mode| Client::connect(&dsn, &format!("SET execution_mode = {mode}; SET statement_timeout = '30s'"));
    let (mut interpreted, mut compiled) = (session("interpreted"), session("compiled"));
    let cluster = TestCluster::start(folder.path(), 3);
    let mut spread = Client::connect(&cluster.nodes[1].dsn(), &format!("{SPREAD}; SET statement_timeout = '30s'"));
    let schema = format!("differential_{seed}");
    let mut postgres = env::var("SLT_POSTGRES").ok().map(|dsn| load(&dsn, &schema, &tables));
    let (differences, compiled_every) = (tally.differences, variable("DIFF_COMPILED_EVERY", 1));

    for number in 0..variable("DIFF_STATEMENTS", 100) {
        let statement = statement(seed << 32 | number, &tables);
        let mut answers = Vec::from_iter(postgres.as_mut().map(|client| ("PostgreSQL", ask(client, &statement))));
        if answers.iter().any(|(_, answer)| is_beyond_postgres(answer)) {
            tally.unanswered += 1;
            continue;
        }
        answers.push(("interpreted", ask(&mut interpreted, &statement)));
        answers.extend(resubmit(&mut interpreted, &statement, number % 2 == 1).map(|answer| ("submitted", answer)));
        answers.push(("spread", ask(&mut spread, &statement)));
        if number % compiled_every == 0 {
            answers.push(("compiled", ask(&mut compiled, &statement)));
        }
        tally.compared += 1;
        match &answers[0].1 {
            Answer::Rows(_, rows) => tally.with_rows += usize::from(!rows.is_empty()),
            Answer::Error(..) => tally.errors += 1,
        }
        if let Some(report) = answers.iter().rev().find_map(|other| difference(&answers[0], other)) {
            println!("seed {seed}, statement {number}: {}\n  {report}", statement.sql);
            tally.differences += 1;
        }
    }

    if tally.differences > differences {
        folder.disable_cleanup(true);
        println!(
            "The tables of seed {seed} are kept in {}, and in PostgreSQL's schema {schema}.",
            folder.path().display()
        );
    } else if let Some(postgres) = &mut postgres {
        postgres.run(&format!("DROP SCHEMA {schema} CASCADE"));
    }
}

/// The server stops when the first part is dropped.
fn serve(folder: &Path) -> (Box<dyn Any>, String) {
    struct Process(Child, #[expect(dead_code, reason = "it is held for the process")] TempDir);
    impl Drop for Process {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }

    let Ok(binary) = env::var("DIFF_WIMBLE") else {
        let server = TestServer::start(folder);
        let dsn = server.dsn();
        return (Box::new(server), dsn);
    };
    let (mut command, state) = (Command::new(binary), TempDir::new().unwrap());
    command
        .args(["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--state-dir"])
        .args([state.path(), folder]);
    let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap(), state);
    let mut lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let address: SocketAddr =
        lines.find_map(|line| line.strip_prefix("PostgreSQL: ")?.parse().ok()).expect("the server prints its address");
    (Box::new(process), format!("host={} port={} user=tester", address.ip(), address.port()))
}

fn load(dsn: &str, schema: &str, tables: &[Table]) -> Client {
    let settings = "SET work_mem = '64MB'; SET jit = off; SET max_parallel_workers_per_gather = 0";
    let mut client = Client::connect(dsn, settings);
    client.run(&format!("DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}; SET search_path = {schema}"));
    for table in tables {
        let ((definition, lines), name) = (table.definition(), &table.name);
        client.run(&definition);
        client.copy(name, &lines);
        if table.rows > 100 {
            client.run(&format!("CREATE INDEX ON {name} (id); CREATE INDEX ON {name} (k)"));
        }
        client.run(&format!("ANALYZE {name}"));
    }
    client.run("SET statement_timeout = '2s'");
    client
}

fn ask(client: &mut Client, statement: &Statement) -> Answer {
    let mut answer = client.ask(&statement.sql);
    match &mut answer {
        Answer::Rows(_, rows) if !statement.is_ordered => rows.sort_unstable(),
        Answer::Error(state, message) => assert_ne!(state, "08006", "{message}: {}", statement.sql),
        Answer::Rows(..) => {}
    }
    answer
}

/// Runs the statement's plan, by way of its JSON. `None` if it has none.
fn resubmit(client: &mut Client, statement: &Statement, is_logical: bool) -> Option<Answer> {
    let explained = client.ask(&format!("EXPLAIN (FORMAT JSON, LOGICAL {is_logical}) {}", statement.sql));
    let Answer::Rows(_, rows) = explained else { return None };
    let sql = format!("SUBMIT PLAN $plan${}$plan$", rows[0].trim_end_matches('|'));
    Some(ask(client, &Statement { sql, is_ordered: statement.is_ordered }))
}

fn is_beyond_postgres(answer: &Answer) -> bool {
    matches!(answer, Answer::Error(state, message) if state == "57014" || state == "XX000" || message.starts_with("FULL JOIN is only"))
}

/// An internal error or a timeout is a fault even if both have it.
fn difference((first, expected): &(&str, Answer), (second, found): &(&str, Answer)) -> Option<String> {
    let summary = |answer: &Answer| match answer {
        Answer::Rows(_, rows) => format!("{} rows", rows.len()),
        Answer::Error(state, message) => format!("{state} {message}"),
    };
    let (a, b) = match (expected, found) {
        (Answer::Error(a, _), Answer::Error(b, _)) if a == b && a != "XX000" && a != "57014" => return None,
        (Answer::Rows(a, _), Answer::Rows(b, _)) if a != b => (format!("{a:?}"), format!("{b:?}")),
        (Answer::Rows(_, a), Answer::Rows(_, b)) => {
            let row = (0..a.len().max(b.len())).find(|&row| a.get(row) != b.get(row))?;
            let shown = |answer, rows: &[String]| format!("{}, with {:?} at {row}", summary(answer), rows.get(row));
            (shown(expected, a), shown(found, b))
        }
        _ => (summary(expected), summary(found)),
    };
    Some(format!("{first}: {a}\n  {second}: {b}"))
}
