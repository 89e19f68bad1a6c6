//! Numerics to and from text, and floats, which PostgreSQL converts by way of text.

use std::fmt;

use num_bigint::BigInt;

use super::{Finite, Integer, Numeric, POWERS_OF_TEN, Repr, SCALE_MAX, WHOLE_DIGITS_MAX, overflow};
use crate::io::{invalid_syntax, trim_space};
use crate::{Result, Type};

/// Takes a sign off the front, and says whether it was a minus.
fn split_sign(text: &str) -> (bool, &str) {
    text.strip_prefix('-').map_or_else(|| (false, text.strip_prefix('+').unwrap_or(text)), |rest| (true, rest))
}

/// Whether the text is digits, or nothing, with at most single underscores between them.
fn is_digits(text: &str, radix: u32) -> bool {
    text.is_empty() || text.split('_').all(|run| !run.is_empty() && run.chars().all(|c| c.is_digit(radix)))
}

fn digit_values(text: &str) -> impl Iterator<Item = u8> + Clone {
    text.chars().filter_map(|c| c.to_digit(16)).map(|digit| digit as u8)
}

pub(super) fn integer_of(digits: impl Iterator<Item = u8> + Clone, radix: u32) -> Result<Integer> {
    let small = digits.clone().try_fold(0_i128, |sum, digit| sum.checked_mul(radix.into())?.checked_add(digit.into()));
    if let Some(small) = small {
        return Ok(Integer::Small(small));
    }
    let digits: Vec<u8> = digits.skip_while(|digit| *digit == 0).collect();
    // Reading digits takes quadratic time, so first refuse more than any value has.
    if digits.len() as f64 * f64::from(radix).log10() > f64::from(WHOLE_DIGITS_MAX + SCALE_MAX) {
        return Err(overflow());
    }
    BigInt::from_radix_be(num_bigint::Sign::Plus, &digits, radix).map(Integer::from).ok_or_else(overflow)
}

/// The quick path for what files hold: a few digits, perhaps with a minus sign and a point.
#[inline]
fn parse_plain(text: &[u8]) -> Option<Numeric> {
    let (sign, text) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    if text.len() > i64::MAX.ilog10() as usize || !text.first()?.is_ascii_digit() {
        return None;
    }
    let (mut units, mut scale) = (0, None);
    for (index, byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some(text.len() - index - 1),
            _ => return None,
        }
    }
    Some(Numeric::new((sign * units).into(), scale.unwrap_or(0) as u8))
}

/// A float of ordinary size, rounded to this many digits as printing would, without the zeros at its end.
#[inline]
fn round_ordinary_float(value: f64, digits: u32) -> Option<Numeric> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    if !(1e-6..POWERS_OF_TEN[digits as usize - 1] as f64).contains(&value.abs()) {
        return None;
    }
    // The magnitude is exactly `mantissa / 2^shift`, and the mantissa times `10^22` fits 128 bits.
    let bits = value.abs().to_bits();
    let exponent = (bits >> FRACTION_BITS) as i32 - (f64::MAX_EXP - 1);
    let (mantissa, shift) = (bits % (1 << FRACTION_BITS) + (1 << FRACTION_BITS), FRACTION_BITS as i32 - exponent);
    let scaled = |scale: usize| u128::from(mantissa) * POWERS_OF_TEN[scale] as u128;
    let mut scale = (digits as i32 - 1 - ((exponent * 1233) >> 12)) as usize;
    scale -= usize::from(scaled(scale) >> shift >= POWERS_OF_TEN[digits as usize] as u128);
    let exact = scaled(scale);
    let mut units = ((exact + (1 << (shift - 1)) - 1 + (exact >> shift & 1)) >> shift) as i64;
    for (zeros, power) in [(8, 100_000_000), (4, 10_000), (2, 100), (1, 10)] {
        if scale >= zeros && units % power == 0 {
            (units, scale) = (units / power, scale - zeros);
        }
    }
    Some(Numeric::new(if value < 0.0 { -units } else { units }.into(), scale as u8))
}

/// Reads a number without its sign. `None` is bad syntax.
fn parse_magnitude(text: &str) -> Option<Result<Finite>> {
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    if radix != 10 {
        let digits = text[2..].strip_prefix('_').unwrap_or(&text[2..]);
        let sound = !digits.is_empty() && is_digits(digits, radix);
        return sound.then(|| Ok(Finite::new(integer_of(digit_values(digits), radix)?, 0)));
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (negative_exponent, exponent) = split_sign(exponent);
    let sound = whole.len() + fraction.len() > 0
        && !exponent.is_empty()
        && [whole, fraction, exponent].iter().all(|part| is_digits(part, 10));
    sound.then(|| {
        let units = integer_of(digit_values(whole).chain(digit_values(fraction)), 10)?;
        let exponent = integer_of(digit_values(exponent), 10)?.small().and_then(|e| i32::try_from(e).ok());
        let exponent = i64::from(exponent.ok_or_else(overflow)?);
        let scale = digit_values(fraction).count() as i64 + if negative_exponent { exponent } else { -exponent };
        let scale = if units.signum() == 0 { scale.max(0) } else { scale };
        if !(-i64::from(WHOLE_DIGITS_MAX)..=SCALE_MAX.into()).contains(&scale) {
            return Err(overflow());
        }
        Ok(Finite::new(units, scale as i32))
    })
}

impl Numeric {
    /// Reads any form that PostgreSQL reads: exponents, underscores, `0x`, `0o`, `0b`, `NaN` and `Infinity`.
    #[inline]
    pub fn parse(text: &str) -> Result<Self> {
        parse_plain(text.as_bytes()).map_or_else(|| Self::parse_any(text), Ok)
    }

    fn parse_any(text: &str) -> Result<Self> {
        let trimmed = trim_space(text);
        let (negative, magnitude) = split_sign(trimmed);
        let number = match parse_magnitude(magnitude) {
            Some(finite) => Self::from(finite?),
            None if trimmed.eq_ignore_ascii_case("nan") => Self::NAN,
            None if ["inf", "infinity"].iter().any(|word| magnitude.eq_ignore_ascii_case(word)) => Self::INFINITY,
            None => return Err(invalid_syntax(&Type::Numeric, text)),
        };
        number.check_size()?;
        Ok(if negative { -&number } else { number })
    }

    /// Calls `write` with each piece of the text form.
    #[inline]
    fn for_each_piece(&self, mut write: impl FnMut(&str)) {
        if self.is_negative() {
            write("-");
        }
        let Some(Finite { units, scale }) = self.finite() else {
            return write(if self.is_nan() { "NaN" } else { "Infinity" });
        };
        let scale = *scale as usize;
        units.with_digits(|digits| {
            let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
            write(if whole.is_empty() { "0" } else { whole });
            if scale > 0 {
                write(".");
                (fraction.len()..scale).for_each(|_| write("0"));
                write(fraction);
            }
        });
    }

    pub fn write_text(&self, out: &mut Vec<u8>) {
        self.for_each_piece(|piece| out.extend_from_slice(piece.as_bytes()));
    }

    /// Keeps the 15 digits that a `float8` always holds, as PostgreSQL's cast does.
    #[inline]
    pub fn from_f64(value: f64) -> Self {
        Self::from_float(value, f64::DIGITS)
    }

    /// Keeps the 6 digits that a `float4` always holds.
    pub fn from_f32(value: f32) -> Self {
        Self::from_float(value.into(), f32::DIGITS)
    }

    #[inline]
    fn from_float(value: f64, digits: u32) -> Self {
        if let Some(number) = round_ordinary_float(value, digits) {
            return number;
        }
        let text = format!("{value:.*e}", digits as usize - 1);
        Self::parse(&text).expect("Rust prints a float as a number, NaN or inf").trim_scale()
    }

    /// The nearest `f64`, which is infinite or zero if the value is out of its range.
    pub fn to_f64(&self) -> f64 {
        const EXACT_POWER_MAX: i32 = 22;
        match &self.0 {
            Repr::NegativeInfinity => f64::NEG_INFINITY,
            Repr::Infinity => f64::INFINITY,
            Repr::NaN => f64::NAN,
            // Both operands are exact, so the quotient is rounded once.
            Repr::Finite(Finite { units: Integer::Small(units), scale: scale @ ..=EXACT_POWER_MAX })
                if units.unsigned_abs() < 1 << f64::MANTISSA_DIGITS =>
            {
                *units as i64 as f64 / POWERS_OF_TEN[*scale as usize] as f64
            }
            Repr::Finite(Finite { units, scale }) => format!("{units}e-{scale}").parse().unwrap_or(f64::NAN),
        }
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        self.for_each_piece(|piece| text.push_str(piece));
        f.pad(&text)
    }
}
