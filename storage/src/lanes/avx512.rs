//! Sixty-four bytes, or a bit for each of 512, in one AVX-512 register.
//!
//! Invariant, on which the `unsafe` calls rest: a [`Lanes`] exists only within [`run`], which has detected the
//! processor features that its methods use, and each load and store is of one whole array.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::hint::black_box;
use std::mem::transmute;
use std::ops::RangeInclusive;

use super::{BLOCK, PLACES, STRIPE_BLOCKS, Stripe};

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Lanes(());

#[derive(Clone, Copy)]
pub struct Bytes(__m512i);

/// A bit for each byte of a stripe, the lowest first.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Mask(__m512i);

/// Gives `None` if the processor lacks the instructions. `work` must be inlined to be compiled with them.
#[inline(always)]
pub fn run<T>(work: impl FnOnce(Lanes) -> T) -> Option<T> {
    #[target_feature(enable = "avx512vbmi,avx512vbmi2,avx512dq,gfni,bmi1,popcnt")]
    fn enabled<T>(work: impl FnOnce(Lanes) -> T) -> T {
        work(Lanes(()))
    }
    let is_available = is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("gfni")
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt");
    // SAFETY: the features were just detected.
    is_available.then(|| unsafe { enabled(work) })
}

/// Runs plain loops with the widest instructions that the processor has. `work` must be inlined to get them.
#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx512bw,avx512vl")]
    fn avx512<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    #[target_feature(enable = "avx2")]
    fn avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    if is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl") {
        // SAFETY: the features were just detected.
        unsafe { avx512(work) }
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: the feature was just detected.
        unsafe { avx2(work) }
    } else {
        work()
    }
}

impl Lanes {
    #[inline(always)]
    pub fn load(self, bytes: &[u8; BLOCK]) -> Bytes {
        // SAFETY: see the module's invariant.
        Bytes(unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) })
    }

    /// The same bits for each block.
    #[inline(always)]
    pub fn repeat(self, word: u64) -> Mask {
        // SAFETY: see the module's invariant.
        Mask(unsafe { _mm512_set1_epi64(word as i64) })
    }

    /// Marks the bytes of each stripe that lie in each range. A mask is read long after its words were written, since
    /// loading what was just stored in pieces would stall.
    #[inline(always)]
    pub fn classify<const N: usize>(self, text: &[Stripe], ranges: [RangeInclusive<u8>; N], out: &mut Vec<[Mask; N]>) {
        out.resize(text.len(), [self.repeat(0); N]);
        for (stripe, masks) in text.iter().zip(out) {
            for (at, block) in stripe.iter().enumerate() {
                let bytes = self.load(block);
                for (range, mask) in ranges.iter().zip(&mut *masks) {
                    // SAFETY: a mask is eight plain words.
                    let words = unsafe { transmute::<&mut Mask, &mut [u64; STRIPE_BLOCKS]>(mask) };
                    words[at] = bytes.within(range);
                }
            }
        }
    }

    /// The slow way to mark one range.
    #[inline(always)]
    pub fn within(self, stripe: &Stripe, range: RangeInclusive<u8>) -> Mask {
        let mut words = [0; STRIPE_BLOCKS];
        for (word, block) in words.iter_mut().zip(stripe) {
            *word = self.load(block).within(&range);
        }
        // SAFETY: both are 64 plain bytes.
        Mask(unsafe { transmute::<[u64; STRIPE_BLOCKS], __m512i>(words) })
    }

    /// Writes `base` plus the place of each set bit. It overwrites 32 entries, or 64 if `are_many`.
    #[inline(always)]
    pub fn store_positions(self, mask: u64, are_many: bool, base: usize, out: &mut [u16]) {
        let [low, high] = out[..BLOCK].as_chunks_mut::<32>().0 else { unreachable!("64 entries are two halves") };
        // SAFETY: see the module's invariant.
        unsafe {
            let (packed, base) =
                (_mm512_maskz_compress_epi8(mask, self.load(&PLACES).0), _mm512_set1_epi16(base as i16));
            let places = _mm512_cvtepu8_epi16(_mm512_castsi512_si256(packed));
            _mm512_storeu_si512(low.as_mut_ptr().cast(), _mm512_add_epi16(places, base));
            if are_many {
                let places = _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64::<1>(packed));
                _mm512_storeu_si512(high.as_mut_ptr().cast(), _mm512_add_epi16(places, base));
            }
        }
    }
}

impl Mask {
    #[inline(always)]
    pub fn lanes(self) -> Lanes {
        Lanes(())
    }

    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_and_si512(self.0, other.0) })
    }

    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_or_si512(self.0, other.0) })
    }

    #[inline(always)]
    pub fn xor(self, other: Self) -> Self {
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_xor_si512(self.0, other.0) })
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        // SAFETY: see the module's invariant.
        unsafe { _mm512_test_epi64_mask(self.0, self.0) != 0 }
    }

    /// The bits of each block. They go through memory, which takes fewer instructions than picking them out.
    #[inline(always)]
    pub fn words(self) -> [u64; STRIPE_BLOCKS] {
        // SAFETY: both are 64 plain bytes.
        black_box(unsafe { transmute::<__m512i, [u64; STRIPE_BLOCKS]>(self.0) })
    }

    /// Moves the bits up by 1 to 63, and fills in with the last ones of the mask before.
    #[inline(always)]
    pub fn shift(self, by: u32, earlier: Self) -> Self {
        let by = self.lanes().repeat(by.into());
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_shldv_epi64(self.0, _mm512_alignr_epi64::<7>(self.0, earlier.0), by.0) })
    }

    /// Adds numbers of 512 bits. The words' own carries are passed on by an addition of one bit for each.
    #[inline(always)]
    pub fn carrying_add(self, other: Self, carry: bool) -> (Self, bool) {
        let ones = self.lanes().repeat(u64::MAX).0;
        // SAFETY: see the module's invariant.
        unsafe {
            let sums = _mm512_add_epi64(self.0, other.0);
            let made = u32::from(_mm512_cmplt_epu64_mask(sums, self.0));
            let passing = u32::from(_mm512_cmpeq_epi64_mask(sums, ones));
            let carries = (made * 2 + u32::from(carry) + passing) ^ passing;
            (Self(_mm512_mask_sub_epi64(sums, carries as u8, sums, ones)), carries >> STRIPE_BLOCKS != 0)
        }
    }

    /// From each odd mark up to the next. `is_open` tells whether one such run goes on from the stripe before.
    #[inline(always)]
    pub fn between(self, is_open: &mut bool) -> Self {
        let mut parity = self;
        // SAFETY: see the module's invariant.
        unsafe {
            for step in 0..6 {
                parity = parity ^ Self(_mm512_sllv_epi64(parity.0, self.lanes().repeat(1 << step).0));
            }
            let mut open = u32::from(_mm512_movepi64_mask(parity.0)) << 1 | u32::from(*is_open);
            for step in 0..4 {
                open ^= open << (1 << step);
            }
            *is_open = open >> STRIPE_BLOCKS & 1 == 1;
            parity ^ Self(_mm512_movm_epi64(open as u8))
        }
    }

    #[inline(always)]
    pub fn reversed(self) -> Self {
        const BITS_REVERSED: u64 = 0x8040_2010_0804_0201;
        let lanes = self.lanes();
        let from_the_end = !Self(lanes.load(&PLACES).0);
        // SAFETY: see the module's invariant.
        Self(unsafe {
            _mm512_gf2p8affine_epi64_epi8::<0>(
                _mm512_permutexvar_epi8(from_the_end.0, self.0),
                lanes.repeat(BITS_REVERSED).0,
            )
        })
    }
}

impl Bytes {
    #[inline(always)]
    fn within(self, range: &RangeInclusive<u8>) -> u64 {
        let (first, span) = (*range.start() as i8, (range.end() - range.start()) as i8);
        // SAFETY: see the module's invariant.
        unsafe { _mm512_cmple_epu8_mask(_mm512_sub_epi8(self.0, _mm512_set1_epi8(first)), _mm512_set1_epi8(span)) }
    }

    #[inline(always)]
    pub fn replace(self, mask: u64, byte: u8) -> Self {
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_mask_set1_epi8(self.0, mask, byte as i8) })
    }

    #[inline(always)]
    pub fn increase(self, mask: u64, by: u8) -> Self {
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_mask_add_epi8(self.0, mask, self.0, _mm512_set1_epi8(by as i8)) })
    }

    /// Writes the marked bytes one after another. It overwrites 64 entries.
    #[inline(always)]
    pub fn store_marked(self, mask: u64, out: &mut [u8]) {
        // SAFETY: see the module's invariant.
        unsafe { _mm512_storeu_si512(out[..BLOCK].as_mut_ptr().cast(), _mm512_maskz_compress_epi8(mask, self.0)) }
    }
}
