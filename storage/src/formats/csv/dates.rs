//! The spellings of dates and times that are recognised without being declared.
//!
//! PostgreSQL's own input is far more generous: it would take `today`, `20240131` or `1/2/3` for dates.

use std::ops::{Range, RangeInclusive};

use wimble_sql::datetime::{MICROS_PER_DAY, MICROS_PER_SECOND, MONTH_NAMES, days_from_civil, days_in_month};

use crate::formats::text::seen::Seen;
use crate::formats::text::window::Window;

/// A leap day takes the slow way.
const MONTH_DAYS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/// The microseconds since 1970 of the two commonest spellings, with no branch on the digits.
#[inline(always)]
pub fn iso(window: &Window, span: Range<usize>) -> Option<(i64, Seen)> {
    let (seconds, kind) = match span.len() {
        10 => (0, Seen::DATE),
        19 if matches!(window.byte(span.start + 10), b' ' | b'T') => {
            let [hour, _, _, minute, _, _, second, _] = pairs(window.load(span.start + 11), b"29:59:59")?;
            (
                (hour < 24).then_some(i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second))?,
                Seen::TIMESTAMP,
            )
        }
        _ => return None,
    };
    let [century, ..] = pairs(window.load(span.start), b"9999-19-")?;
    let [year, _, _, month, _, _, day, _] = pairs(window.load(span.start + 2), b"99-19-39")?;
    if century == 0 || day.wrapping_sub(1) >= *MONTH_DAYS.get(usize::from(month))? {
        return None;
    }
    let days = days_from_civil(i64::from(century) * 100 + i64::from(year), month.into(), day.into());
    Some((days * MICROS_PER_DAY + seconds * MICROS_PER_SECOND, kind))
}

/// The number of two digits that starts at each byte, if the text has the pattern's marks and no digit above its own.
#[inline(always)]
fn pairs(text: [u8; 8], pattern: &[u8; 8]) -> Option<[u8; 8]> {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let least = u64::from_le_bytes(pattern.map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }));
    let (digits, greatest) = (u64::from_le_bytes(text) ^ least, u64::from_le_bytes(*pattern) ^ least);
    let is_valid = (digits.wrapping_add(0x7F * EACH_BYTE - greatest) | digits) & (0x80 * EACH_BYTE) == 0;
    is_valid.then(|| (digits * 10 + (digits >> 8)).to_le_bytes())
}

/// The microseconds since 1970 of any spelling. `month_first` decides what `01/02/2024` means.
pub fn parse(text: &str, month_first: bool) -> Option<(i64, Seen)> {
    let mut rest = Rest(text.as_bytes());
    let ((year, month, day), order) = rest.date(month_first)?;
    if year == 0 || !(1..=12).contains(&month) || !(1..=days_in_month(year, month)).contains(&day) {
        return None;
    }
    let midnight = days_from_civil(year, month, day) * MICROS_PER_DAY;
    if rest.0.is_empty() {
        return Some((midnight, order | Seen::DATE));
    }
    rest.one_of(b" T")?;
    let local = midnight + rest.time()?;
    if rest.0.is_empty() {
        return Some((local, order | Seen::TIMESTAMP));
    }
    let seconds_east = rest.zone()?;
    rest.0.is_empty().then_some((local - seconds_east * MICROS_PER_SECOND, order | Seen::ZONED))
}

/// What is left of the text.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn run(&mut self, test: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().take_while(|byte| test(byte)).count());
        self.0 = rest;
        run
    }

    fn one_of(&mut self, marks: &[u8]) -> Option<u8> {
        self.0.first().filter(|first| marks.contains(first))?;
        self.0.split_off_first().copied()
    }

    fn word(&mut self, word: &str) -> bool {
        let spaced = self.0.strip_prefix(b" ").unwrap_or(self.0);
        let found = spaced.split_at_checked(word.len()).filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn number(&mut self, lengths: RangeInclusive<usize>) -> Option<i64> {
        let digits = self.run(u8::is_ascii_digit);
        lengths.contains(&digits.len()).then(|| value(digits))
    }

    fn month_name(&mut self) -> Option<i64> {
        let word = self.run(u8::is_ascii_alphabetic);
        let is_it = |name: &&str| [*name, &name[..3]].iter().any(|name| name.as_bytes().eq_ignore_ascii_case(word));
        MONTH_NAMES.iter().position(is_it).map(|index| index as i64 + 1)
    }

    /// The year, month and day, and what they show of the column's order.
    fn date(&mut self, month_first: bool) -> Option<((i64, i64, i64), Seen)> {
        if self.0.first()?.is_ascii_alphabetic() {
            let (month, _, day) = (self.month_name()?, self.one_of(b" ")?, self.number(1..=2)?);
            self.one_of(b",");
            self.one_of(b" ")?;
            return Some(((self.number(4..=4)?, month, day), Seen::NOTHING));
        }
        let starts_with_year = self.0.get(..4)?.iter().all(u8::is_ascii_digit);
        let first = self.number(if starts_with_year { 4..=4 } else { 1..=2 })?;
        let mark = self.one_of(b"-/. ")?;
        let is_named = self.0.first()?.is_ascii_alphabetic();
        // A version such as 2024.1.5 is not a date.
        let lengths = if starts_with_year && mark == b'.' { 2..=2 } else { 1..=2 };
        let second =
            if is_named { self.month_name()? } else { self.number(lengths.clone()).filter(|_| mark != b' ')? };
        self.one_of(&[mark])?;
        if starts_with_year {
            return Some(((first, second, self.number(lengths)?), Seen::NOTHING));
        }
        let year = self.number(4..=4)?;
        Some(match (first, second) {
            // Nobody writes the month first with dots.
            _ if is_named || mark == b'.' || first == second => ((year, second, first), Seen::NOTHING),
            (13.., _) => ((year, second, first), Seen::DAY_FIRST),
            (_, 13..) => ((year, first, second), Seen::MONTH_FIRST),
            _ if month_first => ((year, first, second), Seen::EITHER_FIRST),
            _ => ((year, second, first), Seen::EITHER_FIRST),
        })
    }

    /// Microseconds since midnight.
    fn time(&mut self) -> Option<i64> {
        let (hour, _, minute) = (self.number(1..=2)?, self.one_of(b":")?, self.number(2..=2)?);
        let (mut second, mut micros) = (0, 0);
        if self.one_of(b":").is_some() {
            second = self.number(2..=2)?;
            if self.one_of(b".").is_some() {
                let digits = Some(self.run(u8::is_ascii_digit)).filter(|digits| (1..=9).contains(&digits.len()))?;
                let nanos = value(digits) * 10_i64.pow(9 - digits.len() as u32);
                micros = (nanos as f64 / 1000.0).round_ties_even() as i64;
            }
        }
        let hour = match ["am", "pm"].iter().position(|word| self.word(word)) {
            Some(half) => (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as i64)?,
            None => hour,
        };
        let seconds = hour * 3600 + minute * 60 + second;
        (hour < 24 && minute < 60 && second < 60).then_some(seconds * MICROS_PER_SECOND + micros)
    }

    /// Seconds east of Greenwich.
    fn zone(&mut self) -> Option<i64> {
        if self.word("z") || self.word("utc") {
            return Some(0);
        }
        self.one_of(b" ");
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, minutes) = match self.run(u8::is_ascii_digit) {
            digits @ [_, _, _, _] => (value(&digits[..2]), value(&digits[2..])),
            digits @ [_, _] => (value(digits), self.one_of(b":").map_or(Some(0), |_| self.number(2..=2))?),
            _ => return None,
        };
        (hours < 16 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
    }
}

fn value(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
}
