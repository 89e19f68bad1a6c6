//! Builds a batch's selection vector from tests that cannot fail, and so can run in any order.
//!
//! Tests run in the order that has dropped the most rows for the least work. While many rows are left, a test reads its
//! whole column into a bit mask. Once few are, it reads only those in the selection.

use wimble_ir::Width;

use super::simd::{self, Lane};
use super::{Batch, Pattern, Vector};
use crate::runtime::key_set::{KeySet, Members};
use crate::runtime::view::View;
use crate::runtime::{BATCH_ROWS, bloom};

/// Batches between one look at the tests' records and the next.
const REVIEW_BATCHES: usize = 16;
/// An optional test that passes more than this share of its rows rests for some reviews.
const USEFUL_PASS_RATE_MAX: f64 = 0.85;
const RESTING_REVIEWS: u32 = 15;
/// A mask is quicker than a selection while one row in this many is left: for a comparison, and for a lookup.
const COMPARED_AS_MASK_ONE_IN: usize = 32;
const LOOKED_UP_AS_MASK_ONE_IN: usize = 5;

/// Passes no row whose column is NULL.
pub struct Test {
    pub column: usize,
    pub condition: Condition,
}

pub enum Condition {
    /// On integers or codes. An `optional` one comes from a join, which will drop the rows anyway.
    In {
        keys: KeySet,
        optional: bool,
    },
    NotEqual(i64),
    /// On views.
    Like(Box<Pattern>),
}

#[derive(Clone, Default)]
struct Record {
    test: usize,
    seen: usize,
    passed: usize,
    resting: u32,
    table: ByteTable,
}

/// For a byte-wide column: the base that the table was made for, and which bytes pass.
type ByteTable = Option<(i64, Box<[u8; 256]>)>;

impl Record {
    fn pass_rate(&self) -> f64 {
        self.passed as f64 / self.seen.max(1) as f64
    }
}

pub struct Filters {
    records: Vec<Record>,
    batches: usize,
    rows: Rows,
}

/// The rows of a batch that are left.
struct Rows {
    batch: usize,
    left: usize,
    /// Whether they are in the mask, or else in the selection.
    is_masked: bool,
    mask: [u64; BATCH_ROWS / 64],
    selection: Box<[u16; BATCH_ROWS + simd::SELECTION_SLACK]>,
}

/// Runs `$body` with `$values` bound to the first `$rows` integers of a vector, whatever their width.
macro_rules! with_values {
    ($vector:expr, $rows:expr, $values:ident => $body:expr) => {
        match $vector.width {
            Width::U8 => with_values!(u8, $vector, $rows, $values => $body),
            Width::U16 => with_values!(u16, $vector, $rows, $values => $body),
            Width::U32 => with_values!(u32, $vector, $rows, $values => $body),
            _ => with_values!(u64, $vector, $rows, $values => $body),
        }
    };
    ($ty:ty, $vector:expr, $rows:expr, $values:ident => $body:expr) => {{
        let $values = items::<$ty>($vector.values, $rows);
        $body
    }};
}

fn items<'a, T>(address: usize, len: usize) -> &'a [T] {
    // SAFETY: a vector points at a batch of aligned items, which the reader holds while it filters.
    unsafe { std::slice::from_raw_parts(address as *const T, len) }
}

impl Filters {
    pub fn new(tests: usize) -> Self {
        let records = (0..tests).map(|test| Record { test, ..Record::default() }).collect();
        let rows = Rows { batch: 0, left: 0, is_masked: true, mask: [0; _], selection: Box::new([0; _]) };
        Self { records, batches: 0, rows }
    }

    pub(super) fn select(&mut self, tests: &[Test], batch: &mut Batch) -> &[u16] {
        self.batches += 1;
        if self.batches.is_multiple_of(REVIEW_BATCHES) {
            self.review(tests);
        }
        self.rows.reset(batch.len());
        for record in self.records.iter_mut().filter(|record| record.resting == 0) {
            let Test { column, condition } = &tests[record.test];
            record.seen += self.rows.left;
            self.rows.test(condition, &batch.vector(*column), &mut record.table);
            record.passed += self.rows.left;
            if self.rows.left == 0 {
                return &[];
            }
        }
        self.rows.selection()
    }

    fn review(&mut self, tests: &[Test]) {
        for record in &mut self.records {
            let is_optional = matches!(tests[record.test].condition, Condition::In { optional: true, .. });
            let is_useless = is_optional && record.resting == 0 && record.pass_rate() > USEFUL_PASS_RATE_MAX;
            record.resting = if is_useless { RESTING_REVIEWS } else { record.resting.saturating_sub(1) };
        }
        let rank = |record: &Record| {
            let cost = match tests[record.test].condition {
                Condition::Like(..) => 40.0,
                Condition::In { keys: KeySet { members: Members::Bloom(_), .. }, .. } => 8.0,
                Condition::In { keys: KeySet { members: Members::Bitmap(_), .. }, .. } => 2.5,
                _ => 1.0,
            };
            cost / (1.001 - record.pass_rate())
        };
        self.records.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        self.records.iter_mut().for_each(|record| (record.seen, record.passed) = (record.seen / 2, record.passed / 2));
    }
}

impl Rows {
    fn reset(&mut self, rows: usize) {
        (self.batch, self.left, self.is_masked, self.mask) = (rows, rows, true, [u64::MAX; _]);
        self.mask[(rows - 1) / 64] >>= rows.wrapping_neg() % 64;
    }

    fn selection(&mut self) -> &mut [u16] {
        if std::mem::take(&mut self.is_masked) {
            simd::positions(&self.mask[..self.batch.div_ceil(64)], &mut self.selection);
        }
        &mut self.selection[..self.left]
    }

    /// Narrows the mask, if the rows are in it and one in `one_in` is left. Tells whether it did.
    #[inline]
    fn narrow_mask(&mut self, one_in: usize, narrow: impl FnOnce(&mut [u64])) -> bool {
        let is_dense = self.is_masked && self.left >= self.batch / one_in;
        if is_dense {
            let mask = &mut self.mask[..self.batch.div_ceil(64)];
            narrow(mask);
            self.left = simd::count(mask);
        }
        is_dense
    }

    #[inline]
    fn retain(&mut self, passes: impl FnMut(usize) -> bool) {
        self.left = simd::retain(self.selection(), passes);
    }

    fn test(&mut self, condition: &Condition, vector: &Vector, table: &mut ByteTable) {
        match condition {
            Condition::In { keys, .. } => {
                with_values!(vector, self.batch, values => self.keep_members(keys, values, vector, table))
            }
            Condition::NotEqual(value) if (vector.base..=vector.max).contains(value) => {
                // All the other offsets, as a range that wraps around.
                let first = value.abs_diff(vector.base).wrapping_add(1);
                with_values!(vector, self.batch, values => self.keep_range(values, first, u64::MAX - 1));
            }
            Condition::NotEqual(_) => {}
            Condition::Like(pattern) => self.keep_matches(pattern, vector),
        }
        if let Some(validity) = vector.validity.filter(|_| self.left > 0) {
            self.keep_valid(items(validity, self.batch.div_ceil(8)));
        }
    }

    fn keep_valid(&mut self, validity: &[u8]) {
        let narrow = |mask: &mut [u64]| {
            let (words, rest) = validity.as_chunks();
            let last = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
            mask.iter_mut()
                .zip(words.iter().chain([&last]))
                .for_each(|(word, bytes)| *word &= u64::from_le_bytes(*bytes));
        };
        if !self.narrow_mask(usize::MAX, narrow) {
            self.retain(|row| validity[row / 8] >> (row % 8) & 1 != 0);
        }
    }

    /// Keeps the values from `first` to `first + span`, both cut to the values' width.
    fn keep_range<T: Lane>(&mut self, values: &[T], first: u64, span: u64) {
        let (first, span) = (T::truncate(first), T::truncate(span));
        if !self.narrow_mask(COMPARED_AS_MASK_ONE_IN, |mask| simd::mask_range(values, first, span, mask)) {
            self.retain(|row| values[row].minus(first) <= span);
        }
    }

    fn keep_members<T: Lane>(&mut self, keys: &KeySet, values: &[T], vector: &Vector, table: &mut ByteTable) {
        let (least, greatest) = match vector.sorted {
            true => (value_of(vector, values[0]), value_of(vector, values[values.len() - 1])),
            false => (vector.base, vector.max),
        };
        let (min, max) = (keys.min.max(least), keys.max.min(greatest));
        if min > max {
            return self.left = 0;
        }
        let (first, span) = (min.abs_diff(vector.base), max.abs_diff(min));
        match &keys.members {
            Members::All if (min, max) == (least, greatest) => {}
            Members::All => self.keep_range(values, first, span),
            Members::Bitmap(bits) => {
                let (words, first_bit) = (bits.words(), min.abs_diff(keys.min));
                if vector.sorted && are_all_clear(words, first_bit, first_bit + span) {
                    return self.left = 0;
                }
                let members = simd::Bitmap { words, first, span, first_bit };
                let is_done = match vector.width {
                    Width::U8 => self.narrow_mask(COMPARED_AS_MASK_ONE_IN, |mask| {
                        let make = || (vector.base, Box::new(byte_table(keys, words, vector)));
                        table.take_if(|(base, _)| *base != vector.base);
                        simd::mask_bytes(items(vector.values, values.len()), &table.get_or_insert_with(make).1, mask)
                    }),
                    _ => self.narrow_mask(LOOKED_UP_AS_MASK_ONE_IN, |mask| simd::mask_members(values, members, mask)),
                };
                if !is_done {
                    self.retain(|row| members.contains(values[row].into()));
                }
            }
            Members::Bloom(bits) => {
                let (words, base) = (bits.words(), vector.base);
                if span < greatest.abs_diff(least) / 2 {
                    self.keep_range(values, first, span);
                }
                if !self.narrow_mask(LOOKED_UP_AS_MASK_ONE_IN, |mask| simd::mask_bloom(values, base, words, mask)) {
                    self.retain(|row| bloom::may_contain(words, value_of(vector, values[row])));
                }
            }
        }
    }

    fn keep_matches(&mut self, pattern: &Pattern, vector: &Vector) {
        let views = items::<u128>(vector.values, self.batch);
        let data = items(vector.base as usize, vector.max as usize);
        // A search through the buffer would mostly read strings that are already out.
        if self.left < self.batch / 4 {
            return self.retain(|row| pattern.passes(View::arrow_bytes(&views[row], data)));
        }
        let mut passes = pattern.tester(data);
        self.retain(|row| passes(&views[row]));
    }
}

fn byte_table(keys: &KeySet, words: &[u64], vector: &Vector) -> [u8; 256] {
    let members = simd::Bitmap { words, first: keys.min as u64, span: keys.max.abs_diff(keys.min), first_bit: 0 };
    std::array::from_fn(|byte| if members.contains(value_of(vector, byte as u8) as u64) { u8::MAX } else { 0 })
}

#[inline]
fn value_of(vector: &Vector, offset: impl Into<u64>) -> i64 {
    vector.base.wrapping_add(offset.into() as i64)
}

/// Whether a short stretch of a bitmap is known to be empty.
fn are_all_clear(words: &[u64], first: u64, last: u64) -> bool {
    let words = &words[first as usize / 64..=last as usize / 64];
    words.len() <= BATCH_ROWS && words.iter().all(|&word| word == 0)
}
