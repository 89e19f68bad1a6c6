//! Slows those who guess passwords.
//!
//! After a few failures, attempts from one address are answered in turn, with growing gaps. A right password waits its
//! turn too, so hanging up early or guessing in parallel gains nothing. No other address is slowed, so a stranger cannot
//! lock a user out.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The failures that cost nothing: for one user from one address, and for all users from it.
const FREE_FAILURES: [u32; 2] = [3, 30];
const GAP_FIRST: Duration = Duration::from_millis(250);
const GAP_MAX: Duration = Duration::from_secs(4);
/// An attempt that would wait longer is refused at once, so that it holds no thread.
const WAIT_MAX: Duration = Duration::from_secs(10);
const MEMORY_TIME: Duration = Duration::from_secs(600);
const RECORDS_MAX: usize = 100_000;

#[derive(Default)]
pub struct Throttle(Mutex<HashMap<(IpAddr, Option<String>), Record>>);

#[derive(Clone, Copy)]
struct Record {
    failures: u32,
    next_turn: Instant,
}

impl Throttle {
    /// How long to wait before answering, or `None` if the attempt must be refused whatever it proved.
    pub fn turn(&self, address: IpAddr, user: &str, succeeded: bool, now: Instant) -> Option<Duration> {
        let address = match address {
            // One client often has a whole /64.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let (keys, mut records) = ([(address, Some(user.into())), (address, None)], self.0.lock());
        let is_recent = |record: &Record| now < record.next_turn + MEMORY_TIME;
        let known = keys.each_ref().map(|key| records.get(key).copied().filter(is_recent));
        let turn = known.iter().flatten().map(|record| record.next_turn).fold(now, Instant::max);
        if turn - now > WAIT_MAX {
            return None;
        }
        if succeeded {
            records.remove(&keys[0]);
            return Some(turn - now);
        }
        if records.len() >= RECORDS_MAX {
            let mut room = 0..RECORDS_MAX / 2;
            records.retain(|(_, user), record| user.is_none() && is_recent(record) && room.next().is_some());
        }
        for ((key, known), free) in keys.into_iter().zip(known).zip(FREE_FAILURES) {
            let failures = known.map_or(0, |record| record.failures).saturating_add(1);
            let gap = failures.checked_sub(free).map(|past| GAP_MAX.min(GAP_FIRST * (1 << past.min(16))));
            records.insert(key, Record { failures, next_turn: gap.map_or(now, |gap| turn + gap) });
        }
        Some(turn - now)
    }
}
