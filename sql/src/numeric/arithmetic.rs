//! Exact arithmetic and rounding, with the result scales that PostgreSQL picks.

use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use num_bigint::{BigInt, Sign};

use super::integer::product;
use super::{Finite, Integer, Numeric, POWERS_OF_TEN, Repr, Rounding, SCALE_MAX, WHOLE_DIGITS_MAX};
use crate::{Result, SqlError, error};

/// An inexact result has at least this many significant digits, so that it is no worse than a `float8`.
pub(super) const SIGNIFICANT_DIGITS: i32 = 16;
/// An inexact result has at most this scale.
pub(super) const RESULT_SCALE_MAX: i32 = 1000;
/// PostgreSQL counts in base 10,000, and that shows in the scales that it picks.
pub(super) const GROUP_DIGITS: i32 = 4;

pub(crate) fn division_by_zero() -> SqlError {
    error!(DIVISION_BY_ZERO, "division by zero")
}

/// The scale of an inexact result whose first digit is near `10^exponent`.
pub(super) fn result_scale(exponent: i32, at_least: i32) -> i32 {
    (SIGNIFICANT_DIGITS - exponent).max(at_least).min(RESULT_SCALE_MAX)
}

impl Finite {
    /// The power of 10,000 of the first group of digits, and that group.
    #[inline(always)]
    pub(super) fn leading_group(&self) -> (i32, Integer) {
        if self.units.signum() == 0 {
            return (0, Integer::Small(0));
        }
        let weight = self.exponent().div_euclid(GROUP_DIGITS);
        (weight, self.units_at(-weight * GROUP_DIGITS, Rounding::TowardZero).abs())
    }

    /// [`Self::leading_group`] and the magnitude, if that fits a word.
    #[inline(always)]
    fn narrow(&self) -> Option<((i32, u64), u64)> {
        let units = u64::try_from(self.units.small()?.unsigned_abs()).ok()?;
        let Some(log) = units.checked_ilog10() else { return Some(((0, 0), 0)) };
        let weight = (log as i32 - self.scale).div_euclid(GROUP_DIGITS);
        let places = -weight * GROUP_DIGITS - self.scale;
        let power = POWERS_OF_TEN[places.unsigned_abs() as usize] as u64;
        Some(((weight, if places < 0 { units / power } else { units * power }), units))
    }

    #[inline(always)]
    fn quotient_scale<T: Ord>(&self, divisor: &Self, (weight, group): (i32, T), divisors: (i32, T)) -> i32 {
        let weight = weight - divisors.0 - i32::from(group <= divisors.1);
        result_scale(weight * GROUP_DIGITS, self.scale.max(divisor.scale))
    }

    /// The `/` operator in machine words, if they hold the operands and the work.
    #[inline(always)]
    fn divide_narrow(&self, divisor: &Self) -> Option<Self> {
        let ((group, a), (divisors_group, b)) = (self.narrow()?, divisor.narrow()?);
        let scale = self.quotient_scale(divisor, group, divisors_group);
        let power = POWERS_OF_TEN.get(usize::try_from(scale + divisor.scale - self.scale).ok()?)?;
        let quotient = (product(a.into(), *power)? as u128 + u128::from(b / 2)).checked_div(b.into())?;
        let magnitude = i128::try_from(quotient).ok()?;
        let is_negative = self.units.signum() * divisor.units.signum() < 0;
        Some(Self { units: Integer::Small(if is_negative { -magnitude } else { magnitude }), scale })
    }

    #[inline(always)]
    pub(super) fn divide(&self, divisor: &Self, scale: i32, rounding: Rounding) -> Self {
        let places = scale + divisor.scale - self.scale;
        let divisor = divisor.units.shift((-places).max(0), rounding);
        Self { units: self.units.shift_and_divide(places.max(0) as u32, &divisor, rounding), scale }
    }
}

impl Numeric {
    /// The infinity of this sign, or NaN for no sign.
    pub(super) fn infinity(signum: i32) -> Self {
        match signum {
            ..0 => Self::NEGATIVE_INFINITY,
            0 => Self::NAN,
            1.. => Self::INFINITY,
        }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { -self } else { self.clone() }
    }

    /// Rounds half away from zero. A negative scale rounds to tens, hundreds and so on.
    pub fn round(&self, scale: i32) -> Self {
        self.rescale(scale, Rounding::Nearest)
    }

    pub fn trunc(&self, scale: i32) -> Self {
        self.rescale(scale, Rounding::TowardZero)
    }

    #[inline]
    pub fn rescale(&self, scale: i32, rounding: Rounding) -> Self {
        let Some(finite) = self.finite() else { return self.clone() };
        let scale = scale.clamp(-WHOLE_DIGITS_MAX - 1, SCALE_MAX);
        Finite::new(finite.units_at(scale, rounding), scale).into()
    }

    /// The same value without trailing zeros after the decimal point.
    pub fn trim_scale(&self) -> Self {
        let Some(finite) = self.finite().filter(|_| !self.is_zero()) else { return self.trunc(0) };
        let zeros = finite.units.with_digits(|digits| digits.len() - digits.trim_end_matches('0').len());
        self.trunc((finite.scale - zeros as i32).max(0))
    }

    pub fn is_integer(&self) -> bool {
        !self.is_nan() && self.trunc(0) == *self
    }

    /// The `/` operator.
    #[inline(always)]
    pub fn divide(&self, divisor: &Self) -> Result<Self> {
        if let (Some(a), Some(b)) = (self.finite(), divisor.finite())
            && let Some(quotient) = a.divide_narrow(b)
        {
            return Ok(quotient.into());
        }
        self.clone().divide_long(&divisor.clone())
    }

    /// It is given copies, so that the quick way's operands can stay in registers.
    #[inline(never)]
    fn divide_long(&self, divisor: &Self) -> Result<Self> {
        let scale = |a: &Finite, b: &Finite| a.quotient_scale(b, a.leading_group(), b.leading_group());
        self.divide_with(divisor, |a, b| a.divide(b, scale(a, b), Rounding::Nearest))
    }

    #[inline(never)]
    fn sum_out_of_line(&self, other: Self) -> Self {
        self + &other
    }

    /// The quotient, truncated to an integer.
    pub fn divide_whole(&self, divisor: &Self) -> Result<Self> {
        self.divide_with(divisor, |a, b| a.divide(b, 0, Rounding::TowardZero))
    }

    #[inline]
    fn divide_with(&self, divisor: &Self, divide: impl FnOnce(&Finite, &Finite) -> Finite) -> Result<Self> {
        Ok(match (&self.0, &divisor.0) {
            (Repr::NaN, _) | (_, Repr::NaN) => Self::NAN,
            _ if divisor.is_zero() => return Err(division_by_zero()),
            (Repr::Finite(a), Repr::Finite(b)) => divide(a, b).into(),
            (Repr::Finite(_), _) => Self::from(0),
            (_, Repr::Finite(_)) => Self::infinity(self.signum() * divisor.signum()),
            _ => Self::NAN,
        })
    }

    /// The `%` operator. The result has the sign of `self`.
    pub fn remainder(&self, divisor: &Self) -> Result<Self> {
        Ok(match (&self.0, &divisor.0) {
            (Repr::NaN, _) | (_, Repr::NaN) => Self::NAN,
            _ if divisor.is_zero() => return Err(division_by_zero()),
            (Repr::Finite(a), Repr::Finite(b)) => {
                let (a, b, scale) = a.aligned(b);
                Finite { units: a.div_rem(&b).1, scale }.into()
            }
            (Repr::Finite(_), _) => self.clone(),
            _ => Self::NAN,
        })
    }

    /// A value from `self` to `high`, both finite, with each value of their scale equally likely.
    pub(crate) fn random_up_to(&self, high: &Self) -> Self {
        /// Spare bytes that make the bias of the remainder too small to see.
        const SPARE_BYTES: usize = 16;
        self.combine_units(high, |low, high| {
            let count: BigInt = high - low + 1;
            let bytes: Vec<u8> = rand::random_iter().take(count.bits() as usize / 8 + SPARE_BYTES).collect();
            low + BigInt::from_bytes_le(Sign::Plus, &bytes) % count
        })
    }

    pub fn gcd(&self, other: &Self) -> Self {
        self.combine_units(other, num_integer::Integer::gcd)
    }

    pub fn lcm(&self, other: &Self) -> Self {
        self.combine_units(other, num_integer::Integer::lcm)
    }

    fn combine_units(&self, other: &Self, combine: fn(&BigInt, &BigInt) -> BigInt) -> Self {
        let (Some(a), Some(b)) = (self.finite(), other.finite()) else { return Self::NAN };
        let (a, b, scale) = a.aligned(b);
        Finite { units: combine(&a.big(), &b.big()).into(), scale }.into()
    }
}

impl Add for &Numeric {
    type Output = Numeric;

    #[inline(always)]
    fn add(self, other: Self) -> Numeric {
        match (&self.0, &other.0) {
            (Repr::Finite(a), Repr::Finite(b)) => {
                let (a, b, scale) = a.aligned(b);
                Finite { units: &a + &b, scale }.into()
            }
            (Repr::Finite(_), _) => other.clone(),
            (_, Repr::Finite(_)) => self.clone(),
            _ if self == other => self.clone(),
            _ => Numeric::NAN,
        }
    }
}

impl AddAssign for Numeric {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        if let Repr::Finite(Finite { units: Integer::Small(total), scale }) = &mut self.0
            && let Some(&Finite { units: Integer::Small(units), scale: others }) = other.finite()
            && let Some(power) = POWERS_OF_TEN.get((*scale - others) as usize)
            && let Some(sum) = product(units, *power).and_then(|units| total.checked_add(units))
        {
            *total = sum;
        } else {
            *self = self.sum_out_of_line(other);
        }
    }
}

impl Sub for &Numeric {
    type Output = Numeric;

    #[inline]
    fn sub(self, other: Self) -> Numeric {
        self.add(&other.neg())
    }
}

impl Mul for &Numeric {
    type Output = Numeric;

    #[inline]
    fn mul(self, other: Self) -> Numeric {
        let (Some(a), Some(b)) = (self.finite(), other.finite()) else {
            return Numeric::infinity(self.signum() * other.signum());
        };
        let scale = a.scale + b.scale;
        let product = Numeric::from(Finite { units: &a.units * &b.units, scale });
        if scale > SCALE_MAX { product.round(SCALE_MAX) } else { product }
    }
}

impl Neg for &Numeric {
    type Output = Numeric;

    #[inline]
    fn neg(self) -> Numeric {
        match self.finite() {
            Some(Finite { units, scale }) => Finite { units: -units, scale: *scale }.into(),
            None => Numeric::infinity(-self.signum()),
        }
    }
}
