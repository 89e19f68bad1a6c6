//! The build side of a join, with no chains: the rows of one slot lie together.
//!
//! A row starts with its tag, which is its key if that is one integer, and otherwise the hash of its keys.
//! Where the tags are dense, a tag's slot is its rank in a bitmap of them, so a probe neither hashes nor compares.
//! Otherwise it is the top bits of the tag's hash, behind a Bloom filter.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use wimble_sql::{Result, bail};
use wimble_storage::memory::Budget;

use super::key_set::{KeySet, Members, PARALLEL_ROWS_MIN, share_out};
use super::memory::Block;
use super::rows::{Field, Page, Row};
use super::sink::count_rows;
use super::{bloom, prefetch};

/// Rows whose places are looked up, and prefetched, together.
const PLACED_TOGETHER: usize = 64;

pub struct JoinTable {
    pub keys: KeySet,
    /// For a bitmap of keys: the number of keys before each of its words.
    pub ranks: Option<Block>,
    /// For hashed keys: how far a hash is shifted to give its slot.
    pub shift: u32,
    /// The first row of each slot, and then the end. `None` if each slot holds exactly one row.
    pub offsets: Option<Block>,
    pub rows: Block,
    pub len: usize,
    pub width: usize,
    /// The most rows that share a tag, or a bound on it.
    pub repeats_max: usize,
}

impl JoinTable {
    /// `order` is a word by which each slot's rows are sorted.
    pub fn new(
        budget: &Arc<Budget>,
        pages: &[Page],
        width: usize,
        tag: &Field,
        keys: KeySet,
        order: Option<usize>,
    ) -> Result<Self> {
        let len = count_rows(pages);
        if len >= u32::MAX as usize {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a join cannot hold more than {} rows on its smaller side", u32::MAX);
        }
        // One more row lets code form the address of the slot after the last.
        let rows = Block::new(budget, (len + 1) * width, false)?;
        let mut table = Self { keys, ranks: None, shift: 0, offsets: None, rows, len, width, repeats_max: 1 };
        let slots = table.index(budget)?;
        let slot_of = |table: &Self, row| table.slot(tag.bits(row) as i64);
        if slots >= len && !table.is_hashed() {
            table.place(pages, |row| slot_of(&table, row), |slot| slot);
            return Ok(table);
        }

        // Counts go two places on, so that handing out places turns `offsets[slot + 1]` into the slot's end.
        let mut offsets = Block::zeroed(budget, (slots + 2) * 4)?;
        let counts = offsets.counters();
        in_groups(
            pages,
            |row| slot_of(&table, row),
            |&slot| counts[slot + 2].as_ptr() as usize,
            |_, slot| {
                counts[slot + 2].fetch_add(1, Relaxed);
            },
        );
        let mut total = 0;
        for count in offsets.words_mut::<u32>() {
            table.repeats_max = table.repeats_max.max(*count as usize);
            total += *count;
            *count = total;
        }
        let places = offsets.counters();
        table.place(pages, |row| slot_of(&table, row), |slot| places[slot + 1].fetch_add(1, Relaxed) as usize);
        if let Some(order) = order {
            table.sort_slots(budget, tag, order)?;
        }
        if table.is_hashed() && table.tags_are_unique(&offsets.words()[..=slots], tag) {
            table.repeats_max = 1;
        }
        table.offsets = Some(offsets);
        Ok(table)
    }

    pub fn is_hashed(&self) -> bool {
        matches!(self.keys.members, Members::Bloom(_))
    }

    pub fn row(&self, index: usize) -> Row {
        Row(self.rows.address() + index * self.width)
    }

    /// Prepares [`Self::slot`], and gives the number of slots.
    fn index(&mut self, budget: &Arc<Budget>) -> Result<usize> {
        Ok(match &self.keys.members {
            Members::All if self.keys.is_empty() => 0,
            Members::All => self.keys.max.abs_diff(self.keys.min) as usize + 1,
            Members::Bitmap(bits) => {
                let ranks = self.ranks.insert(Block::zeroed(budget, bits.bytes() / 2)?).words_mut::<u32>();
                let count_on = |total, (rank, word): (&mut u32, &u64)| {
                    *rank = total;
                    total + word.count_ones()
                };
                ranks.iter_mut().zip(bits.words()).fold(0, count_on) as usize
            }
            Members::Bloom(_) => {
                let slots = self.len.next_power_of_two().max(2);
                self.shift = 64 - slots.ilog2();
                slots
            }
        })
    }

    /// The slot of a tag that the table holds.
    #[inline]
    fn slot(&self, tag: i64) -> usize {
        let offset = tag.wrapping_sub(self.keys.min) as usize;
        match (&self.keys.members, &self.ranks) {
            (Members::Bitmap(bits), Some(ranks)) => {
                let before = bits.words::<u64>()[offset / 64] & ((1 << (offset % 64)) - 1);
                (ranks.words::<u32>()[offset / 64] + before.count_ones()) as usize
            }
            (Members::Bloom(_), _) => (bloom::hash(tag) >> self.shift) as usize,
            _ => offset,
        }
    }

    fn place(&self, pages: &[Page], slot: impl Fn(Row) -> usize + Sync, place: impl Fn(usize) -> usize + Sync) {
        in_groups(
            pages,
            |row| self.row(place(slot(row))),
            |target| target.0,
            |row, target| row.copy_to(target, self.width),
        );
    }

    fn sort_slots(&mut self, budget: &Arc<Budget>, tag: &Field, order: usize) -> Result<()> {
        let rows = (0..self.len).map(|index| self.row(index));
        let mut sorted: Vec<_> = rows.map(|row| (self.slot(tag.bits(row) as i64), row.word(order), row)).collect();
        sorted.par_sort_unstable_by_key(|&(slot, word, _)| (slot, word));
        let unsorted = std::mem::replace(&mut self.rows, Block::new(budget, (self.len + 1) * self.width, false)?);
        sorted.iter().enumerate().for_each(|(index, (.., row))| row.copy_to(self.row(index), self.width));
        drop(unsorted);
        Ok(())
    }

    fn tags_are_unique(&self, offsets: &[u32], tag: &Field) -> bool {
        /// More than chance would put in one slot.
        const SLOT_ROWS_MAX: usize = 24;
        let tag_at = |index: u32| tag.bits(self.row(index as usize));
        self.repeats_max <= SLOT_ROWS_MAX
            && offsets.par_windows(2).with_min_len(PARALLEL_ROWS_MIN).all(|slot| {
                (slot[0] + 1..slot[1]).all(|later| (slot[0]..later).all(|earlier| tag_at(earlier) != tag_at(later)))
            })
    }
}

/// Finds something for each row and then uses it, a group of rows at a time so that their cache misses overlap.
fn in_groups<T: Copy>(
    pages: &[Page],
    find: impl Fn(Row) -> T + Sync,
    address: impl Fn(&T) -> usize + Sync,
    apply: impl Fn(Row, T) + Sync,
) {
    share_out(pages, rayon::current_num_threads()).for_each(|pages| {
        let mut found = Vec::with_capacity(PLACED_TOGETHER);
        for page in pages {
            for start in (0..page.len).step_by(PLACED_TOGETHER) {
                let group = Page {
                    first: page.first.at(start * page.width),
                    len: PLACED_TOGETHER.min(page.len - start),
                    ..*page
                };
                found.clear();
                found.extend(group.rows().map(&find).inspect(|found| prefetch(address(found))));
                group.rows().zip(&found).for_each(|(row, &found)| apply(row, found));
            }
        }
    });
}
