//! Shares rayon's pool between statements, a slice of time each.
//!
//! A worker takes a new job from outside only when it has nothing else to do, so a parallel iterator would keep the
//! pool to its end. Long work is therefore cut into slices, which the statement's own thread puts at the back of the
//! pool's queue, one for each worker at a time.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::prelude::*;
use wimble_sql::{Cancel, Result};

/// How long a slice keeps its thread while other statements are running.
pub const TIME_SLICE: Duration = Duration::from_millis(2);
/// How often a statement that waits looks whether it was canceled.
pub const CANCEL_POLL: Duration = Duration::from_millis(10);

static STATEMENTS: AtomicUsize = AtomicUsize::new(0);
/// Those that are queued or running.
static SLICES: AtomicUsize = AtomicUsize::new(0);

/// Is one of a count until it is dropped.
pub struct Counted(&'static AtomicUsize);

impl Counted {
    fn new(count: &'static AtomicUsize) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }

    /// Hold it while a statement runs, so that the others make way.
    pub fn statement() -> Self {
        Self::new(&STATEMENTS)
    }

    pub fn slice() -> Self {
        Self::new(&SLICES)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

pub fn statements() -> usize {
    STATEMENTS.load(Relaxed)
}

pub fn threads() -> usize {
    rayon::current_num_threads()
}

pub fn busy_threads() -> usize {
    SLICES.load(Relaxed).min(threads())
}

/// The time of one slice.
pub struct Turn(Instant);

impl Turn {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        statements() > 1 && self.0.elapsed() > TIME_SLICE
    }
}

/// Has `width` threads call `work` until it gives true. It should give false once its turn is over.
pub fn take_turns(width: usize, work: impl Fn(&Turn) -> bool + Sync) {
    let work_to_end = || while !work(&Turn::start()) {};
    if width <= 1 {
        return work_to_end();
    }
    let width = width.min(threads());
    if rayon::current_thread_index().is_some() {
        return rayon::scope(|scope| (0..width).for_each(|_| scope.spawn(|_| work_to_end())));
    }
    let ((sender, receiver), work) = (channel(), &work);
    rayon::in_place_scope(|scope| {
        let start = || {
            let (sender, slice) = (sender.clone(), Counted::slice());
            scope.spawn(move |_| {
                let outcome = catch_unwind(AssertUnwindSafe(|| work(&Turn::start())));
                drop(slice);
                _ = sender.send(outcome);
            })
        };
        (0..width).for_each(|_| start());
        for _ in 0..width {
            while !receiver.recv().expect("there is a sender").unwrap_or_else(|panic| resume_unwind(panic)) {
                start();
            }
        }
    })
}

/// Does the work for each item, in parallel and in turns. It fails with the error of the earliest item that has one.
pub fn map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    cancel: &Cancel,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (items, work) = (Vec::from_iter(items), |item| cancel.check().and_then(|()| work(item)));
    if items.len() <= 1 {
        return items.into_iter().map(work).collect();
    }
    if rayon::current_thread_index().is_some() {
        return items.into_par_iter().map(&work).collect();
    }
    let mut outcomes: Vec<_> = items.iter().map(|_| None).collect();
    let (width, left) = (items.len(), Mutex::new(Some(items.into_iter().zip(&mut outcomes))));
    let next = || left.lock().as_mut()?.next();
    take_turns(width, |turn| {
        while let Some((item, outcome)) = next() {
            if outcome.insert(work(item)).is_err() {
                *left.lock() = None;
            } else if turn.is_over() {
                return false;
            }
        }
        true
    });
    drop(left);
    outcomes.into_iter().flatten().collect()
}
