//! A set of 64-bit keys. It indexes a join's build side, and it is what a scan filters by.

use std::sync::Arc;

use wimble_sql::Result;
use wimble_storage::memory::Budget;
use wimble_storage::pool;

use super::bloom;
use super::memory::Block;
use super::rows::{Page, Row};
use super::sink::count_rows;
use crate::run::Run;

/// Below this many rows, one thread is done before another has woken.
pub const PARALLEL_ROWS_MIN: usize = 1 << 15;

#[derive(Clone)]
pub struct KeySet {
    /// Inclusive. `min` is above `max` if the set is empty.
    pub min: i64,
    pub max: i64,
    pub members: Members,
}

#[derive(Clone)]
pub enum Members {
    All,
    /// Bit `i` stands for `min + i`.
    Bitmap(Arc<Block>),
    /// May hold keys that were never added.
    Bloom(Arc<Block>),
}

/// Cuts pages into at most `parts` runs to work on in parallel, or one if there are few rows.
pub fn share_out(pages: &[Page], parts: usize) -> std::slice::Chunks<'_, Page> {
    let parts = parts.min(count_rows(pages) / PARALLEL_ROWS_MIN).max(1);
    pages.chunks(pages.len().div_ceil(parts).max(1))
}

impl KeySet {
    pub fn range(min: i64, max: i64) -> Self {
        Self { min, max, members: Members::All }
    }

    /// The exact set of a few keys, or `None` if a bitmap of them would be larger than `words_max`.
    pub fn of_values(budget: &Arc<Budget>, keys: &[i64], words_max: usize) -> Result<Option<Self>> {
        let (min, max) = keys.iter().fold((i64::MAX, i64::MIN), |(min, max), &key| (min.min(key), max.max(key)));
        let Some(words) = bitmap_words(min, max, words_max) else {
            return Ok(keys.is_empty().then(|| Self::range(min, max)));
        };
        let mut bits = Block::zeroed(budget, words * 8)?;
        let words = bits.words_mut();
        keys.iter().for_each(|key| set_bit(words, key.abs_diff(min)));
        Ok(Some(Self::from_bitmap(min, max, bits)))
    }

    /// The keys of stored rows: exact if a bitmap of them is at most `words_max`, and otherwise a Bloom filter.
    pub fn of_rows(run: &Run, pages: &[Page], words_max: usize, key: impl Fn(Row) -> i64 + Sync) -> Result<Self> {
        let (rows, threads) = (count_rows(pages), pool::threads());
        let (empty, widen) = ((i64::MAX, i64::MIN), |a: (i64, i64), b: (i64, i64)| (a.0.min(b.0), a.1.max(b.1)));
        let ends_of = |page: &Page| page.rows().map(&key).map(|key| (key, key)).fold(empty, widen);
        let ends =
            run.in_parallel(share_out(pages, usize::MAX), |pages| Ok(pages.iter().map(ends_of).fold(empty, widen)));
        let (min, max) = ends?.into_iter().fold(empty, widen);
        if rows == 0 {
            return Ok(Self::range(min, max));
        }
        let exact = bitmap_words(min, max, words_max);
        let words = exact.unwrap_or(bloom::words_for(rows).min(1 << (run.unspilled_bytes() / 4).max(1).ilog2()));
        // Threads fill copies, since sharing one would pass its cache lines back and forth.
        let copies = run.in_parallel(share_out(pages, threads.min(rows / words)), |pages| {
            let mut block = Block::zeroed(run.budget(), words * 8)?;
            let bits = block.words_mut::<u64>();
            let mut keys = Vec::new();
            for page in pages {
                run.checkpoint()?;
                keys.clear();
                keys.extend(page.rows().map(&key));
                match exact {
                    Some(_) => keys.iter().for_each(|key| set_bit(bits, key.abs_diff(min))),
                    None => keys.iter().for_each(|&key| bloom::insert(bits, key)),
                }
            }
            Ok(block)
        })?;
        let bits = copies.into_iter().reduce(|mut all, part| {
            all.words_mut::<u64>().iter_mut().zip(part.words::<u64>()).for_each(|(all, part)| *all |= part);
            all
        });
        let bits = bits.expect("there is a page");
        Ok(if exact.is_some() {
            Self::from_bitmap(min, max, bits)
        } else {
            Self { min, max, members: Members::Bloom(Arc::new(bits)) }
        })
    }

    /// A set that has the keys of all these, and perhaps others.
    pub fn union(run: &Run, mut sets: Vec<Self>) -> Result<Self> {
        sets.retain(|set| !set.is_empty());
        let (min, max) = sets.iter().fold((i64::MAX, i64::MIN), |(min, max), set| (min.min(set.min), max.max(set.max)));
        if sets.len() <= 1 {
            return Ok(sets.pop().unwrap_or(Self::range(min, max)));
        }
        let has = |kind: fn(&Members) -> bool| sets.iter().any(|set| kind(&set.members));
        let words_max = run.unspilled_bytes() / 8;
        let exact = bitmap_words(min, max, words_max).filter(|_| !has(|it| matches!(it, Members::Bloom(_))));
        if let Some(words) = exact {
            let mut block = Block::zeroed(run.budget(), words * 8)?;
            sets.iter().for_each(|set| set.add_to_bitmap(block.words_mut(), set.min.abs_diff(min)));
            return Ok(Self::from_bitmap(min, max, block));
        }
        if has(|it| matches!(it, Members::All)) {
            return Ok(Self::range(min, max));
        }
        let keys = || sets.iter().flat_map(Self::bitmap_keys);
        let blooms = || {
            sets.iter().filter_map(|set| {
                if let Members::Bloom(bits) = &set.members { Some(bits.words::<u64>()) } else { None }
            })
        };
        let words = blooms().map(<[_]>::len).fold(bloom::words_for(keys().count().min(words_max)), usize::max);
        let mut block = Block::zeroed(run.budget(), words * 8)?;
        let bits = block.words_mut::<u64>();
        keys().for_each(|key| bloom::insert(bits, key));
        // A key's word is its hash modulo the size, a power of two, so a smaller filter repeats.
        blooms().for_each(|smaller| bits.iter_mut().zip(smaller.iter().cycle()).for_each(|(all, part)| *all |= part));
        Ok(Self { min, max, members: Members::Bloom(Arc::new(block)) })
    }

    /// Its least key is bit `start`.
    fn add_to_bitmap(&self, bitmap: &mut [u64], start: u64) {
        let (first, shift, last) = (start as usize / 64, (start % 64) as u32, self.max.abs_diff(self.min));
        let word = |at: usize| match &self.members {
            Members::Bitmap(bits) => bits.words::<u64>()[at],
            _ => u64::MAX >> 63u64.saturating_sub(last - at as u64 * 64),
        };
        for at in 0..=last as usize / 64 {
            bitmap[first + at] |= word(at) << shift;
            if let Some(next) = bitmap.get_mut(first + at + 1) {
                *next |= word(at).unbounded_shr(64 - shift);
            }
        }
    }

    fn bitmap_keys(&self) -> impl Iterator<Item = i64> {
        let words = if let Members::Bitmap(bits) = &self.members { bits.words::<u64>() } else { &[] };
        words.iter().zip((0..).step_by(64)).flat_map(|(&word, start): (_, i64)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            let first = self.min + start;
            rests.take_while(|rest| *rest != 0).map(move |rest| first + i64::from(rest.trailing_zeros()))
        })
    }

    fn from_bitmap(min: i64, max: i64, bits: Block) -> Self {
        let (last, before) = bits.words::<u64>().split_last().expect("there is a key");
        let is_full =
            before.iter().all(|&word| word == u64::MAX) && u64::from(last.count_ones()) == max.abs_diff(min) % 64 + 1;
        Self { min, max, members: if is_full { Members::All } else { Members::Bitmap(Arc::new(bits)) } }
    }

    pub fn is_empty(&self) -> bool {
        self.min > self.max
    }
}

fn bitmap_words(min: i64, max: i64, words_max: usize) -> Option<usize> {
    Some((max.abs_diff(min) / 64) as usize + 1).filter(|&words| min <= max && words <= words_max)
}

#[inline]
fn set_bit(words: &mut [u64], index: u64) {
    words[index as usize / 64] |= 1 << (index % 64);
}
