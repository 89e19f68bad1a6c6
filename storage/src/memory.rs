//! The one memory budget that the column cache and all queries draw on.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wimble_sql::{Result, SqlError, error};
use wimble_system::resident;

use crate::faults::{Faults, Point};

/// Eviction ranks everything in a cache, so each round frees at least this fraction of the limit.
const EVICTION_SHARE: usize = 32;

/// The cache makes up for what is not counted, such as code and the gaps in the heap, with one part in this many at most.
const SLACK_SHARE: usize = 4;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    /// The budget that this is a share of.
    whole: Option<Arc<Budget>>,
    /// All that was ever taken, and what makes the allocator give freed memory back.
    turnover: AtomicUsize,
    trim: Option<fn()>,
    /// What the process held besides the bytes in use, when it was last at its limit.
    slack: AtomicUsize,
    /// Locked for the length of an eviction, so that threads that run short together evict once.
    caches: Mutex<Vec<Weak<dyn Evict>>>,
    /// They are here because all that can fail has the budget at hand. A share has none of its own.
    pub faults: Faults,
}

/// Something that holds reservations only to save work later.
pub trait Evict: Send + Sync {
    /// Drops reservations, the least useful first, until `enough` says so or none is left.
    fn evict(&self, enough: &dyn Fn() -> bool);
}

impl Budget {
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        Self::with(limit_bytes, None, None)
    }

    /// The budget of a whole process. An allocator keeps freed memory for a while, which is quick to use again;
    /// `trim` is called when that would take the process past the limit.
    pub fn of_process(limit_bytes: usize, trim: fn()) -> Arc<Self> {
        Self::with(limit_bytes, None, Some(trim))
    }

    /// A part with a count and a limit of its own, whose bytes count here too.
    pub fn share(self: &Arc<Self>, limit_bytes: usize) -> Arc<Self> {
        Self::with(limit_bytes.min(self.limit), Some(self.clone()), None)
    }

    fn with(limit: usize, whole: Option<Arc<Self>>, trim: Option<fn()>) -> Arc<Self> {
        Arc::new(Self {
            limit,
            used: 0.into(),
            whole,
            turnover: 0.into(),
            trim,
            slack: 0.into(),
            caches: Mutex::default(),
            faults: Faults::default(),
        })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Bytes held by queries and caches together.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn add_cache(&self, cache: Weak<dyn Evict>) {
        self.caches.lock().push(cache);
    }

    /// Takes bytes for a query, evicting cached columns if need be. Fails with 53200 if that is not enough.
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation> {
        let mut reservation = self.reservation();
        reservation.grow(bytes)?;
        Ok(reservation)
    }

    /// An empty one.
    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }

    /// Whether these bytes are free, and one part in `headroom_share` besides, once the cache has given way.
    pub fn make_room(&self, bytes: usize, headroom_share: usize) -> bool {
        let Some(target) = (self.limit - self.limit / headroom_share).checked_sub(bytes + self.slack.load(Relaxed) / 2)
        else {
            return false;
        };
        if self.used() > target {
            self.evict_to(&self.caches.lock(), target);
        }
        self.used() <= target && self.whole.as_ref().is_none_or(|whole| whole.make_room(bytes, headroom_share))
    }

    fn claim(&self, bytes: usize) -> Result<()> {
        if self.faults.pass(Point::Allocate).is_err() || !self.take(bytes) && !self.evict_and_take(bytes) {
            return Err(self.exhausted(bytes));
        }
        if let Some(trim) = self.trim {
            let step = (self.limit / EVICTION_SHARE).max(1);
            if self.turnover.fetch_add(bytes, Relaxed) % step + bytes >= step {
                self.allow_for_slack(trim, bytes);
            }
        }
        let claimed = self.whole.as_ref().map_or(Ok(()), |whole| whole.claim(bytes));
        claimed.inspect_err(|_| _ = self.used.fetch_sub(bytes, Relaxed))
    }

    /// The error for a request that does not fit.
    pub fn exhausted(&self, bytes: usize) -> SqlError {
        let (used, limit) = (self.used(), self.limit);
        let is_lower = self.whole.as_ref().is_some_and(|whole| limit < whole.limit);
        let setting = if is_lower { "planner.memory.max_query_memory_per_node" } else { "--memory-limit" };
        error!(OUT_OF_MEMORY, "out of memory")
            .detail(format!("Failed on a request of {bytes} bytes, with {used} of {limit} in use."))
            .hint(format!("Raise {setting}."))
    }

    /// Looks at what the process really holds. `unused` bytes have been taken and not yet touched.
    fn allow_for_slack(&self, trim: fn(), unused: usize) {
        let held = || resident().map_or(0, |resident| resident.total + unused);
        if held() <= self.limit {
            return;
        }
        trim();
        let slack = held().saturating_sub(self.used()).min(self.limit / SLACK_SHARE);
        self.slack.store(slack, Relaxed);
        if self.used() > self.limit - slack {
            self.evict_to(&self.caches.lock(), self.limit - slack);
            trim();
        }
    }

    fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
        self.whole.iter().for_each(|whole| whole.release(bytes));
    }

    fn take(&self, bytes: usize) -> bool {
        self.used.try_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|&sum| sum <= self.limit)).is_ok()
    }

    fn evict_and_take(&self, bytes: usize) -> bool {
        let Some(room) = self.limit.checked_sub(bytes) else { return false };
        let caches = self.caches.lock();
        if self.take(bytes) {
            return true;
        }
        self.evict_to(&caches, room);
        self.take(bytes)
    }

    fn evict_to(&self, caches: &[Weak<dyn Evict>], used_max: usize) {
        let target = used_max.saturating_sub(self.limit / EVICTION_SHARE);
        caches.iter().filter_map(Weak::upgrade).for_each(|cache| cache.evict(&|| self.used() <= target));
    }
}

/// Gives its bytes back when dropped.
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Reservation {
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes more bytes, as [`Budget::reserve`] does.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.budget.claim(bytes)?;
        self.bytes += bytes;
        Ok(())
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            return self.grow(bytes - self.bytes);
        }
        self.budget.release(std::mem::replace(&mut self.bytes, bytes) - bytes);
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.release(self.bytes);
    }
}
