//! ORC's run-length encodings. Each function gives `count` values, or `None` if the bytes do not hold as many.

pub fn bytes(mut input: &[u8], count: usize) -> Option<Vec<u8>> {
    let mut values = Vec::new();
    while values.len() < count {
        match *input.split_off_first()? as i8 {
            run @ 0.. => values.extend(std::iter::repeat_n(*input.split_off_first()?, run as usize + 3)),
            literals => values.extend(input.split_off(..literals.unsigned_abs() as usize)?),
        }
    }
    values.truncate(count);
    Some(values)
}

pub fn flags(input: &[u8], count: usize) -> Option<Vec<bool>> {
    let bytes = bytes(input, count.div_ceil(8))?;
    Some((0..count).map(|at| bytes[at / 8] >> (7 - at % 8) & 1 == 1).collect())
}

/// Decimals take all 128 bits.
pub fn varint(input: &mut &[u8]) -> Option<u128> {
    let mut value = 0;
    for shift in (0..128).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u128::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

pub fn unzigzag(value: u128) -> i128 {
    (value >> 1) as i128 ^ -((value & 1) as i128)
}

pub fn integers(mut input: &[u8], count: usize, is_signed: bool, is_second_version: bool) -> Option<Vec<i64>> {
    let decode = |value: u64| if is_signed { unzigzag(value.into()) as i64 } else { value as i64 };
    let (input, mut values) = (&mut input, Vec::new());
    while values.len() < count {
        if is_second_version { second_run(input, decode, &mut values) } else { first_run(input, decode, &mut values) }?;
    }
    values.truncate(count);
    Some(values)
}

fn first_run(input: &mut &[u8], decode: impl Fn(u64) -> i64, values: &mut Vec<i64>) -> Option<()> {
    match *input.split_off_first()? as i8 {
        run @ 0.. => {
            let (step, first) = (i64::from(*input.split_off_first()? as i8), decode(varint(input)? as u64));
            values.extend((0..i64::from(run) + 3).map(|at| first.wrapping_add(at * step)));
        }
        literals => (literals..0).try_for_each(|_| varint(input).map(|value| values.push(decode(value as u64))))?,
    }
    Some(())
}

/// The widths that five bits stand for, past the first 24.
const WIDE_BITS: [usize; 8] = [26, 28, 30, 32, 40, 48, 56, 64];

fn width(code: u8) -> usize {
    let code = usize::from(code & 31);
    code.checked_sub(24).map_or(code + 1, |wide| WIDE_BITS[wide])
}

/// Numbers of `bits` bits each, the highest bit first.
fn unpack<'a>(input: &mut &'a [u8], count: usize, bits: usize) -> Option<impl Iterator<Item = u64> + use<'a>> {
    let (mut bytes, mut held, mut held_bits) = (input.split_off(..(count * bits).div_ceil(8))?.iter(), 0_u128, 0);
    Some((0..count).map(move |_| {
        while held_bits < bits {
            (held, held_bits) = (held << 8 | u128::from(*bytes.next().unwrap_or(&0)), held_bits + 8);
        }
        held_bits -= bits;
        (held >> held_bits) as u64 & (u64::MAX >> (64 - bits))
    }))
}

fn second_run(input: &mut &[u8], decode: impl Fn(u64) -> i64, values: &mut Vec<i64>) -> Option<()> {
    let head = *input.split_off_first()?;
    if head >> 6 == 0 {
        let value = unpack(input, 1, (usize::from(head >> 3) + 1) * 8)?.next()?;
        values.extend(std::iter::repeat_n(decode(value), usize::from(head & 7) + 3));
        return Some(());
    }
    let (count, bits) = ((usize::from(head & 1) << 8 | usize::from(*input.split_off_first()?)) + 1, width(head >> 1));
    match head >> 6 {
        1 => values.extend(unpack(input, count, bits)?.map(decode)),
        2 => patched(input, count, bits, values)?,
        _ => {
            let (mut value, step) = (decode(varint(input)? as u64), unzigzag(varint(input)?) as i64);
            values.push(value);
            let mut advance = |by: i64| {
                value = value.wrapping_add(by);
                values.push(value);
            };
            if head >> 1 & 31 == 0 {
                (1..count).for_each(|_| advance(step));
            } else {
                advance(step);
                let steps = unpack(input, count.checked_sub(2)?, bits)?;
                steps.for_each(|by| advance(if step < 0 { (by as i64).wrapping_neg() } else { by as i64 }));
            }
        }
    }
    Some(())
}

/// Narrow offsets from a base, then the high bits of the few that are wider.
fn patched(input: &mut &[u8], count: usize, bits: usize, values: &mut Vec<i64>) -> Option<()> {
    let (third, fourth) = (*input.split_off_first()?, *input.split_off_first()?);
    let (base_bits, patch_bits, gap_bits) =
        ((usize::from(third >> 5) + 1) * 8, width(third), usize::from(fourth >> 5) + 1);
    let (base, sign) = (unpack(input, 1, base_bits)?.next()?, 1 << (base_bits - 1));
    let base = if base & sign == 0 { base as i64 } else { -((base & !sign) as i64) };
    let (mut offsets, mut place) = (Vec::from_iter(unpack(input, count, bits)?), 0);
    let entry_bits = (0..32).map(width).find(|&wide| wide >= patch_bits + gap_bits)?;
    for entry in unpack(input, usize::from(fourth & 31), entry_bits)? {
        place += (entry >> patch_bits) as usize;
        *offsets.get_mut(place)? |= (entry & ((1 << patch_bits) - 1)).checked_shl(bits as u32)?;
    }
    values.extend(offsets.into_iter().map(|offset| base.wrapping_add(offset as i64)));
    Some(())
}
