//! Unpacks dictionary codes and looks them up, many at a time.
//!
//! Invariants, on which the `unsafe` calls rest:
//! 1. Loads from the packed bytes and stores to the output are masked to those slices.
//! 2. A table is indexed only by codes that were compared with its length.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use arrow::datatypes::ArrowNativeType;

use super::Vector;
use crate::lanes::PLACES;

const LANES: usize = 16;
/// Codes this short index a table of bytes that fits two registers.
const SMALL_BITS_MAX: u8 = 7;
/// Wider codes are unpacked so many at a time, and then looked up one by one, which is quicker than gathering.
const BATCH: usize = 16 * LANES;

impl Vector {
    /// Fills `out` with the entry of each code of up to 24 bits. Gives `None` if one has no entry.
    #[inline]
    pub fn look_up<T: ArrowNativeType>(self, packed: &[u8], bits: u8, entries: &[T], out: &mut [T]) -> Option<()> {
        // SAFETY: `self` proves that the processor has the features.
        unsafe {
            if size_of::<T>() == 1 && bits <= SMALL_BITS_MAX {
                look_up_bytes(packed, bits.into(), entries, out)
            } else {
                look_up(packed, bits.into(), entries, out)
            }
        }
    }
}

/// A bit for each of the first bytes, up to 64.
#[inline]
fn first(bytes: usize) -> u64 {
    u64::MAX.unbounded_shr(64 - bytes.min(64) as u32)
}

/// Up to 64 bytes, and then zeros. It is very slow for an empty slice that points nowhere.
#[inline]
#[target_feature(enable = "avx512bw")]
fn load<T>(items: &[T]) -> __m512i {
    // SAFETY: see the first invariant.
    unsafe { _mm512_maskz_loadu_epi8(first(size_of_val(items)), items.as_ptr().cast()) }
}

/// Each group of eight codes gets a word of its own, from which one instruction picks them.
#[target_feature(enable = "avx512vbmi")]
fn look_up_bytes<T: ArrowNativeType>(packed: &[u8], bits: usize, entries: &[T], out: &mut [T]) -> Option<()> {
    let all = |value: usize| _mm512_set1_epi8(value as i8);
    // No product passes a byte, so words can be multiplied in their place.
    let times_bits = |bytes| _mm512_mullo_epi16(_mm512_and_si512(bytes, all(7)), _mm512_set1_epi16(bits as i16));
    let places = load(&PLACES);
    let spread = _mm512_add_epi8(times_bits(_mm512_srli_epi16::<3>(places)), _mm512_and_si512(places, all(7)));
    let (low, high) = entries.split_at(entries.len().min(64));
    let (shifts, low, high) = (times_bits(places), load(low), load(high));
    for (step, out) in out.chunks_mut(64).enumerate() {
        let groups = _mm512_permutexvar_epi8(spread, load(packed.get(step * 8 * bits..)?));
        let codes = _mm512_and_si512(_mm512_multishift_epi64_epi8(shifts, groups), all((1 << bits) - 1));
        let lanes = first(out.len());
        if _mm512_mask_cmpge_epu8_mask(lanes, codes, all(entries.len().min(1 << SMALL_BITS_MAX))) != 0 {
            return None;
        }
        // SAFETY: see the first invariant. Any bits are a value of the type.
        unsafe { _mm512_mask_storeu_epi8(out.as_mut_ptr().cast(), lanes, _mm512_permutex2var_epi8(low, codes, high)) };
    }
    Some(())
}

#[target_feature(enable = "avx512vbmi")]
fn look_up<T: Copy>(mut packed: &[u8], bits: usize, entries: &[T], out: &mut [T]) -> Option<()> {
    let all = |value: usize| _mm512_set1_epi32(value as i32);
    let first_bits = _mm512_mullo_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(load(&PLACES))), all(bits));
    let first_bytes = _mm512_mullo_epi32(_mm512_srli_epi32::<3>(first_bits), all(0x0101_0101));
    let (spread, shifts) = (_mm512_add_epi32(first_bytes, all(0x0302_0100)), _mm512_and_si512(first_bits, all(7)));
    let limit = all(entries.len().min(1 << bits));
    let mut batch = [[0_u32; LANES]; BATCH / LANES];
    for out in out.chunks_mut(BATCH) {
        for (unpacked, out) in batch.iter_mut().zip(out.chunks(LANES)) {
            let words = _mm512_permutexvar_epi8(spread, load(packed));
            let codes = _mm512_and_si512(_mm512_srlv_epi32(words, shifts), all((1 << bits) - 1));
            if _mm512_mask_cmpge_epu32_mask(first(out.len()) as u16, codes, limit) != 0 {
                return None;
            }
            // SAFETY: the array has 64 bytes.
            unsafe { _mm512_storeu_si512(unpacked.as_mut_ptr().cast(), codes) };
            packed = packed.get(LANES / 8 * bits..).unwrap_or_default();
        }
        // SAFETY: a code was just checked for each entry of `out`.
        unsafe { pick(entries, batch.as_flattened(), out) };
    }
    Some(())
}

/// Apart from its caller, whose instructions would make a gather of it.
///
/// # Safety
/// As many codes as `out` has room for must be below the number of entries.
#[inline(never)]
unsafe fn pick<T: Copy>(entries: &[T], checked_codes: &[u32], out: &mut [T]) {
    for (out, &code) in out.iter_mut().zip(checked_codes) {
        // SAFETY: see the second invariant.
        *out = unsafe { *entries.get_unchecked(code as usize) };
    }
}
