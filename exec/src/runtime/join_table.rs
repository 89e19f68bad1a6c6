//! The build side of a join, with no chains: the rows of one slot lie together.
//!
//! A row starts with its tag, which is its key if that is one integer, and otherwise the hash of its keys.
//! Where the tags are dense, a tag's slot is its rank in a bitmap of them, so a probe neither hashes nor compares.
//! Otherwise it is the top bits of the tag's hash, behind a Bloom filter.

use std::sync::Arc;

use wimble_sql::{Result, bail};
use wimble_storage::memory::Budget;
use wimble_storage::pool;

use super::key_set::{KeySet, Members, PARALLEL_ROWS_MIN, share_out};
use super::memory::Block;
use super::rows::{Field, Page, Row};
use super::sink::count_rows;
use super::{bloom, prefetch, radix};
use crate::run::Run;

/// Rows whose places are looked up, and prefetched, together.
const PLACED_TOGETHER: usize = 64;
/// A large input is first dealt into parts by ranges of slots, so that each part is put in order within the cache.
const PART_ROWS: usize = 1 << 13;
const PARTS_MAX: usize = 512;
/// A thread deals about this many rows at a time.
const DEALT_ROWS: usize = 1 << 19;
pub const SPILLED_PART_BITS: u32 = 8;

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
        run: &Run,
        pages: &[Page],
        width: usize,
        tag: &Field,
        keys: KeySet,
        order: Option<usize>,
    ) -> Result<Self> {
        let (len, budget) = (count_rows(pages), run.budget());
        let (mut table, slots) = Self::empty(run, len, width, keys, |bytes| Block::new(budget, bytes, false))?;
        if slots >= len && !table.is_hashed() {
            table.place_unique(run, pages, tag)?;
            return Ok(table);
        }
        let parts = if len < PARALLEL_ROWS_MIN { 1 } else { (len / PART_ROWS).min(PARTS_MAX) };
        let part_slots = slots.div_ceil(parts).next_power_of_two();
        let (_dealt, parts) = match parts {
            1 => (None, vec![pages.to_vec()]),
            _ => table.deal(run, pages, tag, slots, part_slots).map(|(block, parts)| (Some(block), parts))?,
        };
        table.place_parts(run, &parts, part_slots, tag, order, Block::zeroed(budget, (slots + 2) * 4)?)?;
        Ok(table)
    }

    /// What [`Self::new`] takes besides the pages.
    pub fn bytes_to_build(len: usize, width: usize) -> usize {
        len * (2 * width + 12)
    }

    /// A table in spill files, of rows that are cut up by [`spilled_part`].
    /// A probe that comes in the order of those parts reads only one part of it at a time.
    pub fn on_disk(run: &Run, parts: &[Vec<Page>], width: usize, tag: &Field, order: Option<usize>) -> Result<Self> {
        // A real filter would be read at random.
        let mut passes_all = Block::zeroed(run.budget(), 8)?;
        passes_all.words_mut().fill(u64::MAX);
        let keys = KeySet { min: i64::MIN, max: i64::MAX, members: Members::Bloom(Arc::new(passes_all)) };
        let len = parts.iter().map(|pages| count_rows(pages)).sum();
        let (mut table, slots) = Self::empty(run, len, width, keys, |bytes| run.disk_block(bytes))?;
        let slots = slots.max(parts.len());
        table.shift = 64 - slots.ilog2();
        table.place_parts(run, parts, slots / parts.len(), tag, order, run.disk_block((slots + 2) * 4)?)?;
        Ok(table)
    }

    /// Also gives the number of slots.
    fn empty(
        run: &Run,
        len: usize,
        width: usize,
        keys: KeySet,
        allocate: impl FnOnce(usize) -> Result<Block>,
    ) -> Result<(Self, usize)> {
        if len >= u32::MAX as usize {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a join cannot hold more than {} rows on its smaller side", u32::MAX);
        }
        // One more row lets code form the address of the slot after the last.
        let rows = allocate((len + 1) * width)?;
        let mut table = Self { keys, ranks: None, shift: 0, offsets: None, rows, len, width, repeats_max: 1 };
        table.index(run.budget()).map(|slots| (table, slots))
    }

    /// Part `i` has the rows of the `i`th `part_slots` slots.
    fn place_parts(
        &mut self,
        run: &Run,
        parts: &[Vec<Page>],
        part_slots: usize,
        tag: &Field,
        order: Option<usize>,
        mut offsets: Block,
    ) -> Result<()> {
        let starts = parts.iter().scan(0, |start, pages| Some(std::mem::replace(start, *start + count_rows(pages))));
        let [_, ends @ .., _] = offsets.words_mut() else { unreachable!("there is one more on each side") };
        let repeats = run.in_parallel(ends.chunks_mut(part_slots).zip(parts).zip(starts), |((ends, pages), start)| {
            let repeats = self.place_part(run, pages, tag, start, ends, part_slots - 1)?;
            order.map_or(Ok(()), |order| self.sort_slots(run, start, ends, order)).map(|()| repeats)
        });
        self.repeats_max = repeats?.into_iter().fold(1, usize::max);
        self.offsets = Some(offsets);
        Ok(())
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
    #[inline(always)]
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

    #[inline(always)]
    fn slot_of(&self, row: Row, tag: &Field) -> usize {
        self.slot(tag.bits(row) as i64)
    }

    /// Copies each row to its slot, a group at a time so that their cache misses overlap.
    fn place_unique(&self, run: &Run, pages: &[Page], tag: &Field) -> Result<()> {
        let place = |pages: &[Page]| {
            let mut targets = [Row(0); PLACED_TOGETHER];
            for group in pages.iter().flat_map(|page| page.chunks(PLACED_TOGETHER)) {
                for (row, target) in group.rows().zip(&mut targets) {
                    *target = self.row(self.slot_of(row, tag));
                    prefetch(target.0);
                }
                group.rows().zip(targets).for_each(|(row, target)| row.copy_to(target, self.width));
            }
            Ok(())
        };
        run.in_parallel(share_out(pages, usize::MAX), place).map(drop)
    }

    /// Copies the rows so that those of each `part_slots` lie together. Gives the copy, and each part's rows in it.
    fn deal(
        &self,
        run: &Run,
        pages: &[Page],
        tag: &Field,
        slots: usize,
        part_slots: usize,
    ) -> Result<(Block, Vec<Vec<Page>>)> {
        let (block, width, shift) =
            (Block::new(run.budget(), self.len * self.width, false)?, self.width, part_slots.ilog2());
        let (shares, parts) =
            (share_out(pages, pool::threads().max(self.len / DEALT_ROWS)), slots.div_ceil(part_slots));
        let count = |pages: &[Page]| {
            let mut bytes = vec![0; parts];
            pages.iter().for_each(|page| page.rows().for_each(|row| bytes[self.slot_of(row, tag) >> shift] += width));
            Ok(bytes)
        };
        let (mut cursors, mut end): (Vec<_>, _) = (run.in_parallel(shares.clone(), count)?, block.address());
        let parts = (0..parts).map(|part| {
            let start = end;
            cursors.iter_mut().for_each(|cursors| end += std::mem::replace(&mut cursors[part], end));
            vec![Page { first: Row(start), len: (end - start) / width, width }]
        });
        let parts = parts.collect();
        run.in_parallel(shares.zip(cursors), |(pages, mut cursors)| {
            for page in pages {
                for row in page.rows() {
                    let cursor = &mut cursors[self.slot_of(row, tag) >> shift];
                    row.copy_to(Row(*cursor), width);
                    *cursor += width;
                    prefetch(*cursor + 128);
                }
            }
            Ok(())
        })?;
        Ok((block, parts))
    }

    /// Puts one part's rows in the order of their slots, from row `start` on, and writes where each slot ends.
    /// Gives the most rows that share a tag, or a bound on it.
    fn place_part(
        &self,
        run: &Run,
        pages: &[Page],
        tag: &Field,
        start: usize,
        ends: &mut [u32],
        slot_mask: usize,
    ) -> Result<usize> {
        let slot_of = |row| self.slot_of(row, tag) & slot_mask;
        pages.iter().for_each(|page| page.rows().for_each(|row| ends[slot_of(row)] += 1));
        let fullest = ends.iter().copied().max().unwrap_or(0) as usize;
        ends.iter_mut().fold(start as u32, |start, end| start + std::mem::replace(end, start));
        for page in pages {
            run.checkpoint()?;
            for row in page.rows() {
                let end = &mut ends[slot_of(row)];
                row.copy_to(self.row(*end as usize), self.width);
                *end += 1;
            }
        }

        /// More than chance would put in one slot.
        const SLOT_ROWS_MAX: usize = 24;
        let tag_at = |index: u32| tag.bits(self.row(index as usize));
        let is_unique = |(first, &end): (u32, &u32)| {
            (first + 1..end).all(|later| (first..later).all(|earlier| tag_at(earlier) != tag_at(later)))
        };
        let mut each_slot = [start as u32].into_iter().chain(ends.iter().copied()).zip(&*ends);
        Ok(if self.is_hashed() && fullest <= SLOT_ROWS_MAX && each_slot.all(is_unique) { 1 } else { fullest.max(1) })
    }

    fn sort_slots(&self, run: &Run, start: usize, ends: &[u32], order: usize) -> Result<()> {
        let (mut first, width) = (start, self.width);
        for end in ends.iter().map(|&end| end as usize) {
            let slot = Page { first: self.row(first), len: end - std::mem::replace(&mut first, end), width };
            if slot.rows().is_sorted_by_key(|row| row.word(order)) {
                continue;
            }
            let (copy, mut room) = (run.block(slot.len * width)?, run.block(2 * slot.len * size_of::<radix::Entry>())?);
            let ((entries, spare), cancel) = (room.words_mut::<radix::Entry>().split_at_mut(slot.len), &run.env.cancel);
            let copies = Page { first: Row(copy.address()), ..slot };
            for ((entry, row), copy) in entries.iter_mut().zip(cancel.until_set(slot.rows())).zip(copies.rows()) {
                row.copy_to(copy, width);
                *entry = ((row.word(order) ^ i64::MIN) as u64, copy);
            }
            radix::deal(entries, spare, false, cancel)?;
            run.in_parallel(
                entries.chunks(PARALLEL_ROWS_MIN).zip(slot.chunks(PARALLEL_ROWS_MIN)),
                |(entries, page)| {
                    entries.iter().zip(page.rows()).for_each(|((_, row), place)| row.copy_to(place, width));
                    Ok(())
                },
            )?;
        }
        Ok(())
    }
}

/// The high bits of a tag's slot, in a table on disk.
pub fn spilled_part(tag: i64) -> usize {
    (bloom::hash(tag) >> (64 - SPILLED_PART_BITS)) as usize
}
