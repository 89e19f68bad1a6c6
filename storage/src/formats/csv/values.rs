//! What kind of value a cell's text spells, and the value.

use std::ops::Range;

use wimble_sql::datetime::MICROS_PER_DAY;
use wimble_sql::{Class, Datum, Result, SqlError, Type, nested};

use super::cells::{Cell, Dialect};
use super::{dates, numbers};
use crate::formats::text::seen::Seen;
use crate::formats::text::window::Window;
use crate::formats::text::{Decoder, Reading};

/// Any integer of this many digits fits 64 bits.
const SHORT_DIGITS_MAX: usize = 18;

/// One load of a bitmap covers a value that is shorter than this.
const BITMAP_BYTES: usize = 57;

/// The values that a column is likely to go on with, which would add nothing to what it has held.
#[derive(Clone, Copy)]
pub enum Usual {
    Anything,
    /// All that is left to learn about a column of text is whether it also has numbers.
    Words,
    Integers,
    /// Integers, and fractions with this decimal mark.
    Decimals(u8),
    /// Those of these kinds that are in the commonest spelling.
    Iso(Seen),
    Truths,
    Nothing,
}

impl Usual {
    #[inline(always)]
    pub fn of(seen: Seen) -> Self {
        match seen {
            _ if seen.has(Seen::TEXT) => {
                if seen.has(Seen::NUMBER) {
                    Self::Anything
                } else {
                    Self::Words
                }
            }
            _ if seen.has(Seen::POINT) => Self::Decimals(b'.'),
            _ if seen.has(Seen::COMMA) => Self::Decimals(b','),
            _ if seen.has(Seen::INT) => Self::Integers,
            _ if seen.has(Seen::DATE | Seen::TIMESTAMP) => Self::Iso(seen),
            _ if seen.has(Seen::BOOL) => Self::Truths,
            _ => Self::Nothing,
        }
    }

    /// A quick test with few branches, which may say no in doubt.
    #[inline(always)]
    pub fn covers(self, window: &Window, span: Range<usize>) -> bool {
        let first = window.byte(span.start);
        let mark = match self {
            Self::Anything => return true,
            Self::Words => return !(b'+'..=b'9').contains(&first),
            Self::Iso(kinds) => return dates::iso(window, span).is_some_and(|(_, kind)| kinds.has(kind)),
            Self::Truths => return truth(window.bytes(span)).is_some(),
            Self::Nothing => return false,
            Self::Integers => None,
            Self::Decimals(mark) => Some(mark),
        };
        let start = span.start + usize::from(first == b'-');
        let (len, marks) = (span.end.wrapping_sub(start), window.non_digits.bits(start));
        let whole = marks.trailing_zeros() as usize;
        let is_whole = (whole.wrapping_sub(1) < SHORT_DIGITS_MAX) & ((whole == 1) | (window.byte(start) != b'0'));
        let has_fraction = mark.is_some_and(|mark| {
            let end = (marks & marks.wrapping_sub(1)).trailing_zeros() as usize;
            (window.byte(start + whole) == mark) & (end == len) & (whole + 1 < len) & (len < BITMAP_BYTES)
        });
        is_whole & ((whole == len) | has_fraction)
    }
}

/// The kind of a cell that is not empty, or less if that adds as much to what its column has `seen`.
#[inline(always)]
pub fn classify(window: &Window, cell: &Cell, dialect: &Dialect, seen: Seen) -> Seen {
    if !(cell.is_quoted && dialect.quotes_mean_text) && Usual::of(seen).covers(window, cell.span.clone()) {
        return Seen::NOTHING;
    }
    classify_unusual(window.text(cell.span.clone()), cell.is_quoted, dialect, seen.has(Seen::TEXT))
}

#[inline(never)]
fn classify_unusual(text: &str, is_quoted: bool, dialect: &Dialect, numbers_only: bool) -> Seen {
    let is_one_of = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match numbers::classify(text, dialect.has_decimal_commas) {
        Some(kind) if is_quoted && dialect.quotes_mean_text => kind | Seen::TEXT,
        Some(kind) => kind,
        None if numbers_only => Seen::TEXT,
        None if truth(text.as_bytes()).is_some() => Seen::BOOL,
        None if is_one_of(&["nan", "inf", "-inf", "infinity", "-infinity"]) => Seen::NOT_FINITE,
        None => dates::parse(text, false).map_or(Seen::TEXT, |(_, kind)| kind),
    }
}

#[inline(always)]
fn truth(text: &[u8]) -> Option<bool> {
    if text.eq_ignore_ascii_case(b"true") { Some(true) } else { text.eq_ignore_ascii_case(b"false").then_some(false) }
}

#[inline(always)]
pub fn int(window: &Window, span: Range<usize>, ty: &Type) -> Option<i64> {
    match ty {
        Type::Int8 => window.int(span),
        Type::Timestamp => dates::iso(window, span).map(|(micros, _)| micros),
        Type::Date if let Some((micros, Seen::DATE)) = dates::iso(window, span.clone()) => {
            Some(micros / MICROS_PER_DAY)
        }
        Type::Bool => truth(window.bytes(span)).map(i64::from),
        _ => None,
    }
}

#[inline(always)]
pub fn float(window: &Window, span: Range<usize>, reading: &Reading) -> Option<f64> {
    let mark = if reading.conventions.has(Seen::COMMA) { b',' } else { b'.' };
    window.decimal(span.clone(), mark).or_else(|| window.float(span).filter(|_| mark == b'.'))
}

pub fn decode<'a>(text: &'a str, reading: &Reading, decoder: &'a mut Decoder) -> Result<Datum<'a>> {
    let Reading { ty, conventions } = reading;
    match ty {
        Type::Text | Type::Drifted => Ok(Datum::Text(text)),
        Type::Date | Type::Timestamp | Type::TimestampTz
            if let Some((micros, kind)) = dates::parse(text, conventions.has(Seen::MONTH_FIRST))
                && (*ty == Type::TimestampTz || !kind.has(Seen::ZONED))
                && (!kind.has(Seen::EITHER_FIRST) || conventions.has(Seen::DAY_FIRST | Seen::MONTH_FIRST)) =>
        {
            Ok(Datum::Int(if *ty == Type::Date { micros.div_euclid(MICROS_PER_DAY) } else { micros }))
        }
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 | Type::Decimal { .. } | Type::Numeric => {
            // An integer has no decimal mark to respell.
            let is_integer = ty.class() == Class::Int;
            decoder.parse(
                ty,
                &numbers::standard(text, if is_integer { conventions.without(Seen::COMMA) } else { *conventions }),
            )
        }
        Type::Variant | Type::Mixed => match text.parse::<serde_json::Number>() {
            Ok(_) => decoder.parse(&Type::Text, text),
            Err(_) => decoder.parse(&Type::Text, &serde_json::Value::from(text).to_string()),
        },
        _ => decoder.parse(ty, text),
    }
}

/// The record at `at`, as an array of its cells' text.
pub fn array<'a>(window: &Window, at: usize, dialect: &Dialect, ty: &Type, out: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    if ty.element() != Some(&Type::Text) {
        return Err(SqlError::unsupported(format_args!("reading the array of fields as type {ty}")));
    }
    let (mut count, mut unescaped) = (0_u32, Vec::new());
    out.clear();
    out.extend(count.to_le_bytes());
    dialect.record(window, at, |cell| {
        nested::push_item(out, Datum::Text(dialect.text(window, cell.span, &mut unescaped)));
        count += 1;
    })?;
    out[..4].copy_from_slice(&count.to_le_bytes());
    Ok(Datum::Bytes(out))
}
