//! Reads a table's chunks a batch at a time, and applies the filters that SIMD does best.
//!
//! A pipeline is generated for one form of each column. A chunk that is held in another, such as a narrower width,
//! is converted batch by batch, so that encodings do not multiply the code.

mod filter;
mod like;
mod simd;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use filter::{Condition, Test};
pub use like::Pattern;
use wimble_ir::Width;
use wimble_sql::Result;
use wimble_storage::chunk::{Chunk, Data, Packed};
use wimble_storage::table::{ColumnPath, Split, Table};
use wimble_storage::{remote, with_packed};

use self::filter::Filters;
use super::rows::Row;
use super::source::{Reader, Source, morsel_rows};
use super::task::slot;
use super::{BATCH_ROWS, prefetch};
use crate::form::{Form, Repr};

/// Byte offsets of the words that describe one column's batch in the frame.
pub mod column_word {
    pub const VALUES: usize = 0;
    /// What is added to an integer's offset, or the address of the buffer that views point into.
    pub const BASE: usize = 8;
    pub const VALIDITY: usize = 16;
    pub const BYTES: usize = 24;
}

/// So few selected rows lie too far apart for the processor to foresee them.
const PREFETCHED_ROWS_MAX: usize = BATCH_ROWS / 16;

static ALL_VALID: [u8; BATCH_ROWS / 8] = [u8::MAX; _];

#[derive(Clone)]
pub struct ScanColumn {
    pub form: Form,
    pub width: Width,
    /// The offset of its words in the frame.
    pub slot: usize,
    /// Set once generated code reads it. Otherwise it is only there to be tested.
    pub loaded: Arc<AtomicBool>,
}

impl ScanColumn {
    fn is_loaded(&self) -> bool {
        self.loaded.load(Relaxed)
    }
}

pub enum Chunks {
    /// For each column, a chunk for each split.
    Pinned(Arc<Vec<Vec<Arc<Chunk>>>>),
    OnDemand(Arc<dyn Table>, Vec<ColumnPath>),
    /// One for each split.
    Received(Vec<remote::Batch>),
}

pub struct Scan {
    columns: Vec<ScanColumn>,
    tests: Vec<Test>,
    splits: Vec<Split>,
    chunks: Chunks,
    /// Each a split and a range of its rows.
    morsels: Vec<(usize, std::ops::Range<usize>)>,
}

impl Scan {
    pub fn new(columns: Vec<ScanColumn>, tests: Vec<Test>, splits: Vec<Split>, chunks: Chunks) -> Self {
        let size = match chunks {
            Chunks::Pinned(_) | Chunks::Received(_) => morsel_rows(splits.iter().map(|split| split.rows).sum()),
            Chunks::OnDemand(..) => usize::MAX / 2,
        };
        let cut = |(index, split): (usize, &Split)| {
            let rows = split.rows;
            (0..rows).step_by(size).map(move |start| (index, start..rows.min(start + size)))
        };
        Self { morsels: splits.iter().enumerate().flat_map(cut).collect(), columns, tests, splits, chunks }
    }
}

impl Source for Scan {
    fn morsels(&self) -> usize {
        self.morsels.len()
    }

    fn rows(&self) -> usize {
        self.splits.iter().map(|split| split.rows).sum()
    }

    fn reader(self: Arc<Self>) -> Box<dyn Reader> {
        let (filters, converted) = (Filters::new(self.tests.len()), vec![Vec::new(); self.columns.len()]);
        Box::new(ScanReader { scan: self, chunks: Vec::new(), rows: 0..0, converted, filters })
    }
}

/// One column's batch. It points into a chunk, or a buffer, that the reader holds.
#[derive(Clone, Copy)]
struct Vector {
    values: usize,
    width: Width,
    base: i64,
    /// No integer or code in it is larger, and the least is `base`. For views, the length of their buffer.
    max: i64,
    sorted: bool,
    validity: Option<usize>,
}

struct ScanReader {
    scan: Arc<Scan>,
    chunks: Vec<Arc<Chunk>>,
    rows: std::ops::Range<usize>,
    converted: Vec<Vec<u128>>,
    filters: Filters,
}

/// Some rows of a split.
struct Batch<'a> {
    columns: &'a [ScanColumn],
    chunks: &'a [Arc<Chunk>],
    rows: std::ops::Range<usize>,
    converted: &'a mut [Vec<u128>],
}

impl Batch<'_> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    /// It is valid until the column's next one is made.
    #[inline]
    fn vector(&mut self, column: usize) -> Vector {
        present(&self.columns[column], &self.chunks[column], self.rows.clone(), &mut self.converted[column])
    }
}

impl Reader for ScanReader {
    fn open(&mut self, morsel: usize) -> Result<()> {
        let (split, rows) = self.scan.morsels[morsel].clone();
        self.chunks = match &self.scan.chunks {
            Chunks::Pinned(columns) => columns.iter().map(|chunks| chunks[split].clone()).collect(),
            Chunks::OnDemand(table, paths) => table.read(self.scan.splits[split], paths)?,
            Chunks::Received(batches) => batches[split].chunks.clone(),
        };
        assert!(
            self.chunks.iter().all(|chunk| chunk.rows == self.scan.splits[split].rows),
            "a chunk has its split's rows"
        );
        self.rows = rows;
        Ok(())
    }

    fn next(&mut self, frame: Row) -> Option<usize> {
        let batch = self.rows.start..self.rows.end.min(self.rows.start + BATCH_ROWS);
        if batch.is_empty() {
            return None;
        }
        self.rows.start = batch.end;
        let Scan { columns, tests, .. } = &*self.scan;
        let mut batch = Batch { columns, chunks: &self.chunks, rows: batch, converted: &mut self.converted };
        let (mut selected, mut sparse) = (batch.len(), &[][..]);
        if !tests.is_empty() {
            let selection = self.filters.select(tests, &mut batch);
            frame.set_word(slot::INPUT, selection.as_ptr() as i64);
            selected = selection.len();
            sparse = if selected <= PREFETCHED_ROWS_MAX { selection } else { &[] };
        }
        for (index, column) in columns.iter().enumerate().filter(|(_, column)| selected > 0 && column.is_loaded()) {
            let vector = batch.vector(index);
            sparse.iter().for_each(|&row| prefetch(vector.values + usize::from(row) * vector.width.bytes()));
            frame.set_word(column.slot + column_word::VALUES, vector.values as i64);
            frame.set_word(column.slot + column_word::BASE, vector.base);
            frame.set_word(
                column.slot + column_word::VALIDITY,
                vector.validity.unwrap_or(ALL_VALID.as_ptr() as usize) as i64,
            );
        }
        Some(selected)
    }
}

pub fn packed_width(packed: &Packed) -> Width {
    match packed {
        Packed::U8(_) => Width::U8,
        Packed::U16(_) => Width::U16,
        Packed::U32(_) => Width::U32,
        Packed::U64(_) => Width::Int,
    }
}

/// A batch of the chunk, in the column's form.
#[inline]
fn present(column: &ScanColumn, chunk: &Chunk, batch: std::ops::Range<usize>, buffer: &mut Vec<u128>) -> Vector {
    let width = column.width;
    let in_place = |start: *const u8| start as usize + batch.start * width.bytes();
    let with_buffer = |views: usize, strings: &arrow::array::BinaryViewArray| {
        let data = strings.data_buffers().first().map_or(&[][..], |data| data.as_slice());
        (views, data.as_ptr() as i64, data.len() as i64, false)
    };
    let mut numbers = |packed: &Packed, base: i64| match packed_width(packed) == width {
        true => in_place(packed.bytes().as_ptr()),
        false => with_packed!(packed, values => {
            let offsets = values[batch.clone()].iter().map(|&offset| Into::<u64>::into(offset));
            match width {
                Width::Wide => convert(buffer, offsets.map(|offset| i128::from(base.wrapping_add(offset as i64)))),
                Width::U16 => convert(buffer, offsets.map(|offset| offset as u16)),
                Width::U32 => convert(buffer, offsets.map(|offset| offset as u32)),
                _ => convert(buffer, offsets),
            }
        }),
    };
    let (values, base, max, sorted) = match (&chunk.data, &column.form.repr) {
        (Data::Int { min, max, sorted, offsets }, _) => (numbers(offsets, *min), *min, *max, *sorted),
        (Data::Dictionary { codes, .. }, Repr::Code(dictionary)) => {
            (numbers(codes, 0), 0, dictionary.len() as i64 - 1, false)
        }
        (Data::Dictionary { codes, dictionary }, _) => {
            let views = dictionary.values.views();
            let values = convert(buffer, batch.clone().map(|row| views[codes.get(row) as usize]));
            with_buffer(values, &dictionary.values)
        }
        (Data::Strings(strings), _) => with_buffer(in_place(strings.views().as_ptr().cast()), strings),
        (Data::Float(values), _) => (in_place(values.as_ptr().cast()), 0, 0, false),
        (Data::Wide(values), _) if width == Width::Wide => (in_place(values.as_ptr().cast()), 0, 0, false),
        (Data::Wide(values), _) => {
            let offsets = values[batch.clone()].iter().map(|&value| (value as i64).wrapping_sub(i64::MIN));
            (convert(buffer, offsets), i64::MIN, i64::MAX, false)
        }
    };
    let validity = chunk.nulls.as_ref().map(|nulls| nulls.validity().as_ptr() as usize + batch.start / 8);
    Vector { values, width, base, max, sorted, validity }
}

#[inline]
fn convert<T: Copy>(buffer: &mut Vec<u128>, values: impl Iterator<Item = T>) -> usize {
    const { assert!(size_of::<T>() <= size_of::<u128>()) };
    buffer.resize(BATCH_ROWS, 0);
    // SAFETY: the buffer has room for a batch of any integer type, and is aligned for it.
    let items = unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast::<T>(), BATCH_ROWS) };
    items.iter_mut().zip(values).for_each(|(item, value)| *item = value);
    buffer.as_ptr() as usize
}
