//! The inner loops of scan filters. Each has a portable form, and an AVX-512 form that is chosen at run time.

use crate::runtime::BATCH_ROWS;

/// A vector store may write this many positions past the last selected one.
pub const SELECTION_SLACK: usize = 32;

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

/// Keeps the values from `first` to `first + span`, both cut to the values' width.
pub fn mask_range<T: Lane>(values: &[T], first: u64, span: u64, mask: &mut [u64]) {
    let (first, span) = (T::truncate(first), T::truncate(span));
    prefer_avx512!(avx512::mask_range(values, first, span, mask));
    mask_blocks(values, mask, |block| top_bits(in_range(block, first, span)));
}

/// Keeps the bytes whose entry in the table is all ones.
pub fn mask_bytes(values: &[u8], table: &[u8; 256], mask: &mut [u64]) {
    prefer_avx512!(avx512::mask_bytes(values, table, mask));
    mask_blocks(values, mask, |block| top_bits(block.map(|byte| table[usize::from(byte)])));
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

/// Keeps the rows whose value plus `shift` is a set bit.
pub fn retain_in_bitmap<T: Lane>(values: &[T], shift: u64, words: &[u64], selection: &mut [u16]) -> usize {
    retain(selection, |row| {
        let index = values[row].into().wrapping_add(shift);
        words[index as usize / 64] >> (index % 64) & 1 != 0
    })
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{BATCH_ROWS, Lane, SELECTION_SLACK, in_range, mask_blocks};

    #[inline]
    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2")
    }

    #[inline(always)]
    fn vector(bytes: [u8; 64]) -> __m512i {
        // SAFETY: both are 64 plain bytes.
        unsafe { transmute(bytes) }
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
