//! Gives all the chunks of a string column one dictionary, or none.
//!
//! The strings to number are the entries of the chunks' dictionaries and the rows of chunks that have none.
//! They are partitioned by hash, so that each partition is numbered by one thread with a table that fits its cache.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray};
use foldhash::fast::RandomState;
use hashbrown::HashMap;
use wimble_sql::{Cancel, Result};

use crate::chunk::{Chunk, Data, Dictionary, Packed, with_packed};
use crate::pool;
use crate::strings::{self, Interner, Strings};

/// Strings for each partition, at most: few enough that the distinct ones stay in a core's cache.
const PARTITION_STRINGS: usize = 1 << 16;
const PARTITIONS_MAX: usize = 256;

/// Scratch memory for each string to number: its place in the order, its code in its partition, and its final code.
const SCRATCH_BYTES: usize = 12;

pub struct Merge<'a> {
    chunks: &'a [Arc<Chunk>],
    /// Each dictionary once, and each chunk that has none.
    sources: Vec<&'a BinaryViewArray>,
    source_of_chunk: Vec<usize>,
}

/// The indexes of one source's strings, grouped by partition.
struct Partitioned {
    order: Vec<u32>,
    starts: Vec<u32>,
}

/// One partition's distinct strings, and the code of each string that fell into it, a source after another.
struct Numbered {
    strings: Strings,
    codes: Vec<u32>,
    source_starts: Vec<usize>,
}

impl<'a> Merge<'a> {
    pub fn new(chunks: &'a [Arc<Chunk>]) -> Self {
        let mut sources = Vec::new();
        let mut seen = HashMap::new();
        let source_of = |chunk: &'a Arc<Chunk>| {
            let source = match &chunk.data {
                Data::Dictionary { dictionary, .. } => &dictionary.values,
                Data::Strings(strings) => strings,
                _ => unreachable!("only strings have dictionaries"),
            };
            *seen.entry(std::ptr::from_ref(source)).or_insert_with(|| {
                sources.push(source);
                sources.len() - 1
            })
        };
        let source_of_chunk = chunks.iter().map(source_of).collect();
        Self { chunks, sources, source_of_chunk }
    }

    fn strings(&self) -> usize {
        self.sources.iter().map(|source| source.len()).sum()
    }

    fn rows(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.rows).sum()
    }

    /// Whether the chunks' own dictionaries already show that values repeat.
    pub fn surely_pays(&self) -> bool {
        self.chunks.iter().all(|chunk| chunk.dictionary().is_some()) || Dictionary::pays(self.strings(), self.rows())
    }

    pub fn scratch_bytes(&self) -> usize {
        self.strings() * SCRATCH_BYTES
    }

    /// The same chunks with one dictionary. Gives `None` if values do not repeat enough, or are too large for one.
    pub fn run(&self, cancel: &Cancel) -> Result<Option<Vec<Chunk>>> {
        if u32::try_from(self.strings()).is_err() {
            return Ok(None);
        }
        let partitions = self.strings().div_ceil(PARTITION_STRINGS).next_power_of_two().min(PARTITIONS_MAX);
        let hasher = RandomState::default();
        let sorted = pool::map(&self.sources, cancel, |source| Ok(partition(source, partitions, &hasher)))?;

        // One partition is a fair sample of the distinct values, so a refusal costs little more than the hashing.
        let mut numbered = vec![self.number(&sorted, 0)];
        if !self.surely_pays() && !Dictionary::pays(numbered[0].strings.len() * partitions, self.rows()) {
            return Ok(None);
        }
        numbered.extend(pool::map(1..partitions, cancel, |partition| Ok(self.number(&sorted, partition)))?);

        let mut values = Strings::default();
        let mut first_codes = Vec::with_capacity(partitions);
        for partition in &mut numbered {
            first_codes.push(values.len() as u32);
            cancel.check()?;
            let Some(_) = values.append(std::mem::take(&mut partition.strings)) else { return Ok(None) };
        }
        let new_codes = |(source, sorted): (usize, Partitioned)| {
            let mut new_codes = vec![0; sorted.order.len()];
            for (at, partition) in numbered.iter().enumerate() {
                for (&index, code) in sorted.of(at).iter().zip(&partition.codes[partition.source_starts[source]..]) {
                    new_codes[index as usize] = first_codes[at] + code;
                }
            }
            Ok(new_codes)
        };
        let new_codes = pool::map(sorted.into_iter().enumerate(), cancel, new_codes)?;

        let max = values.len() as u64 - 1;
        let dictionary = Arc::new(Dictionary { values: values.finish() });
        let recode = |(chunk, &source): (&Arc<Chunk>, &usize)| {
            let new_codes = new_codes[source].as_slice();
            let codes = match &chunk.data {
                Data::Dictionary { codes, .. } => {
                    with_packed!(codes, codes => Packed::pack(max, codes, |code| new_codes[code as usize].into()))
                }
                _ => Packed::pack(max, new_codes, u64::from),
            };
            let data = Data::Dictionary { codes, dictionary: dictionary.clone() };
            Ok(Chunk { rows: chunk.rows, nulls: chunk.nulls.clone(), data })
        };
        pool::map(self.chunks.iter().zip(&self.source_of_chunk), cancel, recode).map(Some)
    }

    fn number(&self, sorted: &[Partitioned], partition: usize) -> Numbered {
        let mut interner = Interner::default();
        let mut codes = Vec::with_capacity(sorted.iter().map(|sorted| sorted.of(partition).len()).sum());
        let mut source_starts = Vec::with_capacity(sorted.len());
        for (source, sorted) in self.sources.iter().zip(sorted) {
            source_starts.push(codes.len());
            for indexes in sorted.of(partition).chunks(WARMED_STRINGS) {
                warm(source, indexes);
                codes.extend(indexes.iter().map(|&index| interner.intern(source.value(index as usize))));
            }
        }
        Numbered { strings: interner.into_strings(), codes, source_starts }
    }
}

const WARMED_STRINGS: usize = 128;

/// Loads scattered strings in a loop whose cache misses overlap, as those of a hash table's loop would not.
fn warm(source: &BinaryViewArray, indexes: &[u32]) {
    let ends = |&index: &u32| {
        let value = source.value(index as usize);
        value.first().unwrap_or(&0) ^ value.last().unwrap_or(&0)
    };
    std::hint::black_box(indexes.iter().map(ends).fold(0, |all, ends| all ^ ends));
}

impl Partitioned {
    fn of(&self, partition: usize) -> &[u32] {
        &self.order[self.starts[partition] as usize..self.starts[partition + 1] as usize]
    }
}

/// A counting sort by hash.
fn partition(source: &BinaryViewArray, partitions: usize, hasher: &RandomState) -> Partitioned {
    const { assert!(PARTITIONS_MAX <= 1 << u8::BITS) };
    let of_string = |index| (hasher.hash_one(source.value(index)) as usize & (partitions - 1)) as u8;
    let of_strings: Vec<u8> = (0..source.len()).map(of_string).collect();
    let mut starts = vec![0; partitions + 1];
    of_strings.iter().for_each(|&partition| starts[partition as usize + 1] += 1);
    (0..partitions).for_each(|partition| starts[partition + 1] += starts[partition]);
    let mut next = starts.clone();
    let mut order = vec![0; source.len()];
    for (index, &partition) in of_strings.iter().enumerate() {
        order[next[partition as usize] as usize] = index as u32;
        next[partition as usize] += 1;
    }
    Partitioned { order, starts }
}

/// The same chunk with no dictionary.
pub fn expand(chunk: &Chunk) -> Chunk {
    let Data::Dictionary { codes, dictionary } = &chunk.data else { return chunk.clone() };
    let index = |row| (!chunk.is_null(row)).then(|| codes.get(row) as usize);
    let data = Data::Strings(strings::pick(&dictionary.values, (0..chunk.rows).map(index)));
    Chunk { rows: chunk.rows, nulls: chunk.nulls.clone(), data }
}
