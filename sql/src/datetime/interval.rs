//! The `interval` type and its arithmetic.

use super::{MICROS_PER_DAY, MICROS_PER_SECOND, Unit, out_of_range};
use crate::{Datum, Result, bail};

/// What a month is worth where intervals are compared or divided.
pub(crate) const DAYS_PER_MONTH: i64 = 30;

/// Three counts that are kept apart, because months and days differ in length.
///
/// `==` compares the counts. SQL compares by [`Interval::span`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub const INFINITY: Self = Self { months: i32::MAX, days: i32::MAX, micros: i64::MAX };
    pub const NEG_INFINITY: Self = Self { months: i32::MIN, days: i32::MIN, micros: i64::MIN };

    #[inline]
    pub fn from_wide(wide: i128) -> Self {
        Self { months: (wide >> 96) as i32, days: (wide >> 64) as i32, micros: wide as i64 }
    }

    /// Microseconds in the low 64 bits, days in the next 32 and months in the top 32.
    #[inline]
    pub fn to_wide(self) -> i128 {
        i128::from(self.months) << 96 | i128::from(self.days as u32) << 64 | i128::from(self.micros as u64)
    }

    /// The length in microseconds, with months of 30 days and days of 24 hours.
    #[inline]
    pub fn span(self) -> i128 {
        let days = i64::from(self.months) * DAYS_PER_MONTH + i64::from(self.days);
        i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(self.micros)
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEG_INFINITY
    }

    pub(crate) fn infinite(positive: bool) -> Self {
        if positive { Self::INFINITY } else { Self::NEG_INFINITY }
    }

    pub(crate) fn from_micros(micros: i64) -> Self {
        Self { micros, ..Self::default() }
    }

    /// A finite interval, or an error if a count does not fit.
    #[inline]
    pub(crate) fn new(months: impl TryInto<i32>, days: impl TryInto<i32>, micros: impl TryInto<i64>) -> Result<Self> {
        if let (Ok(months), Ok(days), Ok(micros)) = (months.try_into(), days.try_into(), micros.try_into())
            && let interval = (Self { months, days, micros })
            && interval.is_finite()
        {
            return Ok(interval);
        }
        Err(out_of_range("interval"))
    }

    /// The counts, wide enough to add without overflow.
    #[inline]
    pub(crate) fn counts(self) -> (i64, i64, i128) {
        (self.months.into(), self.days.into(), self.micros.into())
    }

    /// Drops whatever is smaller than `unit`.
    pub(crate) fn truncate(self, unit: Unit) -> Self {
        match (unit.micros(), unit.months()) {
            _ if !self.is_finite() => self,
            (Some(length), _) => Self { micros: self.micros - self.micros % length, ..self },
            (_, Some(length)) => Self { months: self.months - self.months % length as i32, days: 0, micros: 0 },
            _ => Self { micros: 0, ..self },
        }
    }

    pub fn checked_neg(self) -> Result<Self> {
        Self::default().checked_sub(self)
    }

    #[inline]
    pub fn checked_add(self, other: Self) -> Result<Self> {
        self.add_signed(other, 1)
    }

    #[inline]
    pub fn checked_sub(self, other: Self) -> Result<Self> {
        self.add_signed(other, -1)
    }

    #[inline]
    fn add_signed(self, other: Self, sign: i64) -> Result<Self> {
        if !other.is_finite() {
            let sum = Self::infinite((other.months > 0) == (sign > 0));
            return if self.is_finite() || self == sum { Ok(sum) } else { Err(out_of_range("interval")) };
        }
        if !self.is_finite() {
            return Ok(self);
        }
        let (left, right) = (self.counts(), other.counts());
        Self::new(left.0 + sign * right.0, left.1 + sign * right.1, left.2 + i128::from(sign) * right.2)
    }

    pub fn checked_mul(self, factor: f64) -> Result<Self> {
        self.scale(|count| count * factor)
    }

    pub fn checked_div(self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 {
            bail!(DIVISION_BY_ZERO, "division by zero");
        }
        let quotient = self.scale(|count| count / divisor)?;
        if self.is_finite() && !quotient.is_finite() { Err(out_of_range("interval")) } else { Ok(quotient) }
    }

    /// Scales each count. A fraction of a month becomes days, and a fraction of a day becomes time.
    fn scale(self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        let sign = self.span().signum() as f64;
        let extent = scale(if self.is_finite() { sign } else { sign * f64::INFINITY });
        if extent.is_nan() {
            return Err(out_of_range("interval"));
        }
        if extent.is_infinite() {
            return Ok(Self::infinite(extent > 0.0));
        }
        // Rounding keeps a third of 30 days from falling just short of 10.
        let round = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let month_days = round(months.fract() * DAYS_PER_MONTH as f64);
        let seconds = round((days.fract() + month_days - month_days.trunc()) * 86_400.0);
        let whole_days = days.trunc() + month_days.trunc() + (seconds / 86_400.0).trunc();
        let micros = scale(self.micros as f64) + seconds % 86_400.0 * MICROS_PER_SECOND as f64;
        if micros.is_nan() {
            return Err(out_of_range("interval"));
        }
        Self::new(months as i64, whole_days as i64, micros.round_ties_even() as i128)
    }
}

impl From<Interval> for Datum<'_> {
    #[inline]
    fn from(interval: Interval) -> Self {
        Datum::Wide(interval.to_wide())
    }
}
