//! What a column chunk's statistics, page index and Bloom filter rule out.

use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::decode_column_index;
use parquet::file::statistics::Statistics;
use wimble_sql::compare::compare;
use wimble_sql::{Result, Type, Value};

use super::flat::{Kind, Width, big_endian};
use super::source::Source;
use super::stretch::Stretch;
use crate::formats::Summary;
use crate::store::File;

pub fn summary(file: &File, stretch: &Stretch, column: &ColumnChunkMetaData, kind: Kind, ty: &Type) -> Option<Summary> {
    if stretch.is_whole() {
        return of_row_group(column, kind);
    }
    let within_row_group = || {
        let whole = of_row_group(column, kind)?;
        Some(Summary { nulls: whole.nulls.filter(|&nulls| nulls == 0), ..whole })
    };
    of_pages(file, stretch, column, kind, ty).or_else(within_row_group)
}

fn of_pages(file: &File, stretch: &Stretch, column: &ColumnChunkMetaData, kind: Kind, ty: &Type) -> Option<Summary> {
    let index = decode_column_index(&file.read(column.column_index_range()?).ok()?, column.column_type()).ok()?;
    let (offsets, pages) = stretch.extent(file, column).ok()?.indexed?;
    (offsets.page_locations().len() as u64 == index.num_pages()).then_some(())?;
    // Some writers that keep no statistics mark every page as all NULL, with a count that is not positive.
    let is_empty = |page| index.is_null_page(page) && index.null_count(page).is_some_and(|nulls| nulls > 0);
    let limits = pages.clone().filter(|&page| !is_empty(page)).map(|page| page_limits(&index, page, kind));
    let (mins, maxes): (Vec<_>, Vec<_>) = limits.collect::<Option<_>>()?;
    let nulls = match mins.is_empty() {
        true => Some(stretch.rows.len()),
        false => pages.clone().all(|page| index.null_count(page) == Some(0)).then_some(0),
    };
    let may_have_nan = is_float(kind) && pages.into_iter().any(|page| index.nan_count(page) != Some(0));
    let order = |left: &Value, right: &Value| compare(ty, left.datum(), right.datum());
    Some(Summary {
        min: mins.into_iter().min_by(order),
        max: maxes.into_iter().max_by(order).filter(|_| !may_have_nan),
        nulls,
    })
}

fn page_limits(index: &ColumnIndexMetaData, page: usize, kind: Kind) -> Option<(Value, Value)> {
    macro_rules! limits {
        ($index:ident $($to_bytes:tt)*) => {
            value(&$index.min_value(page)?$($to_bytes)*, kind).zip(value(&$index.max_value(page)?$($to_bytes)*, kind))
        };
    }
    match index {
        ColumnIndexMetaData::INT32(index) => limits!(index.to_le_bytes()),
        ColumnIndexMetaData::INT64(index) => limits!(index.to_le_bytes()),
        ColumnIndexMetaData::FLOAT(index) => limits!(index.to_le_bytes()),
        ColumnIndexMetaData::DOUBLE(index) => limits!(index.to_le_bytes()),
        ColumnIndexMetaData::BYTE_ARRAY(index) | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index) => limits!(index[..]),
        ColumnIndexMetaData::BOOLEAN(_) | ColumnIndexMetaData::INT96(_) => None,
    }
}

/// NaN is the greatest float in SQL, and statistics leave it out.
fn is_float(kind: Kind) -> bool {
    matches!(kind, Kind::Float | Kind::Double)
}

fn of_row_group(column: &ColumnChunkMetaData, kind: Kind) -> Option<Summary> {
    let statistics = column.statistics()?;
    let nulls = statistics.null_count_opt().filter(|&nulls| u32::try_from(nulls).is_ok()).map(|nulls| nulls as usize);
    // Old writers compared bytes as signed, so their limits for strings and decimals are wrong.
    if statistics.is_min_max_deprecated()
        && matches!(statistics, Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_))
    {
        return Some(Summary { min: None, max: None, nulls });
    }
    let [min, max] = [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(|bytes| value(bytes?, kind));
    let may_have_nan = is_float(kind) && statistics.nan_count_opt() != Some(0);
    Some(Summary { min, max: max.filter(|_| !may_have_nan), nulls })
}

fn value(bytes: &[u8], kind: Kind) -> Option<Value> {
    let float = |value: f64| (!value.is_nan()).then_some(Value::Float(value));
    match kind {
        Kind::Int { width, is_decimal, min, max } => {
            let value = match width {
                Width::Int32 => i32::from_le_bytes(bytes.try_into().ok()?).into(),
                Width::Int64 => i64::from_le_bytes(bytes.try_into().ok()?),
                Width::BigEndian(len) => big_endian(Some(bytes).filter(|bytes| bytes.len() == len)?)?,
            };
            (min..=max).contains(&value).then_some(if is_decimal {
                Value::Wide(value.into())
            } else {
                Value::Int(value)
            })
        }
        Kind::Float => float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        Kind::Double => float(f64::from_le_bytes(bytes.try_into().ok()?)),
        Kind::Text => Some(Value::Text(str::from_utf8(bytes).ok()?.into())),
        Kind::Bytes => Some(Value::Bytes(bytes.into())),
    }
}

pub fn may_contain(file: &File, column: &ColumnChunkMetaData, kind: Kind, value: &Value) -> Result<bool> {
    if column.bloom_filter_offset().is_none() {
        return Ok(true);
    }
    let integer = match *value {
        Value::Int(value) => Some(value.into()),
        Value::Wide(value) => Some(value),
        _ => None,
    };
    // Floats and infinite times are left out, since equal ones may differ in their bits.
    let stored = match (kind, integer, value) {
        (Kind::Int { min, max, .. }, Some(value), _) if value < min.into() || value > max.into() => return Ok(true),
        (Kind::Int { width: Width::Int32, .. }, Some(value), _) => value.to_le_bytes()[..4].to_vec(),
        (Kind::Int { width: Width::Int64, .. }, Some(value), _) => value.to_le_bytes()[..8].to_vec(),
        (Kind::Int { width: Width::BigEndian(len), .. }, Some(value), _) => value.to_be_bytes()[16 - len..].to_vec(),
        (Kind::Text | Kind::Bytes, _, Value::Text(_) | Value::Bytes(_)) => value.datum().bytes().to_vec(),
        _ => return Ok(true),
    };
    let filter = Sbbf::read_from_column_chunk(column, &Source::new(file)).map_err(|error| file.failure(&error))?;
    Ok(filter.is_none_or(|filter| filter.check(stored.as_slice())))
}
