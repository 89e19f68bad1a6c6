//! Integers and floats as text.

use std::fmt::LowerExp;
use std::str::FromStr;

use super::{invalid_syntax, trim_space};
use crate::cast::fits;
use crate::numeric::Numeric;
use crate::{Result, SqlError, Type, error};

pub(super) fn parse_integer(ty: &Type, text: &str) -> Result<i64> {
    let value = match text.parse() {
        Ok(value) => Some(value),
        Err(_) => {
            let magnitude = trim_space(text).trim_start_matches(['+', '-']).to_ascii_lowercase();
            if !magnitude.starts_with("0x") && magnitude.contains(['.', 'e', 'n']) {
                return Err(invalid_syntax(ty, text));
            }
            Numeric::parse(text).map_err(|_| invalid_syntax(ty, text))?.to_i64()
        }
    };
    value
        .filter(|value| fits(ty, *value))
        .ok_or_else(|| error!(NUMERIC_VALUE_OUT_OF_RANGE, "value \"{text}\" is out of range for type {ty}"))
}

pub(crate) fn parse_float(ty: &Type, text: &str) -> Result<f64> {
    let trimmed = trim_space(text);
    let parsed = match ty {
        Type::Float4 => fast_float2::parse::<f32, _>(trimmed).map(f64::from),
        _ => fast_float2::parse(trimmed),
    };
    let value = parsed.map_err(|_| invalid_syntax(ty, text))?;
    let has_digits =
        || trimmed.bytes().take_while(|byte| !byte.is_ascii_alphabetic()).any(|byte| matches!(byte, b'1'..=b'9'));
    if (value.is_infinite() || value == 0.0) && has_digits() {
        return Err(float_out_of_range(ty, trimmed));
    }
    Ok(value)
}

pub(crate) fn float_out_of_range(ty: &Type, text: &str) -> SqlError {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "\"{text}\" is out of range for type {ty}")
}

pub(super) trait Float: ryu::Float + Into<f64> + LowerExp + FromStr + PartialEq {
    /// Values from `10^DIGITS` up print with an exponent.
    const DIGITS: u32;
    const MANTISSA_BITS: u32;
}

impl Float for f32 {
    const DIGITS: u32 = f32::DIGITS;
    const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS;
}

impl Float for f64 {
    const DIGITS: u32 = f64::DIGITS;
    const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS;
}

/// Appends the fewest digits that read back as the same value.
pub(super) fn write_float<F: Float>(value: F, out: &mut Vec<u8>) {
    let wide: f64 = value.into();
    // Here ryu writes no exponent either, and no number is a midpoint.
    if (1e-4..10_u64.pow(F::DIGITS) as f64).contains(&wide.abs()) {
        let mut buffer = ryu::Buffer::new();
        let text = buffer.format_finite(value).as_bytes();
        return out.extend_from_slice(text.strip_suffix(b".0").unwrap_or(text));
    }
    if wide.is_sign_negative() && !wide.is_nan() {
        out.push(b'-');
    }
    if !wide.is_finite() {
        return out.extend_from_slice(if wide.is_nan() { b"NaN" } else { b"Infinity" });
    }
    let mut shortest = Digits::read(ryu::Buffer::new().format_finite(value));
    if shortest.is_midpoint::<F>() {
        let longer = (0..=f64::DIGITS as usize + 1).map(|precision| format!("{value:.precision$e}"));
        let mut sound = longer.filter(|text| text.parse().ok() == Some(value)).map(|text| Digits::read(&text));
        shortest = sound.find(|digits| !digits.is_midpoint::<F>()).unwrap_or(shortest);
    }
    shortest.write::<F>(out);
}

/// `significand × 10^exponent`, with no zero at the end of the significand.
#[derive(Clone, Copy)]
struct Digits {
    significand: u64,
    exponent: i32,
}

impl Digits {
    fn read(text: &str) -> Self {
        let (mantissa, mut exponent) = text.split_once('e').map_or((text, 0), |(m, e)| (m, e.parse().unwrap_or(0)));
        exponent -= mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        let digits = mantissa.bytes().filter(u8::is_ascii_digit);
        let mut significand = digits.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        while significand != 0 && significand % 10 == 0 {
            (significand, exponent) = (significand / 10, exponent + 1);
        }
        Self { significand, exponent: if significand == 0 { 0 } else { exponent } }
    }

    /// Whether it lies exactly between two floats. PostgreSQL never prints such a number.
    fn is_midpoint<F: Float>(self) -> bool {
        let fives = u32::try_from(self.exponent).ok().and_then(|exponent| 5_u64.checked_pow(exponent));
        let odd_part =
            fives.and_then(|fives| fives.checked_mul(self.significand.checked_shr(self.significand.trailing_zeros())?));
        odd_part.is_some_and(|odd| odd.ilog2() == F::MANTISSA_BITS)
    }

    fn write<F: Float>(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.significand).as_bytes();
        let whole = digits.len() as i32 + self.exponent;
        let zeros = |count: i32| std::iter::repeat_n(b'0', count.max(0) as usize);
        let fixed = (-3..=F::DIGITS as i32).contains(&whole);
        let (head, tail) = digits.split_at(if fixed { whole.clamp(0, digits.len() as i32) as usize } else { 1 });
        out.extend_from_slice(if head.is_empty() { b"0" } else { head });
        if fixed {
            out.extend(zeros(self.exponent));
        }
        if !tail.is_empty() {
            out.push(b'.');
            out.extend(zeros(if fixed { -whole } else { 0 }));
            out.extend_from_slice(tail);
        }
        if !fixed {
            out.extend_from_slice(format!("e{:+03}", whole - 1).as_bytes());
        }
    }
}
