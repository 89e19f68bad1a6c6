//! Reads intervals: `1 year 2 days ago`, SQL's `1-2 3 4:05:06`, and ISO 8601's `P1Y2M` and `P0001-02-03T04:05:06`.

use super::tokens::{self, Token, Tokens, take_char, take_number};
use super::{Fault, Parsed};
use crate::Result;
use crate::datetime::word::Keyword;
use crate::datetime::*;

/// The counts so far. Each must fit on its own.
#[derive(Default)]
pub(super) struct Sum {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
    infinite: Option<Interval>,
}

/// A number as its whole part and its fraction, which have the same sign.
#[derive(Clone, Copy)]
struct Amount(i64, f64);

fn add_to<T: Copy + Into<i128> + TryFrom<i128>>(total: &mut T, count: i64, scale: i64) -> Parsed<()> {
    *total = T::try_from((*total).into() + i128::from(count) * i128::from(scale)).or(Err(Fault::FieldOverflow))?;
    Ok(())
}

impl Sum {
    /// A fraction spills into the smaller counts, except that a fraction of a year is rounded to months.
    fn add(&mut self, Amount(whole, fraction): Amount, unit: Unit) -> Parsed<()> {
        match (unit, unit.micros(), unit.months()) {
            (_, Some(micros), _) => {
                add_to(&mut self.micros, whole, micros)?;
                self.add_micros(fraction * micros as f64)
            }
            (Unit::Day | Unit::Week, ..) => {
                let days = if unit == Unit::Week { 7 } else { 1 };
                add_to(&mut self.days, whole, days)?;
                self.add_days(fraction * days as f64)
            }
            (Unit::Month, ..) => {
                add_to(&mut self.months, whole, 1)?;
                self.add_days(fraction * DAYS_PER_MONTH as f64)
            }
            (_, _, Some(months @ 12..)) => {
                add_to(&mut self.years, whole, months / 12)?;
                add_to(&mut self.months, (fraction * months as f64).round_ties_even() as i64, 1)
            }
            _ => Err(Fault::Syntax),
        }
    }

    fn add_days(&mut self, days: f64) -> Parsed<()> {
        add_to(&mut self.days, days as i64, 1)?;
        self.add_micros(days.fract() * MICROS_PER_DAY as f64)
    }

    /// A half goes toward zero.
    fn add_micros(&mut self, micros: f64) -> Parsed<()> {
        add_to(&mut self.micros, micros as i64 + micros.fract().round_ties_even() as i64, 1)
    }

    fn negated(self) -> Option<Self> {
        Some(Self {
            years: self.years.checked_neg()?,
            months: self.months.checked_neg()?,
            days: self.days.checked_neg()?,
            micros: self.micros.checked_neg()?,
            ..self
        })
    }

    pub fn finish(self) -> Result<Interval> {
        let months = i64::from(self.years) * 12 + i64::from(self.months);
        self.infinite.map_or_else(|| Interval::new(months, self.days, self.micros), Ok)
    }
}

pub(super) fn read(text: &str, fields: IntervalFields) -> Parsed<Sum> {
    match text.strip_prefix('P') {
        Some(rest) if !rest.is_empty() => read_iso(rest),
        _ => read_units(Tokens::split(text)?.as_slice(), fields),
    }
}

/// The set of units from `smallest` to `largest`, a bit for each.
fn units(smallest: Unit, largest: Unit) -> u32 {
    (2 << largest as u32) - (1 << smallest as u32)
}

/// Reads from the right, since a unit follows its number.
fn read_units(tokens: &[Token], fields: IntervalFields) -> Parsed<Sum> {
    let (tokens, ago) = match tokens {
        [rest @ .., Token::Word(word)] if word.eq_ignore_ascii_case("ago") => (rest, true),
        _ => (tokens, false),
    };
    let minutes_first = (fields.largest, fields.smallest) == (Unit::Minute, Unit::Second);
    let (mut sum, mut seen) = (Sum::default(), 0);
    let mut unit = (!ago).then_some(fields.smallest);
    let mut awaits_number = false;
    for &token in tokens.iter().rev() {
        let (negative, text) = match token {
            Token::Signed { negative, text } => (negative, text),
            Token::Number(text) | Token::Clock(text) | Token::Joined(text) | Token::Word(text) => (false, text),
        };
        let sign = if negative { -1 } else { 1 };
        let given = if text.eq_ignore_ascii_case("infinity") && tokens.len() == 1 && !ago {
            sum.infinite = Some(Interval::infinite(!negative));
            u32::MAX
        } else if let Token::Word(word) = token {
            if std::mem::replace(&mut awaits_number, true) {
                return Err(Fault::Syntax);
            }
            match Keyword::find(word) {
                Some(Keyword::Filler) => awaits_number = false,
                _ => unit = Some(Unit::find(word).ok_or(Fault::Syntax)?),
            }
            continue;
        } else if !text.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return Err(Fault::Syntax);
        } else if text.contains(':') {
            let signed = matches!(token, Token::Signed { .. });
            let micros =
                clock_micros(text, minutes_first).map_err(|fault| if signed { Fault::Syntax } else { fault })?;
            sum.micros = sign * micros;
            unit = Some(Unit::Day);
            units(Unit::Microsecond, Unit::Hour)
        } else {
            let amount = read_amount(text, sign, &mut unit)?;
            let counted = unit.ok_or(Fault::Syntax)?;
            sum.add(amount, counted)?;
            if counted == Unit::Hour {
                unit = Some(Unit::Day);
            }
            units(if counted == Unit::Second && amount.1 != 0.0 { Unit::Microsecond } else { counted }, counted)
        };
        if seen & given != 0 {
            return Err(Fault::Syntax);
        }
        (seen, awaits_number) = (seen | given, false);
    }
    if seen == 0 || awaits_number {
        return Err(Fault::Syntax);
    }
    if ago { sum.negated().ok_or(Fault::FieldOverflow) } else { Ok(sum) }
}

fn clock_micros(text: &str, minutes_first: bool) -> Parsed<i64> {
    let (hours, minutes, mut micros) = tokens::clock(text, minutes_first)?;
    add_to(&mut micros, minutes, MICROS_PER_MINUTE)?;
    add_to(&mut micros, hours, MICROS_PER_HOUR)?;
    Ok(micros)
}

/// A number, or `years-months`, which sets the unit to months.
fn read_amount(mut text: &str, sign: i64, unit: &mut Option<Unit>) -> Parsed<Amount> {
    let whole = i128::from(take_number::<u64>(&mut text)?) * i128::from(sign);
    let whole = i64::try_from(whole).or(Err(Fault::FieldOverflow))?;
    if !take_char(&mut text, '-') {
        return Ok(Amount(whole, tokens::fraction(text)? * sign as f64));
    }
    let months = take_number::<i64>(&mut text)?;
    if months >= 12 {
        return Err(Fault::FieldOverflow);
    }
    let mut total = months * sign;
    add_to(&mut total, whole, 12)?;
    *unit = Some(Unit::Month);
    if text.is_empty() { Ok(Amount(total, 0.0)) } else { Err(Fault::Syntax) }
}

/// What follows the `P` of ISO 8601.
fn read_iso(text: &str) -> Parsed<Sum> {
    use Unit::*;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut sum = Sum::default();
    let date_units = [('Y', Year), ('M', Month), ('D', Day), ('W', Week)];
    read_iso_half(date, &date_units, '-', 8, &mut sum)?;
    read_iso_half(time, &[('H', Hour), ('M', Minute), ('S', Second)], ':', 6, &mut sum)?;
    Ok(sum)
}

/// Numbers with unit letters; or the first three units, in order, apart or run together in `packed_digits` digits.
fn read_iso_half(
    mut text: &str,
    units: &[(char, Unit)],
    apart: char,
    packed_digits: usize,
    sum: &mut Sum,
) -> Parsed<()> {
    if text.ends_with(|c: char| c.is_ascii_alphabetic()) {
        while !text.is_empty() {
            let amount = take_iso_number(&mut text)?;
            let (_, unit) = units.iter().find(|(letter, _)| take_char(&mut text, *letter)).ok_or(Fault::Syntax)?;
            sum.add(amount, *unit)?;
        }
        return Ok(());
    }
    let packed = text.trim_start_matches('-').bytes().take_while(u8::is_ascii_digit).count() == packed_digits;
    for (index, (_, unit)) in units[..3].iter().enumerate() {
        if text.is_empty() || index > 0 && !take_char(&mut text, apart) {
            break;
        }
        let amount @ Amount(whole, fraction) = take_iso_number(&mut text)?;
        if index == 0 && packed && text.is_empty() {
            sum.add(Amount(whole / 10_000, 0.0), units[0].1)?;
            sum.add(Amount(whole / 100 % 100, 0.0), units[1].1)?;
            // PostgreSQL takes the fraction of `hhmmss.f` for microseconds.
            sum.add(Amount(0, fraction), if units[2].1 == Unit::Day { Unit::Day } else { Unit::Microsecond })?;
            return sum.add(Amount(whole % 100, 0.0), units[2].1);
        }
        sum.add(amount, *unit)?;
    }
    if text.is_empty() { Ok(()) } else { Err(Fault::Syntax) }
}

fn take_iso_number(text: &mut &str) -> Parsed<Amount> {
    /// Past this, a double no longer holds every integer's neighbours, and no count fits.
    const MAGNITUDE_MAX: f64 = 1e15;
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '.') {
        return Err(Fault::Syntax);
    }
    let (value, len) = fast_float2::parse_partial::<f64, _>(*text).or(Err(Fault::Syntax))?;
    *text = &text[len..];
    if value.abs() <= MAGNITUDE_MAX { Ok(Amount(value as i64, value.fract())) } else { Err(Fault::FieldOverflow) }
}
