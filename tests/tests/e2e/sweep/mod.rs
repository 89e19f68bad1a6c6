//! Calls every function, operator and cast with edge values, here and on a PostgreSQL, and compares the outcomes.
//!
//! Arguments are passed as constants, which the planner folds, as columns, which take a function's IR form or call
//! its kernel, and as a column of few values, which is looked up in a table. CONTRIBUTING.md lists the variables.

mod answer;
mod probes;
mod values;

use std::collections::HashSet;
use std::env;

use answer::{Failure, ask, describe};
use probes::{Kind, Probe};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio_postgres::Client;
use wimble_tests::{TestServer, connect};

const DEFAULT_CALLS: usize = 4;
const AGGREGATED_ROWS_MAX: usize = 5;
const REPORTS_FOR_EACH_PROBE: usize = 2;
/// Compiling takes far longer than the rest, and both back ends run the same IR.
const COMPILED_SHARE: f64 = 0.02;
const SESSION_ZONES: [&str; 3] = ["UTC", "America/New_York", "Asia/Kathmandu"];

/// Parts of the messages with which Wimble refuses what `docs/sql.md` says that it does not support.
const REFUSALS: &[&str] = &[
    "dimensions",
    "lower bound",
    "more than 38 digits",
    "NaN in type",
    "infinite value",
    "two encodings",
    "time with time zone",
];
/// Where PostgreSQL answers though a step of the work leaves the range of timestamps: a part of such a statement.
const BEYOND_TIMESTAMPS: &[&str] = &["'5874897-12-31'::date", "'4714-11-24 BC'::date", "'2562047788 hours'"];
/// A statement with a fault in each of several rows may raise any of them.
const FAULTS_OF_KEYS: [&str; 2] = ["22004", "22030"];

/// The names of PostgreSQL's operators, and of its functions that neither act on a session nor ask about one.
const COMPARABLE: &str = "
    SELECT oprname::text FROM pg_operator UNION VALUES ('greatest'), ('least') UNION
    SELECT proname::text FROM pg_proc
    WHERE provolatile <> 'v' AND proname !~ '^(pg_(?!size_|input_)|has_|current_|to_reg|any_value|aclexplode|jsonb?_to_record)'";

#[tokio::test]
async fn functions_agree_with_postgres() {
    let Ok(dsn) = env::var("SLT_POSTGRES") else { return };
    let server = TestServer::on_samples();
    let mut sweep = Sweep {
        postgres: connect(&dsn).await.unwrap(),
        wimble: connect(&env::var("SWEEP_WIMBLE").unwrap_or(server.dsn())).await.unwrap(),
        random: StdRng::seed_from_u64(number("SWEEP_SEED").unwrap_or(1) as u64),
        calls: number("SWEEP_CALLS").unwrap_or(DEFAULT_CALLS),
    };
    let comparable = sweep.postgres.query(COMPARABLE, &[]).await.unwrap();
    let mut probes = probes::all(&comparable.iter().map(|row| row.get(0)).collect());
    if let Ok(names) = env::var("SWEEP") {
        probes.retain(|probe| names.split(',').any(|name| name == probe.name));
    }
    assert!(!probes.is_empty(), "there is nothing to call");
    let mut differences = 0;
    for probe in &probes {
        for difference in sweep.run(probe).await {
            println!("{difference}");
            differences += 1;
        }
    }
    assert_eq!(differences, 0, "Wimble differs from PostgreSQL");
}

fn number(variable: &str) -> Option<usize> {
    env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

/// One call's arguments, as SQL.
type Arguments = Vec<String>;

struct Sweep {
    postgres: Client,
    wimble: Client,
    random: StdRng,
    /// The calls of each probe in each form.
    calls: usize,
}

impl Sweep {
    async fn run(&mut self, probe: &Probe) -> Vec<String> {
        let zone = format!("SET TIME ZONE '{}'", SESSION_ZONES.choose(&mut self.random).unwrap());
        let mode = if self.random.random_bool(COMPILED_SHARE) { "compiled" } else { "interpreted" };
        self.postgres.batch_execute(&zone).await.unwrap();
        self.wimble.batch_execute(&format!("{zone}; SET execution_mode = {mode}")).await.unwrap();
        let mut differences = match probe.kind {
            Kind::Scalar => self.scalar(probe).await,
            Kind::Set | Kind::Aggregate => self.over_rows(probe).await,
        };
        differences.truncate(REPORTS_FOR_EACH_PROBE);
        differences.into_iter().map(|difference| format!("{zone}; {difference}")).collect()
    }

    fn draw(&mut self, probe: &Probe) -> Arguments {
        let pick = |position| probe.choices(position).choose(&mut self.random).unwrap().clone();
        (0..probe.types.len()).map(pick).collect()
    }

    /// Calls that succeed share a statement. Each that fails needs its own.
    async fn scalar(&mut self, probe: &Probe) -> Vec<String> {
        let mut calls: Vec<_> = (0..self.calls).map(|_| self.draw(probe)).collect();
        calls.sort();
        calls.dedup();
        let (mut differences, mut succeeding, mut states) = (Vec::new(), Vec::new(), HashSet::new());
        for call in calls {
            let sql = as_constants(probe, std::slice::from_ref(&call));
            let Err(Failure { state, .. }) = self.postgres.batch_execute(&sql).await.map_err(Failure::from) else {
                succeeding.push(call);
                continue;
            };
            differences.extend(self.compare(&sql).await);
            // The types are at fault, whatever the values.
            if state.starts_with("428") {
                return differences;
            }
            if states.insert(state) && differences.is_empty() {
                differences.extend(self.compare(&as_columns(probe, &[call.clone(), call])).await);
            }
        }
        differences.extend(self.compare_each(&succeeding, |calls| as_constants(probe, calls)).await);
        if differences.is_empty() {
            differences = self.compare_each(&succeeding, |calls| as_columns(probe, calls)).await;
        }
        if let Some(call) = succeeding.choose(&mut self.random).filter(|_| differences.is_empty()) {
            differences = self.varying_one(probe, call).await;
        }
        differences
    }

    async fn varying_one(&mut self, probe: &Probe, call: &Arguments) -> Vec<String> {
        let position = self.random.random_range(0..call.len());
        if probe.types[position].ends_with("[]") {
            return Vec::new();
        }
        let mut succeeding = Vec::new();
        for value in probe.choices(position).sample(&mut self.random, self.calls) {
            let mut call = call.clone();
            call[position] = value.clone();
            if self.postgres.batch_execute(&format!("SELECT {}", probe.expression(&call))).await.is_ok() {
                succeeding.push(call);
            }
        }
        self.compare_each(&succeeding, |calls| as_lookup(probe, calls, position)).await
    }

    async fn over_rows(&mut self, probe: &Probe) -> Vec<String> {
        let mut differences = Vec::new();
        for _ in 0..self.calls.div_ceil(AGGREGATED_ROWS_MAX) {
            let count = if probe.kind == Kind::Set { 2 } else { self.random.random_range(1..=AGGREGATED_ROWS_MAX) };
            let calls: Vec<_> = (0..count).map(|_| self.draw(probe)).collect();
            if probe.kind == Kind::Set {
                differences.extend(self.compare(&as_constants(probe, &calls[..1])).await);
            }
            differences.extend(self.compare(&as_columns(probe, &calls)).await);
        }
        differences
    }

    /// Compares one statement of all the calls, and if it differs finds the calls that do.
    async fn compare_each(&self, calls: &[Arguments], statement: impl Fn(&[Arguments]) -> String) -> Vec<String> {
        if calls.is_empty() {
            return Vec::new();
        }
        let (difference, is_refused) = self.outcome(&statement(calls)).await;
        let mut differences = Vec::new();
        if difference.is_some() || is_refused {
            for call in calls {
                differences.extend(self.compare(&statement(&[call.clone(), call.clone()])).await);
            }
        }
        if differences.is_empty() { difference.into_iter().collect() } else { differences }
    }

    async fn compare(&self, sql: &str) -> Option<String> {
        self.outcome(sql).await.0
    }

    /// The difference, if there is one, and whether Wimble refused the statement for a known reason.
    async fn outcome(&self, sql: &str) -> (Option<String>, bool) {
        let (expected, actual) = tokio::join!(ask(&self.postgres, sql), ask(&self.wimble, sql));
        let agree = match (&expected, &actual) {
            (Ok(expected), Ok(actual)) => expected == actual,
            (Err(expected), Err(actual)) if expected.state == actual.state => true,
            (Err(expected), Err(actual))
                if [expected, actual].iter().all(|error| FAULTS_OF_KEYS.contains(&&*error.state)) =>
            {
                true
            }
            (Ok(_), Err(Failure { message, .. }))
                if message.contains("out of range") && message.contains("timestamp") =>
            {
                BEYOND_TIMESTAMPS.iter().any(|part| sql.contains(part))
            }
            (_, Err(Failure { state, message })) if state == "0A000" => {
                if REFUSALS.iter().any(|part| message.contains(part)) {
                    return (None, true);
                }
                false
            }
            _ => false,
        };
        let (expected, actual) = (describe(&expected, &actual), describe(&actual, &expected));
        ((!agree).then(|| format!("{sql}\n  PostgreSQL: {expected}\n  Wimble:     {actual}")), false)
    }
}

/// The limit ends a set function's long series.
fn as_constants(probe: &Probe, calls: &[Arguments]) -> String {
    let mut expressions: Vec<_> = calls.iter().map(|call| probe.expression(call)).collect();
    expressions.dedup();
    format!("SELECT {}{}", expressions.join(", "), limit(probe))
}

fn as_columns(probe: &Probe, calls: &[Arguments]) -> String {
    let names: Vec<_> = (0..probe.types.len()).map(|position| format!("c{position}")).collect();
    let argument = |position| if probe.is_direct(position) { &calls[0][position] } else { &names[position] };
    let expression = probe.expression(&(0..names.len()).map(argument).collect::<Vec<_>>());
    let rows: Vec<_> = calls.iter().map(|call| format!("({})", call.join(", "))).collect();
    format!("SELECT {expression} FROM (VALUES {}) t({}){}", rows.join(", "), names.join(", "), limit(probe))
}

/// A subscript of few values gives a column with a dictionary, or with an exact range.
fn as_lookup(probe: &Probe, calls: &[Arguments], position: usize) -> String {
    let values: Vec<_> = calls.iter().map(|call| &*call[position]).collect();
    let mut args = calls[0].clone();
    args[position] = format!("(ARRAY[{}])[n]", values.join(", "));
    let rows: Vec<_> = (1..=calls.len()).map(|n| format!("({n})")).collect();
    format!("SELECT {} FROM (VALUES {}) t(n)", probe.expression(&args), rows.join(", "))
}

fn limit(probe: &Probe) -> &str {
    if probe.kind == Kind::Set { " LIMIT 20" } else { "" }
}
