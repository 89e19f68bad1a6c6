//! Enough of the delta encoding to tell what a page of strings decodes to. Its numbers are their lengths.
//!
//! Each function gives `None` if the bytes are malformed, or hold more than `count_max` numbers.

use crate::varint;

pub fn check_count(mut bytes: &[u8], count_max: u64) -> Option<()> {
    // A page of only NULLs may have no bytes.
    (bytes.is_empty() || take_head(&mut bytes)?[2] <= count_max).then_some(())
}

/// The numbers in a block, the parts of a block, and the numbers in all.
fn take_head(bytes: &mut &[u8]) -> Option<[u64; 3]> {
    Some([varint::take(bytes)?, varint::take(bytes)?, varint::take(bytes)?])
}

/// Takes a run of numbers from the bytes, and adds them up.
pub fn take_sum(bytes: &mut &[u8], count_max: u64) -> Option<u64> {
    if bytes.is_empty() {
        return Some(0);
    }
    let [block_len, parts, count] = take_head(bytes).filter(|&[.., count]| count <= count_max)?;
    let part_len = block_len.checked_div(parts).filter(|&len| len > 0)? as usize;
    let mut number = varint::take_signed(bytes)? as u32;
    let (mut sum, mut left) = (u64::from(number), count.saturating_sub(1) as usize);
    while left > 0 {
        let least_step = varint::take_signed(bytes)? as u32;
        for &bits in bytes.split_off(..parts as usize)?.iter().take(left.div_ceil(part_len)) {
            let bits = (bits <= 32).then_some(usize::from(bits))?;
            let packed = bytes.split_off(..part_len.checked_mul(bits)? / 8)?;
            for at in 0..part_len.min(left) {
                let word = packed.get(at * bits / 8..((at + 1) * bits).div_ceil(8))?;
                let word = word.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
                let step = word >> (at * bits % 8) & ((1 << bits) - 1);
                number = number.wrapping_add(least_step).wrapping_add(step as u32);
                sum += u64::from(number);
            }
            left = left.saturating_sub(part_len);
        }
    }
    Some(sum)
}
