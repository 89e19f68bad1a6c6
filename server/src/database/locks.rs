//! The locks that make writers wait for each other, as they do in PostgreSQL. Readers take none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use wimble_sql::{Result, error};

use super::Namespace;

/// How often a waiting session looks for a cancel request.
const WAIT_STEP: Duration = Duration::from_millis(10);
/// A session lets those that came before it go first, so that inserts cannot hold off a `DROP` for ever. It stops after
/// this long, in case they are waiting for it.
const COURTESY_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    /// A relation or a schema.
    Object(u32),
    /// The right to give a name in a schema, or else to a schema.
    Name(Option<Namespace>, Arc<str>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// To add to it, or depend on it.
    Shared,
    Exclusive,
}

#[derive(Clone)]
pub struct Lock {
    pub target: Target,
    pub mode: Mode,
}

#[derive(Default)]
pub struct Locks {
    state: Mutex<State>,
    released: Condvar,
}

/// Sessions go by their pids.
#[derive(Default)]
struct State {
    held: HashMap<Target, Vec<(i32, Mode)>>,
    /// In the order that they came.
    waiting: Vec<(i32, Lock)>,
}

impl Locks {
    /// Gives false if the session has it already. `check` is told how long it has waited, and may end the wait.
    pub fn acquire(&self, pid: i32, lock: &Lock, check: &dyn Fn(Duration) -> Result<()>) -> Result<bool> {
        let (mut state, start) = (self.state.lock(), Instant::now());
        let own = state.holders(&lock.target).filter(|(holder, _)| *holder == pid).map(|(_, mode)| mode).max();
        if own >= Some(lock.mode) {
            return Ok(false);
        }
        state.waiting.push((pid, lock.clone()));
        let outcome = loop {
            let mut earlier = state.waiting.iter().take_while(|(waiter, _)| *waiter != pid);
            let gives_way = own.is_none()
                && start.elapsed() < COURTESY_TIME
                && earlier.any(|(_, other)| other.target == lock.target && conflicts(other.mode, lock.mode));
            if !gives_way && state.blockers(pid).is_empty() {
                state.held.entry(lock.target.clone()).or_default().push((pid, lock.mode));
                break Ok(true);
            }
            if let Err(error) = state.check_deadlock(pid).and_then(|()| check(start.elapsed())) {
                break Err(error);
            }
            self.released.wait_for(&mut state, WAIT_STEP);
        };
        state.waiting.retain(|(waiter, _)| *waiter != pid);
        outcome
    }

    pub fn blockers(&self, pid: i32) -> Vec<i32> {
        self.state.lock().blockers(pid)
    }

    pub fn release(&self, pid: i32, locks: impl Iterator<Item = Lock>) {
        let mut state = self.state.lock();
        for Lock { target, mode } in locks {
            let holders = state.held.get_mut(&target).expect("the lock is held");
            holders.retain(|holder| *holder != (pid, mode));
            if holders.is_empty() {
                state.held.remove(&target);
            }
        }
        self.released.notify_all();
    }
}

fn conflicts(left: Mode, right: Mode) -> bool {
    left.max(right) == Mode::Exclusive
}

impl State {
    fn holders(&self, target: &Target) -> impl Iterator<Item = (i32, Mode)> {
        self.held.get(target).into_iter().flatten().copied()
    }

    /// The sessions that hold what this one is waiting for.
    fn blockers(&self, pid: i32) -> Vec<i32> {
        let Some((_, lock)) = self.waiting.iter().find(|(waiter, _)| *waiter == pid) else { return Vec::new() };
        let blockers =
            self.holders(&lock.target).filter(|(holder, mode)| *holder != pid && conflicts(*mode, lock.mode));
        blockers.map(|(holder, _)| holder).collect()
    }

    fn check_deadlock(&self, pid: i32) -> Result<()> {
        let (mut next, mut seen) = (self.blockers(pid), HashSet::new());
        while let Some(blocker) = next.pop() {
            if blocker == pid {
                return Err(error!(DEADLOCK_DETECTED, "deadlock detected")
                    .detail(format!("Process {pid} waits for a lock whose holder is waiting for it.")));
            }
            if seen.insert(blocker) {
                next.extend(self.blockers(blocker));
            }
        }
        Ok(())
    }
}
