//! Shares rayon's pool between statements, a slice of time each.
//!
//! A worker takes a new job from outside only when it has nothing else to do, so a parallel iterator would keep the
//! pool to its end. Long work is therefore cut into slices, which the statement's own thread puts at the back of the
//! pool's queue, one for each worker at a time. Some steps cannot be cut, such as a batch of very slow calls. While those
//! hold every worker, a statement takes its slices back and runs them itself, and the system shares the processors.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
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
/// How many times a worker has begun or ended a slice, and that count when it was last seen to stand still.
static PROGRESS: AtomicUsize = AtomicUsize::new(1);
static STUCK_AT: AtomicUsize = AtomicUsize::new(0);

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

    pub(crate) fn slice() -> Self {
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

/// Whoever takes the work out runs it.
type Offer<T> = Arc<Mutex<Option<Box<dyn FnOnce() -> T + Send>>>>;

/// The slices that one statement has started. `T` is what one reports. None may panic.
pub struct Slices<T> {
    offers: VecDeque<Offer<T>>,
    sender: Sender<T>,
    receiver: Receiver<T>,
    unreported: usize,
}

impl<T> Default for Slices<T> {
    fn default() -> Self {
        let (sender, receiver) = channel();
        Self { offers: VecDeque::new(), sender, receiver, unreported: 0 }
    }
}

impl<T: Send + 'static> Slices<T> {
    pub fn start(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let slice = Counted::slice();
        let offer: Offer<T> = Arc::new(Mutex::new(Some(Box::new(move || (work(), drop(slice)).0))));
        self.offers.retain(|offer| offer.lock().is_some());
        self.offers.push_back(offer.clone());
        self.unreported += 1;
        let sender = self.sender.clone();
        rayon::spawn(move || {
            let Some(work) = offer.lock().take() else { return };
            PROGRESS.fetch_add(1, Relaxed);
            let report = work();
            PROGRESS.fetch_add(1, Relaxed);
            _ = sender.send(report);
        });
    }

    /// For a slice that the caller has run itself.
    pub fn report(&mut self, report: T) {
        self.unreported += 1;
        _ = self.sender.send(report);
    }

    /// The report of the next slice to end, or `None` if there is none to wait for.
    pub fn wait(&mut self, cancel: &Cancel) -> Result<Option<T>> {
        while self.unreported > 0 {
            let progress = PROGRESS.load(Relaxed);
            let mut unclaimed = self.offers.iter().filter_map(|offer| offer.lock().take());
            let take_back = || (STUCK_AT.load(Relaxed) == progress).then(|| unclaimed.next())?.map(|work| work());
            let report = self.receiver.try_recv().ok().or_else(take_back);
            if let Some(report) = report.or_else(|| self.receiver.recv_timeout(CANCEL_POLL).ok()) {
                self.unreported -= 1;
                return Ok(Some(report));
            }
            STUCK_AT.store(progress, Relaxed);
            cancel.check()?;
        }
        Ok(None)
    }
}

impl<T> Drop for Slices<T> {
    fn drop(&mut self) {
        self.offers.iter().for_each(|offer| drop(offer.lock().take()));
    }
}

/// Has `width` threads call `work` until it gives true. It should give false once its turn is over.
#[allow(unsafe_code)]
pub fn take_turns(width: usize, work: impl Fn(&Turn) -> bool + Sync) {
    let work_to_end = || while !work(&Turn::start()) {};
    if width <= 1 {
        return work_to_end();
    }
    let width = width.min(threads());
    if rayon::current_thread_index().is_some() {
        return rayon::scope(|scope| (0..width).for_each(|_| scope.spawn(|_| work_to_end())));
    }
    type Work<'a> = &'a (dyn Fn(&Turn) -> bool + Sync);
    // SAFETY: only the slices use it, and this function neither returns nor unwinds until each has reported.
    // A scope of rayon's would also wait for a worker to look at each slice that was taken back.
    let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(&work) };
    let slice = move || catch_unwind(AssertUnwindSafe(|| work(&Turn::start())));
    let (mut slices, never, mut panic) = (Slices::default(), Cancel::default(), None);
    (0..width).for_each(|_| slices.start(slice));
    while let Ok(Some(report)) = slices.wait(&never) {
        match report {
            Ok(true) => {}
            Ok(false) => slices.start(slice),
            Err(payload) => panic = Some(payload),
        }
    }
    if let Some(payload) = panic {
        resume_unwind(payload);
    }
}

thread_local! {
    static CANCEL: RefCell<Option<Cancel>> = const { RefCell::new(None) };
}

/// That of the statement for which [`map`] has this thread work. A cached file outlives its statement and has none.
pub fn current_cancel() -> Option<Cancel> {
    CANCEL.with_borrow(Option::clone)
}

fn on_behalf<T>(cancel: &Cancel, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Cancel>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CANCEL.set(self.0.take());
        }
    }
    let _restore = Restore(CANCEL.replace(Some(cancel.clone())));
    work()
}

/// Does the work for each item, in parallel and in turns. It fails with the error of the earliest item that has one.
pub fn map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    cancel: &Cancel,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (items, work) = (Vec::from_iter(items), |item| cancel.check().and_then(|()| on_behalf(cancel, || work(item))));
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
