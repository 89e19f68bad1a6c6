//! Unpacks dictionary codes and looks them up, sixteen at a time.
//!
//! Invariants, on which the `unsafe` calls rest:
//! 1. Loads from the packed bytes and stores to the output are masked to those slices.
//! 2. A gather takes only codes that were compared with the table's length less its padding.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use arrow::datatypes::ArrowNativeType;

use super::Vector;

const LANES: usize = 16;

/// A table this small is looked up in two registers.
const REGISTER_TABLE_BYTES: usize = 128;

impl Vector {
    /// Fills `out` with the entry of each code of up to 24 bits. Gives `None` if one has no entry.
    #[inline]
    pub fn look_up<T: ArrowNativeType>(self, packed: &[u8], bits: u8, padded: &[T], out: &mut [T]) -> Option<()> {
        // SAFETY: `self` proves that the processor has the features.
        unsafe { look_up(packed, bits.into(), padded, out) }
    }
}

/// Up to 64 bytes, and then zeros.
#[inline]
#[target_feature(enable = "avx512bw")]
fn load<T>(items: &[T]) -> __m512i {
    let mask = u64::MAX.unbounded_shr(64 - size_of_val(items).min(64) as u32);
    // SAFETY: see the first invariant.
    unsafe { _mm512_maskz_loadu_epi8(mask, items.as_ptr().cast()) }
}

#[target_feature(enable = "avx512vbmi,avx512vl")]
fn look_up<T: ArrowNativeType>(packed: &[u8], bits: usize, padded: &[T], out: &mut [T]) -> Option<()> {
    const { assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8)) };
    let all = |value: usize| _mm512_set1_epi32(value as i32);
    let entries = i32::try_from(padded.len() - Vector::TABLE_PADDING).ok()? as usize;
    let first_bits =
        _mm512_mullo_epi32(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), all(bits));
    let first_bytes = _mm512_mullo_epi32(_mm512_srli_epi32::<3>(first_bits), all(0x0101_0101));
    let (spread, shifts) = (_mm512_add_epi32(first_bytes, all(0x0302_0100)), _mm512_and_si512(first_bits, all(7)));
    let (low, high) = (load(padded), load(padded.get(64 / size_of::<T>()..).unwrap_or_default()));
    let is_small = entries * size_of::<T>() <= REGISTER_TABLE_BYTES;

    for (step, out) in out.chunks_mut(LANES).enumerate() {
        let words = _mm512_permutexvar_epi8(spread, load(packed.get(step * LANES / 8 * bits..)?));
        let codes = _mm512_and_si512(_mm512_srlv_epi32(words, shifts), all((1 << bits) - 1));
        let lanes = u16::MAX >> (LANES - out.len());
        if _mm512_mask_cmpge_epu32_mask(lanes, codes, all(entries)) != 0 {
            return None;
        }
        let (table, out, zeros) = (padded.as_ptr(), out.as_mut_ptr(), _mm512_setzero_si512());
        // SAFETY: see the invariants. Any bits are a value of the type.
        unsafe {
            match size_of::<T>() {
                1 if is_small => {
                    _mm512_mask_cvtepi32_storeu_epi8(out.cast(), lanes, _mm512_permutex2var_epi8(low, codes, high));
                }
                1 => {
                    let values = _mm512_mask_i32gather_epi32::<1>(zeros, lanes, codes, table.cast());
                    _mm512_mask_cvtepi32_storeu_epi8(out.cast(), lanes, values);
                }
                2 => {
                    let values = _mm512_mask_i32gather_epi32::<2>(zeros, lanes, codes, table.cast());
                    _mm512_mask_cvtepi32_storeu_epi16(out.cast(), lanes, values);
                }
                4 => {
                    let values = _mm512_mask_i32gather_epi32::<4>(zeros, lanes, codes, table.cast());
                    _mm512_mask_storeu_epi32(out.cast(), lanes, values);
                }
                _ => {
                    for (first, codes) in
                        [(0, _mm512_castsi512_si256(codes)), (8, _mm512_extracti64x4_epi64::<1>(codes))]
                    {
                        let lanes = (lanes >> first) as u8;
                        let values = _mm512_mask_i32gather_epi64::<8>(zeros, lanes, codes, table.cast());
                        _mm512_mask_storeu_epi64(out.wrapping_add(first).cast(), lanes, values);
                    }
                }
            }
        }
    }
    Some(())
}
