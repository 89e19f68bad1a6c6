//! An integer of any size that allocates only when 128 bits cannot hold it.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};

use num_bigint::{BigInt, Sign};
use num_traits::ToPrimitive;

/// `10^n` for each `n` that an `i128` holds.
pub const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut n = 1;
    while n < powers.len() {
        powers[n] = powers[n - 1] * 10;
        n += 1;
    }
    powers
};

/// `Big` never holds a value that `Small` could.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Integer {
    Small(i128),
    Big(BigInt),
}

use Integer::{Big, Small};

/// What happens to the remainder of a division.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest, and away from zero on a tie.
    Nearest,
    TowardZero,
    Floor,
    Ceiling,
}

impl From<BigInt> for Integer {
    fn from(value: BigInt) -> Self {
        value.to_i128().map_or(Big(value), Small)
    }
}

impl Integer {
    pub fn big(&self) -> Cow<'_, BigInt> {
        match self {
            Small(value) => Cow::Owned(BigInt::from(*value)),
            Big(value) => Cow::Borrowed(value),
        }
    }

    #[inline]
    pub fn small(&self) -> Option<i128> {
        if let Small(value) = self { Some(*value) } else { None }
    }

    #[inline]
    pub fn power_of_ten(exponent: u32) -> Self {
        match POWERS_OF_TEN.get(exponent as usize) {
            Some(power) => Small(*power),
            None => Big(BigInt::from(10).pow(exponent)),
        }
    }

    #[inline]
    pub fn signum(&self) -> i32 {
        match self {
            Small(value) => value.signum() as i32,
            Big(value) if value.sign() == Sign::Minus => -1,
            Big(_) => 1,
        }
    }

    pub fn abs(&self) -> Self {
        if self.signum() < 0 { -self } else { self.clone() }
    }

    /// The count of decimal digits. Zero has none.
    #[inline]
    pub fn digits(&self) -> u32 {
        match self {
            Small(value) => value.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1),
            Big(value) => {
                let at_least = ((value.bits() - 1) as f64 * std::f64::consts::LOG10_2) as u32 + 1;
                at_least + u32::from(self.abs() >= Self::power_of_ten(at_least))
            }
        }
    }

    /// Multiplies by `10^places`, rounding if `places` is negative.
    #[inline]
    pub fn shift(&self, places: i32, rounding: Rounding) -> Self {
        match places.cmp(&0) {
            Ordering::Equal => self.clone(),
            Ordering::Greater => self * &Self::power_of_ten(places.unsigned_abs()),
            Ordering::Less => self.divide(&Self::power_of_ten(places.unsigned_abs()), rounding),
        }
    }

    /// The quotient toward zero, and the remainder. The divisor is not zero.
    pub fn div_rem(&self, divisor: &Self) -> (Self, Self) {
        if let (Small(a), Small(b)) = (self, divisor)
            && let Some(quotient) = a.checked_div(*b)
        {
            return (Small(quotient), Small(a - quotient * b));
        }
        let (quotient, remainder) = num_integer::Integer::div_rem(&*self.big(), &divisor.big());
        (quotient.into(), remainder.into())
    }

    pub fn divide(&self, divisor: &Self, rounding: Rounding) -> Self {
        let (quotient, remainder) = self.div_rem(divisor);
        let direction = remainder.signum() * divisor.signum();
        let away = match rounding {
            Rounding::Nearest => (&remainder + &remainder).abs() >= divisor.abs(),
            Rounding::TowardZero => false,
            Rounding::Floor => direction < 0,
            Rounding::Ceiling => direction > 0,
        };
        if away { &quotient + &Small(direction.into()) } else { quotient }
    }

    /// Calls `read` with the digits of the absolute value.
    pub fn with_digits<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        match self {
            Small(value) if let Ok(narrow) = u64::try_from(value.unsigned_abs()) => {
                read(itoa::Buffer::new().format(narrow))
            }
            Small(value) => read(itoa::Buffer::new().format(value.unsigned_abs())),
            Big(value) => read(&value.magnitude().to_string()),
        }
    }

    /// Calls `read` with the fewest little-endian bytes of two's complement that hold the value.
    #[inline]
    pub fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Small(value) => {
                let sign_bits = (value ^ (value >> 127)).leading_zeros() as usize;
                read(&value.to_le_bytes()[..16 - (sign_bits - 1) / 8])
            }
            Big(value) => read(&value.to_signed_bytes_le()),
        }
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> Self {
        if bytes.len() > 16 {
            return Big(BigInt::from_signed_bytes_le(bytes));
        }
        let negative = bytes.last().is_some_and(|last| *last >= 0x80);
        let mut wide = [if negative { 0xff } else { 0 }; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        Small(i128::from_le_bytes(wide))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $checked:ident) => {
        impl $trait for &Integer {
            type Output = Integer;

            #[inline]
            fn $method(self, other: Self) -> Integer {
                match (self, other) {
                    (Small(a), Small(b)) if let Some(result) = a.$checked(*b) => Small(result),
                    _ => (&*self.big()).$method(&*other.big()).into(),
                }
            }
        }
    };
}

operator!(Add, add, checked_add);
operator!(Sub, sub, checked_sub);
operator!(Mul, mul, checked_mul);

impl Neg for &Integer {
    type Output = Integer;

    fn neg(self) -> Integer {
        &Small(0) - self
    }
}

impl Ord for Integer {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Small(a), Small(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Integer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.with_digits(|digits| f.pad_integral(self.signum() >= 0, "", digits))
    }
}
