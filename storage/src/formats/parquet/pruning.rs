//! What a column chunk's statistics and Bloom filter rule out.

use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use wimble_sql::{Result, Value};

use super::flat::{Kind, Width, big_endian};
use super::source::Source;
use crate::formats::Summary;
use crate::store::File;

pub fn summary(column: &ColumnChunkMetaData, kind: Kind) -> Option<Summary> {
    let statistics = column.statistics()?;
    let nulls = statistics.null_count_opt().map(|nulls| nulls as usize);
    // Old writers compared bytes as signed, so their limits for strings and decimals are wrong.
    if statistics.is_min_max_deprecated()
        && matches!(statistics, Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_))
    {
        return Some(Summary { min: None, max: None, nulls });
    }
    let [min, max] = [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(|bytes| value(bytes?, kind));
    // NaN is the greatest float in SQL, and statistics leave it out.
    let may_have_nan = matches!(kind, Kind::Float | Kind::Double) && statistics.nan_count_opt() != Some(0);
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
