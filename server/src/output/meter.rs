//! The progress bar, on standard error if that is a terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::engine::STACK_BYTES;

/// It shows only once the terminal has been still for this long.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(250);
const STEPS: u64 = 1000;

#[derive(Default)]
pub struct Meter(Mutex<State>);

#[derive(Default)]
struct State {
    /// When the running statement began.
    started: Option<Instant>,
    printed: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Meter {
    /// Shows the progress of `work`, which `fraction` gives from 0 to 1. That may block without holding the work up.
    pub fn during<T>(
        self: &Arc<Self>,
        fraction: impl Fn() -> Option<f64> + Send + 'static,
        work: impl FnOnce() -> T,
    ) -> T {
        if !io::stderr().is_terminal() {
            return work();
        }
        let (meter, started, (_running, ended)) = (self.clone(), Instant::now(), mpsc::channel::<()>());
        self.0.lock().started = Some(started);
        _ = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if started.elapsed() >= DELAY {
                    meter.show(started, fraction());
                }
            }
        });
        let result = work();
        self.0.lock().started = None;
        self.paused(|| result)
    }

    fn show(&self, started: Instant, fraction: Option<f64>) {
        let mut state = self.0.lock();
        if state.started != Some(started) || state.printed.is_some_and(|printed| printed.elapsed() < DELAY) {
            return;
        }
        let bar = state.bar.get_or_insert_with(|| ProgressBar::new(STEPS).with_elapsed(started.elapsed()));
        let template = if fraction.is_some() { "{percent:>3}% {wide_bar} {elapsed:>4}" } else { "{spinner} {elapsed}" };
        bar.set_style(ProgressStyle::with_template(template).expect("both are well formed"));
        bar.set_position((fraction.unwrap_or(0.0) * STEPS as f64) as u64);
        bar.tick();
    }

    /// Takes the bar away, so that something else can be printed.
    pub fn paused<T>(&self, print: impl FnOnce() -> T) -> T {
        let mut state = self.0.lock();
        state.bar.take().iter().for_each(ProgressBar::finish_and_clear);
        let result = print();
        state.printed = Some(Instant::now());
        result
    }
}
