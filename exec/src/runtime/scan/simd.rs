//! The inner loops of scan filters. Each has a portable form, and an AVX-512 form that is chosen at run time.

use crate::runtime::{BATCH_ROWS, bloom, prefetch_far};

/// A vector store may write this many positions past the last selected one.
pub const SELECTION_SLACK: usize = 32;

/// A processor's own prefetching starts slowly, and a batch of one column is too short for it to catch up.
const PREFETCHED_ROWS_AHEAD: usize = BATCH_ROWS;

/// The bits of four vector registers.
const HELD_BITS: u64 = 2048;

/// The values from `first` to `first + span` stand for the bits from `first_bit` on. No others are members.
#[derive(Clone, Copy)]
pub struct Bitmap<'a> {
    pub words: &'a [u64],
    pub first: u64,
    pub span: u64,
    pub first_bit: u64,
}

impl Bitmap<'_> {
    #[inline(always)]
    pub fn contains(&self, value: u64) -> bool {
        let offset = value.wrapping_sub(self.first);
        let bit = self.first_bit + offset.min(self.span);
        (offset <= self.span) & (self.words[bit as usize / 64] >> (bit % 64) & 1 != 0)
    }
}

pub trait Lane: Copy + Ord + Default + Into<u64> {
    fn truncate(value: u64) -> Self;
    fn minus(self, other: Self) -> Self;
}

macro_rules! lanes {
    ($($ty:ty),*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )*};
}

lanes!(u8, u16, u32, u64);

/// Returns the AVX-512 form's result, where the processor has it.
macro_rules! prefer_avx512 {
    ($call:expr) => {
        #[cfg(target_arch = "x86_64")]
        if avx512::is_available() {
            // SAFETY: the processor has the features.
            return unsafe { $call };
        }
    };
}

/// Clears the bits of the values that `test` fails, 64 at a time.
#[inline(always)]
fn mask_blocks<T: Lane>(values: &[T], mask: &mut [u64], test: impl Fn(&[T; 64]) -> u64) {
    let (blocks, rest) = values.as_chunks();
    for (word, block) in mask.iter_mut().zip(blocks) {
        let ahead = block.as_ptr().wrapping_add(PREFETCHED_ROWS_AHEAD) as usize;
        (0..size_of::<T>()).for_each(|line| prefetch_far(ahead + line * 64));
        *word &= test(block);
    }
    if !rest.is_empty() {
        mask[blocks.len()] &= test(&std::array::from_fn(|index| rest.get(index).copied().unwrap_or_default()));
    }
}

/// One byte for each value: all ones if it is in the range, and otherwise zero.
#[inline(always)]
fn in_range<T: Lane>(block: &[T; 64], first: T, span: T) -> [u8; 64] {
    let mut bytes = [0; 64];
    for index in 0..64 {
        bytes[index] = if block[index].minus(first) <= span { u8::MAX } else { 0 };
    }
    bytes
}

/// Gathers the top bit of each byte.
#[inline(always)]
fn top_bits(bytes: [u8; 64]) -> u64 {
    let gather =
        |word: [u8; 8]| (u64::from_le_bytes(word) & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081) >> 56;
    bytes.as_chunks().0.iter().enumerate().fold(0, |bits, (index, &word)| bits | gather(word) << (index * 8))
}

/// Keeps the values from `first` to `first + span`.
pub fn mask_range<T: Lane>(values: &[T], first: T, span: T, mask: &mut [u64]) {
    prefer_avx512!(avx512::mask_range(values, first, span, mask));
    mask_blocks(values, mask, |block| top_bits(in_range(block, first, span)));
}

/// Keeps the bytes whose entry in the table is all ones.
pub fn mask_bytes(values: &[u8], table: &[u8; 256], mask: &mut [u64]) {
    prefer_avx512!(avx512::mask_bytes(values, table, mask));
    mask_blocks(values, mask, |block| top_bits(block.map(|byte| table[usize::from(byte)])));
}

pub fn mask_members<T: Lane>(values: &[T], members: Bitmap, mask: &mut [u64]) {
    if size_of::<T>() <= 4 && members.first_bit % 64 + members.span < HELD_BITS {
        prefer_avx512!(avx512::mask_near_members(values, members, mask));
    }
    if size_of::<T>() <= 4 && members.words.len() <= 1 << 25 {
        prefer_avx512!(avx512::mask_members(values, members, mask));
    }
    mask_each(values, mask, |value| members.contains(value));
}

/// Keeps the values that, added to `base`, may be in the Bloom filter.
pub fn mask_bloom<T: Lane>(values: &[T], base: i64, words: &[u64], mask: &mut [u64]) {
    prefer_avx512!(avx512::mask_bloom(values, base, words, mask));
    mask_each(values, mask, |value| bloom::may_contain(words, base.wrapping_add(value as i64)));
}

#[inline(always)]
fn mask_each<T: Lane>(values: &[T], mask: &mut [u64], passes: impl Fn(u64) -> bool) {
    mask_blocks(values, mask, |block| {
        block.iter().rfold(0, |bits, &value| bits << 1 | u64::from(passes(value.into())))
    });
}

#[inline(always)]
fn count_bits(mask: &[u64]) -> usize {
    mask.iter().map(|word| word.count_ones() as usize).sum()
}

pub fn count(mask: &[u64]) -> usize {
    prefer_avx512!(avx512::count(mask));
    count_bits(mask)
}

/// Writes the positions of the set bits, and gives their number.
pub fn positions(mask: &[u64], selection: &mut [u16; BATCH_ROWS + SELECTION_SLACK]) -> usize {
    prefer_avx512!(avx512::positions(mask, selection));
    let mut selected = 0;
    for (index, &word) in mask.iter().enumerate() {
        let mut bits = word;
        while bits != 0 {
            selection[selected] = (index * 64) as u16 + bits.trailing_zeros() as u16;
            selected += 1;
            bits &= bits - 1;
        }
    }
    selected
}

/// Moves the rows that pass to the front, with no branch to mispredict, and gives their number.
#[inline(always)]
pub fn retain(selection: &mut [u16], mut passes: impl FnMut(usize) -> bool) -> usize {
    let mut kept = 0;
    for index in 0..selection.len() {
        let row = selection[index];
        // SAFETY: `kept` is at most `index`.
        *unsafe { selection.get_unchecked_mut(kept) } = row;
        kept += usize::from(passes(row.into()));
    }
    kept
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{BATCH_ROWS, Bitmap, HELD_BITS, Lane, SELECTION_SLACK, bloom, count_bits, in_range, mask_blocks};
    use crate::runtime::HASH_MULTIPLIER;

    #[inline]
    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2")
    }

    #[inline(always)]
    fn vector(bytes: [u8; 64]) -> __m512i {
        // SAFETY: both are 64 plain bytes.
        unsafe { transmute(bytes) }
    }

    /// Widens the first lanes of a slice to fill a vector. A loop is inlined where `map` is not.
    #[inline(always)]
    fn widened<T: Lane, Wide: Lane, const N: usize>(lanes: &[T; N]) -> __m512i {
        const { assert!(size_of::<[Wide; N]>() == size_of::<__m512i>()) };
        let mut wide = [Wide::default(); N];
        for index in 0..N {
            wide[index] = Wide::truncate(lanes[index].into());
        }
        // SAFETY: both are 64 plain bytes.
        unsafe { std::mem::transmute_copy(&wide) }
    }

    #[target_feature(enable = "avx512bw")]
    pub fn mask_range<T: Lane>(values: &[T], first: T, span: T, mask: &mut [u64]) {
        mask_blocks(values, mask, |block| _mm512_movepi8_mask(vector(in_range(block, first, span))));
    }

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    pub fn mask_bytes(values: &[u8], table: &[u8; 256], mask: &mut [u64]) {
        let quarters: [_; 4] = std::array::from_fn(|index| vector(table.as_chunks().0[index]));
        mask_blocks(values, mask, |&block| {
            let bytes = vector(block);
            let low = _mm512_permutex2var_epi8(quarters[0], bytes, quarters[1]);
            let high = _mm512_permutex2var_epi8(quarters[2], bytes, quarters[3]);
            _mm512_movepi8_mask(_mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high))
        });
    }

    /// Like [`mask_members`] for a span of fewer than [`HELD_BITS`], whose bits are looked up in registers.
    #[target_feature(enable = "avx512bw")]
    pub fn mask_near_members<T: Lane>(values: &[T], members: Bitmap, mask: &mut [u64]) {
        let mut held = [0; HELD_BITS as usize / 64];
        let words = &members.words[members.first_bit as usize / 64..=(members.first_bit + members.span) as usize / 64];
        held[..words.len()].copy_from_slice(words);
        // SAFETY: both are plain bytes, of one length.
        let quarters: [__m512i; 4] = unsafe { transmute(held) };
        let [first, span, first_bit, one, upper_half] =
            [members.first, members.span, members.first_bit % 64, 1, HELD_BITS / 2]
                .map(|n| _mm512_set1_epi32(n as i32));
        mask_blocks(values, mask, |block| {
            let mut bits = 0;
            for (index, lanes) in block.as_chunks::<16>().0.iter().enumerate() {
                let offsets = _mm512_sub_epi32(widened::<T, u32, 16>(lanes), first);
                let (inside, places) = (_mm512_cmple_epu32_mask(offsets, span), _mm512_add_epi32(offsets, first_bit));
                let indexes = _mm512_srli_epi32::<5>(places);
                let low = _mm512_permutex2var_epi32(quarters[0], indexes, quarters[1]);
                let high = _mm512_permutex2var_epi32(quarters[2], indexes, quarters[3]);
                let words = _mm512_mask_blend_epi32(_mm512_test_epi32_mask(places, upper_half), low, high);
                let found = _mm512_mask_test_epi32_mask(inside, _mm512_rorv_epi32(words, places), one);
                bits |= u64::from(found) << (index * 16);
            }
            bits
        });
    }

    /// The values must fit 32 bits, and the bits' positions 31.
    #[target_feature(enable = "avx512bw")]
    pub fn mask_members<T: Lane>(values: &[T], members: Bitmap, mask: &mut [u64]) {
        assert!((members.first_bit + members.span) / 64 < members.words.len() as u64, "the bitmap covers its span");
        let [first, span, first_bit, one] =
            [members.first, members.span, members.first_bit, 1].map(|number| _mm512_set1_epi32(number as i32));
        mask_blocks(values, mask, |block| {
            let mut bits = 0;
            for (index, lanes) in block.as_chunks::<16>().0.iter().enumerate() {
                let offsets = _mm512_sub_epi32(widened::<T, u32, 16>(lanes), first);
                let (inside, places) = (_mm512_cmple_epu32_mask(offsets, span), _mm512_add_epi32(offsets, first_bit));
                let (indexes, start) = (_mm512_srli_epi32::<5>(places), members.words.as_ptr().cast());
                // SAFETY: only lanes within the span are loaded.
                let words = unsafe { _mm512_mask_i32gather_epi32::<4>(_mm512_setzero_si512(), inside, indexes, start) };
                bits |= u64::from(_mm512_test_epi32_mask(_mm512_rorv_epi32(words, places), one)) << (index * 16);
            }
            bits
        });
    }

    #[target_feature(enable = "avx512bw,avx512dq")]
    pub fn mask_bloom<T: Lane>(values: &[T], base: i64, words: &[u64], mask: &mut [u64]) {
        assert!(words.len().is_power_of_two());
        let [base, multiplier, last, one] =
            [base, HASH_MULTIPLIER, words.len() as i64 - 1, 1].map(|n| _mm512_set1_epi64(n));
        let shifts = bloom::BIT_SHIFTS.map(|shift| _mm512_set1_epi64(shift.into()));
        mask_blocks(values, mask, |block| {
            let mut bits = 0;
            for (index, lanes) in block.as_chunks::<8>().0.iter().enumerate() {
                let first = _mm512_mullo_epi64(_mm512_add_epi64(widened::<T, u64, 8>(lanes), base), multiplier);
                let folded = _mm512_xor_si512(first, _mm512_srli_epi64::<{ bloom::WORD_SHIFT }>(first));
                let hashes = _mm512_mullo_epi64(folded, multiplier);
                let indexes = _mm512_and_si512(_mm512_srli_epi64::<{ bloom::WORD_SHIFT }>(hashes), last);
                // SAFETY: no index is beyond the last word.
                let found = unsafe { _mm512_i64gather_epi64::<8>(indexes, words.as_ptr().cast()) };
                let mut all = one;
                for shift in shifts {
                    all = _mm512_and_si512(all, _mm512_rorv_epi64(found, _mm512_srlv_epi64(hashes, shift)));
                }
                bits |= u64::from(_mm512_test_epi64_mask(all, all)) << (index * 8);
            }
            bits
        });
    }

    #[target_feature(enable = "popcnt")]
    pub fn count(mask: &[u64]) -> usize {
        count_bits(mask)
    }

    #[target_feature(enable = "avx512bw,avx512vbmi2,popcnt")]
    pub fn positions(mask: &[u64], selection: &mut [u16; BATCH_ROWS + SELECTION_SLACK]) -> usize {
        let mut rows = vector(std::array::from_fn(|byte| if byte % 2 == 0 { byte as u8 / 2 } else { 0 }));
        let mut selected = 0;
        for bits in mask.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]) {
            let target = &mut selection[selected..selected + 32];
            // SAFETY: the target holds 32 positions.
            unsafe { _mm512_storeu_si512(target.as_mut_ptr().cast(), _mm512_maskz_compress_epi16(bits, rows)) };
            selected += bits.count_ones() as usize;
            rows = _mm512_add_epi16(rows, _mm512_set1_epi16(32));
        }
        selected
    }
}
