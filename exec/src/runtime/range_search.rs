//! Finds the part of a join's sorted rows that lies within each probe row's bounds.
//!
//! Each step of a binary search waits for memory. So several searches advance in step, and their misses overlap.

use std::hint::select_unpredictable;

use wimble_ir::Width;
use wimble_sql::Result;

use super::expand::Expander;
use super::rows::Row;
use super::task::Context;

/// Byte offsets of the words of one probe row's search.
pub mod search_word {
    /// The indexes of its first row and of the one after its last, which the search narrows.
    pub const FIRST: usize = 0;
    pub const END: usize = 8;
    /// Both are inclusive.
    pub const LOWER: usize = 16;
    pub const UPPER: usize = 24;
    pub const BYTES: usize = 32;
}

const LANES: usize = 32;

/// It gives each row back once, with its search done.
#[derive(Clone)]
pub struct RangeSearch {
    /// The offsets of two buffers in the frame.
    pub searches: usize,
    pub parents: usize,
    /// The word that the table's first row is sorted by, and the width of a row.
    pub words: Row,
    pub width: usize,
    pub has_lower: bool,
    pub has_upper: bool,
    pub rows_left: usize,
}

impl RangeSearch {
    /// For each search, the index of the first row that is not before its bound.
    #[inline(always)]
    fn partition_points(&self, searches: &[Row], bound: usize, is_before: impl Fn(i64, i64) -> bool) -> [i64; LANES] {
        let (mut lows, mut lens, mut bounds) = ([0; LANES], [0; LANES], [0; LANES]);
        for (lane, search) in searches.iter().enumerate() {
            let (first, end) = (search.word(search_word::FIRST), search.word(search_word::END));
            (lows[lane], lens[lane], bounds[lane]) = (first, end - first, search.word(bound));
        }
        for _ in 0..lens.iter().max().map_or(0, |len| len.cast_unsigned().bit_width()) {
            for ((low, len), bound) in lows.iter_mut().zip(&mut lens).zip(bounds).filter(|((_, len), _)| **len > 0) {
                let half = *len / 2;
                let goes_right = is_before(self.words.word((*low + half) as usize * self.width), bound);
                (*low, *len) = select_unpredictable(goes_right, (*low + half + 1, *len - half - 1), (*low, half));
            }
        }
        lows
    }
}

impl Expander for RangeSearch {
    fn start(&mut self, _: Row, parents: usize) {
        self.rows_left = parents;
    }

    fn fill(&mut self, frame: Row, _: &Context) -> Result<usize> {
        let rows = std::mem::take(&mut self.rows_left);
        (0..rows).for_each(|row| frame.store(Width::U16, self.parents + row * 2, row as i128));
        for first in (0..rows).step_by(LANES) {
            let searches: [_; LANES] =
                std::array::from_fn(|lane| frame.at(self.searches + (first + lane) * search_word::BYTES));
            let searches = &searches[..LANES.min(rows - first)];
            // Both searches cover the whole slot, so the second finds most of its steps in cache.
            let firsts =
                self.has_lower.then(|| self.partition_points(searches, search_word::LOWER, |word, bound| word < bound));
            let ends = self
                .has_upper
                .then(|| self.partition_points(searches, search_word::UPPER, |word, bound| word <= bound));
            for (lane, search) in searches.iter().enumerate() {
                let first = firsts.as_ref().map_or(search.word(search_word::FIRST), |firsts| firsts[lane]);
                let end = ends.as_ref().map_or(search.word(search_word::END), |ends| ends[lane]);
                search.set_word(search_word::FIRST, first);
                search.set_word(search_word::END, end.max(first));
            }
        }
        Ok(rows)
    }
}
