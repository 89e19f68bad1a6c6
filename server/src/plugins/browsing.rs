//! Asks a source about its schemas, tables and columns so that it cannot stall those who browse every source.
//!
//! Each question runs on a thread of its own. A statement waits a moment for the answer, and else takes the last one.
//! While a source is known to be slow or down, no one waits for it at all.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use wimble_sql::{Cancel, Field, Result, SqlError, SqlState};
use wimble_storage::pool::CANCEL_POLL;

use crate::engine::STACK_BYTES;

const PATIENCE: Duration = Duration::from_secs(3);
/// A source that took this long to fail is down, where a quick failure is about one table.
const SLOW_FAILURE: Duration = Duration::from_millis(500);
/// Of one kind, to a source that is slow.
const OPEN_QUESTIONS_MAX: usize = 4;

/// For each schema its tables, each with the path of its files if it has one.
pub type Tables = BTreeMap<String, BTreeMap<String, Option<String>>>;

#[derive(Default)]
pub struct Browser {
    pub schemas: Questions<(), Vec<String>>,
    pub tables: Questions<(), Tables>,
    /// By schema, table and role, since one role must not be given what another could read.
    pub columns: Questions<(String, String, u32), Vec<Field>>,
}

pub struct Questions<K, V>(Arc<(Mutex<State<K, V>>, Condvar)>);

struct State<K, V> {
    answers: HashMap<K, Arc<V>>,
    open: usize,
    is_slow: bool,
}

pub struct Question<K, V> {
    questions: Questions<K, V>,
    key: K,
    deadline: Instant,
    /// Set once the source has answered, or failed to.
    outcome: Arc<std::sync::OnceLock<Result<()>>>,
}

impl<K, V> Default for Questions<K, V> {
    fn default() -> Self {
        Self(Arc::new((Mutex::new(State { answers: HashMap::new(), open: 0, is_slow: false }), Condvar::new())))
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Send + Sync + 'static> Questions<K, V> {
    pub fn ask(&self, key: K, ask: impl FnOnce() -> Result<V> + Send + 'static) -> Question<K, V> {
        let (start, mut state) = (Instant::now(), self.0.0.lock());
        let deadline = if state.is_slow { start } else { start + PATIENCE };
        let question =
            Question { questions: Self(self.0.clone()), key: key.clone(), deadline, outcome: Arc::default() };
        let (shared, outcome) = (self.0.clone(), question.outcome.clone());
        let answer = move || {
            let answer =
                catch_unwind(AssertUnwindSafe(ask)).unwrap_or_else(|_| Err(SqlError::internal("browsing failed")));
            let mut state = shared.0.lock();
            state.open -= 1;
            state.is_slow = start.elapsed() > if answer.is_ok() { PATIENCE } else { SLOW_FAILURE };
            _ = outcome.set(answer.map(|answer| _ = state.answers.insert(key, Arc::new(answer))));
            shared.1.notify_all();
        };
        if !state.is_slow || state.open < OPEN_QUESTIONS_MAX {
            let started = thread::Builder::new().name("wimble-browse".into()).stack_size(STACK_BYTES).spawn(answer);
            state.open += usize::from(started.is_ok());
        }
        question
    }
}

impl<K: Eq + Hash, V> Question<K, V> {
    /// The latest answer, and why that is not a new one.
    pub fn wait(self, cancel: &Cancel) -> (Option<Arc<V>>, Option<SqlError>) {
        let (state, answered) = &*self.questions.0;
        let mut state = state.lock();
        while self.outcome.get().is_none() && Instant::now() < self.deadline && !cancel.is_set() {
            answered.wait_for(&mut state, CANCEL_POLL);
        }
        state.is_slow |= self.outcome.get().is_none() && !cancel.is_set();
        let late = || Err(SqlError::new(SqlState::CONNECTION_FAILURE, "it is slow to answer"));
        (state.answers.get(&self.key).cloned(), self.outcome.get().cloned().unwrap_or_else(late).err())
    }
}
