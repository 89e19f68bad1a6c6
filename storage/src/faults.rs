//! Points where a test can make work fail, or pause it. Only a program that embeds the server can arm one.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    Allocate,
    Read,
    Write,
    Spill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Fail,
    /// Waits for [`Faults::disarm`].
    Pause,
}

#[derive(Clone, Default)]
pub struct Faults(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_armed: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Off,
    Armed(Point, usize, Action),
    Reached,
}

impl Faults {
    /// Acts once, after the point has been passed this many times.
    pub fn arm(&self, point: Point, passes: usize, action: Action) {
        *self.0.state.lock() = State::Armed(point, passes, action);
        self.0.is_armed.store(true, Relaxed);
    }

    pub fn has_acted(&self) -> bool {
        *self.0.state.lock() == State::Reached
    }

    /// Resumes what is paused.
    pub fn disarm(&self) {
        *self.0.state.lock() = State::Off;
        self.0.is_armed.store(false, Relaxed);
        self.0.changed.notify_all();
    }

    #[inline]
    pub fn pass(&self, point: Point) -> io::Result<()> {
        if self.0.is_armed.load(Relaxed) { self.pass_armed(point) } else { Ok(()) }
    }

    #[cold]
    fn pass_armed(&self, point: Point) -> io::Result<()> {
        let mut state = self.0.state.lock();
        match *state {
            State::Armed(armed, 0, action) if armed == point => {
                *state = State::Reached;
                if action == Action::Fail {
                    return Err(io::Error::other("injected fault"));
                }
                self.0.changed.wait_while(&mut state, |state| *state == State::Reached);
            }
            State::Armed(armed, passes, action) if armed == point => *state = State::Armed(armed, passes - 1, action),
            _ => {}
        }
        Ok(())
    }
}
