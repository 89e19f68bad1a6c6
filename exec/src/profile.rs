//! What each operator of a query did. It is always recorded, so nothing here is done for a row.
//!
//! An operator's work has two parts. Its share of the pipelines is measured by their tasks. All else, such as decoding
//! a scan's columns or building a table, happens while it is being opened, and goes to the innermost open operator.

use std::collections::HashMap;
use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use wimble_planner::catalog::TableId;
use wimble_storage::table::Coverage;

use crate::Profile;
use crate::run::Run;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct OperatorProfile {
    /// Outside pipelines, by the clock.
    pub setup_time: Duration,
    /// In pipelines, summed over threads.
    pub work_time: Duration,
    /// The most by which it raised the query's memory.
    pub memory_bytes: u64,
    pub spilled_bytes: u64,
    /// For a scan.
    pub coverage: Option<Coverage>,
}

impl OperatorProfile {
    /// Takes in another node's run of the operator.
    pub fn add(&mut self, other: Self) {
        self.setup_time = self.setup_time.max(other.setup_time);
        self.work_time += other.work_time;
        self.memory_bytes += other.memory_bytes;
        self.spilled_bytes += other.spilled_bytes;
        other.coverage.into_iter().for_each(|coverage| *self.coverage.get_or_insert_default() += coverage);
    }
}

/// What is needed to fill a profile, and is no part of it.
#[derive(Default)]
pub struct Ledger {
    /// Each of a query's fragments is opened by a thread of its own.
    turns: HashMap<ThreadId, Turn>,
    /// By how much each operator has changed the query's memory in its earlier turns.
    held: HashMap<u32, i64>,
    /// Each scan's table, and the share of it that has been read.
    scans: HashMap<u32, (TableId, f64)>,
}

/// An operator's time as the innermost open one, with the query's figures at its start.
struct Turn {
    operator: u32,
    started: Instant,
    memory_bytes: i64,
    spilled_bytes: u64,
}

impl Run {
    /// Charges to the operator what `open` does.
    pub fn as_operator<T>(&self, operator: u32, open: impl FnOnce() -> T) -> T {
        let outer = self.switch_to(Some(operator));
        let opened = open();
        self.switch_to(outer);
        opened
    }

    pub fn open_operator(&self) -> Option<u32> {
        self.ledger.lock().turns.get(&thread::current().id()).map(|turn| turn.operator)
    }

    fn switch_to(&self, next: Option<u32>) -> Option<u32> {
        self.sample_memory();
        let (started, memory_bytes) = (Instant::now(), self.budget().used() as i64);
        let spilled_bytes = self.spilled_bytes.load(Relaxed);
        let next = next.map(|operator| Turn { operator, started, memory_bytes, spilled_bytes });
        let mut ledger = self.ledger.lock();
        let ended = match next {
            Some(next) => ledger.turns.insert(thread::current().id(), next),
            None => ledger.turns.remove(&thread::current().id()),
        }?;
        *ledger.held.entry(ended.operator).or_default() += memory_bytes - ended.memory_bytes;
        let operators = &mut self.profile.lock().operators;
        let operator = operators.entry(ended.operator).or_default();
        operator.setup_time += started.saturating_duration_since(ended.started);
        operator.spilled_bytes += spilled_bytes - ended.spilled_bytes;
        Some(ended.operator)
    }

    /// A pipeline ran for this long, which is no part of any setup.
    pub fn discount(&self, time: Duration) {
        self.ledger.lock().turns.get_mut(&thread::current().id()).into_iter().for_each(|turn| turn.started += time);
    }

    pub fn sample_memory(&self) {
        let (ledger, mut profile, used) = (self.ledger.lock(), self.profile.lock(), self.budget().used());
        profile.memory_bytes = profile.memory_bytes.max(used as u64);
        for &Turn { operator, memory_bytes, .. } in ledger.turns.values() {
            let held = ledger.held.get(&operator).unwrap_or(&0) + used as i64 - memory_bytes;
            let peak = &mut profile.operators.entry(operator).or_default().memory_bytes;
            *peak = (*peak).max(held.max(0) as u64);
        }
    }

    /// The open operator is a scan, of this much of a table.
    pub fn note_scan(&self, table: TableId, coverage: Coverage) {
        let Some(scan) = self.open_operator() else { return };
        self.ledger.lock().scans.insert(scan, (table, if coverage.rows == 0 { 1.0 } else { 0.0 }));
        *self.profile.lock().operators.entry(scan).or_default().coverage.get_or_insert_default() += coverage;
    }

    pub fn note_reading(&self, source: u32, share: f64) {
        if let Some((_, read)) = self.ledger.lock().scans.get_mut(&source) {
            *read += share;
        }
    }

    pub fn profile_so_far(&self) -> Profile {
        Profile { spilled_bytes: self.spilled_bytes.load(Relaxed), ..self.profile.lock().clone() }
    }
}

/// Lets any thread look at a query, until that ends.
#[derive(Clone)]
pub struct Monitor(pub(crate) Weak<Run>);

impl Monitor {
    pub fn profile(&self) -> Option<Profile> {
        Some(self.0.upgrade()?.profile_so_far())
    }

    /// The share of its tables' rows that the query has read or skipped, from 0 to 1.
    pub fn progress(&self) -> Option<f64> {
        let run = self.0.upgrade()?;
        let scans: Vec<_> = run.ledger.lock().scans.values().copied().collect();
        let (mut read, mut expected) = (0.0, 0.0);
        for (index, table) in run.tables.iter().enumerate() {
            let shares = scans.iter().filter(|(id, _)| id.0 as usize == index).map(|(_, share)| share.min(1.0));
            let rows = table.rows_to_scan() as f64;
            read += rows * shares.clone().sum::<f64>();
            expected += rows * shares.count().max(1) as f64;
        }
        Some(if read > 0.0 { read / expected } else { 0.0 })
    }
}
