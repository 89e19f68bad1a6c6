//! Roots, powers and logarithms.
//!
//! Each picks its result's scale as PostgreSQL does, works in fixed point with guard digits, and rounds once.

use std::f64::consts::{LN_10, LOG10_E};

use num_bigint::BigInt;
use num_traits::Zero;

use super::arithmetic::{GROUP_DIGITS, RESULT_SCALE_MAX, SIGNIFICANT_DIGITS, division_by_zero, result_scale};
use super::{Finite, Integer, Numeric, Repr, Rounding, WHOLE_DIGITS_MAX, overflow};
use crate::{Result, SqlError, error};

/// Extra digits that absorb the error of the series and of the reductions around them.
const GUARD_DIGITS: i32 = 30;
/// A series starts within about `2^-REDUCTION_BITS` of its centre.
const REDUCTION_BITS: u32 = 8;
/// Digits in PostgreSQL's first estimate of a power.
const ESTIMATE_DIGITS: i32 = 8;
/// PostgreSQL's limit on the argument of `exp`.
const EXP_ARGUMENT_MAX: f64 = 6000.0;

pub(crate) fn negative_square_root() -> SqlError {
    error!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "cannot take square root of a negative number")
}

pub(crate) fn zero_to_negative_power() -> SqlError {
    error!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "zero raised to a negative power is undefined")
}

pub(crate) fn complex_power() -> SqlError {
    error!(
        INVALID_ARGUMENT_FOR_POWER_FUNCTION,
        "a negative number raised to a non-integer power yields a complex result"
    )
}

pub(crate) fn bad_logarithm(of_zero: bool) -> SqlError {
    error!(INVALID_ARGUMENT_FOR_LOG, "cannot take logarithm of {}", if of_zero { "zero" } else { "a negative number" })
}

fn power_of_ten(exponent: i32) -> BigInt {
    Integer::power_of_ten(exponent as u32).big().into_owned()
}

/// The logarithm of a value from 1 to 10, in fixed point.
fn reduced_ln(mut x: BigInt, one: &BigInt) -> BigInt {
    for _ in 0..REDUCTION_BITS {
        x = (x * one).sqrt();
    }
    // ln x = 2 (z + z³/3 + z⁵/5 + …)
    let mut power = (&x - one) * one / (&x + one);
    let square = &power * &power / one;
    let (mut sum, mut divisor) = (BigInt::zero(), 1_u32);
    while !power.is_zero() {
        sum += &power / divisor;
        (power, divisor) = (power * &square / one, divisor + 2);
    }
    sum << (REDUCTION_BITS + 1)
}

impl Finite {
    fn fixed(&self, scale: i32) -> BigInt {
        self.units_at(scale, Rounding::TowardZero).big().into_owned()
    }

    fn rounded(&self, scale: i32) -> Numeric {
        Self { units: self.units_at(scale, Rounding::Nearest), scale }.into()
    }

    fn times(&self, other: &Self) -> Self {
        Self { units: &self.units * &other.units, scale: self.scale + other.scale }
    }

    /// Drops all but the first digits. The scale may turn negative.
    fn with_significant(self, digits: i32) -> Self {
        let scale = self.scale.min(digits - 1 - self.exponent());
        Self { units: self.units_at(scale, Rounding::Nearest), scale }
    }

    fn estimate(&self) -> f64 {
        Numeric::from(self.clone()).to_f64()
    }

    /// About `log10(|self|)`, whatever its size.
    fn estimate_log10(&self) -> f64 {
        let exponent = self.exponent();
        Self { units: self.units.abs(), scale: self.scale + exponent }.estimate().log10() + f64::from(exponent)
    }

    /// About the power of ten of the first digit of `ln(self)`.
    fn estimate_ln_exponent(&self) -> i32 {
        let offset = Self { units: &self.units - &Integer::power_of_ten(self.scale as u32), scale: self.scale };
        match offset.units.signum() {
            0 => 0,
            _ if offset.estimate().abs() <= 0.1 => offset.exponent(),
            _ => (self.estimate_log10() * LN_10).abs().log10() as i32,
        }
    }

    pub(super) fn sqrt(&self, scale: i32) -> Numeric {
        Self { units: self.units_at(2 * (scale + 1), Rounding::TowardZero).sqrt(), scale: scale + 1 }.rounded(scale)
    }

    /// Good to well past `scale`.
    fn ln(&self, scale: i32) -> Self {
        if let Some(quick) = self.quick_ln(scale) {
            return quick;
        }
        let (scale, exponent) = (scale + GUARD_DIGITS, self.exponent());
        let one = power_of_ten(scale);
        let mut sum = reduced_ln(self.fixed(scale - exponent), &one);
        if exponent != 0 {
            sum += reduced_ln(&one * 10, &one) * exponent;
        }
        Self { units: sum.into(), scale }
    }

    fn exp(&self, result_scale: i32) -> Numeric {
        let estimate = self.estimate();
        let scale = result_scale + (estimate * LOG10_E).max(0.0) as i32 + GUARD_DIGITS;
        let halvings = (estimate.abs() + 1.0).log2() as u32 + REDUCTION_BITS;
        let (one, x) = (power_of_ten(scale), self.fixed(scale) >> halvings);
        let (mut sum, mut term, mut n) = (BigInt::zero(), one.clone(), 1_u32);
        while !term.is_zero() {
            sum += &term;
            (term, n) = (term * &x / &one / n, n + 1);
        }
        for _ in 0..halvings {
            sum = &sum * &sum / &one;
        }
        Self { units: sum.into(), scale }.rounded(result_scale)
    }

    fn power_of_integer(&self, exponent: i32, least_scale: i32) -> Result<Numeric> {
        let weight = if self.units.signum() == 0 { 0.0 } else { f64::from(exponent) * self.estimate_log10() };
        if weight > f64::from(WHOLE_DIGITS_MAX) {
            return Err(overflow());
        }
        if weight + 1.0 < -f64::from(RESULT_SCALE_MAX) {
            return Ok(Numeric::default().round(RESULT_SCALE_MAX));
        }
        let scale = result_scale(weight as i32, least_scale);
        let one = Self { units: Integer::Small(1), scale: 0 };
        if self.units.signum() == 0 {
            return Ok(if exponent == 0 { &one } else { self }.rounded(scale));
        }
        let (digits, mut product) = (scale + weight as i32 + GUARD_DIGITS, one.clone());
        for bit in (0..exponent.unsigned_abs().bit_width()).rev() {
            product = product.times(&product);
            if exponent.unsigned_abs() >> bit & 1 == 1 {
                product = product.times(self);
            }
            product = product.with_significant(digits);
        }
        Ok(if exponent < 0 { one.divide(&product, scale, Rounding::Nearest).into() } else { product.rounded(scale) })
    }

    /// For a base above zero.
    fn power(&self, exponent: &Self) -> Result<Numeric> {
        // How this estimate rounds decides the scale of a result such as `100 ^ 0.5`.
        let rough = (ESTIMATE_DIGITS - self.estimate_ln_exponent()).max(0);
        let estimate = (&self.ln(rough).rounded(rough) * &exponent.clone().into()).round(rough).to_f64();
        if estimate.abs() >= EXP_ARGUMENT_MAX {
            return if estimate > 0.0 { Err(overflow()) } else { Ok(Numeric::default().round(RESULT_SCALE_MAX)) };
        }
        let weight = (estimate * LOG10_E) as i32;
        let scale = result_scale(weight, self.scale.max(exponent.scale));
        Ok(self.ln(scale + weight.max(0) + exponent.exponent().max(0)).times(exponent).exp(scale))
    }
}

impl Numeric {
    pub fn sqrt(&self) -> Result<Self> {
        if self.is_negative() {
            return Err(negative_square_root());
        }
        let Some(x) = self.finite() else { return Ok(self.clone()) };
        Ok(x.sqrt(result_scale(x.leading_group().0 * GROUP_DIGITS / 2 + 1, x.scale)))
    }

    /// The square root of a value that is not negative, to the value's own scale.
    pub(crate) fn sqrt_at_own_scale(&self) -> Self {
        self.finite().map_or_else(|| self.clone(), |x| x.sqrt(x.scale))
    }

    pub fn exp(&self) -> Result<Self> {
        let Some(x) = self.finite() else { return Ok(if self.is_negative() { Self::from(0) } else { self.clone() }) };
        let estimate = x.estimate();
        let scale = result_scale((estimate.clamp(-EXP_ARGUMENT_MAX, EXP_ARGUMENT_MAX) * LOG10_E) as i32, x.scale);
        match estimate {
            EXP_ARGUMENT_MAX.. => Err(overflow()),
            _ if estimate <= -EXP_ARGUMENT_MAX => Ok(Self::default().round(scale)),
            _ => Ok(x.exp(scale)),
        }
    }

    fn check_logarithm(&self) -> Result<()> {
        if self.is_zero() || self.is_negative() { Err(bad_logarithm(self.is_zero())) } else { Ok(()) }
    }

    pub fn ln(&self) -> Result<Self> {
        self.check_logarithm()?;
        let Some(x) = self.finite() else { return Ok(self.clone()) };
        let scale = result_scale(x.estimate_ln_exponent(), x.scale);
        Ok(x.ln(scale).rounded(scale))
    }

    pub fn log(&self, base: &Self) -> Result<Self> {
        if self.is_nan() || base.is_nan() {
            return Ok(Self::NAN);
        }
        base.check_logarithm()?;
        self.check_logarithm()?;
        Ok(match (self.finite(), base.finite()) {
            (None, None) => Self::NAN,
            (Some(_), None) => Self::from(0),
            (None, Some(_)) => Self::INFINITY,
            _ if *base == Self::from(1) => return Err(division_by_zero()),
            (Some(x), Some(base)) => {
                let base_exponent = base.estimate_ln_exponent();
                let scale = result_scale(x.estimate_ln_exponent() - base_exponent, x.scale.max(base.scale));
                let working = scale - 2 * base_exponent.min(0);
                x.ln(working).divide(&base.ln(working), scale, Rounding::Nearest).into()
            }
        })
    }

    pub fn power(&self, exponent: &Self) -> Result<Self> {
        let one = Self::from(1);
        if self.is_nan() || exponent.is_nan() {
            return Ok(if exponent.is_zero() || *self == one { one } else { Self::NAN });
        }
        if self.is_zero() && exponent.is_negative() {
            return Err(zero_to_negative_power());
        }
        if self.is_negative() && !exponent.is_integer() {
            return Err(complex_power());
        }
        let small_integer = exponent.to_i64().and_then(|n| i32::try_from(n).ok()).filter(|_| exponent.is_integer());
        let magnitude = match (&self.abs().0, &exponent.0) {
            (Repr::Finite(x), Repr::Finite(y)) => match small_integer {
                Some(n) => x.power_of_integer(n, x.scale.max(y.scale))?,
                None if self.is_zero() => Self::default().round(SIGNIFICANT_DIGITS),
                None => x.power(y)?,
            },
            _ if self.abs() == one || exponent.is_zero() => one,
            _ if (self.abs() > one) == exponent.is_negative() => Self::from(0),
            _ => Self::INFINITY,
        };
        let odd = exponent.is_finite() && !exponent.remainder(&Self::from(2))?.is_zero();
        Ok(if self.is_negative() && odd { -&magnitude } else { magnitude })
    }
}
