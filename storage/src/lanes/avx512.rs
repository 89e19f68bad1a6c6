//! Sixty-four bytes, or a bit for each of 512, in one AVX-512 register.
//!
//! Invariant, on which the `unsafe` calls rest: a [`Lanes`] exists only within [`run`], which has detected the
//! processor features that its methods use, and each load and store is of one whole array.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::RangeInclusive;

use super::{BLOCK, Lanes as _, PLACES, STRIPE_BLOCKS, Words, Work, open_words, word_carries};

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Lanes(());

#[derive(Clone, Copy)]
pub struct Bytes(__m512i);

#[derive(Clone, Copy)]
pub struct Mask(__m512i);

/// Gives the work back if the processor lacks the instructions.
#[inline(always)]
pub fn run<W: Work>(work: W) -> Result<usize, W> {
    #[target_feature(enable = "avx512vbmi,avx512vbmi2,avx512dq,gfni,bmi1,popcnt")]
    fn enabled(work: impl Work) -> usize {
        work.run(Lanes(()))
    }
    let is_available = is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("gfni")
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt");
    // SAFETY: the features were just detected.
    if is_available { Ok(unsafe { enabled(work) }) } else { Err(work) }
}

impl super::Lanes for Lanes {
    type Mask = Mask;
    type Bytes = Bytes;

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Bytes {
        // SAFETY: see the module's invariant.
        Bytes(unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) })
    }

    #[inline(always)]
    fn mask(self, words: Words) -> Mask {
        // SAFETY: both are 64 plain bytes.
        Mask(unsafe { transmute::<Words, __m512i>(words) })
    }

    #[inline(always)]
    fn repeat(self, word: u64) -> Mask {
        // SAFETY: see the module's invariant.
        Mask(unsafe { _mm512_set1_epi64(word as i64) })
    }

    #[inline(always)]
    fn store_positions(self, mask: u64, are_many: bool, base: usize, out: &mut [u16]) {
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

mask_operators!(|a, b, operation| operation(a.0, b.0), _mm512_and_si512, _mm512_or_si512, _mm512_xor_si512);

impl super::Mask for Mask {
    #[inline(always)]
    fn any(self) -> bool {
        // SAFETY: see the module's invariant.
        unsafe { _mm512_test_epi64_mask(self.0, self.0) != 0 }
    }

    #[inline(always)]
    fn stored(self) -> Words {
        // SAFETY: both are 64 plain bytes.
        unsafe { transmute::<__m512i, Words>(self.0) }
    }

    #[inline(always)]
    fn shift(self, by: u32, earlier: Self) -> Self {
        let by = Lanes(()).repeat(by.into());
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_shldv_epi64(self.0, _mm512_alignr_epi64::<7>(self.0, earlier.0), by.0) })
    }

    #[inline(always)]
    fn carrying_add(self, other: Self, carry: bool) -> (Self, bool) {
        let ones = Lanes(()).repeat(u64::MAX).0;
        // SAFETY: see the module's invariant.
        unsafe {
            let sums = _mm512_add_epi64(self.0, other.0);
            let made = u32::from(_mm512_cmplt_epu64_mask(sums, self.0));
            let passing = u32::from(_mm512_cmpeq_epi64_mask(sums, ones));
            let carries = word_carries(made, passing, carry);
            (Self(_mm512_mask_sub_epi64(sums, carries as u8, sums, ones)), carries >> STRIPE_BLOCKS != 0)
        }
    }

    #[inline(always)]
    fn between(self, is_open: &mut bool) -> Self {
        let mut parity = self;
        // SAFETY: see the module's invariant.
        unsafe {
            for step in 0..6 {
                parity = parity ^ Self(_mm512_sllv_epi64(parity.0, Lanes(()).repeat(1 << step).0));
            }
            let open = open_words(_mm512_movepi64_mask(parity.0).into(), is_open);
            parity ^ Self(_mm512_movm_epi64(open as u8))
        }
    }

    #[inline(always)]
    fn reversed(self) -> Self {
        const BITS_REVERSED: u64 = 0x8040_2010_0804_0201;
        let lanes = Lanes(());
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

impl super::Bytes for Bytes {
    #[inline(always)]
    fn within(self, range: &RangeInclusive<u8>) -> u64 {
        let (first, span) = (*range.start() as i8, (range.end() - range.start()) as i8);
        // SAFETY: see the module's invariant.
        unsafe { _mm512_cmple_epu8_mask(_mm512_sub_epi8(self.0, _mm512_set1_epi8(first)), _mm512_set1_epi8(span)) }
    }

    #[inline(always)]
    fn replace(self, mask: u64, byte: u8) -> Self {
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_mask_set1_epi8(self.0, mask, byte as i8) })
    }

    #[inline(always)]
    fn increase(self, mask: u64, by: u8) -> Self {
        // SAFETY: see the module's invariant.
        Self(unsafe { _mm512_mask_add_epi8(self.0, mask, self.0, _mm512_set1_epi8(by as i8)) })
    }

    #[inline(always)]
    fn store_marked(self, mask: u64, out: &mut [u8]) {
        // SAFETY: see the module's invariant.
        unsafe { _mm512_storeu_si512(out[..BLOCK].as_mut_ptr().cast(), _mm512_maskz_compress_epi8(mask, self.0)) }
    }
}
