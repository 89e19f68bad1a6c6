//! Sixty-four bytes in one AVX-512 register.
//!
//! Invariant, on which the `unsafe` calls rest: a [`Lanes`] exists only within [`run`], which has detected the
//! processor features that its methods use, and each load and store is of one whole array.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::BLOCK;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Lanes(());

#[derive(Clone, Copy)]
pub struct Bytes(__m512i);

/// Gives `None` if the processor lacks the instructions. `work` must be inlined to be compiled with them.
#[inline(always)]
pub fn run<T>(work: impl FnOnce(Lanes) -> T) -> Option<T> {
    #[target_feature(enable = "avx512vbmi2,gfni,pclmulqdq,bmi1,lzcnt")]
    fn enabled<T>(work: impl FnOnce(Lanes) -> T) -> T {
        work(Lanes(()))
    }
    let is_available = is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("gfni")
        && is_x86_feature_detected!("pclmulqdq")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("lzcnt");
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

    /// From each odd quote up to the next, going on from the same mask of the block before.
    #[inline(always)]
    pub fn between(self, quotes: u64, earlier: u64) -> u64 {
        // SAFETY: see the module's invariant.
        let parity = unsafe {
            _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(quotes as i64), _mm_set1_epi8(-1)))
        };
        (parity ^ (earlier as i64 >> 63)) as u64
    }

    /// Writes `base` plus the place of each set bit. It overwrites 64 entries.
    #[inline(always)]
    pub fn store_positions(self, mask: u64, base: usize, out: &mut [u16]) {
        const PLACES: [u8; BLOCK] = *b"\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0A\x0B\x0C\x0D\x0E\x0F\
            \x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1A\x1B\x1C\x1D\x1E\x1F !\"#$%&'()*+,-./0123456789:;<=>?";
        let [low, high] = out[..BLOCK].as_chunks_mut::<32>().0 else { unreachable!("64 entries are two halves") };
        // SAFETY: see the module's invariant.
        unsafe {
            let (packed, base) =
                (_mm512_maskz_compress_epi8(mask, self.load(&PLACES).0), _mm512_set1_epi16(base as i16));
            for (out, half) in [(low, _mm512_castsi512_si256(packed)), (high, _mm512_extracti64x4_epi64::<1>(packed))] {
                _mm512_storeu_si512(out.as_mut_ptr().cast(), _mm512_add_epi16(_mm512_cvtepu8_epi16(half), base));
            }
        }
    }
}

impl Bytes {
    #[inline(always)]
    pub fn equal(self, byte: u8) -> u64 {
        // SAFETY: see the module's invariant.
        unsafe { _mm512_cmpeq_epi8_mask(self.0, _mm512_set1_epi8(byte as i8)) }
    }

    /// Both ends are included.
    #[inline(always)]
    pub fn within(self, first: u8, last: u8) -> u64 {
        // SAFETY: see the module's invariant.
        unsafe {
            _mm512_cmple_epu8_mask(
                _mm512_sub_epi8(self.0, _mm512_set1_epi8(first as i8)),
                _mm512_set1_epi8((last - first) as i8),
            )
        }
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
