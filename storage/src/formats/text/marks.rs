//! Marks the bytes that matter to a grammar in bitmaps, with the widest vector instructions that the host has.
//!
//! Invariant, on which the `unsafe` calls rest: a function that needs a processor feature is called only once that
//! feature has been detected, and each load and store is of one whole array.

#![allow(unsafe_code)]

use crate::lanes::BLOCK;

#[derive(Clone, Copy)]
pub struct Alphabet {
    pub stops: [u8; 3],
    /// Every byte below this one is a stop too.
    pub stops_below: u8,
    pub quotes: [u8; 2],
}

/// Each has a bit for each byte, the lowest bit first.
#[derive(Default)]
pub struct Marks {
    pub stops: Vec<[u8; 8]>,
    pub quotes: Vec<[u8; 8]>,
    pub non_digits: Vec<[u8; 8]>,
}

impl Marks {
    pub fn mark(&mut self, blocks: &[[u8; BLOCK]], alphabet: Alphabet) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512bw") {
            // SAFETY: the feature was just detected.
            return unsafe { x86::mark_avx512(self, blocks, alphabet) };
        } else if is_x86_feature_detected!("avx2") {
            // SAFETY: the feature was just detected.
            return unsafe { x86::mark_avx2(self, blocks, alphabet) };
        }
        let Alphabet { stops: [a, b, c], stops_below, quotes: [d, e] } = alphabet;
        self.fill(blocks, |block| {
            [
                bits(block, |byte| (byte == a) | (byte == b) | (byte == c) | (byte < stops_below)),
                bits(block, |byte| (byte == d) | (byte == e)),
                bits(block, |byte| !byte.is_ascii_digit()),
            ]
        });
    }

    #[inline(always)]
    fn fill(&mut self, blocks: &[[u8; BLOCK]], classify: impl Fn(&[u8; BLOCK]) -> [u64; 3]) {
        for map in [&mut self.stops, &mut self.quotes, &mut self.non_digits] {
            map.resize(blocks.len(), [0; 8]);
        }
        let words = self.stops.iter_mut().zip(&mut self.quotes).zip(&mut self.non_digits);
        for (block, ((stops, quotes), non_digits)) in blocks.iter().zip(words) {
            let [a, b, c] = classify(block);
            (*stops, *quotes, *non_digits) = (a.to_le_bytes(), b.to_le_bytes(), c.to_le_bytes());
        }
    }
}

/// The compiler turns the tests into vector code, and a multiplication gathers each eight into a byte.
#[inline(always)]
fn bits(block: &[u8; BLOCK], test: impl Fn(u8) -> bool) -> u64 {
    let flags = block.map(|byte| u8::from(test(byte)));
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Alphabet, BLOCK, Marks};

    #[target_feature(enable = "avx512bw")]
    pub fn mark_avx512(marks: &mut Marks, blocks: &[[u8; BLOCK]], alphabet: Alphabet) {
        let Alphabet { stops: [a, b, c], stops_below, quotes: [d, e] } = alphabet;
        let all = |byte: u8| _mm512_set1_epi8(byte as i8);
        marks.fill(blocks, |block| {
            // SAFETY: the block has 64 bytes.
            let bytes = unsafe { _mm512_loadu_si512(block.as_ptr().cast()) };
            let is = |byte| _mm512_cmpeq_epi8_mask(bytes, all(byte));
            [
                is(a) | is(b) | is(c) | _mm512_cmplt_epu8_mask(bytes, all(stops_below)),
                is(d) | is(e),
                _mm512_cmpgt_epu8_mask(_mm512_sub_epi8(bytes, all(b'0')), all(9)),
            ]
        });
    }

    #[target_feature(enable = "avx2")]
    pub fn mark_avx2(marks: &mut Marks, blocks: &[[u8; BLOCK]], alphabet: Alphabet) {
        let Alphabet { stops: [a, b, c], stops_below, quotes: [d, e] } = alphabet;
        let all = |byte: u8| _mm256_set1_epi8(byte as i8);
        let mask = |flags| u64::from(_mm256_movemask_epi8(flags) as u32);
        let at_least = |bytes, least| mask(_mm256_cmpeq_epi8(_mm256_max_epu8(bytes, all(least)), bytes));
        let classify = |half: &[u8; 32]| {
            // SAFETY: the half has 32 bytes.
            let bytes = unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
            let is = |byte| mask(_mm256_cmpeq_epi8(bytes, all(byte)));
            let below = at_least(bytes, stops_below) ^ u64::from(u32::MAX);
            [is(a) | is(b) | is(c) | below, is(d) | is(e), at_least(_mm256_sub_epi8(bytes, all(b'0')), 10)]
        };
        marks.fill(blocks, |block| {
            let halves = block.as_chunks().0;
            let (low, high) = (classify(&halves[0]), classify(&halves[1]));
            [low[0] | high[0] << 32, low[1] | high[1] << 32, low[2] | high[2] << 32]
        });
    }
}
