//! Cache of compiled functions, shared by all queries.
//!
//! Invariants:
//! 1. The key is the whole IR. Nothing else shapes code within one process.
//! 2. Code holds no address of a query's state, so any query with the same IR may run it.
//! 3. A running pipeline holds an `Arc` to its entry. Eviction drops only the cache's reference.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wimble_ir::Function;

use crate::{Code, Effort, compile};

/// About what an IR instruction takes, with its machine code.
const INSTRUCTION_BYTES: usize = 112;
/// What an entry counts for besides its instructions, since code takes whole pages.
const ENTRY_OVERHEAD_INSTRUCTIONS: usize = 100;

/// A function, and its code once someone has found it worth compiling.
pub struct Entry {
    pub function: Arc<Function>,
    /// By effort.
    code: [OnceLock<Result<Code, String>>; 2],
    is_compiling: AtomicBool,
    pub usage: Usage,
}

/// What has been run of a function, for its users to judge whether compiling it repays.
#[derive(Default)]
pub struct Usage {
    pub queries: AtomicU64,
    /// The number of the latest query.
    pub query: AtomicU64,
    /// The work of all queries, in steps of the interpreter.
    pub steps: AtomicU64,
    /// The interpreter's latest count.
    pub steps_for_each_row: AtomicU64,
}

impl Entry {
    /// The best that it has.
    pub fn code(&self) -> Option<(&Code, Effort)> {
        let at = |effort| Some((self.code[effort as usize].get()?.as_ref().ok()?, effort));
        at(Effort::Optimized).or_else(|| at(Effort::Quick))
    }

    /// Compiles the function, or waits for the thread that is doing so.
    pub fn compile(&self, effort: Effort, name: &str) -> Result<&Code, &str> {
        let code = self.code[effort as usize].get_or_init(|| compile(&self.function, effort, name));
        self.is_compiling.store(false, Relaxed);
        code.as_ref().map_err(String::as_str)
    }

    /// True for one caller until it has compiled, so that the other threads go on with what there is.
    pub fn claim(&self) -> bool {
        !self.is_compiling.swap(true, Relaxed)
    }
}

pub struct CodeCache {
    state: Mutex<State>,
    bytes_max: usize,
}

#[derive(Default)]
struct State {
    /// Each entry with the tick of its last use.
    entries: HashMap<Arc<Function>, (Arc<Entry>, u64), foldhash::fast::RandomState>,
    tick: u64,
    bytes: usize,
}

fn bytes(function: &Function) -> usize {
    (function.code.len() + ENTRY_OVERHEAD_INSTRUCTIONS) * INSTRUCTION_BYTES
}

impl CodeCache {
    pub fn new(bytes_max: usize) -> Self {
        Self { state: Mutex::default(), bytes_max }
    }

    /// An estimate.
    pub fn bytes(&self) -> usize {
        self.state.lock().bytes
    }

    pub fn entry(&self, function: Function) -> Arc<Entry> {
        let state = &mut *self.state.lock();
        state.tick += 1;
        if let Some((entry, last_used)) = state.entries.get_mut(&function) {
            *last_used = state.tick;
            return entry.clone();
        }
        state.bytes += bytes(&function);
        let function = Arc::new(function);
        let (code, is_compiling, usage) = Default::default();
        let entry = Arc::new(Entry { function: function.clone(), code, is_compiling, usage });
        state.entries.insert(function, (entry.clone(), state.tick));
        if state.bytes > self.bytes_max {
            state.evict_older_half();
        }
        entry
    }

    pub fn clear(&self) {
        *self.state.lock() = State::default();
    }
}

impl State {
    fn evict_older_half(&mut self) {
        let mut ticks: Vec<u64> = self.entries.values().map(|(_, last_used)| *last_used).collect();
        let median = *ticks.select_nth_unstable(self.entries.len() / 2).1;
        self.entries.retain(|_, (_, last_used)| *last_used > median);
        self.bytes = self.entries.keys().map(|function| bytes(function)).sum();
    }
}
