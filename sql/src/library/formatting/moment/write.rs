//! Writes a timestamp or an interval by a template.

use jiff::tz::TimeZoneOffsetInfo;

use super::template::Pattern::{self, *};
use super::template::{Field, Node, ROMAN_MONTHS};
use crate::datetime::*;
use crate::library::formatting::{Case, ordinal_suffix};
use crate::{Datum, Env, Result, Type, error};

/// The longest name of a month or a day, which the others are padded to.
const NAME_WIDTH: usize = 9;
const ROMAN_MONTH_WIDTH: usize = 4;

/// A value taken apart. An interval's parts are counts, which may be negative or large.
pub(super) struct Parts<'a> {
    is_interval: bool,
    days: i64,
    year: i64,
    month: i64,
    day: i64,
    micros: i64,
    /// Hours, minutes, seconds and microseconds.
    clock: (i64, i64, i64, i64),
    zone: Option<TimeZoneOffsetInfo<'a>>,
}

impl<'a> Parts<'a> {
    /// `None` if the value is infinite.
    #[inline]
    pub fn of(ty: &Type, value: Datum, env: &'a Env) -> Option<Self> {
        if *ty == Type::Interval {
            let interval = Some(Interval::from_wide(value.wide())).filter(|interval| interval.is_finite())?;
            let (months, day, _) = interval.counts();
            let (year, month) = (months / 12, months % 12);
            let days = days_from_civil(year, month, day);
            let (micros, clock) = (interval.micros, split_clock(interval.micros));
            return Some(Self { is_interval: true, days, year, month, day, micros, clock, zone: None });
        }
        let moment = Some(value.int()).filter(|&moment| is_finite_timestamp(moment))?;
        let zone = (*ty == Type::TimestampTz).then(|| offset_info(&env.time_zone, moment));
        let (days, micros) = split_timestamp(moment.saturating_add(offset_of(&zone) * MICROS_PER_SECOND));
        let (year, month, day) = civil_from_days(days);
        Some(Self { is_interval: false, days, year, month, day, micros, clock: split_clock(micros), zone })
    }

    pub fn write(&self, template: &[Node], out: &mut Vec<u8>) -> Result<()> {
        for node in template {
            match node {
                Node::Separator(byte) => out.push(*byte),
                Node::Literal(c) => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
                Node::Field(field) if self.is_interval && needs_date(field.pattern) => {
                    let error = error!(INVALID_DATETIME_FORMAT, "invalid format specification for an interval value");
                    return Err(error.hint("Intervals are not tied to specific calendar dates."));
                }
                Node::Field(field) => self.write_field(field, out),
            }
        }
        Ok(())
    }

    fn shown_year(&self, iso: bool) -> i64 {
        let year = if iso { iso_week(self.days).0 } else { self.year };
        if self.is_interval { year } else { era_number(year, 1).abs() }
    }

    fn day_of_year(&self) -> i64 {
        if self.is_interval {
            (self.year * 12 + self.month) * DAYS_PER_MONTH + self.day
        } else {
            day_of_year(self.days)
        }
    }

    fn write_field(&self, field: &Field, out: &mut Vec<u8>) {
        let (hour, minute, second, fraction) = self.clock;
        let padded = |digits: usize| if field.unpadded { 0 } else { digits };
        // Some patterns count a minus sign in their width.
        let with_sign = |value: i64, width: usize| (value, width.saturating_sub(usize::from(value < 0)));
        let (value, digits) = match field.pattern {
            Century => (if self.is_interval { self.year / 100 } else { era_number(self.year, 100) }, padded(2)),
            Year { digits: 4, iso } => (self.shown_year(iso), padded(4)),
            Year { digits, iso } => (self.shown_year(iso) % 10_i64.pow(digits.into()), padded(digits.into())),
            YearWithComma => {
                write_signed(self.shown_year(false) / 1000, 0, out);
                out.push(b',');
                with_sign(self.shown_year(false) % 1000, 3)
            }
            Quarter if self.month == 0 => return,
            Quarter => ((self.month - 1) / 3 + 1, 0),
            Month => (self.month, padded(2)),
            Week { iso: true } => (iso_week(self.days).1, padded(2)),
            Week { iso: false } => with_sign((self.day_of_year() - 1) / 7 + 1, padded(2)),
            WeekOfMonth => ((self.day - 1) / 7 + 1, 0),
            DayOfYear { iso: true } => (self.days - iso_year_start(iso_week(self.days).0) + 1, padded(3)),
            DayOfYear { iso: false } => with_sign(self.day_of_year(), padded(3)),
            Day => with_sign(self.day, padded(2)),
            Weekday { iso } => (if iso { iso_weekday(self.days) } else { weekday(self.days) + 1 }, 0),
            Julian => (self.days + EPOCH_JULIAN_DAY, 0),
            Hour12 => (if hour % 12 == 0 { 12 } else { hour % 12 }, padded(2)),
            Hour24 => (hour, padded(2)),
            Minute => (minute, padded(2)),
            Second => (second, padded(2)),
            SecondOfDay => (self.micros / MICROS_PER_SECOND, 0),
            Millisecond => with_sign(fraction / 1000, 3),
            Microsecond => with_sign(fraction, 6),
            Fraction { digits } => with_sign(fraction / 10_i64.pow(6 - u32::from(digits)), digits.into()),
            _ => return self.write_words(field, out),
        };
        let start = out.len();
        write_signed(value, digits, out);
        if let Some(case) = field.ordinal {
            out.extend(case.apply(ordinal_suffix(&out[start..])));
        }
    }

    #[inline(never)]
    fn write_words(&self, field: &Field, out: &mut Vec<u8>) {
        let name = |name: &'static str, whole: bool| if whole { (name, NAME_WIDTH) } else { (&name[..3], 0) };
        let (word, width) = match field.pattern {
            Era { dots } => ([["AD", "BC"], ["A.D.", "B.C."]][usize::from(dots)][usize::from(self.year <= 0)], 0),
            Meridiem { dots } => {
                let afternoon = self.micros % MICROS_PER_DAY >= MICROS_PER_DAY / 2;
                ([["AM", "PM"], ["A.M.", "P.M."]][usize::from(dots)][usize::from(afternoon)], 0)
            }
            MonthName { whole } => name(MONTH_NAMES[self.month as usize - 1], whole),
            DayName { whole } => name(DAY_NAMES[weekday(self.days) as usize], whole),
            RomanMonth => {
                // An interval's negative months count back from December.
                let index = match (self.month, self.year) {
                    (0, 0) => return,
                    (0, ..0) => 0,
                    (..0, _) => self.month + 12,
                    _ => (self.month + 11) % 12,
                };
                (ROMAN_MONTHS[index as usize], ROMAN_MONTH_WIDTH)
            }
            ZoneName => {
                let abbreviation = self.zone.as_ref().map_or("", |zone| zone.abbreviation());
                return match field.case {
                    Case::Lower => out.extend(Case::Lower.apply(abbreviation)),
                    _ => out.extend_from_slice(abbreviation.as_bytes()),
                };
            }
            Offset | OffsetHours | OffsetMinutes => return self.write_offset(field, out),
            _ => return,
        };
        out.extend(field.case.apply(word));
        if !field.unpadded {
            out.resize(out.len() + width.saturating_sub(word.len()), b' ');
        }
    }

    fn write_offset(&self, field: &Field, out: &mut Vec<u8>) {
        let east = offset_of(&self.zone);
        let seconds = east.unsigned_abs();
        if field.pattern != OffsetMinutes {
            out.push(if east < 0 { b'-' } else { b'+' });
            write_padded(seconds / 3600, if field.pattern == Offset && field.unpadded { 0 } else { 2 }, out);
            if field.pattern == OffsetHours || seconds.is_multiple_of(3600) {
                return;
            }
            out.push(b':');
        }
        write_padded(seconds / 60 % 60, 2, out);
    }
}

fn offset_of(zone: &Option<TimeZoneOffsetInfo>) -> i64 {
    zone.as_ref().map_or(0, |zone| zone.offset().seconds().into())
}

fn needs_date(pattern: Pattern) -> bool {
    matches!(
        pattern,
        Era { .. }
            | MonthName { .. }
            | DayName { .. }
            | Weekday { .. }
            | ZoneName
            | Offset
            | OffsetHours
            | OffsetMinutes
    )
}
