//! PostgreSQL's `numeric`: exact decimals of any size, NaN and the infinities.
//!
//! A finite value is an integer count of units of `10^-scale`. Nothing allocates while that count fits 128 bits.
//!
//! A value of [`Type::Numeric`] is held as its scale in one byte and then the count, in the fewest little-endian
//! bytes of two's complement. So 26 digits fit the 12 bytes that a string view holds inline. First bytes from 252 up
//! mark a scale in the next two bytes, or a value that is not finite.

mod arithmetic;
mod binary;
mod inexact;
mod integer;
mod logarithm;
mod text;

use std::cmp::Ordering;

pub(crate) use arithmetic::division_by_zero;
pub(crate) use inexact::{bad_logarithm, complex_power, negative_square_root, zero_to_negative_power};
use integer::{Integer, significant_bytes};
pub use integer::{POWERS_OF_TEN, Rounding};

use crate::{Arena, DECIMAL_DIGITS_MAX, Datum, Result, SqlError, Type, bail, error};

/// PostgreSQL's limit on digits before the decimal point.
const WHOLE_DIGITS_MAX: i32 = 131_072;
/// PostgreSQL's limit on digits after the decimal point.
const SCALE_MAX: i32 = 16_383;

const WIDE_SCALE: u8 = 252;
const NEGATIVE_INFINITY: u8 = 253;
const INFINITY: u8 = 254;
const NAN: u8 = 255;

/// Equality and order are SQL's: `1.0` equals `1.00`, and NaN equals itself and is above all else.
#[derive(Clone, Debug)]
pub struct Numeric(Repr);

#[derive(Clone, Debug)]
enum Repr {
    NegativeInfinity,
    Finite(Finite),
    Infinity,
    NaN,
}

#[derive(Clone, Debug)]
struct Finite {
    units: Integer,
    /// Never negative.
    scale: i32,
}

impl Finite {
    /// `units × 10^-scale`, for a scale of either sign.
    #[inline]
    fn new(units: Integer, scale: i32) -> Self {
        if scale < 0 { Self { units: units.shift(-scale, Rounding::Nearest), scale: 0 } } else { Self { units, scale } }
    }

    #[inline(always)]
    fn units_at(&self, scale: i32, rounding: Rounding) -> Integer {
        self.units.shift(scale - self.scale, rounding)
    }

    /// The units of both at the larger of their scales, and that scale.
    #[inline(always)]
    fn aligned(&self, other: &Self) -> (Integer, Integer, i32) {
        let scale = self.scale.max(other.scale);
        (self.units_at(scale, Rounding::Nearest), other.units_at(scale, Rounding::Nearest), scale)
    }

    /// The power of ten of the first digit. Meaningless for zero.
    #[inline(always)]
    fn exponent(&self) -> i32 {
        self.units.digits() as i32 - 1 - self.scale
    }
}

impl From<Finite> for Numeric {
    #[inline]
    fn from(finite: Finite) -> Self {
        Self(Repr::Finite(finite))
    }
}

impl From<i64> for Numeric {
    #[inline]
    fn from(value: i64) -> Self {
        Self::new(value.into(), 0)
    }
}

impl Default for Numeric {
    fn default() -> Self {
        Self::from(0)
    }
}

pub(crate) fn overflow() -> SqlError {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
}

/// For a result that was planned as a `Decimal`, and that only a `Numeric` would hold.
pub fn too_many_digits() -> SqlError {
    SqlError::unsupported(format_args!(
        "a result of more than {DECIMAL_DIGITS_MAX} digits from numbers of a fixed scale"
    ))
    .hint("Cast an operand to numeric(1000, s), where s is its scale.")
}

impl Numeric {
    pub const NAN: Self = Self(Repr::NaN);
    pub const INFINITY: Self = Self(Repr::Infinity);
    pub const NEGATIVE_INFINITY: Self = Self(Repr::NegativeInfinity);

    /// `units × 10^-scale`.
    #[inline]
    pub fn new(units: i128, scale: u8) -> Self {
        Finite { units: Integer::Small(units), scale: scale.into() }.into()
    }

    /// Reads a value of a `Decimal`, `Numeric` or integer type.
    #[inline(always)]
    pub fn from_datum(ty: &Type, value: Datum) -> Self {
        match ty {
            Type::Decimal { scale, .. } => Self::new(value.wide(), *scale),
            Type::Numeric => Self::decode(value.bytes()),
            _ => Self::from(value.int()),
        }
    }

    #[inline(always)]
    pub fn decode(bytes: &[u8]) -> Self {
        let (scale, units) = match bytes {
            [NEGATIVE_INFINITY] => return Self::NEGATIVE_INFINITY,
            [INFINITY] => return Self::INFINITY,
            [NAN] | [] => return Self::NAN,
            [WIDE_SCALE, low, high, units @ ..] => (u16::from_le_bytes([*low, *high]).into(), units),
            [scale, units @ ..] => ((*scale).into(), units),
        };
        Finite { units: Integer::from_bytes(units), scale }.into()
    }

    /// Calls `read` with the two parts of the held form.
    #[inline]
    fn with_encoding<T>(&self, read: impl FnOnce(&[u8], &[u8]) -> T) -> T {
        match &self.0 {
            Repr::NegativeInfinity => read(&[NEGATIVE_INFINITY], &[]),
            Repr::Infinity => read(&[INFINITY], &[]),
            Repr::NaN => read(&[NAN], &[]),
            Repr::Finite(Finite { units, scale }) => units.with_bytes(|units| match scale.to_le_bytes() {
                [scale @ ..WIDE_SCALE, 0, ..] => read(&[scale], units),
                [low, high, ..] => read(&[WIDE_SCALE, low, high], units),
            }),
        }
    }

    /// Appends the bytes of a [`Type::Numeric`].
    pub fn encode(&self, out: &mut Vec<u8>) {
        self.with_encoding(|head, units| {
            out.extend_from_slice(head);
            out.extend_from_slice(units);
        });
    }

    /// The value as a [`Type::Numeric`].
    #[inline(always)]
    pub fn to_datum<'a>(&self, arena: &'a Arena) -> Datum<'a> {
        if let Some(&Finite { units: Integer::Small(units), scale }) = self.finite()
            && scale < WIDE_SCALE.into()
        {
            let bytes = arena.alloc([scale as u8; 1 + size_of::<i128>()]);
            bytes[1..].copy_from_slice(&units.to_le_bytes());
            return Datum::Bytes(&bytes[..=significant_bytes(units)]);
        }
        self.with_encoding(|head, units| {
            let bytes = arena.alloc_slice_fill_copy(head.len() + units.len(), 0);
            bytes[..head.len()].copy_from_slice(head);
            bytes[head.len()..].copy_from_slice(units);
            Datum::Bytes(bytes)
        })
    }

    /// The value as a `Numeric`, or rounded to a `Decimal`. Fails if the type cannot hold it.
    #[inline(always)]
    pub fn to_typed<'a>(&self, ty: &Type, arena: &'a Arena) -> Result<Datum<'a>> {
        let Type::Decimal { precision, scale } = *ty else {
            self.check_size()?;
            return Ok(self.to_datum(arena));
        };
        match self.to_units(scale) {
            Some(units) if units.unsigned_abs() < POWERS_OF_TEN[usize::from(precision)] as u128 => {
                Ok(Datum::Wide(units))
            }
            _ if self.is_nan() => {
                Err(SqlError::unsupported(format_args!("NaN in type {ty}"))
                    .hint("Cast to numeric without a precision."))
            }
            _ => Err(self.field_overflow(precision.into(), scale.into())),
        }
    }

    /// Rounds as a cast to `numeric(precision, scale)` does, for any precision and scale.
    pub fn constrain(&self, precision: i32, scale: i32) -> Result<Self> {
        let rounded = self.round(scale);
        match &rounded.0 {
            Repr::NaN => Ok(rounded),
            Repr::Finite(finite) if rounded.is_zero() || finite.exponent() < precision - scale => Ok(rounded),
            _ => Err(self.field_overflow(precision, scale)),
        }
    }

    #[cold]
    fn field_overflow(&self, precision: i32, scale: i32) -> SqlError {
        let rule = match precision - scale {
            _ if !self.is_finite() => "cannot hold an infinite value".to_string(),
            0 => "must round to an absolute value less than 1".to_string(),
            digits => format!("must round to an absolute value less than 10^{digits}"),
        };
        error!(NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow")
            .detail(format!("A field with precision {precision}, scale {scale} {rule}."))
    }

    #[inline(always)]
    fn check_size(&self) -> Result<()> {
        match &self.0 {
            Repr::Finite(finite @ Finite { units: Integer::Big(_), .. }) if finite.exponent() >= WHOLE_DIGITS_MAX => {
                Err(overflow())
            }
            _ => Ok(()),
        }
    }

    /// The narrowest `Decimal` that holds the value as it prints, or else `Numeric`: the type of a literal.
    pub fn literal_type(&self) -> Type {
        let Some(Finite { units, scale }) = self.finite() else { return Type::Numeric };
        match u8::try_from(units.digits().max(*scale as u32).max(1)) {
            Ok(precision @ ..=DECIMAL_DIGITS_MAX) => Type::Decimal { precision, scale: *scale as u8 },
            _ => Type::Numeric,
        }
    }

    /// The value times `10^scale`, rounded, if that fits.
    #[inline]
    pub fn to_units(&self, scale: u8) -> Option<i128> {
        self.finite()?.units_at(scale.into(), Rounding::Nearest).small()
    }

    /// The nearest integer, if it fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.to_units(0)?.try_into().ok()
    }

    /// Fails as a cast to the integer type does if the value is NaN or infinite.
    pub fn require_finite(&self, target: &Type) -> Result<()> {
        if !self.is_finite() {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "cannot convert {} to {target}",
                if self.is_nan() { "NaN" } else { "infinity" }
            );
        }
        Ok(())
    }

    #[inline]
    fn finite(&self) -> Option<&Finite> {
        if let Repr::Finite(finite) = &self.0 { Some(finite) } else { None }
    }

    #[inline]
    pub fn is_finite(&self) -> bool {
        self.finite().is_some()
    }

    #[inline]
    pub fn is_nan(&self) -> bool {
        matches!(self.0, Repr::NaN)
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.is_finite() && self.signum() == 0
    }

    #[inline]
    pub fn is_negative(&self) -> bool {
        self.signum() < 0
    }

    /// -1, 0 or 1. NaN gives 0.
    #[inline]
    pub fn signum(&self) -> i32 {
        match &self.0 {
            Repr::NegativeInfinity => -1,
            Repr::Finite(finite) => finite.units.signum(),
            Repr::Infinity => 1,
            Repr::NaN => 0,
        }
    }

    /// The digits printed after the decimal point, if the value is finite.
    pub fn scale(&self) -> Option<i32> {
        self.finite().map(|finite| finite.scale)
    }

    /// The place of this kind of value in the order.
    fn rank(&self) -> u8 {
        match self.0 {
            Repr::NegativeInfinity => 0,
            Repr::Finite(_) => (2 + self.signum()) as u8,
            Repr::Infinity => 4,
            Repr::NaN => 5,
        }
    }

    /// Appends bytes that compare as the value does, whatever its scale. See [`crate::compare::write_key`].
    pub fn write_key(&self, out: &mut Vec<u8>) {
        out.push(self.rank());
        let Some(finite) = self.finite().filter(|_| !self.is_zero()) else { return };
        let start = out.len();
        out.extend_from_slice(&((finite.exponent() + SCALE_MAX) as u32).to_be_bytes()[1..]);
        finite.units.with_digits(|digits| {
            // Two digits in a byte, each plus one, so that a zero byte can end the key.
            let pairs = digits.trim_end_matches('0').as_bytes().chunks(2);
            out.extend(pairs.map(|pair| (pair[0] - b'0' + 1) << 4 | pair.get(1).map_or(0, |digit| digit - b'0' + 1)));
        });
        out.push(0);
        if self.is_negative() {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }
}

impl Ord for Numeric {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let (Some(left), Some(right)) = (self.finite(), other.finite()) else { return self.rank().cmp(&other.rank()) };
        let (left, right, _) = left.aligned(right);
        left.cmp(&right)
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}
