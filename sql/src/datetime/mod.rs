//! Dates, times, timestamps and intervals: the calendar, time zones, arithmetic, casts, and text and binary forms.
//!
//! A `timestamp` is a reading of a wall clock and a `timestamptz` is an instant, both in microseconds since 1970.
//! Years are astronomical here: year 0 is 1 BC.

mod abbreviations;
mod arithmetic;
mod binary;
mod calendar;
mod cast;
mod interval;
mod output;
mod parse;
mod word;
mod zone;

pub(crate) use arithmetic::{PRECISION_MAX, add_interval, age, difference, round_micros, round_timestamp};
pub use binary::{parse_binary, write_binary};
pub use calendar::*;
pub use cast::cast_kernel;
pub(crate) use cast::{date_to_timestamp, from_epoch_seconds, timestamp_to_date};
pub(crate) use interval::DAYS_PER_MONTH;
pub use interval::Interval;
pub use output::write_text;
pub(crate) use output::{write_padded, write_signed};
pub use parse::parse_text;
pub(crate) use parse::{Fault, parse_interval, parse_offset};
pub(crate) use word::{IntervalFields, Unit};
pub use zone::time_zone;
pub(crate) use zone::{OFFSET_HOURS_MAX, UTC, Zone, offset_at, offset_info, to_instant, to_local};
