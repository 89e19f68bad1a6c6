//! Work on 512 bytes at once, through masks that have a bit for each byte. It needs AVX-512 or AVX2.
//!
//! Everything that takes a [`Lanes`] must be inlined into [`Work::run`], to be compiled with those instructions.

/// Implements the operators of a module's `Mask` by its intrinsics for and, or and xor.
#[cfg(target_arch = "x86_64")]
macro_rules! mask_operators {
    (|$a:ident, $b:ident, $operation:ident| $bits:expr, $and:path, $or:path, $xor:path) => {
        mask_operators!(BitAnd bitand, |$a, $b, $operation| $bits, $and);
        mask_operators!(BitOr bitor, |$a, $b, $operation| $bits, $or);
        mask_operators!(BitXor bitxor, |$a, $b, $operation| $bits, $xor);

        impl std::ops::Not for Mask {
            type Output = Self;

            #[inline(always)]
            fn not(self) -> Self {
                self ^ Lanes(()).repeat(u64::MAX)
            }
        }
    };
    ($operator:ident $method:ident, |$a:ident, $b:ident, $operation:ident| $bits:expr, $intrinsic:path) => {
        impl std::ops::$operator for Mask {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let ($a, $operation) = (self, $intrinsic);
                // SAFETY: see the module's invariant.
                Self(unsafe { $bits })
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod widest;

use std::hint::black_box;
use std::ops::{BitAnd, BitOr, BitXor, Not, RangeInclusive};

pub use widest::widest;

/// The bytes whose bits one word holds.
pub const BLOCK: usize = 64;
/// The blocks whose bits one mask holds.
pub const STRIPE_BLOCKS: usize = 8;

pub type Stripe = [[u8; BLOCK]; STRIPE_BLOCKS];

pub const fn only(byte: u8) -> RangeInclusive<u8> {
    byte..=byte
}

/// A mask in memory: a word for each block.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Words(pub [u64; STRIPE_BLOCKS]);

pub trait Work {
    fn run(self, lanes: impl Lanes) -> usize;
}

/// Gives `None` if the processor lacks the instructions.
#[inline(always)]
pub fn run(work: impl Work) -> Option<usize> {
    cfg_select! {
        target_arch = "x86_64" => { avx512::run(work).map_or_else(avx2::run, Some) }
        _ => {
            drop(work);
            None
        }
    }
}

/// Proof that the processor has a set of instructions.
pub trait Lanes: Copy {
    type Mask: Mask;
    type Bytes: Bytes;

    fn load(self, bytes: &[u8; BLOCK]) -> Self::Bytes;
    fn mask(self, words: Words) -> Self::Mask;
    /// The same bits for each block.
    fn repeat(self, word: u64) -> Self::Mask;
    /// Writes `base` plus the place of each set bit. It may overwrite 64 entries. `are_many` must hold for over 32 bits.
    fn store_positions(self, mask: u64, are_many: bool, base: usize, out: &mut [u16]);

    #[inline(always)]
    fn masks<const N: usize>(self, words: &[Words; N]) -> [Self::Mask; N] {
        let mut masks = [self.repeat(0); N];
        for (mask, words) in masks.iter_mut().zip(words) {
            *mask = self.mask(*words);
        }
        masks
    }

    /// Marks the bytes of each stripe that lie in each range. A mask is read long after its words were written, since
    /// loading what was just stored in pieces would stall.
    #[inline(always)]
    fn classify<const N: usize>(self, text: &[Stripe], ranges: [RangeInclusive<u8>; N], out: &mut Vec<[Words; N]>) {
        out.resize(text.len(), [Words::default(); N]);
        for (stripe, masks) in text.iter().zip(out) {
            for (at, block) in stripe.iter().enumerate() {
                let bytes = self.load(block);
                for (range, words) in ranges.iter().zip(&mut *masks) {
                    words.0[at] = bytes.within(range);
                }
            }
        }
    }

    /// The slow way to mark one range.
    #[inline(always)]
    fn within(self, stripe: &Stripe, range: RangeInclusive<u8>) -> Self::Mask {
        let mut words = Words::default();
        for (word, block) in words.0.iter_mut().zip(stripe) {
            *word = self.load(block).within(&range);
        }
        self.mask(words)
    }
}

/// A bit for each byte of a stripe, the lowest first.
pub trait Mask:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    fn any(self) -> bool;
    fn stored(self) -> Words;
    /// Moves the bits up by 1 to 63, and fills in with the last ones of the mask before.
    fn shift(self, by: u32, earlier: Self) -> Self;
    /// Adds numbers of 512 bits.
    fn carrying_add(self, other: Self, carry: bool) -> (Self, bool);
    /// From each odd mark up to the next. `is_open` tells whether one such run goes on from the stripe before.
    fn between(self, is_open: &mut bool) -> Self;
    fn reversed(self) -> Self;

    /// The bits of each block. They go through memory, which takes fewer instructions than picking them out.
    #[inline(always)]
    fn words(self) -> [u64; STRIPE_BLOCKS] {
        black_box(self.stored()).0
    }
}

/// A block in registers.
pub trait Bytes: Copy {
    fn within(self, range: &RangeInclusive<u8>) -> u64;
    fn replace(self, mask: u64, byte: u8) -> Self;
    fn increase(self, mask: u64, by: u8) -> Self;
    /// Writes the marked bytes one after another. It may overwrite 64 entries.
    fn store_marked(self, mask: u64, out: &mut [u8]);
}

/// A bit for each word that a carry goes into, from those that make one and those that would pass one on.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn word_carries(made: u32, passing: u32, carry: bool) -> u32 {
    (made * 2 + u32::from(carry) + passing) ^ passing
}

/// A bit for each word that starts within a run, from those that have an odd number of marks.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn open_words(odd: u32, is_open: &mut bool) -> u32 {
    let mut open = odd << 1 | u32::from(*is_open);
    for step in 0..4 {
        open ^= open << (1 << step);
    }
    *is_open = open >> STRIPE_BLOCKS & 1 == 1;
    open
}

/// Moves each mark on to a later byte, from one stripe into the next.
#[derive(Clone, Copy)]
pub struct Shift<M>(pub M);

impl<M: Mask> Shift<M> {
    #[inline(always)]
    pub fn new(lanes: impl Lanes<Mask = M>) -> Self {
        Self(lanes.repeat(0))
    }

    #[inline(always)]
    pub fn after(&mut self, mask: M) -> M {
        self.by(1, mask)
    }

    #[inline(always)]
    pub fn by(&mut self, bytes: u32, mask: M) -> M {
        mask.shift(bytes, std::mem::replace(&mut self.0, mask))
    }
}

/// An addition that runs on from one stripe into the next.
#[derive(Default)]
pub struct Carry(bool);

impl Carry {
    /// Adding marks within runs clears those runs from the first mark on, and sets the bit after each.
    #[inline(always)]
    pub fn add<M: Mask>(&mut self, runs: M, marks: M) -> M {
        let sum;
        (sum, self.0) = runs.carrying_add(marks & runs, self.0);
        sum
    }
}

/// Finds numbers that may not fit 64 bits.
pub struct LongRuns<M>([Shift<M>; 5]);

impl<M: Mask> LongRuns<M> {
    #[inline(always)]
    pub fn new(lanes: impl Lanes<Mask = M>) -> Self {
        Self([Shift::new(lanes); 5])
    }

    /// Marks each digit that follows 18 others.
    #[inline(always)]
    pub fn mark(&mut self, mut runs: M) -> M {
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
