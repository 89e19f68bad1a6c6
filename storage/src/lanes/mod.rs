//! Work on 64 bytes at once, through masks that have a bit for each byte. It needs AVX-512.

#[cfg_attr(target_arch = "x86_64", path = "avx512.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "absent.rs")]
mod host;

pub use host::{Lanes, run, widest};

pub const BLOCK: usize = 64;

/// Moves each mark on to the next byte, from one block into the next.
#[derive(Default)]
pub struct Shift(pub u64);

impl Shift {
    #[inline(always)]
    pub fn after(&mut self, mask: u64) -> u64 {
        mask << 1 | std::mem::replace(&mut self.0, mask) >> 63
    }
}

/// An addition that runs on from one block into the next.
#[derive(Default)]
pub struct Carry(bool);

impl Carry {
    /// Adding marks within runs clears those runs from the first mark on, and sets the bit after each.
    #[inline(always)]
    pub fn add(&mut self, runs: u64, marks: u64) -> u64 {
        let sum;
        (sum, self.0) = runs.carrying_add(marks & runs, self.0);
        sum
    }
}

/// Marks a byte in or just after each run of more than 18 digits, which may not fit 64 bits.
#[inline(always)]
pub fn long_runs(digits: u64, earlier: u64) -> u64 {
    let within = [1, 2, 4, 8, 3].into_iter().fold(digits, |runs, by| runs & runs << by);
    within | u64::from(earlier.leading_ones() + digits.trailing_ones() > 18)
}
