//! What generated code works on and calls: rows, tables, scans and the scheduler. All of the crate's `unsafe` is here.
//!
//! Generated code passes addresses around as integers, so the borrow checker cannot follow them.
//! These invariants take its place:
//! 1. A [`Row`](rows::Row) is read only through the fields of the layout that wrote it.
//! 2. Whatever a row, a view or a frame points to is owned by a [`Keep`] of the job or the relation that holds it.
//! 3. A frame and a [`Local`](sink::Local) belong to one task at a time. What tasks share is not written,
//!    but for the match flags of a join, which only ever change from 0 to 1.
#![allow(unsafe_code)]

pub mod bloom;
pub mod codes;
pub mod collector;
pub mod datums;
pub mod disk;
pub mod expand;
pub mod external;
pub mod external_sort;
pub mod groups;
pub mod host;
pub mod join_table;
pub mod key_set;
pub mod memory;
pub mod meter;
pub mod order;
mod radix;
pub mod range_search;
pub mod rows;
pub mod runs;
pub mod scan;
pub mod scheduler;
pub mod sink;
pub mod source;
pub mod spill;
pub mod stream;
pub mod task;
pub mod tier;
pub mod view;
pub mod window;

/// Keeps memory alive for as long as something may point into it.
pub type Keep = std::sync::Arc<dyn Send + Sync>;

/// Rows in a batch. Few enough that a pipeline's buffers stay in the second-level cache.
pub const BATCH_ROWS: usize = 2048;

// Selection vectors hold row positions as `u16`, and masks hold whole words.
const _: () = assert!(BATCH_ROWS <= 1 << u16::BITS && BATCH_ROWS.is_multiple_of(64));

/// An odd constant with no pattern in its bits: 2^64 over the golden ratio.
pub const HASH_MULTIPLIER: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

/// Spreads a key over 64 bits. Generated code does the same in `Pipeline::mix`.
#[inline]
pub fn mix(key: i64) -> u64 {
    let product = i128::from(key) * i128::from(HASH_MULTIPLIER);
    product as u64 ^ (product >> 64) as u64
}

#[inline]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, so any address will do.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
    }
}

/// Like [`prefetch`], but only as far as the second-level cache, which can wait for more lines at once.
#[inline]
pub fn prefetch_far(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, so any address will do.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address as *const i8);
    }
}
