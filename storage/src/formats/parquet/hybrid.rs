//! Parquet's hybrid of run lengths and bit packing, which holds definition levels and dictionary codes.
//!
//! Each function gives `None` if the bytes are malformed.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::ArrowNativeType;

use super::vector::Vector;
use crate::varint;

/// Numbers are packed in groups of eight, so a group fills as many bytes as a number has bits.
const GROUP: usize = 8;

/// A number and its shift fit one word of 32 bits.
const BITS_MAX: u8 = 24;

enum Run<'a> {
    Repeated(u32),
    /// The run's bytes and all that follow.
    Packed(&'a [u8]),
}

/// Visits each run, with its length, until there have been `count` numbers.
#[inline]
fn each_run(
    mut bytes: &[u8],
    bits: usize,
    mut count: usize,
    mut visit: impl FnMut(Run, usize) -> Option<()>,
) -> Option<()> {
    while count > 0 {
        let header = u32::try_from(varint::take(&mut bytes)?).ok()? as usize;
        let (len, is_packed) = (header >> 1, header & 1 == 1);
        let taken = if is_packed { len * GROUP } else { len }.min(count);
        if is_packed {
            // Some writers leave out the padding of the last group.
            bytes.get(..(taken * bits).div_ceil(8))?;
            visit(Run::Packed(bytes), taken)?;
            bytes = bytes.get(len * bits..).unwrap_or_default();
        } else {
            let number = bytes.split_off(..bits.div_ceil(8))?;
            visit(Run::Repeated(number.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte))), taken)?;
        }
        count -= taken;
    }
    Some(())
}

/// Appends whether each level is `max`.
pub fn read_validity(bytes: &[u8], max: u16, count: usize, out: &mut BooleanBufferBuilder) -> Option<()> {
    if max > 1 {
        let is_max: Vec<u8> = (0..=max).map(|level| u8::from(level == max)).collect();
        let mut valid = Vec::new();
        read_through(&is_max, bytes, max.bit_width() as u8, count, &mut valid)?;
        out.append_buffer(&BooleanBuffer::collect_bool(count, |row| valid[row] == 1));
        return Some(());
    }
    each_run(bytes, 1, count, |run, len| {
        match run {
            Run::Repeated(level @ (0 | 1)) => out.append_n(len, level == 1),
            Run::Repeated(_) => return None,
            Run::Packed(bytes) => out.append_packed_range(0..len, bytes),
        }
        Some(())
    })
}

/// Appends the entry for each number.
pub fn read_through<T: ArrowNativeType>(
    entries: &[T],
    bytes: &[u8],
    bits: u8,
    count: usize,
    out: &mut Vec<T>,
) -> Option<()> {
    let (start, vector) = (out.len(), Vector::detect());
    out.resize(start + count, T::default());
    let mut rest = &mut out[start..];
    each_run(bytes, (bits <= BITS_MAX).then_some(bits.into())?, count, |run, len| {
        let out = rest.split_off_mut(..len)?;
        match (run, vector) {
            (Run::Repeated(number), _) => entries.get(number as usize).map(|&entry| out.fill(entry)),
            (Run::Packed(bytes), Some(vector)) => vector.look_up(bytes, bits, entries, out),
            (Run::Packed(bytes), None) => look_up(bytes, bits.into(), entries, out),
        }
    })
}

fn look_up<T: Copy>(packed: &[u8], bits: usize, entries: &[T], out: &mut [T]) -> Option<()> {
    macro_rules! by_width {
        ($($bits:literal)*) => { [$(look_up_groups::<T, $bits>),*] };
    }
    let of_groups = by_width!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    let done = of_groups[bits](packed, entries, out)?;
    for (at, out) in out.iter_mut().enumerate().skip(done) {
        *out = *entries.get(number_at(packed, bits, at))?;
    }
    Some(())
}

/// With the width known, each place and shift in a group is a constant. Gives how many numbers it has done.
fn look_up_groups<T: Copy, const BITS: usize>(packed: &[u8], entries: &[T], out: &mut [T]) -> Option<usize> {
    const REACH: usize = BITS_MAX as usize + size_of::<u32>();
    let mut done = 0;
    for group in out.as_chunks_mut::<GROUP>().0 {
        let Some(bytes) = packed[done / GROUP * BITS..].first_chunk::<REACH>() else { break };
        for (at, out) in group.iter_mut().enumerate() {
            *out = *entries.get(number_at(bytes, BITS, at))?;
        }
        done += GROUP;
    }
    Some(done)
}

#[inline(always)]
fn number_at(packed: &[u8], bits: usize, at: usize) -> usize {
    let rest = &packed[at * bits / 8..];
    let last_word = || rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    let word = rest.first_chunk().map_or_else(last_word, |&bytes| u32::from_le_bytes(bytes));
    (word >> (at * bits % 8)) as usize & ((1 << bits) - 1)
}
