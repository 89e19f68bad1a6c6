//! Decodes one column of a stripe into an Arrow array.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use hashbrown::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use wimble_sql::{Result, SqlError};

use super::messages::*;
use super::{Reader, runs};
use crate::formats::limit::VALUE_BYTES;
use crate::store::File;

const START_OF_1900: i64 = -2_208_988_800;
const SECONDS_PER_DAY: i64 = 86_400;
/// 1582-10-15, in days since 1970.
pub const FIRST_GREGORIAN_DAY: i64 = -141_427;

pub struct StripeReader<'a> {
    pub reader: &'a Reader,
    pub file: File,
    pub footer: StripeFooter,
    /// By column and kind.
    pub streams: HashMap<(usize, i32), Range<u64>>,
    pub weight: Cell<u64>,
}

/// The day that has the date which this one has in the Julian calendar.
fn from_julian(day: i64) -> i64 {
    /// 0000-03-01 of the Julian calendar. Counted from March, a year's leap day is its last.
    const MARCH_OF_YEAR_0: i64 = -719_470;
    let year = (4 * (day - MARCH_OF_YEAR_0) + 3).div_euclid(1461);
    if day < FIRST_GREGORIAN_DAY { day + 2 - year.div_euclid(100) + year.div_euclid(400) } else { day }
}

impl StripeReader<'_> {
    fn weigh(&self, bytes: u64) -> Result<()> {
        self.weight.update(|weight| weight.saturating_add(bytes));
        self.reader.limit.check(self.weight.get())
    }

    fn damaged(&self, column: usize) -> SqlError {
        self.file.damaged(format_args!("expected a valid value for each row in the streams of column {column}"))
    }

    fn stream(&self, column: usize, kind: i32) -> Result<Vec<u8>> {
        let range = self.streams.get(&(column, kind)).cloned().unwrap_or_default();
        self.reader.codec.read(&self.file, range, &self.reader.limit)
    }

    fn encoding(&self, column: usize) -> Result<&Encoding> {
        self.footer.encodings.get(column).ok_or_else(|| self.damaged(column))
    }

    fn integers(&self, column: usize, kind: i32, count: usize, is_signed: bool) -> Result<Vec<i64>> {
        let is_second_version = self.encoding(column)?.kind & 2 != 0;
        runs::integers(&self.stream(column, kind)?, count, is_signed, is_second_version)
            .ok_or_else(|| self.damaged(column))
    }

    /// Also gives the sum of the lengths.
    fn offsets(&self, column: usize, count: usize) -> Result<(OffsetBuffer<i64>, usize)> {
        self.weigh(count as u64 * VALUE_BYTES)?;
        let lengths = self.integers(column, LENGTH, count, false)?;
        let total = lengths.iter().fold(0_u64, |total, &length| total.saturating_add(length as u64));
        self.weigh(total)?;
        Ok((OffsetBuffer::from_lengths(lengths.into_iter().map(|length| length as usize)), total as usize))
    }

    /// A stream holds nothing for a NULL, nor for what is within one.
    pub fn column(&self, column: usize, ty: &DataType, count: usize) -> Result<ArrayRef> {
        self.weigh((count as u64).saturating_mul(VALUE_BYTES))?;
        if !self.streams.contains_key(&(column, PRESENT)) {
            return self.values(column, ty, count);
        }
        let present = runs::flags(&self.stream(column, PRESENT)?, count).ok_or_else(|| self.damaged(column))?;
        let mut places = 0..;
        let indexes = UInt64Array::from_iter(present.iter().map(|is_present| is_present.then(|| places.next())?));
        match places.start {
            0 => Ok(new_null_array(ty, count)),
            stored => {
                take(&self.values(column, ty, stored as usize)?, &indexes, None).map_err(|it| self.file.failure(&it))
            }
        }
    }

    fn values(&self, column: usize, ty: &DataType, count: usize) -> Result<ArrayRef> {
        let (node, failure) = (&self.reader.footer.types[column], |error: ArrowError| self.file.failure(&error));
        let (data, damaged) = (|| self.stream(column, DATA), || self.damaged(column));
        let child = |at: usize, ty: &DataType, count| self.column(node.children[at] as usize, ty, count);
        let narrowed = |values: Vec<i64>| {
            let strict = arrow::compute::CastOptions { safe: false, ..Default::default() };
            arrow::compute::cast_with_options(&Int64Array::from(values), ty, &strict).map_err(failure)
        };
        Ok(match ty {
            DataType::Boolean => Arc::new(BooleanArray::from(runs::flags(&data()?, count).ok_or_else(damaged)?)),
            DataType::Int8 => {
                let bytes = runs::bytes(&data()?, count).ok_or_else(damaged)?;
                Arc::new(Int8Array::from_iter_values(bytes.into_iter().map(|byte| byte as i8)))
            }
            DataType::Int16 | DataType::Int32 | DataType::Int64 => narrowed(self.integers(column, DATA, count, true)?)?,
            DataType::Date32 => {
                let day = |day: i64| i32::try_from(day).ok().map(|day| self.day(day.into()) as i32);
                let days: Option<Vec<_>> = self.integers(column, DATA, count, true)?.into_iter().map(day).collect();
                Arc::new(Date32Array::from(days.ok_or_else(damaged)?))
            }
            DataType::Float32 => {
                Arc::new(Float32Array::from(fixed(&data()?, count, f32::from_le_bytes).ok_or_else(damaged)?))
            }
            DataType::Float64 => {
                Arc::new(Float64Array::from(fixed(&data()?, count, f64::from_le_bytes).ok_or_else(damaged)?))
            }
            DataType::BinaryView => Arc::new(self.strings(column, count)?),
            DataType::Utf8View => Arc::new(self.strings(column, count)?.to_string_view().map_err(failure)?),
            &DataType::Decimal128(_, scale) => {
                let data = data()?;
                let mut input = &data[..];
                let value = |own_scale: i64| {
                    let (digits, shift) =
                        (runs::unzigzag(runs::varint(&mut input)?), i64::from(scale).checked_sub(own_scale)?);
                    let power = 10_i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
                    if shift >= 0 { digits.checked_mul(power) } else { (digits % power == 0).then(|| digits / power) }
                };
                let values: Option<Vec<_>> =
                    self.integers(column, SECONDARY, count, true)?.into_iter().map(value).collect();
                Arc::new(Decimal128Array::from(values.ok_or_else(damaged)?).with_data_type(ty.clone()))
            }
            DataType::Timestamp(_, zone) => Arc::new(
                TimestampMicrosecondArray::from(self.timestamps(column, count, zone.is_some())?)
                    .with_data_type(ty.clone()),
            ),
            DataType::Struct(fields) => {
                let children = fields.iter().enumerate().map(|(at, field)| child(at, field.data_type(), count));
                let children = children.collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, None, count).map_err(failure)?)
            }
            DataType::LargeList(item) => {
                let (offsets, items) = self.offsets(column, count)?;
                let items = child(0, item.data_type(), items)?;
                Arc::new(LargeListArray::try_new(item.clone(), offsets, items, None).map_err(failure)?)
            }
            DataType::Map(entry, _) if let DataType::Struct(fields) = entry.data_type() => {
                let (offsets, items) = self.offsets(column, count)?;
                let children = vec![child(0, fields[0].data_type(), items)?, child(1, fields[1].data_type(), items)?];
                let entries = StructArray::try_new(fields.clone(), children, None).map_err(failure)?;
                let offsets = OffsetBuffer::from_lengths(offsets.lengths());
                Arc::new(MapArray::try_new(entry.clone(), offsets, entries, None, false).map_err(failure)?)
            }
            _ => {
                return Err(SqlError::unsupported(format_args!(
                    "type {} of ORC, in file \"{}\",",
                    node.kind, self.file.path
                )));
            }
        })
    }

    fn strings(&self, column: usize, count: usize) -> Result<BinaryViewArray> {
        let failure = |error: ArrowError| self.file.failure(&error);
        let read = |kind, count| {
            let strings =
                LargeBinaryArray::try_new(self.offsets(column, count)?.0, self.stream(column, kind)?.into(), None);
            strings.map(|strings| BinaryViewArray::from(&strings)).map_err(failure)
        };
        let encoding = self.encoding(column)?;
        if encoding.kind & 1 == 0 {
            return read(DATA, count);
        }
        let dictionary = read(DICTIONARY_DATA, encoding.dictionary_size as usize)?;
        let codes = self.integers(column, DATA, count, false)?;
        if codes.iter().any(|&code| code as usize >= dictionary.len()) {
            return Err(self.damaged(column));
        }
        self.weigh(codes.iter().map(|&code| dictionary.value(code as usize).len() as u64).sum())?;
        Ok(take(&dictionary, &Int64Array::from(codes), None).map_err(failure)?.as_binary_view().clone())
    }

    fn day(&self, day: i64) -> i64 {
        if self.reader.is_julian() { from_julian(day) } else { day }
    }

    /// Seconds count from the start of 2015 on the writer's clock, whose reading a plain timestamp stands for.
    fn timestamps(&self, column: usize, count: usize, is_instant: bool) -> Result<Vec<i64>> {
        let zone = match &*self.footer.time_zone {
            name if is_instant || name.is_empty() => TimeZone::UTC,
            name => TimeZone::get(name)
                .map_err(|_| SqlError::unsupported(format_args!("the time zone \"{name}\" of an ORC file")))?,
        };
        let start =
            zone.to_timestamp(jiff::civil::date(2015, 1, 1).at(0, 0, 0, 0)).map_err(|_| self.damaged(column))?;
        let offset_at = |second| Timestamp::from_second(second).map_or(0, |at| zone.to_offset(at).seconds());
        // Java's zones have no history before 1900, and use today's standard time there.
        let standard = offset_at(start.as_second()).min(offset_at(start.as_second() + 182 * SECONDS_PER_DAY));
        let is_before_history = |second| self.reader.footer.writer == 0 && second < START_OF_1900;
        let micros = |(seconds, coded): (i64, i64)| {
            let nanos =
                (coded >> 3).checked_mul(if coded & 7 == 0 { 1 } else { 10_i64.pow((coded & 7) as u32 + 1) })?;
            let seconds = seconds.checked_add(start.as_second())?;
            // Writers round the seconds of a time before 1970 up, if it has milliseconds.
            let seconds = seconds.checked_sub((seconds < 0 && nanos > 999_999).into())?;
            let clock =
                seconds.checked_add(if is_before_history(seconds) { standard } else { offset_at(seconds) }.into())?;
            let (day, second) = (self.day(clock.div_euclid(SECONDS_PER_DAY)), clock.rem_euclid(SECONDS_PER_DAY));
            day.checked_mul(SECONDS_PER_DAY)?
                .checked_add(second)?
                .checked_mul(1_000_000)?
                .checked_add(nanos.div_euclid(1000))
        };
        let times =
            self.integers(column, DATA, count, true)?.into_iter().zip(self.integers(column, SECONDARY, count, false)?);
        times.map(micros).collect::<Option<_>>().ok_or_else(|| self.damaged(column))
    }
}

fn fixed<const N: usize, T>(bytes: &[u8], count: usize, decode: fn([u8; N]) -> T) -> Option<Vec<T>> {
    Some(bytes.as_chunks().0.get(..count)?.iter().copied().map(decode).collect())
}
