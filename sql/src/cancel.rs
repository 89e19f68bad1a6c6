//! How a statement is told to stop.

use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Result, SqlError, error};

/// A pass over this many items takes a millisecond or so.
const STRETCH_ITEMS: usize = 1 << 16;

/// A flag that all of one statement's work polls. It is never cleared, so code that cannot fail may give up with any
/// answer once it is set, as long as someone checks it before that answer is used.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn set(&self) {
        self.0.store(true, Relaxed);
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_set() { Err(Self::error()) } else { Ok(()) }
    }

    #[cold]
    pub fn error() -> SqlError {
        error!(QUERY_CANCELED, "canceling statement due to user request")
    }

    /// Of the byte that generated code reads.
    pub fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }

    /// Ends early if the flag is set.
    #[inline]
    pub fn until_set<I: Iterator + Clone>(&self, items: I) -> impl Iterator<Item = I::Item> + Clone {
        items.take_while(|_| !self.is_set())
    }

    /// A stable sort. The library's cannot fail, so a comparison unwinds out of it.
    pub fn sort_by<T>(&self, items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) -> Result<()> {
        let compare = |a: &T, b: &T| if self.is_set() { resume_unwind(Box::new(())) } else { compare(a, b) };
        catch_unwind(AssertUnwindSafe(|| items.sort_by(compare)))
            .or_else(|panic| self.check().map(|()| resume_unwind(panic)))
    }

    /// Makes a pass over many items, a stretch at a time.
    #[inline]
    pub fn pass<'a, T>(&self, items: &'a [T], mut visit: impl FnMut(&'a [T])) -> Result<()> {
        items.chunks(STRETCH_ITEMS).try_for_each(|stretch| self.check().map(|()| visit(stretch)))
    }
}
