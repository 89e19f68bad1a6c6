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

/// Any number of this many digits is `Small`.
const SMALL_DIGITS: u32 = 38;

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

impl Rounding {
    /// What to add to a truncated quotient, given the sign of what was dropped and whether that is a half or more.
    #[inline]
    fn step(self, sign: i32, is_half: bool) -> i32 {
        match self {
            Self::Nearest => sign * i32::from(is_half),
            Self::TowardZero => 0,
            Self::Floor => sign.min(0),
            Self::Ceiling => sign.max(0),
        }
    }
}

/// Dividing 64 bits takes one instruction, and 128 a call.
#[inline]
fn quotient(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b @ 1..)) => Some((a / b).into()),
        _ => a.checked_div(b),
    }
}

/// Two words cannot overflow. For more, counting bits is quicker than looking for an overflow.
#[inline(always)]
pub(super) fn product(a: i128, b: i128) -> Option<i128> {
    if let (Ok(a), Ok(b)) = (i64::try_from(a), i64::try_from(b)) {
        return Some(i128::from(a) * i128::from(b));
    }
    let fits = a.unsigned_abs().bit_width() + b.unsigned_abs().bit_width() < i128::BITS;
    if fits { Some(a.wrapping_mul(b)) } else { a.checked_mul(b) }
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
            None => Self::big_power_of_ten(exponent),
        }
    }

    #[cold]
    fn big_power_of_ten(exponent: u32) -> Self {
        Big(BigInt::from(10).pow(exponent))
    }

    /// Keeps the work on large values out of line, so that the work on small ones stays in registers.
    #[cold]
    fn in_big<T>(&self, other: &Self, work: impl FnOnce(&BigInt, &BigInt) -> T) -> T {
        work(&self.big(), &other.big())
    }

    #[inline]
    pub fn signum(&self) -> i32 {
        match self {
            Small(value) => value.signum() as i32,
            Big(value) if value.sign() == Sign::Minus => -1,
            Big(_) => 1,
        }
    }

    #[inline(always)]
    pub fn abs(&self) -> Self {
        if self.signum() < 0 { -self } else { self.clone() }
    }

    /// The count of decimal digits. Zero has none.
    #[inline(always)]
    pub fn digits(&self) -> u32 {
        match self {
            Small(value) => {
                // 1233 / 4096 is just below log10(2).
                let at_least = (value.unsigned_abs().bit_width() * 1233) >> 12;
                at_least + u32::from(value.unsigned_abs() >= POWERS_OF_TEN[at_least as usize] as u128)
            }
            Big(value) => {
                let at_least = ((value.bits() - 1) as f64 * std::f64::consts::LOG10_2) as u32 + 1;
                at_least + u32::from(self.abs() >= Self::power_of_ten(at_least))
            }
        }
    }

    /// Multiplies by `10^places`, rounding if `places` is negative.
    #[inline(always)]
    pub fn shift(&self, places: i32, rounding: Rounding) -> Self {
        match places.cmp(&0) {
            Ordering::Equal => self.clone(),
            Ordering::Greater => self * &Self::power_of_ten(places.unsigned_abs()),
            Ordering::Less => self.divide(&Self::power_of_ten(places.unsigned_abs()), rounding),
        }
    }

    /// The quotient toward zero, and the remainder. The divisor is not zero.
    #[inline]
    pub fn div_rem(&self, divisor: &Self) -> (Self, Self) {
        if let (Small(a), Small(b)) = (self, divisor)
            && let Some(quotient) = quotient(*a, *b)
        {
            return (Small(quotient), Small(a - quotient * b));
        }
        let (quotient, remainder) = self.in_big(divisor, num_integer::Integer::div_rem);
        (quotient.into(), remainder.into())
    }

    /// Rounded down. The value is not negative.
    pub fn sqrt(&self) -> Self {
        match self {
            Small(value) => Small(value.isqrt()),
            Big(value) => value.sqrt().into(),
        }
    }

    #[inline(always)]
    pub fn divide(&self, divisor: &Self, rounding: Rounding) -> Self {
        if let (&Small(a), &Small(b)) = (self, divisor)
            && let Some(quotient) = quotient(a, b)
        {
            let remainder = a - quotient * b;
            let is_half = remainder.unsigned_abs() >= b.unsigned_abs() - remainder.unsigned_abs();
            return Small(quotient + i128::from(rounding.step((remainder.signum() * b.signum()) as i32, is_half)));
        }
        self.in_big(divisor, |a, b| {
            let (quotient, remainder) = num_integer::Integer::div_rem(a, b);
            let is_half = remainder.magnitude() * 2_u32 >= *b.magnitude();
            (quotient + rounding.step(Self::from(remainder).signum() * divisor.signum(), is_half)).into()
        })
    }

    /// Multiplies by `10^places` and then divides, as on paper: some digits at a time, so that each step fits 128 bits.
    #[inline(always)]
    pub fn shift_and_divide(&self, places: u32, divisor: &Self, rounding: Rounding) -> Self {
        let (room, step_max) =
            (SMALL_DIGITS.saturating_sub(self.digits()), SMALL_DIGITS.saturating_sub(divisor.digits()));
        if places <= room || step_max == 0 || places - room > step_max {
            return self.shift(places as i32, rounding).divide(divisor, rounding);
        }
        let (leading, remainder) = self.shift(room as i32, rounding).div_rem(divisor);
        let rest = (places - room) as i32;
        &leading.shift(rest, rounding) + &remainder.shift(rest, rounding).divide(divisor, rounding)
    }

    /// Calls `read` with the digits of the absolute value.
    #[inline]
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
            Small(value) => read(&value.to_le_bytes()[..significant_bytes(*value)]),
            Big(value) => read(&value.to_signed_bytes_le()),
        }
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> Self {
        if bytes.len() > 16 {
            return Big(BigInt::from_signed_bytes_le(bytes));
        }
        // Loads that overlap in the middle need no loop.
        Small(match (bytes.first_chunk().zip(bytes.last_chunk()), bytes.split_last()) {
            (Some((low, high)), _) => {
                i128::from(i64::from_le_bytes(*high)) << (8 * (bytes.len() - 8)) | i128::from(u64::from_le_bytes(*low))
            }
            (_, Some((high, lower))) => {
                lower.iter().rfold(i64::from(*high as i8), |value, byte| value << 8 | i64::from(*byte)).into()
            }
            _ => 0,
        })
    }
}

#[inline]
pub(super) fn significant_bytes(value: i128) -> usize {
    16 - ((value ^ (value >> 127)).leading_zeros() as usize - 1) / 8
}

macro_rules! operator {
    ($trait:ident, $method:ident, $checked:path) => {
        impl $trait for &Integer {
            type Output = Integer;

            #[inline(always)]
            fn $method(self, other: Self) -> Integer {
                match (self, other) {
                    (Small(a), Small(b)) if let Some(result) = $checked(*a, *b) => Small(result),
                    _ => self.in_big(other, |a, b| a.$method(b).into()),
                }
            }
        }
    };
}

operator!(Add, add, i128::checked_add);
operator!(Sub, sub, i128::checked_sub);
operator!(Mul, mul, product);

impl Neg for &Integer {
    type Output = Integer;

    #[inline]
    fn neg(self) -> Integer {
        &Small(0) - self
    }
}

impl Ord for Integer {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Small(a), Small(b)) => a.cmp(b),
            _ => self.in_big(other, BigInt::cmp),
        }
    }
}

impl PartialOrd for Integer {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.with_digits(|digits| f.pad_integral(self.signum() >= 0, "", digits))
    }
}
