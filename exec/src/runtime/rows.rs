//! Rows of fixed width, as sinks store them.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use wimble_ir::Width;
use wimble_sql::{Class, Datum, Result};

use super::Keep;
use super::memory::Block;
use super::view::View;
use crate::form::{Form, Range, Repr};
use crate::run::Run;

/// The address of a row, or of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Row(pub usize);

impl Row {
    #[inline]
    pub fn at(self, offset: usize) -> Row {
        Row(self.0 + offset)
    }

    #[inline]
    pub fn load(self, width: Width, offset: usize) -> i128 {
        // SAFETY: invariants 1 and 2.
        unsafe { wimble_ir::load(width, (self.0 + offset) as *const u8) }
    }

    #[inline]
    pub fn store(self, width: Width, offset: usize, value: i128) {
        // SAFETY: invariants 1 to 3.
        unsafe { wimble_ir::store(width, (self.0 + offset) as *mut u8, value) }
    }

    #[inline]
    pub fn word(self, offset: usize) -> i64 {
        self.load(Width::Int, offset) as i64
    }

    #[inline]
    pub fn set_word(self, offset: usize, value: i64) {
        self.store(Width::Int, offset, value.into());
    }

    #[inline]
    pub fn copy_to(self, target: Row, width: usize) {
        let (from, to) = (self.0 as *const u8, target.0 as *mut u8);
        // SAFETY: both rows have this width. Copies of a fixed size, overlapping in the middle, need no call.
        unsafe {
            match width {
                8..=16 => [0, width - 8].into_iter().for_each(|at| from.add(at).copy_to_nonoverlapping(to.add(at), 8)),
                17..=32 => {
                    [0, width - 16].into_iter().for_each(|at| from.add(at).copy_to_nonoverlapping(to.add(at), 16))
                }
                _ => from.copy_to_nonoverlapping(to, width),
            }
        }
    }
}

/// One value's place in a row. A row of zeros holds NULL wherever it can.
#[derive(Clone, Debug)]
pub struct Field {
    pub form: Form,
    pub offset: usize,
    pub width: Width,
    /// The offset of a byte that is 1 unless the value is NULL.
    pub present: Option<usize>,
    /// That of its type.
    class: Class,
}

impl Field {
    /// The field as it is read from rows that may be on disk.
    pub fn spilled_if(&self, is_spilled: bool) -> Self {
        match self.form.repr {
            Repr::View { .. } if is_spilled => self.narrowed(Repr::View { stable: false }),
            _ => self.clone(),
        }
    }

    /// The same place, for a form that takes no more room.
    pub fn narrowed(&self, repr: Repr) -> Self {
        Self { width: width_of(&repr), form: Form { repr, ..self.form.clone() }, ..self.clone() }
    }

    #[inline]
    pub fn is_null(&self, row: Row) -> bool {
        self.present.is_some_and(|offset| row.load(Width::U8, offset) == 0)
    }

    #[inline]
    pub fn bits(&self, row: Row) -> i128 {
        row.load(self.width, self.offset)
    }

    #[inline]
    pub fn set_bits(&self, row: Row, bits: Option<i128>) {
        row.store(self.width, self.offset, bits.unwrap_or(0));
        if let Some(offset) = self.present {
            row.store(Width::U8, offset, bits.is_some().into());
        }
    }

    /// The string in a field that holds views.
    #[inline]
    pub fn bytes(&self, row: Row) -> &[u8] {
        // SAFETY: invariants 1 and 2.
        unsafe { View::bytes_at(row.at(self.offset).0 as *const View) }
    }

    #[inline(always)]
    pub fn read(&self, row: Row) -> Datum<'_> {
        self.read_with(row, |value| value)
    }

    #[inline(always)]
    pub fn read_with<'a, T>(&'a self, row: Row, take: impl FnOnce(Datum<'a>) -> T) -> T {
        match (self.class, &self.form.repr) {
            _ if self.is_null(row) => take(Datum::Null),
            (Class::Int, _) => take(Datum::Int(self.bits(row) as i64)),
            (Class::Wide, _) => take(Datum::Wide(self.bits(row))),
            (Class::Float, _) => take(Datum::Float(f64::from_bits(row.word(self.offset) as u64))),
            (class, Repr::Code(dictionary)) => take(View::datum(dictionary.bytes(self.bits(row) as usize), class)),
            (class, _) => take(View::datum(self.bytes(row), class)),
        }
    }

    /// A string is not copied, so it must outlive the row.
    #[inline(always)]
    pub fn write(&self, row: Row, value: Datum) {
        let is_view = matches!(value, Datum::Text(_) | Datum::Bytes(_));
        // A number read as a view would be a wild address.
        if !value.is_null() && is_view != matches!(self.form.repr, Repr::View { .. }) {
            self.refuse(is_view);
        }
        self.set_bits(row, register_bits(value));
    }

    #[cold]
    fn refuse(&self, is_view: bool) -> ! {
        panic!("a {} is no {}", if is_view { "string" } else { "number" }, self.form.ty)
    }

    /// Copies a value from a field that has the same form, but for its NULLs.
    #[inline]
    pub fn copy_from(&self, row: Row, source: &Field, source_row: Row) {
        self.set_bits(row, (!source.is_null(source_row)).then(|| source.bits(source_row)));
    }
}

/// What a register holds for a value that is not NULL.
#[inline(always)]
pub fn register_bits(value: Datum) -> Option<i128> {
    match value {
        Datum::Null => None,
        Datum::Int(value) => Some(value.into()),
        Datum::Float(value) => Some(value.to_bits().into()),
        Datum::Wide(value) => Some(value),
        Datum::Text(_) | Datum::Bytes(_) => Some(View::new(value.bytes()).bits()),
    }
}

/// The narrowest width that loads every value of the range.
pub fn width_for(range: Range) -> Width {
    let unsigned = [(Width::U8, u8::MAX.into()), (Width::U16, u16::MAX.into()), (Width::U32, u32::MAX.into())];
    let widths = unsigned.map(|(width, max)| (width, Range::new(0, max))).into_iter().chain([(Width::Int, Range::INT)]);
    widths.filter(|&(_, held)| range.within(held)).map(|(width, _)| width).next().unwrap_or(Width::Wide)
}

fn width_of(repr: &Repr) -> Width {
    if let Repr::Float = repr { Width::Float } else { repr.range().map_or(Width::Wide, width_for) }
}

/// Lays fields out one after another, with no padding.
#[derive(Default)]
pub struct Layout {
    bytes: usize,
    views: Vec<usize>,
}

/// What it takes to copy a row whole.
#[derive(Clone)]
pub struct Shape {
    pub width: usize,
    /// The offsets of its views.
    pub views: Vec<usize>,
}

impl Layout {
    pub fn reserve(&mut self, bytes: usize) -> usize {
        self.bytes += bytes;
        self.bytes - bytes
    }

    pub fn add(&mut self, form: Form) -> Field {
        let width = width_of(&form.repr);
        let offset = self.reserve(width.bytes());
        self.views.extend(matches!(form.repr, Repr::View { .. }).then_some(offset));
        let present = form.nullable().then(|| self.reserve(1));
        Field { class: form.ty.class(), form, offset, width, present }
    }

    /// Never zero, so that each row has an address of its own.
    pub fn width(&self) -> usize {
        self.bytes.max(1).next_multiple_of(4)
    }

    pub fn shape(&self) -> Shape {
        Shape { width: self.width(), views: self.views.clone() }
    }
}

/// Rows that lie one after another.
#[derive(Clone, Copy)]
pub struct Page {
    pub first: Row,
    pub len: usize,
    pub width: usize,
}

impl Page {
    #[inline]
    pub fn row(self, index: usize) -> Row {
        self.first.at(index * self.width)
    }

    #[inline]
    pub fn rows(self) -> impl Iterator<Item = Row> + Clone {
        (0..self.len).map(move |index| self.row(index))
    }

    pub fn chunks(self, rows: usize) -> impl Iterator<Item = Page> {
        (0..self.len).step_by(rows).map(move |at| Page { first: self.row(at), len: rows.min(self.len - at), ..self })
    }

    /// The place of the first row in the range that is not before something.
    pub fn partition_point(self, mut range: std::ops::Range<usize>, is_before: impl Fn(Row) -> bool) -> usize {
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            range = if is_before(self.row(middle)) { middle + 1..range.end } else { range.start..middle };
        }
        range.start
    }
}

/// The addresses of some rows. Very many may be on disk.
pub enum RowList {
    Few(Vec<Row>),
    Many(Block),
}

impl RowList {
    pub fn zeroed(run: &Run, len: usize) -> Result<Self> {
        run.block(len * size_of::<Row>()).map(Self::Many)
    }

    pub fn filled(mut self, run: &Run, rows: impl Iterator<Item = Row> + Clone) -> Result<Self> {
        let places = &mut self[..];
        run.env.cancel.until_set(rows).enumerate().for_each(|(index, row)| places[index] = row);
        run.checkpoint().map(|()| self)
    }
}

impl Default for RowList {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl From<Vec<Row>> for RowList {
    fn from(rows: Vec<Row>) -> Self {
        Self::Few(rows)
    }
}

impl Deref for RowList {
    type Target = [Row];

    #[inline]
    fn deref(&self) -> &[Row] {
        match self {
            Self::Few(rows) => rows,
            Self::Many(block) => block.words(),
        }
    }
}

impl DerefMut for RowList {
    fn deref_mut(&mut self) -> &mut [Row] {
        match self {
            Self::Few(rows) => rows,
            Self::Many(block) => block.words_mut(),
        }
    }
}

/// Finished rows, in order.
#[derive(Default)]
pub struct Relation {
    pub fields: Arc<[Field]>,
    pub rows: RowList,
    pub keep: Vec<Keep>,
}
