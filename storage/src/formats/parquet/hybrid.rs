//! Parquet's hybrid of run lengths and bit packing, which holds definition levels and dictionary codes.
//!
//! Each function gives `None` if the bytes are malformed.

use arrow::array::BooleanBufferBuilder;

use crate::varint;

/// Numbers are packed in groups of eight, so a group fills as many bytes as a number has bits.
pub const GROUP: usize = 8;

/// Bytes that unpacking a group may load: it reads a whole word for each number.
const GROUP_REACH: usize = 32;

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
        let is_max: Vec<bool> = (0..=max).map(|level| level == max).collect();
        let mut valid = Vec::new();
        read_through(bytes, max.bit_width() as u8, count, &is_max, &mut valid)?;
        out.append_slice(&valid);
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

/// Appends the table's entry for each number.
pub fn read_through<T: Copy + Default>(
    bytes: &[u8],
    bits: u8,
    count: usize,
    table: &[T],
    out: &mut Vec<T>,
) -> Option<()> {
    macro_rules! by_bits {
        ($($bits:literal)*) => {
            match bits {
                $($bits => unpack::<T, $bits>,)*
                _ => return None,
            }
        };
    }
    let unpack = by_bits!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    let start = out.len();
    let mut end = start;
    // Room for the whole of the last group.
    out.resize(start + count + GROUP, T::default());
    each_run(bytes, bits.into(), count, |run, len| {
        match run {
            Run::Repeated(number) => out[end..end + len].fill(*table.get(number as usize)?),
            Run::Packed(bytes) => {
                unpack(bytes, table, out[end..end + len.next_multiple_of(GROUP)].as_chunks_mut().0, len)?
            }
        }
        end += len;
        Some(())
    })?;
    out.truncate(end);
    Some(())
}

/// With `BITS` a constant, each number is a load, a shift and a mask.
fn unpack<T: Copy, const BITS: usize>(
    bytes: &[u8],
    table: &[T],
    groups: &mut [[T; GROUP]],
    count: usize,
) -> Option<()> {
    let number = |group: &[u8; GROUP_REACH], at: usize| {
        let word = u32::from_le_bytes(*group[at * BITS / 8..].first_chunk().expect("within reach"));
        (word >> (at * BITS % 8)) as usize & ((1 << BITS) - 1)
    };
    let mut done = 0;
    while done < count / GROUP
        && let Some(group) = bytes[done * BITS..].first_chunk()
    {
        for (at, out) in groups[done].iter_mut().enumerate() {
            *out = *table.get(number(group, at))?;
        }
        done += 1;
    }
    for (done, out) in groups.iter_mut().enumerate().skip(done) {
        let rest = &bytes[done * BITS..];
        let mut group = [0; GROUP_REACH];
        group[..rest.len().min(BITS)].copy_from_slice(&rest[..rest.len().min(BITS)]);
        for (at, out) in out.iter_mut().enumerate().take(count - done * GROUP) {
            *out = *table.get(number(&group, at))?;
        }
    }
    Some(())
}
