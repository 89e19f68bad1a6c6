//! A profile of every query: those that run, and the latest that have ended.
//!
//! ```text
//! session ─ Recorder ─ running ─ ended ─ settle ─┬─ store
//!                                                └─ query log
//! ```
//!
//! A query's own thread only moves a pointer from one list to the next. Profiles are worded and written by a thread of
//! their own, or by whoever asks for them first.

mod document;
mod lines;
mod store;
mod trace;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use uuid::Uuid;
use wimble_planner::parse::mask_secrets;

pub use self::document::{State, Summary};
use self::lines::Lines;
pub use self::store::Keeping;
use self::store::Store;
use self::trace::Trace;
pub use self::trace::{Launch, Recorder, new_id};
use crate::Config;
use crate::engine::STACK_BYTES;
use crate::metrics::QueryMetrics;

const PROFILES_DEFAULT: usize = 1000;
const LOG_FILE_BYTES_DEFAULT: u64 = 64 << 20;
/// The query log and its earlier files.
const LOG_FILES: usize = 5;
/// What a crash may lose.
const SETTLE_EVERY: Duration = Duration::from_millis(250);
/// This many are settled without waiting for that.
const BATCH: usize = 256;
/// If more wait, as when the disk is slow, queries do the work themselves.
const UNSETTLED_MAX: usize = 8 * BATCH;
/// How much of a query's text is kept.
const TEXT_BYTES_MAX: usize = 64 << 10;

pub struct Profiles {
    live: Mutex<Live>,
    /// It is locked before `live`.
    store: Mutex<Store>,
    /// With the size at which it turns over.
    log: Option<(Lines, u64)>,
    settler: OnceLock<thread::Thread>,
    /// This node's name, as the foreman of its queries.
    pub node: Mutex<String>,
    pub metrics: QueryMetrics,
}

#[derive(Default)]
struct Live {
    running: HashMap<Uuid, Arc<Trace>>,
    ended: Vec<Arc<Trace>>,
}

impl Profiles {
    /// With no folder, nothing is written.
    pub fn start(config: &Config, state_dir: Option<&Path>) -> io::Result<Arc<Self>> {
        let log_bytes = config.query_log_size.map_or(LOG_FILE_BYTES_DEFAULT, |size| size.as_u64());
        let log = state_dir.filter(|_| log_bytes > 0).map(|folder| folder.join("queries.jsonl"));
        let store = state_dir.filter(|_| config.profile_store != Some(Keeping::Memory));
        let profiles = Arc::new(Self {
            live: Mutex::default(),
            store: Mutex::new(Store::new(config.profiles_max.unwrap_or(PROFILES_DEFAULT), store)),
            log: log.map(|path| (Lines::new(path, LOG_FILES), log_bytes)),
            settler: OnceLock::new(),
            node: Mutex::new("localhost".into()),
            metrics: QueryMetrics::default(),
        });
        let watched = Arc::downgrade(&profiles);
        let settler = settling_thread().spawn(move || {
            while watched.upgrade().map(|profiles| drop(profiles.settled())).is_some() {
                thread::park_timeout(SETTLE_EVERY);
            }
        })?;
        profiles.settler.get_or_init(|| settler.thread().clone());
        Ok(profiles)
    }

    /// The latest first.
    pub fn list(&self) -> Vec<Summary> {
        let store = self.settled();
        let mut all: Vec<_> = self.unsettled().iter().map(|trace| trace.summary()).collect();
        all.extend(store.latest_first().map(|(summary, _)| summary.clone()));
        all.sort_by_key(|summary| std::cmp::Reverse(summary.start));
        all
    }

    /// Each with its whole profile, as JSON.
    pub fn documents(&self) -> Vec<(Summary, String)> {
        let store = self.settled();
        self.unsettled().iter().map(|trace| trace.document()).chain(store.latest_first().cloned()).collect()
    }

    pub fn get(&self, id: &str) -> Option<Value> {
        let store = self.settled();
        let json = match self.unsettled().iter().find(|trace| id.parse() == Ok(trace.id)) {
            Some(trace) => trace.document().1,
            None => store.latest_first().find(|(summary, _)| summary.query_id == id)?.1.clone(),
        };
        serde_json::from_str(&json).ok()
    }

    /// Whether the query was running.
    pub fn cancel(&self, id: &str) -> bool {
        let trace = id.parse().ok().and_then(|id| self.live.lock().running.get(&id).cloned());
        trace.inspect(|trace| trace.cancel()).is_some()
    }

    pub fn running(&self) -> usize {
        self.live.lock().running.len()
    }

    /// Writes what has ended. Any thread may call it, however small its stack.
    pub fn flush(&self) {
        thread::scope(|scope| _ = settling_thread().spawn_scoped(scope, || drop(self.settled())));
    }

    fn unsettled(&self) -> Vec<Arc<Trace>> {
        let live = self.live.lock();
        live.running.values().chain(live.ended.iter().filter(|trace| trace.is_saved)).cloned().collect()
    }

    fn end(&self, trace: &Arc<Trace>, is_forgotten: bool) {
        let mut live = self.live.lock();
        live.running.remove(&trace.id);
        live.ended.extend((!is_forgotten).then(|| trace.clone()));
        let waiting = live.ended.len();
        drop(live);
        match waiting {
            BATCH => self.settler.wait().unpark(),
            UNSETTLED_MAX.. => drop(self.settled()),
            _ => {}
        }
    }

    /// Stores and logs the queries that have ended.
    fn settled(&self) -> MutexGuard<'_, Store> {
        let mut store = self.store.lock();
        let ended = std::mem::take(&mut self.live.lock().ended);
        let mut log = Vec::new();
        for summary in ended.iter().map(|trace| trace.summary()) {
            let Summary { query_id, user, state, total_nanos, .. } = &summary;
            tracing::debug!(query_id, user, state = state.name(), total_nanos, "query ended");
            summary.write_log_line(&mut log);
        }
        if let Some((lines, bytes_max)) = self.log.as_ref().filter(|_| !log.is_empty()) {
            lines.append(&log, |bytes| bytes >= *bytes_max);
        }
        let saved: Vec<_> = ended.iter().filter(|trace| trace.is_saved).collect();
        let surplus = saved.len().saturating_sub(store.capacity);
        store.add(saved[surplus..].iter().map(|trace| trace.document()));
        store
    }
}

/// Wording a plan recurses as deeply as making it did.
fn settling_thread() -> thread::Builder {
    thread::Builder::new().name("wimble-profiles".into()).stack_size(STACK_BYTES)
}

/// A query's text as profiles and the log have it.
fn recorded_text(text: &str) -> String {
    shortened(&mask_secrets(text), TEXT_BYTES_MAX)
}

fn shortened(text: &str, bytes_max: usize) -> String {
    if text.len() <= bytes_max { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes_max)]) }
}
