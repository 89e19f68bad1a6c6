//! Bounds how many queries of each size run at once. The others wait, in the order in which they came.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use wimble_sql::{Cancel, Result, error};
use wimble_storage::pool::CANCEL_POLL;

pub struct Queue {
    /// `small` or `large`.
    pub name: &'static str,
    places: usize,
    /// The sessions that have the places, and then those that wait.
    line: Mutex<VecDeque<i32>>,
    moved: Condvar,
}

/// A session's place in the line, until it is dropped.
pub struct Place<'a> {
    queue: &'a Queue,
    pid: i32,
}

impl Queue {
    pub fn new(name: &'static str, places: usize) -> Self {
        Self { name, places, line: Mutex::default(), moved: Condvar::new() }
    }

    /// Returns once the session's query may run.
    pub fn enter(&self, pid: i32, cancel: &Cancel, patience: Option<Duration>) -> Result<Place<'_>> {
        // Declared first, so that it is dropped after the lock.
        let (place, arrived) = (Place { queue: self, pid }, Instant::now());
        let mut line = self.line.lock();
        line.push_back(pid);
        while self.holds_back(&line, pid) {
            cancel.check()?;
            if let Some(patience) = patience.filter(|&patience| arrived.elapsed() > patience) {
                let Self { name, places, .. } = self;
                return Err(error!(INSUFFICIENT_RESOURCES, "timed out waiting in the queue of {name} queries")
                    .detail(format!("It waited {} ms while {places} others ran.", patience.as_millis()))
                    .hint(format!("Try again later, or raise exec.queue.timeout_millis or --queue-{name}.")));
            }
            self.moved.wait_for(&mut line, CANCEL_POLL);
        }
        Ok(place)
    }

    pub fn is_waiting(&self, pid: i32) -> bool {
        self.holds_back(&self.line.lock(), pid)
    }

    pub fn waiting(&self) -> usize {
        self.line.lock().len().saturating_sub(self.places)
    }

    fn holds_back(&self, line: &VecDeque<i32>, pid: i32) -> bool {
        line.iter().skip(self.places).any(|&waiting| waiting == pid)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.queue.line.lock().retain(|&pid| pid != self.pid);
        self.queue.moved.notify_all();
    }
}
