//! Work on 512 bytes at once, through masks that have a bit for each byte. It needs AVX-512.

#[cfg_attr(target_arch = "x86_64", path = "avx512.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "absent.rs")]
mod host;

use std::ops::{BitAnd, BitOr, BitXor, Not, RangeInclusive};

pub use host::{Lanes, Mask, run, widest};

/// The bytes that one register holds.
pub const BLOCK: usize = 64;
/// The blocks whose bits one register holds.
pub const STRIPE_BLOCKS: usize = 8;

pub type Stripe = [[u8; BLOCK]; STRIPE_BLOCKS];

pub const fn only(byte: u8) -> RangeInclusive<u8> {
    byte..=byte
}

macro_rules! mask_operators {
    ($($operator:ident $name:ident $method:ident),*) => {$(
        impl $operator for Mask {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                self.$method(other)
            }
        }
    )*};
}
mask_operators!(BitAnd bitand and, BitOr bitor or, BitXor bitxor xor);

impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ self.lanes().repeat(u64::MAX)
    }
}

/// Moves each mark on to a later byte, from one stripe into the next.
#[derive(Clone, Copy)]
pub struct Shift(pub Mask);

impl Shift {
    #[inline(always)]
    pub fn new(lanes: Lanes) -> Self {
        Self(lanes.repeat(0))
    }

    #[inline(always)]
    pub fn after(&mut self, mask: Mask) -> Mask {
        self.by(1, mask)
    }

    #[inline(always)]
    pub fn by(&mut self, bytes: u32, mask: Mask) -> Mask {
        mask.shift(bytes, std::mem::replace(&mut self.0, mask))
    }
}

/// An addition that runs on from one stripe into the next.
#[derive(Default)]
pub struct Carry(bool);

impl Carry {
    /// Adding marks within runs clears those runs from the first mark on, and sets the bit after each.
    #[inline(always)]
    pub fn add(&mut self, runs: Mask, marks: Mask) -> Mask {
        let sum;
        (sum, self.0) = runs.carrying_add(marks & runs, self.0);
        sum
    }
}

/// Finds numbers that may not fit 64 bits.
pub struct LongRuns([Shift; 5]);

impl LongRuns {
    #[inline(always)]
    pub fn new(lanes: Lanes) -> Self {
        Self([Shift::new(lanes); 5])
    }

    /// Marks each digit that follows 18 others.
    #[inline(always)]
    pub fn mark(&mut self, mut runs: Mask) -> Mask {
        let [a, b, c, d, e] = &mut self.0;
        runs = runs & a.by(1, runs);
        runs = runs & b.by(2, runs);
        runs = runs & c.by(4, runs);
        runs = runs & d.by(8, runs);
        runs & e.by(3, runs)
    }
}

/// Each byte's own place in a block.
#[cfg(target_arch = "x86_64")]
pub const PLACES: [u8; BLOCK] = {
    let (mut places, mut at) = ([0; BLOCK], 0);
    while at < BLOCK {
        places[at] = at as u8;
        at += 1;
    }
    places
};
