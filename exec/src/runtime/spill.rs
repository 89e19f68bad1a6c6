//! Decides when rows leave memory, and copies them with their strings.
//!
//! A sink spills once it holds a fair amount and the budget is short even after the cache has given way.
//! What is then read from disk is not `stable`: a later sink copies its strings, and does not reach back at random.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wimble_sql::Result;
use wimble_storage::pool;

use super::disk::RESIDENT_SHARE;
use super::memory::Block;
use super::rows::{Field, Page, Row, Shape};
use super::view::View;
use crate::run::Run;

/// One part in this many of the budget is kept free, for what cannot spill and for the touched pages of what has.
const HEADROOM_SHARE: usize = 4;
/// All the tasks of a sink may hold one part in this many, however short memory is.
const UNSPILLED_SHARE: usize = 32;
/// More statements than this share what this many would hold.
const UNCROWDED_STATEMENTS: usize = 4;
/// Copied rows are cut into pages of this size, which are shared out to threads.
const PAGE_BYTES: usize = 128 << 10;

impl Run {
    /// What a task may hold without looking at the budget.
    pub fn unspilled_bytes(&self) -> usize {
        let share = self.executor.budget.limit() / (pool::statements().div_ceil(UNCROWDED_STATEMENTS)).max(1);
        self.budget().limit().min(share) / UNSPILLED_SHARE / self.threads
    }

    /// Whether the budget has these bytes and its headroom, once the cache has given way.
    pub fn has_room(&self, bytes: usize) -> bool {
        self.budget().make_room(bytes, HEADROOM_SHARE)
    }

    /// How much of a spill file one task may read at random.
    pub fn resident_bytes(&self) -> usize {
        self.budget().limit() / RESIDENT_SHARE / 2 / self.threads
    }

    /// Zeros in a spill file.
    pub fn disk_block(&self, bytes: usize) -> Result<Block> {
        self.checkpoint()?;
        self.spilled_bytes.fetch_add(bytes as u64, Relaxed);
        Ok(Block::mapped(self.executor.disk.map(bytes)?, bytes))
    }

    /// Zeros in memory if there is room, and otherwise on disk.
    pub fn block(&self, bytes: usize) -> Result<Block> {
        let fits = bytes <= self.unspilled_bytes() || self.has_room(bytes);
        fits.then(|| Block::zeroed(self.budget(), bytes).ok()).flatten().map_or_else(|| self.disk_block(bytes), Ok)
    }
}

/// Rows that were copied to disk, each part's together and followed by their strings.
pub struct Copied {
    pub block: Arc<Block>,
    pub parts: Vec<Page>,
}

impl Copied {
    /// Each row comes with its part, and keeps its order there.
    pub fn new(run: &Run, shape: &Shape, rows: impl Iterator<Item = (usize, Row)> + Clone) -> Result<Self> {
        let rows = run.env.cancel.until_set(rows);
        // For each part: its rows' bytes and its strings', and then where the next of each goes.
        let mut cursors: Vec<[usize; 2]> = Vec::new();
        rows.clone().for_each(|(part, row)| {
            cursors.resize(cursors.len().max(part + 1), [0; 2]);
            cursors[part][0] += shape.width;
            for_each_long_string(shape, row, |_, bytes, is_repeat| {
                cursors[part][1] += usize::from(!is_repeat) * bytes.len()
            });
        });
        let block = run.disk_block(cursors.as_flattened().iter().sum())?;
        block.read_ahead(false);
        let mut end = block.address();
        let parts = cursors.iter_mut().map(|cursor| {
            let page = Page { first: Row(end), len: cursor[0] / shape.width, width: shape.width };
            cursor.iter_mut().for_each(|bytes| end += std::mem::replace(bytes, end));
            page
        });
        let parts = parts.collect();
        rows.for_each(|(part, row)| {
            let [next_row, next_string] = &mut cursors[part];
            let copy = Row(std::mem::replace(next_row, *next_row + shape.width));
            row.copy_to(copy, shape.width);
            for_each_long_string(shape, row, |view, bytes, is_repeat| {
                if !is_repeat {
                    Row(bytes.as_ptr() as usize).copy_to(Row(*next_string), bytes.len());
                    *next_string += bytes.len();
                }
                copy.set_word(view + View::ADDRESS_OFFSET, (*next_string - bytes.len()) as i64);
            });
        });
        run.checkpoint()?;
        block.read_ahead(true);
        Ok(Self { block: Arc::new(block), parts })
    }

    /// In one part, which is empty only if there are no rows.
    pub fn in_order(run: &Run, shape: &Shape, rows: impl Iterator<Item = Row> + Clone) -> Result<(Page, Arc<Block>)> {
        let Self { block, parts } = Self::new(run, shape, rows.map(|row| (0, row)))?;
        Ok((parts.first().copied().unwrap_or(Page { first: Row(0), len: 0, width: shape.width }), block))
    }
}

/// Moves the strings of one field of some rows to disk, and leaves the rows where they are.
/// Neighbours that share a string share its copy.
pub fn spill_strings(run: &Run, field: &Field, rows: &[Row]) -> Result<Block> {
    let is_long = |row: Row| !field.is_null(row) && field.bytes(row).len() > View::INLINE_BYTES;
    let rows = Vec::from_iter(rows.iter().copied().filter(|&row| is_long(row)));
    let sharers = Vec::from_iter(rows.chunk_by(|&a, &b| field.bits(a) == field.bits(b)));
    let block = run.disk_block(sharers.iter().map(|rows| field.bytes(rows[0]).len()).sum())?;
    let mut next = block.address();
    for rows in sharers {
        let string = field.bytes(rows[0]);
        Row(string.as_ptr() as usize).copy_to(Row(next), string.len());
        rows.iter().for_each(|row| row.set_word(field.offset + View::ADDRESS_OFFSET, next as i64));
        next += string.len();
    }
    Ok(block)
}

/// Gives each one's view, its bytes, and whether it is the very string before it, as a sort's key often is.
#[inline]
fn for_each_long_string(shape: &Shape, row: Row, mut visit: impl FnMut(usize, &[u8], bool)) {
    let mut before = None;
    for &view in &shape.views {
        // SAFETY: invariants 1 and 2.
        let bytes = unsafe { View::bytes_at(row.at(view).0 as *const View) };
        if bytes.len() > View::INLINE_BYTES {
            visit(view, bytes, before.replace(bytes) == Some(bytes));
        }
    }
}

pub fn cut_into_pages(rows: Page) -> impl Iterator<Item = Page> {
    rows.chunks(PAGE_BYTES.div_ceil(rows.width))
}
