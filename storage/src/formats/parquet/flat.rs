//! Decodes plain and dictionary pages straight into a chunk's narrow forms.
//!
//! A dictionary of numbers is narrowed first, so that each code turns into its final offset in one step.
//! Each function gives `None` for what it cannot decode, damage included.

use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray};
use arrow::datatypes::{ArrowNativeType, DataType, TimeUnit};
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;
use wimble_sql::Type;

use super::pages::{Pages, Values};
use crate::builder::ChunkBuilder;
use crate::chunk::{Chunk, Data, Dictionary, Packed, with_packed};
use crate::formats::arrow::types::finite_range;
use crate::strings::{Interner, Strings, split_prefixed};

/// Plain strings get a dictionary if so many of the first ones have only a small one's worth of distinct values.
const PROBED_STRINGS: usize = 4 * Dictionary::SMALL;

#[derive(Clone, Copy)]
pub enum Kind {
    Int { width: Width, is_decimal: bool, min: i64, max: i64 },
    Float,
    Double,
    Text,
    Bytes,
}

#[derive(Clone, Copy)]
pub enum Width {
    Int32,
    Int64,
    BigEndian(usize),
}

impl Kind {
    /// `None` if the leaf is in a list, or its values need converting to be those of the type.
    pub fn of(leaf: &ColumnDescriptor, data_type: &DataType, ty: &Type) -> Option<Self> {
        use DataType::*;
        let width = match leaf.physical_type() {
            Physical::INT32 => Some(Width::Int32),
            Physical::INT64 => Some(Width::Int64),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                Some(leaf.type_length() as usize).filter(|len| (1..=16).contains(len)).map(Width::BigEndian)
            }
            _ => None,
        };
        let (is_decimal, (min, max)) = (matches!(ty, Type::Decimal { .. }), finite_range(ty).into_inner());
        let int = width.map(|width| Kind::Int { width, is_decimal, min, max });
        Some(match (data_type, ty) {
            _ if leaf.max_rep_level() > 0 => return None,
            (Int8 | Int16 | Int32 | Int64 | Date32, _) => int?,
            (Time64(TimeUnit::Microsecond) | Timestamp(TimeUnit::Microsecond, _), _) => int?,
            (Decimal32(..) | Decimal64(..) | Decimal128(..), Type::Decimal { .. }) => int?,
            (Float32, _) => Kind::Float,
            (Float64, _) => Kind::Double,
            (Utf8View, Type::Text) => Kind::Text,
            (BinaryView, _) => Kind::Bytes,
            _ => return None,
        })
    }
}

pub fn decode(mut pages: Pages, kind: Kind) -> Option<Chunk> {
    let data = match kind {
        Kind::Int { width: Width::Int32, .. } => fixed_ints(&pages, i32::from_le_bytes)?,
        Kind::Int { width: Width::Int64, .. } => fixed_ints(&pages, i64::from_le_bytes)?,
        Kind::Int { width: Width::BigEndian(len), .. } => {
            let read = |page: &Values, out: &mut Vec<i64>| {
                let mut items = pages.bytes(page).get(..page.count * len)?.chunks_exact(len);
                items.try_for_each(|bytes| big_endian(bytes).map(|value| out.push(value)))
            };
            Data::from_ints(&values(&pages, read)?, |value| value)
        }
        Kind::Float => Data::Float(fixed_values(&pages, |bytes| f64::from(f32::from_le_bytes(bytes)))?.into()),
        Kind::Double => Data::Float(fixed_values(&pages, f64::from_le_bytes)?.into()),
        Kind::Text => strings(&mut pages, true)?,
        Kind::Bytes => strings(&mut pages, false)?,
    };
    if let (Kind::Int { min: least, max: greatest, .. }, &Data::Int { min, max, .. }) = (kind, &data)
        && (min < least || max > greatest)
    {
        return None;
    }
    let data = match &pages.nulls {
        Some(nulls) => data.spread(nulls),
        None => data,
    };
    Some(Chunk { rows: pages.rows, nulls: pages.nulls, data })
}

/// A signed integer of 1 to 16 bytes, if it fits.
#[inline]
pub fn big_endian(bytes: &[u8]) -> Option<i64> {
    let sign = i128::from(*bytes.first()? as i8 >> 7);
    bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte)).try_into().ok()
}

/// `read` appends a plain page's values.
fn values<T: ArrowNativeType>(pages: &Pages, read: impl Fn(&Values, &mut Vec<T>) -> Option<()>) -> Option<Vec<T>> {
    let mut dictionary = Vec::new();
    read(&pages.dictionary, &mut dictionary)?;
    let mut values = pages.look_up(&dictionary)?;
    pages.plain.iter().try_for_each(|page| read(page, &mut values))?;
    Some(values)
}

fn items<'a, const BYTES: usize>(pages: &'a Pages, page: &Values) -> Option<&'a [[u8; BYTES]]> {
    pages.bytes(page).as_chunks().0.get(..page.count)
}

fn fixed_values<T: ArrowNativeType, const BYTES: usize>(
    pages: &Pages,
    value: impl Fn([u8; BYTES]) -> T,
) -> Option<Vec<T>> {
    values(pages, |page, out| items(pages, page).map(|items| out.extend(items.iter().map(|&bytes| value(bytes)))))
}

fn fixed_ints<T: ArrowNativeType + Ord + Into<i64>, const BYTES: usize>(
    pages: &Pages,
    value: impl Fn([u8; BYTES]) -> T + Copy,
) -> Option<Data> {
    if let ([], [only]) = (&pages.coded[..], &pages.plain[..]) {
        return Some(Data::from_ints(items(pages, only)?, value));
    }
    if pages.plain.is_empty()
        && let Data::Int { min, max, offsets: table, .. } = Data::from_ints(items(pages, &pages.dictionary)?, value)
    {
        // The limits must be exact, and a dictionary may have entries that no row uses.
        let (is_exact, sorted, offsets) = with_packed!(table, table => {
            let offsets = pages.look_up(&table)?;
            (offsets.contains(&0) && offsets.contains(&(max.abs_diff(min) as _)), offsets.is_sorted(), offsets.into())
        });
        if is_exact {
            return Some(Data::Int { min, max, sorted, offsets });
        }
    }
    Some(Data::from_ints(&fixed_values(pages, value)?, |value| value))
}

fn strings(pages: &mut Pages, is_text: bool) -> Option<Data> {
    // Short strings' lengths are ASCII too, so most pages pass the first test.
    let is_utf8 = |page: &Values| {
        pages.bytes(page).is_ascii() || each_string(pages, page).all(|bytes| simdutf8::basic::from_utf8(bytes).is_ok())
    };
    if is_text && !std::iter::once(&pages.dictionary).chain(&pages.plain).all(is_utf8) {
        return None;
    }
    let entries = pages.dictionary.count;
    if pages.plain.is_empty() && Dictionary::pays(entries, pages.rows) {
        // Parquet does not promise that a dictionary's entries are distinct.
        let mut interner = Interner::default();
        let codes: Vec<u32> = each_string(pages, &pages.dictionary).map(|entry| interner.intern(entry)).collect();
        let table = Packed::pack(interner.len().checked_sub(1)? as u64, &codes, u64::from);
        let codes = with_packed!(table, table => pages.look_up(&table)?.into());
        return Some(Data::Dictionary {
            codes,
            dictionary: Arc::new(Dictionary { values: interner.into_strings().finish() }),
        });
    }

    let codes = pages.look_up(&Vec::from_iter(0..entries.min(pages.bytes.len()) as u32))?;
    let mut strings = Strings::over(std::mem::take(&mut pages.bytes))?;
    strings.push_prefixed(pages.dictionary.bytes.clone(), entries)?;
    let mut strings = strings.gather(&codes, |_| true);
    strings.reserve(pages.count() - codes.len());
    pages.plain.iter().try_for_each(|page| strings.push_prefixed(page.bytes.clone(), page.count))?;
    let strings = strings.finish();
    Some(if pages.coded.is_empty() && starts_repetitive(&strings) {
        with_dictionary(&strings)
    } else {
        Data::Strings(strings)
    })
}

/// Stops early if the page does.
fn each_string<'a>(pages: &'a Pages, page: &Values) -> impl Iterator<Item = &'a [u8]> {
    let mut rest = pages.bytes(page);
    (0..page.count).map_while(move |_| split_prefixed(&mut rest))
}

fn starts_repetitive(strings: &BinaryViewArray) -> bool {
    let mut interner = Interner::default();
    (0..strings.len().min(PROBED_STRINGS)).all(|row| (interner.intern(strings.value(row)) as usize) < Dictionary::SMALL)
}

fn with_dictionary(strings: &BinaryViewArray) -> Data {
    let mut builder = ChunkBuilder::new(&Type::Bytea);
    (0..strings.len()).for_each(|row| builder.push_bytes(strings.value(row)));
    builder.finish().data
}
