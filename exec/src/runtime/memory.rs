//! Raw bytes, in memory that counts against the budget or in a spill file.

use std::alloc::{Layout, alloc, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::Advice;
use wimble_sql::{Arena, Result, error};
use wimble_storage::memory::{Budget, Reservation};

use super::disk::Mapping;
use super::rows::Row;

const CACHE_LINE_BYTES: usize = 64;

pub struct Block {
    start: NonNull<u8>,
    bytes: usize,
    home: Home,
}

enum Home {
    Memory { layout: Layout, _reservation: Reservation },
    Disk(Arc<Mapping>),
}

// SAFETY: a block owns plain bytes.
unsafe impl Send for Block {}
// SAFETY: shared writes go to rows that one thread has to itself.
unsafe impl Sync for Block {}

/// A type of integers, for which any bits are a value.
pub trait Word: Copy {}
impl Word for u32 {}
impl Word for u64 {}
impl Word for usize {}
impl Word for Row {}
impl Word for (u64, Row) {}

impl Block {
    pub fn zeroed(budget: &Arc<Budget>, bytes: usize) -> Result<Self> {
        Self::new(budget, bytes, true)
    }

    /// Unless it is `zeroed`, the block is for rows that are written before they are read.
    pub fn new(budget: &Arc<Budget>, bytes: usize, zeroed: bool) -> Result<Self> {
        let reservation = budget.reserve(bytes)?;
        let failed = || error!(OUT_OF_MEMORY, "could not allocate {bytes} bytes");
        let layout = Layout::from_size_align(bytes.max(1), CACHE_LINE_BYTES).map_err(|_| failed())?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { if zeroed { alloc_zeroed(layout) } else { alloc(layout) } };
        let start = NonNull::new(start).ok_or_else(failed)?;
        Ok(Self { start, bytes, home: Home::Memory { layout, _reservation: reservation } })
    }

    pub(super) fn mapped(mapping: Arc<Mapping>, bytes: usize) -> Self {
        let start = NonNull::new(mapping.pages.as_mut_ptr()).expect("a mapping has an address");
        Self { start, bytes, home: Home::Disk(mapping) }
    }

    /// Reading ahead makes huge pages of a file, and those who follow many places in it would hold one for each.
    pub(super) fn read_ahead(&self, is_on: bool) {
        if let Home::Disk(mapping) = &self.home {
            _ = mapping.pages.advise(if is_on { Advice::Normal } else { Advice::Random });
        }
    }

    pub fn address(&self) -> usize {
        self.start.as_ptr() as usize
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn words<T: Word>(&self) -> &[T] {
        // SAFETY: the block is aligned, and callers ask for words only of one that was zeroed.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.bytes / size_of::<T>()) }
    }

    pub fn words_mut<T: Word>(&mut self) -> &mut [T] {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr().cast(), self.bytes / size_of::<T>()) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Home::Memory { layout, .. } = self.home {
            // SAFETY: it was allocated with this layout.
            unsafe { dealloc(self.start.as_ptr(), layout) }
        }
    }
}

/// An arena whose growth is charged to the budget.
pub struct Strings {
    pub arena: Arena,
    charged: Reservation,
}

// SAFETY: a task allocates only in an arena that it owns. A shared one is only kept alive.
unsafe impl Sync for Strings {}

impl Strings {
    pub fn new(budget: &Arc<Budget>) -> Self {
        Self { arena: Arena::new(), charged: budget.reservation() }
    }

    #[inline]
    pub fn charge(&mut self) -> Result<()> {
        match self.arena.allocated_bytes().saturating_sub(self.charged.bytes()) {
            0 => Ok(()),
            grown => self.charged.grow(grown),
        }
    }
}
