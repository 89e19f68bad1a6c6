//! Sixty-four bytes, or a bit for each of 512, in two AVX2 registers.
//!
//! Invariant, on which the `unsafe` calls rest: a [`Lanes`] exists only within [`run`], which has detected the
//! processor features that its methods use, and each load and store lies within one array.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::RangeInclusive;

use super::{BLOCK, Lanes as _, STRIPE_BLOCKS, Words, Work, open_words, word_carries};

/// For each byte, the places of its set bits.
static SET_BITS: [[u8; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < table.len() {
        let (mut left, mut count) = (byte, 0);
        while left != 0 {
            table[byte][count] = left.trailing_zeros() as u8;
            (left, count) = (left & (left - 1), count + 1);
        }
        byte += 1;
    }
    table
};

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Lanes(());

#[derive(Clone, Copy)]
pub struct Bytes([__m256i; 2]);

#[derive(Clone, Copy)]
pub struct Mask([__m256i; 2]);

/// The same for both registers. A closure would not be compiled with the instructions.
macro_rules! both {
    (|$half:ident| $value:expr) => {
        [
            {
                let $half = 0;
                $value
            },
            {
                let $half = 1;
                $value
            },
        ]
    };
}

#[inline(always)]
pub fn run(work: impl Work) -> Option<usize> {
    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    fn enabled(work: impl Work) -> usize {
        work.run(Lanes(()))
    }
    let is_available = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt");
    // SAFETY: the features were just detected.
    is_available.then(|| unsafe { enabled(work) })
}

impl Lanes {
    #[inline(always)]
    fn eight(self, bytes: &[u8; 8]) -> __m128i {
        // SAFETY: see the module's invariant.
        unsafe { _mm_loadl_epi64(bytes.as_ptr().cast()) }
    }

    /// Each word is the bit of its place.
    #[inline(always)]
    fn bit_by_word(self, bits: u32) -> [__m256i; 2] {
        // SAFETY: see the module's invariant.
        unsafe {
            let (all, places) = (_mm256_set1_epi64x(bits.into()), self.mask(Words([0, 1, 2, 3, 4, 5, 6, 7])).0);
            both!(|half| _mm256_and_si256(_mm256_srlv_epi64(all, places[half]), _mm256_set1_epi64x(1)))
        }
    }

    /// Each byte is all ones if the bit of its place is set.
    #[inline(always)]
    fn bit_by_byte(self, bits: u64) -> [__m256i; 2] {
        const EACH: u64 = 0x0101_0101_0101_0101;
        let sources = self.mask(Words([0, EACH, 2 * EACH, 3 * EACH, 4 * EACH, 5 * EACH, 6 * EACH, 7 * EACH])).0;
        let (all, bit) = (self.repeat(bits).0[0], self.repeat(0x8040_2010_0804_0201).0[0]);
        // SAFETY: see the module's invariant.
        unsafe { both!(|half| _mm256_cmpeq_epi8(_mm256_and_si256(_mm256_shuffle_epi8(all, sources[half]), bit), bit)) }
    }
}

impl super::Lanes for Lanes {
    type Mask = Mask;
    type Bytes = Bytes;

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Bytes {
        // SAFETY: both are 64 plain bytes.
        Bytes(unsafe { transmute::<[u8; BLOCK], [__m256i; 2]>(*bytes) })
    }

    #[inline(always)]
    fn mask(self, words: Words) -> Mask {
        // SAFETY: both are 64 plain bytes.
        Mask(unsafe { transmute::<Words, [__m256i; 2]>(words) })
    }

    #[inline(always)]
    fn repeat(self, word: u64) -> Mask {
        // SAFETY: see the module's invariant.
        Mask([unsafe { _mm256_set1_epi64x(word as i64) }; 2])
    }

    #[inline(always)]
    fn store_positions(self, mask: u64, _: bool, base: usize, out: &mut [u16]) {
        let mut next = out[..BLOCK].as_mut_ptr();
        // SAFETY: see the module's invariant. At most 56 entries come before the last eight.
        unsafe {
            let mut base = _mm_set1_epi16(base as i16);
            for bits in mask.to_le_bytes() {
                let places = _mm_cvtepu8_epi16(self.eight(&SET_BITS[usize::from(bits)]));
                _mm_storeu_si128(next.cast(), _mm_add_epi16(places, base));
                (next, base) = (next.add(bits.count_ones() as usize), _mm_add_epi16(base, _mm_set1_epi16(8)));
            }
        }
    }
}

impl Mask {
    /// The highest bit of each word.
    #[inline(always)]
    fn signs(self) -> u32 {
        // SAFETY: see the module's invariant.
        let [low, high] = unsafe { both!(|half| _mm256_movemask_pd(_mm256_castsi256_pd(self.0[half])) as u32) };
        low | high << 4
    }
}

mask_operators!(
    |a, b, operation| both!(|half| operation(a.0[half], b.0[half])),
    _mm256_and_si256,
    _mm256_or_si256,
    _mm256_xor_si256
);

impl super::Mask for Mask {
    #[inline(always)]
    fn any(self) -> bool {
        // SAFETY: see the module's invariant.
        unsafe {
            let either = _mm256_or_si256(self.0[0], self.0[1]);
            _mm256_testz_si256(either, either) == 0
        }
    }

    #[inline(always)]
    fn stored(self) -> Words {
        // SAFETY: both are 64 plain bytes.
        unsafe { transmute::<[__m256i; 2], Words>(self.0) }
    }

    #[inline(always)]
    fn shift(self, by: u32, earlier: Self) -> Self {
        let before = [earlier.0[1], self.0[0]];
        let [up, down] = both!(|half| Lanes(()).repeat([by, u64::BITS - by][half].into()).0[0]);
        // SAFETY: see the module's invariant.
        Self(unsafe {
            both!(|half| {
                let words = self.0[half];
                let previous = _mm256_alignr_epi8::<8>(words, _mm256_permute2x128_si256::<0x21>(before[half], words));
                _mm256_or_si256(_mm256_sllv_epi64(words, up), _mm256_srlv_epi64(previous, down))
            })
        })
    }

    #[inline(always)]
    fn carrying_add(self, other: Self, carry: bool) -> (Self, bool) {
        let ones = Lanes(()).repeat(u64::MAX).0;
        // SAFETY: see the module's invariant.
        unsafe {
            let sums = Self(both!(|half| _mm256_add_epi64(self.0[half], other.0[half])));
            let made = ((self & other) | ((self | other) & !sums)).signs();
            let passing = Self(both!(|half| _mm256_cmpeq_epi64(sums.0[half], ones[half]))).signs();
            let carries = word_carries(made, passing, carry);
            let carried = Lanes(()).bit_by_word(carries);
            (Self(both!(|half| _mm256_add_epi64(sums.0[half], carried[half]))), carries >> STRIPE_BLOCKS != 0)
        }
    }

    #[inline(always)]
    fn between(self, is_open: &mut bool) -> Self {
        let (mut parity, lanes) = (self, Lanes(()));
        // SAFETY: see the module's invariant.
        unsafe {
            for step in 0..6 {
                parity = parity ^ Self(both!(|half| _mm256_sllv_epi64(parity.0[half], lanes.repeat(1 << step).0[0])));
            }
            let open = lanes.bit_by_word(open_words(parity.signs(), is_open));
            parity ^ Self(both!(|half| _mm256_sub_epi64(_mm256_setzero_si256(), open[half])))
        }
    }

    #[inline(always)]
    fn reversed(self) -> Self {
        // SAFETY: see the module's invariant.
        unsafe {
            let nibbles =
                _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15));
            let from_the_end =
                _mm256_broadcastsi128_si256(_mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
            let low = _mm256_set1_epi8(0xF);
            Self(both!(|half| {
                let bytes = _mm256_permute4x64_epi64::<0x4E>(_mm256_shuffle_epi8(self.0[1 - half], from_the_end));
                _mm256_or_si256(
                    _mm256_shuffle_epi8(_mm256_slli_epi16::<4>(nibbles), _mm256_and_si256(bytes, low)),
                    _mm256_shuffle_epi8(nibbles, _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), low)),
                )
            }))
        }
    }
}

impl super::Bytes for Bytes {
    #[inline(always)]
    fn within(self, range: &RangeInclusive<u8>) -> u64 {
        // SAFETY: see the module's invariant.
        unsafe {
            let first = _mm256_set1_epi8(*range.start() as i8);
            let span = _mm256_set1_epi8((range.end() - range.start()) as i8);
            let [low, high] = both!(|half| {
                let offsets = _mm256_sub_epi8(self.0[half], first);
                u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_min_epu8(offsets, span), offsets)) as u32)
            });
            low | high << 32
        }
    }

    #[inline(always)]
    fn replace(self, mask: u64, byte: u8) -> Self {
        let marked = Lanes(()).bit_by_byte(mask);
        // SAFETY: see the module's invariant.
        Self(unsafe { both!(|half| _mm256_blendv_epi8(self.0[half], _mm256_set1_epi8(byte as i8), marked[half])) })
    }

    #[inline(always)]
    fn increase(self, mask: u64, by: u8) -> Self {
        let marked = Lanes(()).bit_by_byte(mask);
        // SAFETY: see the module's invariant.
        Self(unsafe {
            both!(|half| _mm256_add_epi8(self.0[half], _mm256_and_si256(marked[half], _mm256_set1_epi8(by as i8))))
        })
    }

    #[inline(always)]
    fn store_marked(self, mask: u64, out: &mut [u8]) {
        let (mut next, lanes) = (out[..BLOCK].as_mut_ptr(), Lanes(()));
        // SAFETY: see the module's invariant. At most 56 entries come before the last eight.
        unsafe {
            let groups = transmute::<[__m256i; 2], [[u8; 8]; 8]>(self.0);
            for (group, bits) in groups.iter().zip(mask.to_le_bytes()) {
                let packed = _mm_shuffle_epi8(lanes.eight(group), lanes.eight(&SET_BITS[usize::from(bits)]));
                _mm_storel_epi64(next.cast(), packed);
                next = next.add(bits.count_ones() as usize);
            }
        }
    }
}
