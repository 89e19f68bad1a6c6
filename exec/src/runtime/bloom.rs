//! A Bloom filter that sets three bits of one word for each key. Its hash suits vector instructions.

use super::HASH_MULTIPLIER;

/// Each bit is picked by the six bits of the hash from here.
pub const BIT_SHIFTS: [u32; 3] = [14, 20, 26];
/// The word is picked by the bits from here up.
pub const WORD_SHIFT: u32 = 32;
/// With 16 to 32 bits for each key, about one stranger in a hundred passes.
const KEYS_FOR_EACH_WORD: usize = 4;

pub fn words_for(keys: usize) -> usize {
    keys.div_ceil(KEYS_FOR_EACH_WORD).next_power_of_two()
}

/// A product's high bits depend on all of the key, so they are folded into the low ones for a second round.
/// Generated code does the same in `Pipeline::bloom_hash`.
#[inline(always)]
pub fn hash(key: i64) -> u64 {
    let first = key.wrapping_mul(HASH_MULTIPLIER) as u64;
    (first ^ first >> WORD_SHIFT).wrapping_mul(HASH_MULTIPLIER as u64)
}

#[inline(always)]
fn place(words: usize, key: i64) -> (usize, u64) {
    let hash = hash(key);
    (
        (hash >> WORD_SHIFT) as usize & (words - 1),
        BIT_SHIFTS.iter().fold(0, |bits, from| bits | 1 << (hash >> from & 63)),
    )
}

#[inline(always)]
pub fn insert(words: &mut [u64], key: i64) {
    let (word, bits) = place(words.len(), key);
    words[word] |= bits;
}

#[inline(always)]
pub fn may_contain(words: &[u64], key: i64) -> bool {
    let (word, bits) = place(words.len(), key);
    !words[word] & bits == 0
}
