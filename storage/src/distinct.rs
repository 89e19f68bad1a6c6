//! Estimates how many distinct values a column has from some of its chunks.

use std::hash::{BuildHasher, Hash};

use arrow::array::Array;
use foldhash::quality::FixedState;
use hashbrown::{HashMap, HashSet};

use crate::chunk::{Chunk, Data, Packed, with_packed};

/// A sketch keeps between half of this many hashes and all, for an error of about two percent.
const HASHES_MAX: usize = 4096;

/// An estimate this near the most that there could be is taken to be that, so that keys come out unique.
const NEARLY_ALL: f64 = 0.94;

/// Integers within a range this small are told apart by a table before they are hashed.
const TABLE_RANGE_MAX: u64 = 1 << 16;

/// The hashes of a chunk's values that are at most `limit`. Every chunk so keeps or drops the same values.
pub struct Sketch {
    hashes: HashSet<u64>,
    limit: u64,
}

/// The same in every process, so that plans are too.
#[inline]
pub fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Sketch {
    pub fn new(chunk: &Chunk) -> Self {
        let mut sketch = Self { hashes: HashSet::new(), limit: u64::MAX };
        let int = |min: i64, offset: u64| hash(min.wrapping_add(offset as i64));
        match &chunk.data {
            Data::Int { min, max, offsets, .. } if max.abs_diff(*min) < TABLE_RANGE_MAX => {
                let offsets = present(chunk, offsets, max.abs_diff(*min) as usize + 1);
                offsets.for_each(|offset| sketch.add(int(*min, offset as u64)));
            }
            Data::Int { min, offsets, .. } => {
                with_packed!(offsets, offsets => each_valid(chunk, |row| sketch.add(int(*min, offsets[row] as _))));
            }
            Data::Float(values) => each_valid(chunk, |row| sketch.add(hash(values[row].to_bits()))),
            Data::Wide(values) => each_valid(chunk, |row| sketch.add(hash(values[row]))),
            Data::Strings(strings) => each_valid(chunk, |row| sketch.add(hash(strings.value(row)))),
            Data::Dictionary { codes, dictionary } => {
                let codes = present(chunk, codes, dictionary.values.len());
                codes.for_each(|code| sketch.add(hash(dictionary.values.value(code))));
            }
        }
        sketch
    }

    #[inline]
    fn add(&mut self, hash: u64) {
        if hash <= self.limit && self.hashes.insert(hash) && self.hashes.len() > HASHES_MAX {
            self.limit /= 2;
            self.hashes.retain(|&hash| hash <= self.limit);
        }
    }
}

#[inline]
fn each_valid(chunk: &Chunk, visit: impl FnMut(usize)) {
    match &chunk.nulls {
        Some(nulls) => nulls.valid_indices().for_each(visit),
        None => (0..chunk.rows).for_each(visit),
    }
}

/// The numbers that some valid row has, all of them below `end`.
fn present(chunk: &Chunk, numbers: &Packed, end: usize) -> impl Iterator<Item = usize> {
    let mut seen = vec![false; end];
    with_packed!(numbers, numbers => each_valid(chunk, |row| seen[numbers[row] as usize] = true));
    (0..end).filter(move |&number| seen[number])
}

/// The distinct values of a column that has `growth` times the rows of the sketched chunks, and at most `most`.
///
/// This is Chao's extrapolation for incidence data: the values seen in just one chunk and in just two tell how
/// many are unseen. Counting chunks and not rows makes it right for clustered values as well as scattered ones.
pub fn estimate(sketches: &[Sketch], growth: f64, most: f64) -> f64 {
    let limit = sketches.iter().map(|sketch| sketch.limit).min().unwrap_or(u64::MAX);
    let mut chunks_with: HashMap<u64, u32> = HashMap::new();
    for &hash in sketches.iter().flat_map(|sketch| &sketch.hashes).filter(|&&hash| hash <= limit) {
        *chunks_with.entry(hash).or_default() += 1;
    }
    let seen_in = |chunks| chunks_with.values().filter(|&&count| count == chunks).count() as f64;
    let (chunks, once, twice) = (sketches.len() as f64, seen_in(1), seen_in(2));
    let to_come = if once == 0.0 || twice == 0.0 {
        once * (growth - 1.0)
    } else {
        let unseen = (chunks - 1.0) / chunks * once * once / (2.0 * twice);
        unseen * (1.0 - (1.0 - once / (chunks * unseen + once)).powf(chunks * (growth - 1.0)))
    };
    let estimate = (chunks_with.len() as f64 + to_come) * (u64::MAX as f64 / limit as f64);
    let is_exact = limit == u64::MAX && to_come == 0.0;
    if !is_exact && estimate > most * NEARLY_ALL { most.round() } else { estimate.round() }
}
