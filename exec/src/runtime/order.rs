//! Sorts rows by normalized keys.
//!
//! Generated code packs the keys of fixed width into unsigned words. Rows are sorted by their first word,
//! then each run of ties by the next, and a string by seven bytes at a time.

use std::cmp::Ordering;

use wimble_sql::{Cancel, Result};
use wimble_storage::pool;

use super::BATCH_ROWS;
use super::radix::{self, Entry, PARALLEL_ENTRIES_MIN};
use super::rows::{Field, Page, Row};
use super::sink::{Local, word};
use crate::run::Run;

/// Fewer ties than this are settled by comparing whole rows.
const REFINED_ROWS_MIN: usize = 8;
/// So are strings that agree this far, which bounds the recursion.
const REFINED_BYTES_MAX: usize = 256;
const STRING_BYTES_IN_WORD: usize = 7;
/// What a thread takes at a time.
const PIECE_ROWS: usize = 1 << 14;

#[derive(Clone)]
pub enum Level {
    /// The offset of a word.
    Word(usize),
    /// A field of views, and whether it descends. A NULL holds an empty string.
    Bytes(Field, bool),
}

#[inline]
pub fn compare(levels: &[Level], a: Row, b: Row) -> Ordering {
    for level in levels {
        let order = match level {
            Level::Word(offset) => (a.word(*offset) as u64).cmp(&(b.word(*offset) as u64)),
            Level::Bytes(field, descending) => compare_bytes(field, *descending, a, b),
        };
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

#[inline(never)]
fn compare_bytes(field: &Field, descending: bool, a: Row, b: Row) -> Ordering {
    if descending { field.bytes(b).cmp(field.bytes(a)) } else { field.bytes(a).cmp(field.bytes(b)) }
}

/// Moves the first `count` rows in the order to the front, with any that tie with the last, and gives their number.
pub fn select_first(levels: &[Level], rows: &mut [Row], count: usize) -> usize {
    if rows.len() <= count {
        return rows.len();
    }
    let last = *rows.select_nth_unstable_by(count - 1, |&a, &b| compare(levels, a, b)).1;
    let mut kept = count;
    for at in count..rows.len() {
        if compare(levels, rows[at], last).is_eq() {
            rows.swap(kept, at);
            kept += 1;
        }
    }
    kept
}

/// Sorts by some levels.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub levels: &'a [Level],
    cancel: &'a Cancel,
}

impl<'a> Order<'a> {
    pub fn new(levels: &'a [Level], run: &'a Run) -> Self {
        Self { levels, cancel: &run.env.cancel }
    }

    pub fn sort(self, mut rows: &mut [Row]) -> Result<()> {
        if rows.len() < REFINED_ROWS_MIN {
            rows.sort_by(|&a, &b| compare(self.levels, a, b));
            return Ok(());
        }
        let mut entries = Vec::with_capacity(rows.len());
        self.cancel.pass(rows, |stretch| entries.extend(stretch.iter().map(|&row| (0, row))))?;
        refine(self, 0, &mut entries)?;
        self.cancel.pass(&entries, |stretch| {
            let places = rows.split_off_mut(..stretch.len()).expect("each row has an entry");
            places.iter_mut().zip(stretch).for_each(|(row, entry)| *row = entry.1)
        })
    }
}

/// Sorts entries that agree on everything before `depth` bytes into the first level.
fn refine(order: Order, depth: usize, mut entries: &mut [Entry]) -> Result<()> {
    let Order { levels, cancel } = order;
    let Some(level) = levels.first() else { return Ok(()) };
    if entries.len() < REFINED_ROWS_MIN || depth > REFINED_BYTES_MAX {
        return cancel.sort_by(entries, |a, b| compare(levels, a.1, b.1));
    }
    let load = |entries: &mut [Entry]| {
        for entry in entries {
            entry.0 = match level {
                Level::Word(offset) => entry.1.word(*offset) as u64,
                Level::Bytes(field, descending) => {
                    string_word(&field.bytes(entry.1)[depth..]) ^ u64::from(*descending).wrapping_neg()
                }
            }
        }
        cancel.check()
    };
    let settle = |entries: &mut [Entry]| {
        entries.chunk_by_mut(|a, b| a.0 == b.0).try_for_each(|ties| match level {
            _ if ties.len() == 1 => Ok(()),
            Level::Bytes(field, _) if field.bytes(ties[0].1).len() > depth + STRING_BYTES_IN_WORD => {
                refine(order, depth + STRING_BYTES_IN_WORD, ties)
            }
            _ => refine(Order { levels: &levels[1..], ..order }, 0, ties),
        })
    };
    if entries.len() < PARALLEL_ENTRIES_MIN {
        load(entries)?;
        radix::sort(entries, cancel)?;
        return settle(entries);
    }
    pool::map(entries.chunks_mut(PIECE_ROWS), cancel, load)?;
    radix::sort(entries, cancel)?;
    let pieces = std::iter::from_fn(|| {
        let last = entries.get(PIECE_ROWS).or(entries.last())?.0;
        let len = entries.partition_point(|entry| entry.0 <= last);
        entries.split_off_mut(..len)
    });
    pool::map(pieces, cancel, settle).map(drop)
}

/// The first seven bytes, and then how many there are, with 8 for "more".
#[inline]
fn string_word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&first) => u64::from_be_bytes(first) & !0xff | 8,
        None => {
            u64::from_be_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))) | bytes.len() as u64
        }
    }
}

/// The offsets of the leading words that a top-N compares with its bound.
pub fn bound_words(levels: &[Level]) -> impl Iterator<Item = usize> {
    levels.iter().take(2).map_while(|level| if let Level::Word(offset) = level { Some(*offset) } else { None })
}

/// Once a top-N has collected many more rows than it needs, drops those that cannot win and tightens its bound.
pub fn keep_best(local: &mut Local, levels: &[Level], limit: usize) -> Result<()> {
    if local.pages_in_memory(0).map(|page| page.len).sum::<usize>()
        < limit.saturating_mul(2).saturating_add(BATCH_ROWS / 8)
    {
        return Ok(());
    }
    let mut rows: Vec<_> = local.pages_in_memory(0).flat_map(Page::rows).collect();
    let last = *rows.select_nth_unstable_by(limit - 1, |&a, &b| compare(levels, a, b)).1;
    for (index, offset) in bound_words(levels).enumerate() {
        local.words().set_word(word::BOUND + index * 8, last.word(offset));
    }
    let _pages = local.take_pages(0);
    rows[..limit].iter().try_for_each(|row| local.append(0).map(|kept| row.copy_to(kept, local.sink.shape.width)))
}
