//! Builds a batch's selection vector from tests that cannot fail, and so can run in any order.
//!
//! Ranges, and sets over byte-wide columns, run first over the whole batch as bit masks. The other tests then refine
//! the selection, those that have dropped the most first.

use wimble_ir::Width;

use super::{Pattern, Vector, simd};
use crate::runtime::key_set::{KeySet, Members, bloom_bits};
use crate::runtime::view::View;
use crate::runtime::{BATCH_ROWS, mix};

/// Batches between one look at the tests' records and the next.
const REVIEW_BATCHES: usize = 16;
/// An optional test that passes more than this share of its rows rests for some reviews.
const USEFUL_PASS_RATE_MAX: f64 = 0.85;
const RESTING_REVIEWS: u32 = 15;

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
    /// For a byte-wide column: the base that the table was made for, and which bytes pass.
    table: Option<(i64, Box<[u8; 256]>)>,
}

impl Record {
    fn pass_rate(&self) -> f64 {
        self.passed as f64 / self.seen.max(1) as f64
    }
}

pub struct Filters {
    records: Vec<Record>,
    batches: usize,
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
        Self { records, batches: 0, selection: Box::new([0; _]) }
    }

    pub(super) fn select(&mut self, tests: &[Test], vectors: &[Vector], rows: usize) -> &[u16] {
        self.batches += 1;
        if self.batches.is_multiple_of(REVIEW_BATCHES) {
            self.review(tests);
        }
        let mut mask = [u64::MAX; BATCH_ROWS / 64];
        let mask = &mut mask[..rows.div_ceil(64)];
        mask[mask.len() - 1] >>= rows.wrapping_neg() % 64;
        for record in &mut self.records {
            let Test { column, condition } = &tests[record.test];
            apply_to_mask(condition, &vectors[*column], rows, mask, &mut record.table);
            if mask.iter().all(|&word| word == 0) {
                return &[];
            }
        }
        let mut selected = simd::positions(mask, &mut self.selection);
        for record in self.records.iter_mut().filter(|record| record.resting == 0) {
            let Test { column, condition } = &tests[record.test];
            record.seen += selected;
            selected = refine(condition, &vectors[*column], rows, &mut self.selection[..selected]);
            record.passed += selected;
        }
        &self.selection[..selected]
    }

    fn review(&mut self, tests: &[Test]) {
        for record in &mut self.records {
            let is_optional = matches!(tests[record.test].condition, Condition::In { optional: true, .. });
            let is_useless = is_optional && record.resting == 0 && record.pass_rate() > USEFUL_PASS_RATE_MAX;
            record.resting = if is_useless { RESTING_REVIEWS } else { record.resting.saturating_sub(1) };
        }
        let rank = |record: &Record| {
            let cost = match tests[record.test].condition {
                Condition::Like(..) => 16.0,
                Condition::In { keys: KeySet { members: Members::Bloom(_), .. }, .. } => 3.0,
                _ => 1.0,
            };
            cost / (1.001 - record.pass_rate())
        };
        self.records.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        self.records.iter_mut().for_each(|record| (record.seen, record.passed) = (record.seen / 2, record.passed / 2));
    }
}

fn apply_to_mask(
    condition: &Condition,
    vector: &Vector,
    rows: usize,
    mask: &mut [u64],
    table: &mut Option<(i64, Box<[u8; 256]>)>,
) {
    if let Some(validity) = vector.validity {
        for (word, bytes) in mask.iter_mut().zip(items::<u8>(validity, rows.div_ceil(8)).chunks(8)) {
            *word &= u64::from_le_bytes(
                bytes.try_into().unwrap_or_else(|_| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))),
            );
        }
    }
    let offset = |value: i64| value.abs_diff(vector.base);
    match condition {
        Condition::Like(..) => {}
        Condition::NotEqual(value) if (vector.base..=vector.max).contains(value) => {
            // All the other offsets, as a range that wraps around.
            with_values!(vector, rows, values => simd::mask_range(values, offset(*value).wrapping_add(1), u64::MAX - 1, mask));
        }
        Condition::NotEqual(_) => {}
        Condition::In { keys, .. } => {
            let (least, greatest) = match vector.sorted {
                true => {
                    with_values!(vector, rows, values => (value_of(vector, values[0]), value_of(vector, values[rows - 1])))
                }
                false => (vector.base, vector.max),
            };
            let (min, max) = (keys.min.max(least), keys.max.min(greatest));
            match &keys.members {
                _ if min > max => mask.fill(0),
                Members::Bitmap(bits) if vector.width == Width::U8 => {
                    let passes = |value: i64| {
                        (keys.min..=keys.max).contains(&value) && has_bit(bits.words(), value.abs_diff(keys.min))
                    };
                    let make = || {
                        Box::new(std::array::from_fn(
                            |byte| if passes(value_of(vector, byte as u8)) { u8::MAX } else { 0 },
                        ))
                    };
                    table.take_if(|(base, _)| *base != vector.base);
                    simd::mask_bytes(
                        items(vector.values, rows),
                        &table.get_or_insert_with(|| (vector.base, make())).1,
                        mask,
                    );
                }
                Members::Bitmap(bits)
                    if vector.sorted && are_all_clear(bits.words(), min.abs_diff(keys.min), max.abs_diff(keys.min)) =>
                {
                    mask.fill(0)
                }
                _ if (min, max) == (least, greatest) => {}
                _ => {
                    with_values!(vector, rows, values => simd::mask_range(values, offset(min), max.abs_diff(min), mask))
                }
            }
        }
    }
}

#[inline]
fn value_of(vector: &Vector, offset: impl Into<u64>) -> i64 {
    vector.base.wrapping_add(offset.into() as i64)
}

#[inline]
fn has_bit(words: &[u64], index: u64) -> bool {
    words[index as usize / 64] >> (index % 64) & 1 != 0
}

/// Whether a short stretch of a bitmap is known to be empty.
fn are_all_clear(words: &[u64], first: u64, last: u64) -> bool {
    let words = &words[first as usize / 64..=last as usize / 64];
    words.len() <= BATCH_ROWS && words.iter().all(|&word| word == 0)
}

/// Gives the number of rows left. The mask has dropped those outside a set's range.
fn refine(condition: &Condition, vector: &Vector, rows: usize, selection: &mut [u16]) -> usize {
    match condition {
        Condition::In { keys: KeySet { members: Members::Bitmap(bits), min, .. }, .. } if vector.width != Width::U8 => {
            let shift = vector.base.wrapping_sub(*min) as u64;
            with_values!(vector, rows, values => simd::retain_in_bitmap(values, shift, bits.words(), selection))
        }
        Condition::In { keys: KeySet { members: Members::Bloom(bits), .. }, .. } => {
            let words = bits.words::<u64>();
            with_values!(vector, rows, values => simd::retain(selection, |row| {
                let hash = mix(value_of(vector, values[row]));
                !words[hash as usize & (words.len() - 1)] & bloom_bits(hash) == 0
            }))
        }
        Condition::Like(pattern) => {
            let (views, data) = (items::<u128>(vector.values, rows), items(vector.base as usize, vector.max as usize));
            // A search through the buffer would mostly read strings that are already out.
            if selection.len() < rows / 4 {
                return simd::retain(selection, |row| pattern.passes(View::arrow_bytes(&views[row], data)));
            }
            let mut passes = pattern.tester(data);
            simd::retain(selection, |row| passes(&views[row]))
        }
        _ => selection.len(),
    }
}
