//! One column of one split, in a form that compiled code reads directly.
//!
//! Invariants, which compiled code relies on for its memory safety:
//! 1. Every buffer has a value for each row, and a NULL row holds a harmless one:
//!    zero, an empty string, or a valid code.
//! 2. `Int` offsets are at most `max - min`, and dictionary codes are below the dictionary's length.
//! 3. The values of a type of class `Text` are UTF-8.
//! 4. A view array has at most one data buffer, and a null buffer starts at bit 0.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use wimble_sql::{Class, Datum, Type};

use crate::builder::ChunkBuilder;
use crate::lanes::widest;
use crate::strings::pick;

#[derive(Clone, Debug)]
pub struct Chunk {
    pub rows: usize,
    /// `None` if no row is NULL.
    pub nulls: Option<NullBuffer>,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// Types of class `Int`, and decimals that all fit 64 bits. A value is `min` plus its offset, wrapping.
    /// `sorted` promises that there is no NULL and that values never decrease.
    Int {
        min: i64,
        max: i64,
        sorted: bool,
        offsets: Packed,
    },
    Float(ScalarBuffer<f64>),
    Wide(ScalarBuffer<i128>),
    /// Types of class `Text` or `Bytes`.
    Strings(BinaryViewArray),
    /// Types of class `Text` or `Bytes`.
    Dictionary {
        codes: Packed,
        dictionary: Arc<Dictionary>,
    },
}

/// Unsigned integers at the narrowest width that holds them.
#[derive(Clone, Debug)]
pub enum Packed {
    U8(ScalarBuffer<u8>),
    U16(ScalarBuffer<u16>),
    U32(ScalarBuffer<u32>),
    U64(ScalarBuffer<u64>),
}

/// Distinct values, at least one and none NULL, in no particular order. Equal codes mean equal bytes, and the reverse.
#[derive(Debug)]
pub struct Dictionary {
    pub values: BinaryViewArray,
}

/// Runs `$body` with `$values` bound to the buffer of a [`Packed`], whatever its width.
#[macro_export]
macro_rules! with_packed {
    ($packed:expr, $values:ident => $body:expr) => {
        match $packed {
            $crate::chunk::Packed::U8($values) => $body,
            $crate::chunk::Packed::U16($values) => $body,
            $crate::chunk::Packed::U32($values) => $body,
            $crate::chunk::Packed::U64($values) => $body,
        }
    };
}
pub(crate) use with_packed;

impl Packed {
    /// Maps each item to a number that is at most `max`.
    #[inline(always)]
    pub fn pack<T: Copy>(max: u64, items: &[T], number: impl Fn(T) -> u64) -> Self {
        match max {
            0..=0xff => mapped(items, |item| number(item) as u8).into(),
            0x100..=0xffff => mapped(items, |item| number(item) as u16).into(),
            0x1_0000..=0xffff_ffff => mapped(items, |item| number(item) as u32).into(),
            _ => mapped(items, number).into(),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> u64 {
        with_packed!(self, values => Into::<u64>::into(values[row]))
    }

    pub fn bytes(&self) -> &[u8] {
        with_packed!(self, values => values.inner().as_slice())
    }
}

macro_rules! packed_from_vec {
    ($($variant:ident $number:ty),*) => {$(
        impl From<Vec<$number>> for Packed {
            fn from(numbers: Vec<$number>) -> Self {
                Packed::$variant(numbers.into())
            }
        }
    )*};
}
packed_from_vec!(U8 u8, U16 u16, U32 u32, U64 u64);

impl Dictionary {
    /// A dictionary this small is always worth having.
    pub(crate) const SMALL: usize = 256;

    /// Whether codes are a better form than views for a chunk.
    pub(crate) fn pays(distinct: usize, rows: usize) -> bool {
        distinct <= Self::SMALL.max(rows / 2)
    }
}

impl Data {
    pub(crate) fn from_ints<I: Copy, T: Copy + Ord + Into<i64>>(items: &[I], value: impl Fn(I) -> T) -> Self {
        widest(
            #[inline(always)]
            || {
                let (min, max, sorted) = range(items, &value);
                let offset = |item| value(item).into().wrapping_sub(min) as u64;
                Data::Int { min, max, sorted, offsets: Packed::pack(max.abs_diff(min), items, offset) }
            },
        )
    }

    /// Gives each valid row the next value, and each NULL row a harmless one.
    pub(crate) fn spread(self, nulls: &NullBuffer) -> Self {
        let spread_packed = |packed| with_packed!(packed, values => Packed::from(spread(&values, nulls)));
        match self {
            Data::Int { min, max, offsets, .. } => {
                Data::Int { min, max, sorted: false, offsets: spread_packed(offsets) }
            }
            Data::Float(values) => Data::Float(spread(&values, nulls).into()),
            Data::Wide(values) => Data::Wide(spread(&values, nulls).into()),
            Data::Dictionary { codes, dictionary } => Data::Dictionary { codes: spread_packed(codes), dictionary },
            Data::Strings(strings) => {
                let mut indexes = 0..;
                Data::Strings(pick(&strings, nulls.iter().map(|valid| if valid { indexes.next() } else { None })))
            }
        }
    }
}

impl Chunk {
    /// Narrows integers. What a NULL row holds is ignored.
    pub fn from_ints<T: Copy + Ord + Into<i64>>(values: &[T], nulls: Option<NullBuffer>) -> Self {
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        let data = match &nulls {
            None => Data::from_ints(values, |value| value),
            Some(nulls) => {
                Data::from_ints(&Vec::from_iter(nulls.valid_indices().map(|row| values[row])), |value| value)
                    .spread(nulls)
            }
        };
        Self { rows: values.len(), nulls, data }
    }

    /// The same value, or NULL, in every row.
    pub fn constant(ty: &Type, value: Datum, rows: usize) -> Self {
        let mut builder = ChunkBuilder::new(ty);
        builder.push(value);
        let zeros = || Packed::U8(vec![0; rows].into());
        let data = match builder.finish().data {
            Data::Int { min, max, sorted, .. } => Data::Int { min, max, sorted, offsets: zeros() },
            Data::Float(values) => Data::Float(vec![values[0]; rows].into()),
            Data::Wide(values) => Data::Wide(vec![values[0]; rows].into()),
            Data::Dictionary { dictionary, .. } => Data::Dictionary { codes: zeros(), dictionary },
            Data::Strings(values) => Data::Dictionary { codes: zeros(), dictionary: Arc::new(Dictionary { values }) },
        };
        Self { rows, nulls: value.is_null().then(|| NullBuffer::new_null(rows)), data }
    }

    pub(crate) fn slice(self, rows: Range<usize>) -> Self {
        if rows.len() == self.rows {
            return self;
        }
        let nulls = self.nulls.map(|nulls| NullBuffer::from_iter(&nulls.slice(rows.start, rows.len())));
        let data = match self.data {
            Data::Int { min, offsets, .. } => {
                let values =
                    with_packed!(offsets, offsets => mapped(&offsets[rows], |by| min.wrapping_add_unsigned(by as _)));
                return Self::from_ints(&values, nulls);
            }
            Data::Float(values) => Data::Float(values[rows.clone()].to_vec().into()),
            Data::Wide(values) => Data::Wide(values[rows.clone()].to_vec().into()),
            Data::Strings(strings) => Data::Strings(pick(&strings, rows.clone().map(Some))),
            Data::Dictionary { codes, dictionary } => Data::Dictionary {
                codes: with_packed!(codes, codes => codes[rows.clone()].to_vec().into()),
                dictionary,
            },
        };
        Self { rows: rows.len(), nulls: nulls.filter(|nulls| nulls.null_count() > 0), data }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// One row's value. Scans read the buffers instead.
    pub fn value(&self, row: usize, ty: &Type) -> Datum<'_> {
        if self.is_null(row) {
            return Datum::Null;
        }
        let bytes = match &self.data {
            Data::Int { min, offsets, .. } => {
                let value = min.wrapping_add(offsets.get(row) as i64);
                return if ty.class() == Class::Wide { Datum::Wide(value.into()) } else { Datum::Int(value) };
            }
            Data::Float(values) => return Datum::Float(values[row]),
            Data::Wide(values) => return Datum::Wide(values[row]),
            Data::Strings(strings) => strings.value(row),
            Data::Dictionary { codes, dictionary } => dictionary.values.value(codes.get(row) as usize),
        };
        match ty.class() {
            Class::Text => Datum::Text(str::from_utf8(bytes).expect("text is UTF-8")),
            _ => Datum::Bytes(bytes),
        }
    }

    pub fn dictionary(&self) -> Option<&Arc<Dictionary>> {
        match &self.data {
            Data::Dictionary { dictionary, .. } => Some(dictionary),
            _ => None,
        }
    }

    /// The bytes that it holds, its dictionary's included.
    pub fn memory(&self) -> usize {
        let data = match &self.data {
            Data::Int { offsets, .. } => offsets.bytes().len(),
            Data::Float(values) => values.inner().len(),
            Data::Wide(values) => values.inner().len(),
            Data::Strings(strings) => strings.get_buffer_memory_size(),
            Data::Dictionary { codes, dictionary } => codes.bytes().len() + dictionary.values.get_buffer_memory_size(),
        };
        size_of::<Self>() + data + self.nulls.as_ref().map_or(0, |nulls| nulls.buffer().len())
    }
}

/// Unlike `collect`, its loop is compiled with the caller's instructions.
#[inline(always)]
fn mapped<T: Copy, U: Copy + Default>(items: &[T], map: impl Fn(T) -> U) -> Vec<U> {
    let mut values = vec![U::default(); items.len()];
    for (value, &item) in values.iter_mut().zip(items) {
        *value = map(item);
    }
    values
}

/// The least and the greatest value, or zeros if there is none, and whether they never decrease.
#[inline(always)]
fn range<I: Copy, T: Copy + Ord + Into<i64>>(items: &[I], value: impl Fn(I) -> T) -> (i64, i64, bool) {
    let Some((&first, rest)) = items.split_first() else { return (0, 0, true) };
    let (mut min, mut max, mut sorted) = (value(first), value(first), true);
    for (&before, &item) in items.iter().zip(rest) {
        (min, max) = (min.min(value(item)), max.max(value(item)));
        sorted &= value(before) <= value(item);
    }
    (min.into(), max.into(), sorted)
}

/// Gives each valid row the next value, and each NULL row a zero.
fn spread<T: Copy + Default>(mut values: &[T], nulls: &NullBuffer) -> Vec<T> {
    let mut rows = vec![T::default(); nulls.len()];
    for (rows, mut valid) in rows.chunks_mut(64).zip(nulls.inner().bit_chunks().iter_padded()) {
        let block = values.split_off(..valid.count_ones() as usize).expect("a value for each valid row");
        if block.len() == rows.len() {
            rows.copy_from_slice(block);
            continue;
        }
        for &value in block {
            rows[valid.trailing_zeros() as usize] = value;
            valid &= valid - 1;
        }
    }
    rows
}
